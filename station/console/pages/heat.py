"""A slab's heat map, computed on request in the line's spare time."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from station.config import Framing
from station.console.language import _
from station.console.pages.slab import Logged
from station.console.site import Here
from station.grading.store import Store
from station.records.pictures import find_picture

router = APIRouter()


@router.get("/slabs/{row_id}/heat.jpg")
def heat(site: Here, row: Logged) -> Response:
    """The frame, lit up where it spoke for its likeliest grade, according to the model that graded it."""
    if not (row.model and row.probabilities):
        raise HTTPException(404, _("No model voted on this slab, so it has no heat map."))
    if not (row.picture and (picture := find_picture(site.state_dir, row.picture))):
        raise HTTPException(404, _("This slab's picture is not on the disk."))
    if not Store(site.state_dir).folder(row.model).is_dir():
        raise HTTPException(404, _("The station no longer has the model that graded this slab."))
    grade = row.grade or max(row.probabilities, key=row.probabilities.__getitem__)
    name = f"heat {row.picture}"
    drawn = (job := site.jobs.get(name)) and job.result
    arguments = (site.state_dir, row.model, picture, grade, site.config.camera.framing)
    return Response(drawn or site.jobs.run(name, _draw, *arguments), media_type="image/jpeg")


def _draw(state_dir: Path, model: str, picture: Path, grade: str, framing: Framing) -> bytes:
    """Runs in a job's process, and the console's own is spared this import."""
    from station.learning.heat import heat_picture

    return heat_picture(state_dir, model, picture, grade, framing)
