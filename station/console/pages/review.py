"""The review queue, and the grades that people give."""

import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from station.config import GradeName
from station.console.access import Operator
from station.console.claims import Claims
from station.console.language import N_, _
from station.console.pages.slab import Logged
from station.console.rendering import fragment, render
from station.console.site import Here, Site, Tab
from station.errors import InputError
from station.records.decisions import LAST_ID, rows_by_id
from station.records.review_queue import Waiting, Why, drawn_by_chance, waiting_slabs
from station.records.reviews import add_reviews, standing_for, undo_reviews

router = APIRouter()
TAB = Tab(N_("Review"), "/review", order=20)

MOST_AT_ONCE = 200
WHY_WORDS: dict[Why, str] = {
    "collecting": N_("Collecting"),
    "doubtful": N_("Doubtful"),
    "unfamiliar": N_("Unfamiliar or refused"),
    "disagreeing": N_("Networks disagree"),
    "sample": N_("Random sample"),
}

Id = Annotated[int, Field(ge=0, lt=LAST_ID)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Wanted(BaseModel):
    product: int | None = Field(None, description="The first in the configuration, if it is left out.")
    why: Why | None = None
    limit: int = Field(12, ge=0, le=MOST_AT_ONCE)
    screen: str | None = Field(None, max_length=40, description="Any name. Other screens are not given its slabs.")
    shown: list[Id] = Field([], max_length=MOST_AT_ONCE, description="Slabs that this screen has and keeps.")
    skip: list[Id] = Field([], max_length=MOST_AT_ONCE, description="Slabs that it does not want.")


class Slab(_Body):
    id: Id
    time: float | None = Field(None, description="The queue's `time`. With it, a reused id is refused.")


class Grading(_Body):
    slabs: list[Slab] = Field(min_length=1, max_length=MOST_AT_ONCE)
    grade: GradeName | None = Field(description="null says that the picture is not usable.")
    from_queue: bool = Field(False, description="Only slabs that the queue offered count towards the random sample.")


class Undoing(_Body):
    reviews: list[Id] = Field(min_length=1, max_length=MOST_AT_ONCE)


def _product(site: Site, product: int | None) -> int:
    return site.known_product(next(iter(site.config.products)) if product is None else product)


async def _claims(request: Request) -> Claims:
    if not hasattr(request.app.state, "claims"):
        request.app.state.claims = Claims()
    claims: Claims = request.app.state.claims
    return claims


def _dealt(
    request: Request, site: Here, wanted: Annotated[Wanted, Query()], claims: Annotated[Claims, Depends(_claims)]
) -> list[Waiting]:
    product, user, now = _product(site, wanted.product), request.state.user, time.monotonic()
    with claims.turn:
        without = claims.taken(wanted.screen, now).union(wanted.shown, wanted.skip)
        dealt = waiting_slabs(site.state_dir, product, wanted.limit, wanted.why, without)
        if wanted.screen and user and user.may("operator"):
            claims.claim(wanted.screen, [*wanted.shown, *(each.row.id or 0 for each in dealt)], now)
    return dealt


Dealt = Annotated[list[Waiting], Depends(_dealt)]


@router.get("/review", include_in_schema=False)
def review_page(
    request: Request,
    site: Here,
    product: int | None = None,
    why: Why | Literal[""] = "",
    view: Literal["one", "grid"] = "one",
) -> Response:
    values: dict[str, Any] = {"product": _product(site, product), "why": why, "view": view, "row": None}
    return render(request, "review/page.html", whys=WHY_WORDS, **values)


@router.get("/review/cards/{view}", include_in_schema=False)
def cards(request: Request, dealt: Dealt, view: Literal["one", "grid"]) -> dict[str, str]:
    return {"html": fragment(request, "review/cards.html", dealt=dealt, whys=WHY_WORDS, view=view)}


@router.get("/review/slabs/{row_id}", include_in_schema=False)
def correct_page(request: Request, row: Logged) -> Response:
    """For a slab that somebody has looked up, as after a complaint."""
    return render(request, "review/page.html", whys=WHY_WORDS, product=row.product, why="", view="one", row=row)


@router.get("/api/v1/review/queue")
def queue(dealt: Dealt) -> list[dict[str, Any]]:
    """Slabs that have a picture and no review, the most useful first."""
    return [
        {"id": each.row.id, "time": each.row.time, "why": each.why, "picture_url": f"/slabs/{each.row.id}/picture.jpg"}
        for each in dealt
    ]


@router.post("/api/v1/reviews")
def grade_slabs(site: Here, user: Operator, grading: Grading) -> dict[str, Any]:
    """Give slabs a grade. `replaced` lists the reviews that stood until now; they stay on record."""
    found = rows_by_id(site.state_dir, [slab.id for slab in grading.slabs])
    if any(slab.id not in found or slab.time not in (None, found[slab.id].time) for slab in grading.slabs):
        raise HTTPException(409, _("The log no longer has one of these slabs, so nothing was saved. Reload the page."))
    rows = list(found.values())
    for product in {row.product for row in rows}:
        if grading.grade is not None and grading.grade not in site.grades(product):
            raise InputError(_("Product %(number)s has no grade %(grade)s.", number=product, grade=grading.grade))
    before = standing_for(site.state_dir, rows)
    sampled = [row for row in rows if grading.from_queue and drawn_by_chance(row.slab, row.status)]
    reviews = add_reviews(site.state_dir, rows, grading.grade, user.name, sampled)
    return {
        "reviews": [review.id for review in reviews],
        "replaced": [{"slab": old.slab, "grade": old.grade, "by": old.by} for old in before if old],
    }


@router.post("/api/v1/reviews/undo")
def undo(site: Here, user: Operator, undoing: Undoing) -> dict[str, int]:
    """Withdraw your own reviews, or as an engineer anybody's."""
    undone = undo_reviews(site.state_dir, undoing.reviews, user.name, only_own=not user.may("engineer"))
    if not undone:
        raise HTTPException(409, _("These reviews are undone already, or are not yours."))
    return {"undone": undone}
