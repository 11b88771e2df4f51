"""The record of changes, for engineers."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from station.console.access import Engineer
from station.console.language import gettext
from station.console.rendering import render
from station.console.site import Here
from station.records.changes import read_changes
from station.records.clock import iso

router = APIRouter()

PAGE = 50
Before = Annotated[int | None, Query(ge=1, le=2**62, description="Only changes with a lower id.")]


@router.get("/changes")
def changes_page(request: Request, site: Here, user: Engineer, before: Before = None) -> Response:
    found = read_changes(site.state_dir, PAGE + 1, before)
    changes = [(change, gettext(change.what) % change.facts) for change in found[:PAGE]]
    return render(request, "changes.html", changes=changes, before=before, more=len(found) > PAGE)


@router.get("/api/v1/changes")
def changes(
    site: Here, user: Engineer, before: Before = None, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[dict[str, Any]]:
    """Who changed what, the newest first."""
    return [
        vars(change) | {"time": iso(change.time), "what": change.what % change.facts}
        for change in read_changes(site.state_dir, limit, before)
    ]
