"""The line's state in the bar of every page."""

from typing import Any

from fastapi import APIRouter, Request

from station.console.feed import News
from station.console.rendering import fragment
from station.console.site import Here

router = APIRouter()


@router.get("/pulse")
async def pulse(request: Request, site: Here) -> dict[str, Any]:
    return bulletin(request, site.feed.news, fragment(request, "pulse.html"))


def bulletin(request: Request, news: News, html: str) -> dict[str, Any]:
    """What console.js follows. Each element of `html` replaces the page's element of the same id."""
    signed_in = request.state.user is not None
    return {"number": news.number, "answers": news.status is not None, "user": signed_in, "html": html}
