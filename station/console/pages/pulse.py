"""The line's state in the bar of every page."""

from typing import Any

from fastapi import APIRouter, Request

from station.console.rendering import fragment
from station.console.site import Here

router = APIRouter()


@router.get("/pulse")
async def pulse(request: Request, site: Here) -> dict[str, Any]:
    news = site.feed.news
    return {
        "number": news.number,
        "answers": news.status is not None,
        "user": request.state.user and request.state.user.name,
        "html": fragment(request, "pulse.html"),
    }
