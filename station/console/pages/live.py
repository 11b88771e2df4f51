"""The live page: the latest slabs, the line's state and its alarms."""

import base64
import time
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from station.alarms import Alarm
from station.console.language import N_, _, language
from station.console.pace import IDLE_S, slabs_a_minute
from station.console.pages.pulse import bulletin
from station.console.rendering import fragment, render
from station.console.site import Here, Site, Tab
from station.control.channel import ask
from station.records.pictures import find_picture
from station.records.row import Row

router = APIRouter()
TAB = Tab(N_("Live"), "/", order=10)

# A browser hears at least this often, and so can tell a quiet line from a lost one.
QUIET_S = 0.5
SHOWN = 12

_fetching = Lock()


@router.get("/")
def live(request: Request, site: Here) -> Response:
    return render(request, "live/page.html", **_view(site))


@router.get("/live/news")
async def news(request: Request, site: Here, after: int = 0) -> dict[str, Any]:
    fresh = await site.feed.after(after, QUIET_S)
    # Drawn once for all browsers of a language, so it must hold nothing about the user.
    key, drawn = (fresh.number, time.monotonic() // QUIET_S), site.feed.drawn
    if drawn.get(language.get(), (None, ""))[0] != key:
        drawn[language.get()] = key, fragment(request, "live/news.html", **_view(site))
    return bulletin(request, fresh, drawn[language.get()][1])


@router.get("/live/picture/{stamp}")
def picture(site: Here, stamp: int) -> Response:
    """Named by the slab's time in microseconds, since slab numbers come round again and browsers keep pictures."""
    row = next((row for row in site.feed.news.latest if _stamp(row) == stamp), None)
    with _fetching:  # The line encodes each picture once, however many browsers ask.
        jpeg = row and _jpeg(site.state_dir, stamp, row.epoch, row.slab, row.picture)
    if not jpeg:
        raise HTTPException(404, _("No picture"))
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})


@lru_cache(2 * SHOWN)
def _jpeg(state_dir: Path, stamp: int, epoch: int, slab: int, stored: str | None) -> bytes | None:
    if encoded := ask(state_dir, "picture", epoch=epoch, slab=slab):
        return base64.b64decode(encoded)
    path = find_picture(state_dir, stored) if stored else None
    return path.read_bytes() if path else None


def _stamp(row: Row) -> int:
    return round(row.time * 1e6)


def _sorted_as(row: Row) -> str | None:
    """A grade counts only once the PLC has taken it."""
    return row.grade if row.verdict == "taken" else None


def _view(site: Site) -> dict[str, Any]:
    status, rows, now = site.feed.news.status, site.feed.news.latest, time.time()
    last = rows[-1] if rows else None
    product = last.product if last else next(iter(site.config.products))
    return {
        "status": status,
        "slabs": rows[::-1],
        "places": SHOWN,
        "last": last,
        "stamp": _stamp,
        "sorted_as": _sorted_as,
        "idle_minutes": int((now - last.time) // IDLE_S) if last else 0,
        "alarms": [(Alarm[each["name"]], each["detail"], each["for_s"]) for each in status["alarms"]] if status else [],
        "product": product,
        "model": status and status["products"].get(str(product)),
        "shift": site.feed.shift,
        "pace": slabs_a_minute([row.time for row in rows], now),
        "slowest_ms": max((row.latency_ms for row in rows if row.latency_ms is not None), default=None),
    }
