"""Shift, day and lot reports."""

import time
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, HTTPException, Query, Request, Response

from station.console.columns import Columns, latency_columns
from station.console.language import N_, _
from station.console.rendering import render
from station.console.site import Here, Site, Tab
from station.console.wording import STATUS_WORDS
from station.records.clock import DAY, Window, day_window, iso, local, shift_at, shift_windows
from station.records.dates import read_day
from station.records.decisions import reading
from station.records.periods import seconds
from station.records.reports import Report, lot_report, window_report
from station.records.search import latest_lots
from station.records.tallies import NOT_TAKEN

router = APIRouter()
TAB = Tab(N_("Reports"), "/reports", order=40)

LOTS = 100
Text = Annotated[str, Query(max_length=200)]
REASONS = {status.words: words for status, words in STATUS_WORDS.items()} | {
    NOT_TAKEN["refused"]: N_("Refused by the PLC"),
    NOT_TAKEN["unknown"]: N_("Not acknowledged"),
    NOT_TAKEN["not sent"]: N_("Not sent"),
}


@router.get("/reports", include_in_schema=False)
@router.get("/reports/shift", include_in_schema=False)
def shift_page(request: Request, site: Here, day: Text = "", shift: Text = "") -> Response:
    window = _shift(site, day, shift)
    around = shift_at(site.config.shifts, window.began - 1), shift_at(site.config.shifts, window.ended)
    return _window_page(request, site, "shift", window, *around)


@router.get("/reports/day", include_in_schema=False)
def day_page(request: Request, site: Here, day: Text = "") -> Response:
    window = _day(day)
    return _window_page(request, site, "day", window, day_window(window.day - DAY), day_window(window.day + DAY))


@router.get("/reports/lot", include_in_schema=False)
def lot_page(request: Request, site: Here, lot: Text = "") -> Response:
    if lot and (report := lot_report(site.state_dir, lot, time.time())):
        return _page(request, site, report, {"lot": lot}, kind="lot", lot=lot)
    with reading(site.state_dir) as db:
        found = latest_lots(db, LOTS, lot.strip())
    return render(request, "reports/lots.html", kind="lot", lot=lot, lots=found, most=LOTS)


@router.get("/api/v1/reports/shift")
def shift_json(site: Here, day: Text = "", shift: Text = "") -> dict[str, Any]:
    """The shift of this name that starts on this day; by default the current one."""
    window = _shift(site, day, shift)
    return {"day": window.day, "shift": window.shift} | window_report(site.state_dir, window, time.time()).as_json()


@router.get("/api/v1/reports/day")
def day_json(site: Here, day: Text = "") -> dict[str, Any]:
    """From local midnight to midnight; by default today."""
    window = _day(day)
    return {"day": window.day} | window_report(site.state_dir, window, time.time()).as_json()


@router.get("/api/v1/reports/lot")
def lot_json(site: Here, lot: Text) -> dict[str, Any]:
    """Every slab of the lot, whenever it ran."""
    if (report := lot_report(site.state_dir, lot, time.time())) is None:
        raise HTTPException(404, _("No slab has this lot. Check its spelling."))
    return {"lot": lot} | report.as_json()


@router.get("/api/v1/lots")
def lots(site: Here, containing: Text = "", limit: Annotated[int, Query(ge=1, le=1000)] = LOTS) -> dict[str, Any]:
    """The lots that have slabs, the latest first."""
    with reading(site.state_dir) as db:
        found = latest_lots(db, limit, containing)
    return {"lots": [lot._asdict() | {"began": iso(lot.began), "ended": iso(lot.ended)} for lot in found]}


def _day(day: str) -> Window:
    return day_window(read_day(day or "today", time.time()))


def _shift(site: Site, day: str, name: str) -> Window:
    shifts, now = site.config.shifts, time.time()
    current = shift_at(shifts, now)
    if not (day or name):
        return current
    for window in shift_windows(shifts, read_day(day, now) if day else current.day):
        if name in (window.shift, ""):
            return window
    names = ", ".join(shift.name for shift in shifts)
    raise HTTPException(404, _("There is no such shift. The shifts are: %(names)s.", names=names))


def _window_page(request: Request, site: Site, kind: str, window: Window, before: Window, after: Window) -> Response:
    def address(other: Window) -> str:
        return f"/reports/{kind}?{urlencode({'day': other.day} | ({'shift': other.shift} if other.shift else {}))}"

    now = time.time()
    return _page(
        request,
        site,
        window_report(site.state_dir, window, now),
        {"since": iso(window.began), "until": iso(window.ended)},
        kind=kind,
        window=window,
        earlier=address(before),
        later=address(after) if after.began <= now else None,
        open=window.began <= now < window.ended,
    )


def _page(request: Request, site: Site, report: Report, filters: dict[str, str], **values: Any) -> Response:
    tally, down = report.tally, report.downtime
    configured = [grade for product in tally.products for grade in site.grades(product)]
    latency_width, latencies = latency_columns(tally.latencies, site.config.line.budget_ms)
    lost = [down.lost_within(step.began, step.ended) for step in report.steps]
    return render(
        request,
        "reports/report.html",
        report=report,
        filters=filters,
        grades=list(dict.fromkeys([*configured, *sorted(tally.grades)])),
        product=next((product for product, _slabs in tally.products.most_common(1)), None),
        reasons=REASONS,
        observed_s=seconds(down.observed),
        lost=lost,
        flow=Columns(len(report.steps), max(step.slabs for step in report.steps), 1200, 160),
        latency=Columns(len(latencies), max(latencies), 570, 150),
        latency_width=latency_width,
        latencies=latencies,
        local=local,
        made=time.time(),
        **values,
    )
