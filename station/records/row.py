"""What the station records of one slab."""

import math
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

# "unknown": sent, but the PLC's answer was not heard. "not sent": the PLC was never given a result.
Verdict = Literal["taken", "refused", "unknown", "not sent"]


@dataclass(frozen=True)
class Row:
    time: float  # When the PLC named the slab, in seconds since 1970.
    epoch: int
    slab: int
    product: int
    status: int
    reason: str
    lot: str | None = None
    grade: str | None = None
    lane: int = 0
    confidence: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)
    members: dict[str, dict[str, float]] = field(default_factory=dict)
    readings: dict[str, float] = field(default_factory=dict)
    model: str | None = None
    checksum: str | None = None
    picture: str | None = None
    latency_ms: float | None = None
    timings: dict[str, float] = field(default_factory=dict)
    verdict: Verdict = "unknown"
    id: int | None = None

    def as_json(self) -> dict[str, Any]:
        local = datetime.fromtimestamp(self.time, UTC).astimezone()
        # JSON has no word for a reading that is not a number.
        readings = {name: value if math.isfinite(value) else None for name, value in self.readings.items()}
        return vars(self) | {"time": local.isoformat(timespec="milliseconds"), "readings": readings}
