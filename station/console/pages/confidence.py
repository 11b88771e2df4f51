"""Setting min_confidence, in sight of what it would have done."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel, ConfigDict, Field

from station.console.access import Engineer
from station.console.language import N_, _
from station.console.rendering import redirect
from station.console.site import Here, Product, Site
from station.console.trade_off import STEPS, Point, Source, evidence, weigh
from station.console.wording import number, percent
from station.control import models
from station.control.steering import Share, read_steering

router = APIRouter()

WIDTH, HEIGHT = 520, 200  # Of the chart's plot.


class MinConfidence(BaseModel):
    model_config = ConfigDict(extra="forbid")
    value: Annotated[Share, Field(strict=True)] | None


@router.get("/api/v1/models/{product}/min-confidence")
def min_confidence(site: Here, product: Product) -> dict[str, Any]:
    """The value in force, and what each other value would have done on each source of evidence."""
    standing = models.standing(site.config, product)
    sources = evidence(site.state_dir, product, standing.model, standing.folder)
    curves = [{"source": source, "slabs": len(tried), "points": weigh(tried)} for source, tried in sources.items()]
    return {"value": _in_force(site, product), "evidence": curves}


@router.put("/api/v1/models/{product}/min-confidence")
def set_min_confidence(site: Here, user: Engineer, product: Product, wanted: MinConfidence) -> MinConfidence:
    """Null goes back to the configuration's value."""
    # From the line itself, which may have been unable to save its last change.
    before = site.ask("status")["products"].get(str(product), {}).get("min_confidence")
    after = site.config.products[product].min_confidence if wanted.value is None else wanted.value
    what = N_("Changed the minimum confidence of product %(product)s from %(before)s to %(after)s")
    with site.steering("set_min_confidence", product=product, value=wanted.value, by=user.name):
        site.record(user, what, product=product, before=before, after=after)
    return MinConfidence(value=after)


@router.post("/models/{product}/min-confidence")
def min_confidence_form(
    site: Here,
    user: Engineer,
    product: Product,
    value: Annotated[Share, Form()],
    configured: Annotated[bool, Form()] = False,
) -> Response:
    now = set_min_confidence(site, user, product, MinConfidence(value=None if configured else value)).value
    return redirect(f"/models?product={product}", _("The minimum confidence is now %(value)s.", value=percent(now)))


def confidence_view(site: Site, standing: models.Standing, source: Source | None) -> dict[str, Any]:
    sources = evidence(site.state_dir, standing.product, standing.model, standing.folder)
    source = source if source in sources else next(iter(sources), None)
    in_force = _in_force(site, standing.product)
    return {
        "in_force": in_force,
        "step": round(in_force * STEPS),
        "sources": {name: len(tried) for name, tried in sources.items()},
        "source": source,
        "settings": [percent(step / STEPS) for step in range(STEPS + 1)],
        "chart": source and _chart(weigh(sources[source])),
    }


def _in_force(site: Site, product: int) -> float:
    return read_steering(site.state_dir).min_confidence.get(product, site.config.products[product].min_confidence)


def _chart(points: list[Point]) -> dict[str, Any]:
    lowest = min((point.accuracy for point in points if point.accuracy is not None), default=0)
    span = min(1, max(1, math.ceil((1 - lowest) / 0.04)) * 0.04)  # Four grid steps of whole percents.
    marks = [
        {
            "x": round(WIDTH * point.manual, 1),
            "y": None if point.accuracy is None else round(HEIGHT * (1 - point.accuracy) / span, 1),
            "accuracy": percent(point.accuracy, 1),
            "manual": percent(point.manual, 1),
            "wrong": number(point.wrong),
        }
        for point in points
    ]
    return {
        "width": WIDTH,
        "height": HEIGHT,
        "marks": marks,
        "rows": [(HEIGHT * step / 4, 1 - span * step / 4) for step in range(5)],
        "columns": [(WIDTH * step / 4, step / 4) for step in range(5)],
    }
