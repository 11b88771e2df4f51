"""Brings an uploaded or a shadowed model through its checks. `attempt` runs as a job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from station.config import Config
from station.console.language import N_
from station.control import models
from station.records.changes import record_change

How = Literal["shadow", "install", "promote"]

OUTCOMES = {
    "live": N_("Put model %(model)s on product %(product)s"),
    "shadowing": N_("Put model %(model)s in shadow on product %(product)s"),
    "overridden": N_("Put model %(model)s on product %(product)s, although it failed a check"),
}


@dataclass(frozen=True)
class Attempt:
    how: How
    result: models.Result


def upload_path(state_dir: Path, product: int) -> Path:
    """Only a product's last upload is kept, and only while an engineer may still overrule its checks."""
    return state_dir / "uploads" / f"product-{product}.zip"


def attempt(config: Config, product: int, how: How, by: str, yes: bool, expected: str | None) -> Attempt:
    if how == "promote":
        result = models.promote(config, product, by, yes, expected)
    else:
        upload = upload_path(config.line.state_dir, product)
        result = (models.install if how == "install" else models.shadow)(config, product, upload, by, yes, expected)
        if result.ok or not result.verdict.overridable:
            upload.unlink(missing_ok=True)
    outcome = "overridden" if result.outcome == "live" and result.verdict.faults else result.outcome
    if outcome in OUTCOMES and result.model:
        record_change(config.line.state_dir, by, OUTCOMES[outcome], model=result.model[:12], product=product)
    return Attempt(how, result)
