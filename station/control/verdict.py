"""What the checks of a model are asked, and what they answer."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from station.config import Framing, LineSettings, Product

Check = Literal["files", "grades", "run", "outputs", "budget", "quality"]
OVERRIDABLE: tuple[Check, ...] = ("run", "quality")


class Job(BaseModel):
    source: Path
    copy_to: Path
    most_bytes: int
    number: int
    product: Product
    line: LineSettings
    framing: Framing
    running: Path | None
    """The bundle to compare with."""
    known: tuple[str, ...] = ()
    """Hashes that need no checks."""
    part_of_run: bool = False
    """Whether part of a new training run is to be taken as it is, with no more files to come."""


class Finding(BaseModel):
    check: Check
    ok: bool
    words: str


class Comparison(BaseModel):
    pictures: Literal["reference", "reviewed"]
    count: int
    member: str | None
    """None for the ensemble."""
    right: int
    right_before: int | None
    worse: bool


class Verdict(BaseModel):
    model: str | None = None
    findings: list[Finding] = []
    comparisons: list[Comparison] = []
    ms: float | None = None
    """What a slab takes."""
    disk_error: int | None = None
    """The errno, if the copy could not be written."""

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.ok]

    @property
    def ok(self) -> bool:
        return not self.faults

    @property
    def overridable(self) -> bool:
        """Whether it fails, but only in ways that an engineer may answer for."""
        return not self.ok and all(fault.check in OVERRIDABLE for fault in self.faults)

    @property
    def waiting(self) -> bool:
        return self.overridable and any(fault.check == "run" for fault in self.faults)

    @property
    def reason(self) -> str:
        return " ".join(fault.words for fault in self.faults)
