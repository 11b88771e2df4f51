"""One slab: its picture, the votes, the timings, what the PLC did, and what reviewers said."""

import io
import zlib
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from PIL import Image

from station.console.language import N_, _
from station.console.rendering import render
from station.console.site import Here
from station.records.clock import iso
from station.records.decisions import LAST_ID, rows_by_id
from station.records.pictures import find_picture
from station.records.reviews import reviews_of
from station.records.row import Row

router = APIRouter()

# In the order in which a slab meets them.
STAGES = {
    "arm": N_("Arming the camera"),
    "camera": N_("Taking the picture"),
    "queue": N_("Waiting for the model"),
    "prepare": N_("Preparing the picture"),
    "checks": N_("Checking the picture"),
    "members": N_("Running the networks"),
    "confirm": N_("The PLC confirms (meanwhile)"),
    "send": N_("Recording and sending"),
    "write": N_("Writing to the PLC"),
}
READINGS = {
    "brightness": N_("Brightness"),
    "glare": N_("Glare"),
    "contrast": N_("Contrast"),
    "sharpness": N_("Sharpness"),
    "shadow": N_("Dark patch"),
    "strangeness": N_("Unfamiliarity (limit 1)"),
}


def _row(site: Here, row_id: Annotated[int, Path(ge=0, lt=LAST_ID)]) -> Row:
    if (row := rows_by_id(site.state_dir, [row_id]).get(row_id)) is None:
        raise HTTPException(404, _("The log has no such slab. Find it by its number under History."))
    return row


Logged = Annotated[Row, Depends(_row)]


@router.get("/slabs/{row_id}", include_in_schema=False)
def slab_page(request: Request, site: Here, row: Logged) -> Response:
    reviews = reviews_of(site.state_dir, row)
    beside = rows_by_id(site.state_dir, [(row.id or 0) - 1, (row.id or 0) + 1])
    lanes = site.grades(row.product)
    return render(
        request,
        "history/slab.html",
        row=row,
        previous=beside.get((row.id or 0) - 1),
        next=beside.get((row.id or 0) + 1),
        has_picture=bool(row.picture and find_picture(site.state_dir, row.picture)),
        grades=sorted(row.probabilities, key=lambda grade: lanes.index(grade) if grade in lanes else len(lanes)),
        reviews=reviews[::-1],
        standing=next((review for review in reversed(reviews) if review.undone_at is None), None),
        stages=STAGES,
        readings=READINGS,
    )


@router.get("/api/v1/slabs/{row_id}")
def slab(site: Here, row: Logged) -> dict[str, Any]:
    """One decision, with every review of it, the oldest first."""
    reviews = [
        {"id": review.id, "grade": review.grade, "by": review.by, "at": iso(review.at)}
        | {"undone_by": review.undone_by, "undone_at": review.undone_at and iso(review.undone_at)}
        for review in reviews_of(site.state_dir, row)
    ]
    kept = row.picture and find_picture(site.state_dir, row.picture)
    return row.as_json() | {"reviews": reviews, "picture_url": f"/slabs/{row.id}/picture.jpg" if kept else None}


@router.get("/slabs/{row_id}/picture.jpg")
def picture(
    request: Request, site: Here, row: Logged, width: Annotated[int | None, Query(ge=16, le=4096)] = None
) -> Response:
    """The frame as it was stored, or no wider than `width`."""
    gone = HTTPException(404, _("This slab's picture is not on the disk."))
    if not (row.picture and (path := find_picture(site.state_dir, row.picture))):
        raise gone
    # Kept, but checked: the id names another slab once a damaged log has been set aside.
    headers = {"Cache-Control": "private, no-cache", "ETag": f'"{zlib.crc32(row.picture.encode()):08x}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    try:
        data = path.read_bytes()
        with Image.open(io.BytesIO(data)) as image:
            if width and width < image.width:
                image.thumbnail((width, image.height))
                image.save(small := io.BytesIO(), "JPEG", quality=85)
                data = small.getvalue()
    except OSError:
        raise gone from None
    return Response(data, media_type="image/jpeg", headers=headers)
