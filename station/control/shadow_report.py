"""How a candidate has graded live slabs beside the running model."""

from collections import Counter
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError, computed_field

from station.config import Device, Framing
from station.control.choices import Shadow
from station.grading.store import Store

MOST_DIFFERENCES = 200


class ShadowOrder(BaseModel):
    """What the line tells the candidate's process first."""

    state_dir: Path
    product: int
    shadow: Shadow
    device: Device
    framing: Framing
    min_members: int | None


class ShadowSlab(BaseModel):
    """What it then tells it of each slab, and of the running model's decision."""

    time: float
    epoch: int
    slab: int
    shape: tuple[int, ...]
    min_confidence: float
    grade: str | None
    confidence: float
    reason: str
    ms: float | None
    skipped_before: int


class Difference(BaseModel):
    """A slab that the two would send to different lanes. A grade of None is the manual lane."""

    time: float
    epoch: int
    slab: int
    running: str | None
    running_confidence: float
    running_reason: str
    candidate: str | None
    candidate_confidence: float
    candidate_reason: str


class Latency(BaseModel):
    """How many slabs took each whole number of milliseconds, from frame to decision."""

    counts: Counter[int] = Field(default_factory=Counter)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def p50(self) -> int | None:
        return self._at(0.5)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def p99(self) -> int | None:
        return self._at(0.99)

    def _at(self, share: float) -> int | None:
        left = share * self.counts.total()
        for ms in sorted(self.counts):
            if (left := left - self.counts[ms]) <= 0:
                return ms
        return None


class ShadowReport(Shadow):
    format: Literal[1] = 1
    product: int
    compared: int = 0
    agreed: int = 0
    skipped: int = 0
    """Slabs that came while there was no spare time."""
    running_ms: Latency = Field(default_factory=Latency)
    candidate_ms: Latency = Field(default_factory=Latency)
    """At idle priority, so it includes waiting for the line."""
    differences: list[Difference] = Field(default_factory=list)
    """The latest, the newest last."""
    problem: str | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def agreement(self) -> float | None:
        return self.agreed / self.compared if self.compared else None


def read_report(store: Store, product: int, shadow: Shadow | None) -> ShadowReport | None:
    """The report of this shadow, which is empty at first. With no shadow, that of the product's last one."""
    try:
        saved = ShadowReport.model_validate_json((store.root / _name(product)).read_bytes())
        if shadow is None or saved.since == shadow.since:
            return saved
    except OSError, ValidationError:
        pass
    return ShadowReport(product=product, **shadow.model_dump()) if shadow else None


def write_report(store: Store, report: ShadowReport) -> None:
    # It is written after every slab, and waiting for the disk so often would hold up the decision log.
    with store.replacing(_name(report.product), report.model_dump_json(), durable=False):
        pass


def _name(product: int) -> str:
    return f"shadow-{product}.json"
