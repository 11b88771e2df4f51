"""Finding slabs, and exporting them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from station.console.language import N_
from station.console.rendering import render
from station.console.site import Here, Site, Tab
from station.errors import InputError
from station.records.clock import DAY, iso, local
from station.records.decisions import LAST_ID, fetch_rows, reading
from station.records.pictures import REMOVAL_ORDER, oldest_picture
from station.records.reviews import standing_for
from station.records.row import Row
from station.records.search import MOST_COUNTED, Filter, Search, choices, lot_names, read_filter
from station.records.spreadsheet import Decimal, export_csv
from station.status import Status

router = APIRouter()
TAB = Tab(N_("History"), "/history", order=30, also=("/slabs/",))

PAGE = 50
Text = Annotated[str, Query(max_length=200)]
Id = Annotated[int | None, Query(ge=0, lt=LAST_ID)]


@dataclass
class Typed:
    """The filters as they were given."""

    since: Text = ""
    until: Text = ""
    lot: Text = ""
    product: Text = ""
    grade: Text = ""
    status: Text = ""
    model: Text = ""
    slab: Text = ""

    def read(self) -> Filter:
        return read_filter(**vars(self))

    def query(self, **more: object) -> str:
        return urlencode({name: value for name, value in (vars(self) | more).items() if value not in ("", None)})


Filters = Annotated[Typed, Depends()]


@dataclass(frozen=True)
class Page:
    rows: list[Row]  # The newest first.
    count: int
    newer: bool
    older: bool


@router.get("/history", include_in_schema=False)
def history(request: Request, site: Here, typed: Filters, before: Id = None, after: Id = None) -> Response:
    wanted, page, refusal = Filter(), Page([], 0, False, False), None
    try:
        page = _page(site, wanted := typed.read(), PAGE, before, after)
    except InputError as error:
        refusal = str(error)
    with reading(site.state_dir) as db:
        seen, lots = choices(db), lot_names(db, 50)
        similar = lot_names(db, 6, wanted.lot) if wanted.lot and not page.rows else []
    configured = [grade for product in site.config.products for grade in site.grades(product)]
    return render(
        request,
        "history/list.html",
        status_code=400 if refusal else 200,
        typed=typed,
        wanted=wanted,
        times={"since": _day_and_time(wanted.since), "until": _day_and_time(wanted.until, end=True)},
        refusal=refusal,
        page=page,
        reviews=standing_for(site.state_dir, page.rows),
        products=sorted({each for each in (*site.config.products, *seen.products, wanted.product) if each is not None}),
        grades=[grade for grade in dict.fromkeys([*configured, *seen.grades, wanted.grade]) if grade],
        models=[model for model in dict.fromkeys([*seen.models, wanted.model]) if model],
        statuses=list(Status),
        lots=lots,
        similar=[lot for lot in similar if lot != wanted.lot],
        pictures=_pictures(site),
        most_counted=MOST_COUNTED,
    )


@router.get("/api/v1/slabs")
def slabs(
    site: Here, typed: Filters, before: Id = None, after: Id = None, limit: Annotated[int, Query(ge=1, le=1000)] = PAGE
) -> Response:
    """Decisions, the newest first. Pass `older` as `before` to page back, or the newest id as `after` to follow."""
    page = _page(site, typed.read(), limit, before, after)
    reviews = standing_for(site.state_dir, page.rows)
    answer = {
        "slabs": [
            row.as_json() | {"review": review and {"grade": review.grade, "by": review.by, "at": iso(review.at)}}
            for row, review in zip(page.rows, reviews, strict=True)
        ],
        "count": page.count if page.count <= MOST_COUNTED else None,
        "newer": page.rows[0].id if page.newer else None,
        "older": page.rows[-1].id if page.older else None,
    }
    # It is plain JSON already, and FastAPI would walk through every vote once more.
    return JSONResponse(answer)


@router.get("/api/v1/slabs.csv")
def slabs_csv(site: Here, typed: Filters, decimal: Decimal = "point") -> Response:
    """Every matching decision, the oldest first. With `decimal=comma`, semicolons separate the cells."""
    pages = export_csv(site.state_dir, typed.read(), decimal)
    # What is refused must be refused before the reply begins.
    begun: Iterator[bytes] = chain([next(pages)], pages)
    name = f"slabs-{local(time.time()):%Y-%m-%d-%H%M}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(begun, media_type="text/csv; charset=utf-8", headers=headers)


@router.get("/api/v1/pictures")
def pictures(site: Here) -> dict[str, Any]:
    """How far back the pictures of routine slabs go, and those of doubtful ones."""
    return {shelf: held and held | {"since": iso(held["since"])} for shelf, held in _pictures(site).items()}


def _page(site: Site, wanted: Filter, limit: int, before: int | None, after: int | None) -> Page:
    with reading(site.state_dir) as db:
        search = Search(db, wanted)
        if after is None:
            ids = search.ids(limit, before=LAST_ID if before is None else before, newest_first=True)
        else:
            ids = search.ids(limit, after, LAST_ID if before is None else before)[::-1]
        newer = bool(ids and search.ids(1, after=ids[0]))
        older = bool(ids and search.ids(1, before=ids[-1], newest_first=True))
        return Page(fetch_rows(db, ids), search.count(), newer, older)


def _pictures(site: Site) -> dict[str, dict[str, float] | None]:
    oldest = {shelf: oldest_picture(site.state_dir, shelf) for shelf in REMOVAL_ORDER}
    return {
        shelf: None if since is None else {"since": since, "days": round(max(0, time.time() - since) / 86400, 1)}
        for shelf, since in oldest.items()
    }


def _day_and_time(moment: float | None, end: bool = False) -> tuple[str, str]:
    """For the form's two fields. A day alone stands for all of it."""
    if moment is None:
        return "", ""
    if (clock := f"{local(moment):%H:%M}") == "00:00":
        return f"{local(moment).date() - end * DAY}", ""
    return f"{local(moment).date()}", clock
