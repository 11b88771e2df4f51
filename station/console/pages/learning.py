"""Retraining: what reviewers have graded, the button, and the result's way onto the line."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response
from pydantic import BaseModel

from station.config import Config
from station.console.access import Engineer
from station.console.jobs import Job, report
from station.console.language import N_, _
from station.console.pages.slab import READINGS
from station.console.rendering import redirect, render
from station.console.site import Here, Product, Site, Tab
from station.control import models
from station.errors import InputError
from station.learning.retraining.backlog import backlog, can_retrain
from station.learning.retraining.outcome import Outcome
from station.records.reviews import agreement, count_reviews

router = APIRouter()
TAB = Tab(N_("Learning"), "/learning", order=50)

# What a first model needs of each grade to be useful.
ENOUGH_OF_A_GRADE = 100
# Retraining names its stages in English.
STAGES = (N_("Reading reviewed slabs"), N_("Finding look-alikes"), N_("Fitting heads"), N_("Writing the model"))


@dataclass(frozen=True)
class Course:
    """Where a product's learning stands."""

    product: int
    model: str | None
    kind: Literal["collecting", "imported", "retrainable"]
    reviewed: dict[str, int]
    unusable: int
    waiting: int
    """Reviews that the model has yet to learn."""
    running: bool
    stage: tuple[str, int, int] | None
    error: str | None
    outcome: Outcome | None
    """The last result, for as long as the model that it was made from is running."""


class Choice(BaseModel):
    model: str
    how: Literal["install", "shadow"]


@router.get("/learning", include_in_schema=False)
def learning_page(request: Request, site: Here, product: int | None = None) -> Response:
    course = _course(site, site.known_product(next(iter(site.config.products)) if product is None else product))
    agreed = agreement(site.state_dir, product=course.product, model=course.model)
    values: dict[str, Any] = {"course": course, "agreed": agreed, "enough": ENOUGH_OF_A_GRADE, "readings": READINGS}
    return render(request, "learning/page.html", **values)


@router.post("/learning/{product}/retrain", include_in_schema=False)
def press_retrain(site: Here, user: Engineer, product: Product) -> Response:
    start_retraining(site, user, product)
    return redirect(f"/learning?product={product}")


@router.post("/learning/{product}/offer", include_in_schema=False)
def press_offer(site: Here, user: Engineer, product: Product, choice: Annotated[Choice, Form()]) -> Response:
    result = offer_retrained(site, user, product, choice)
    if not result.ok:
        raise InputError(_("The new model was refused, and the line is unchanged. %(why)s", why=result.verdict.reason))
    if choice.how == "shadow":
        return redirect(f"/models?product={product}", _("The new model now runs in shadow, and decides nothing."))
    return redirect(f"/learning?product={product}", _("The new model grades from the next slab on."))


@router.get("/api/v1/retraining/{product}")
def retraining(site: Here, product: Product) -> dict[str, Any]:
    """What has been reviewed, how far retraining is, and its result."""
    return asdict(_course(site, product))


@router.post("/api/v1/retraining/{product}", status_code=202)
def start_retraining(site: Here, user: Engineer, product: Product) -> dict[str, bool]:
    """Start retraining, unless it is running. The line stays as it is."""
    site.record(user, N_("Started retraining product %(product)s"), product=product)
    job = site.jobs.start(f"retrain {product}", _retrain, site.config, product, _folder(site, product))
    return {"running": job.running}


@router.post("/api/v1/retraining/{product}/offer")
def offer_retrained(site: Here, user: Engineer, product: Product, choice: Choice) -> models.Result:
    """Install the result or put it in shadow, with the checks of any model change."""
    outcome = _course(site, product).outcome
    if outcome is None or outcome.model != choice.model:
        raise HTTPException(409, _("This result is out of date. Retrain again."))
    offer = models.install if choice.how == "install" else models.shadow
    result = offer(site.config, product, Path(outcome.out), user.name)
    if result.ok:
        installed = N_("Installed the retrained model %(model)s for product %(product)s")
        shadowed = N_("Put the retrained model %(model)s in shadow for product %(product)s")
        site.record(user, installed if choice.how == "install" else shadowed, model=choice.model[:12], product=product)
    return result


def _course(site: Site, product: int) -> Course:
    standing = models.standing(site.config, product)
    job = site.jobs.get(f"retrain {product}")
    running, last = bool(job and job.running), job or Job()
    counts = count_reviews(site.state_dir, product=product)
    folder = standing.folder if standing.folder and can_retrain(standing.folder) else None
    return Course(
        product=product,
        model=standing.model,
        kind="retrainable" if folder else "imported" if standing.folder else "collecting",
        reviewed={grade: counts.get(grade, 0) for grade in site.grades(product)},
        unusable=counts.get(None, 0),
        waiting=backlog(folder, site.state_dir, product) if folder else 0,
        running=running,
        stage=last.progress if running else None,
        error=last.error,
        outcome=last.result if last.result and standing.model in (None, last.result.old_model) else None,
    )


def _folder(site: Site, product: int) -> Path:
    # Not that of `station retrain`, which may have been run as another user.
    return site.state_dir / f"offered-{product}"


def _retrain(config: Config, product: int, out: Path) -> Outcome:
    """Runs in a job's process, and the console's own is spared these imports."""
    from station.learning.retraining.offer import retrain_product

    def progress[T](items: Sequence[T], doing: str, /) -> Iterable[T]:
        for done, item in enumerate(items):
            report((doing, done, len(items)))
            yield item

    return retrain_product(config, product, out, progress)
