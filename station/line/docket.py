"""What travels with a slab through the station's threads, and becomes its row."""

import time
from dataclasses import dataclass, field

from station.camera.source import checksum
from station.grading.decision import Decision
from station.grading.grader import Cancel
from station.imaging.pictures import Frame
from station.plc.registers import REFUSED, TAKEN
from station.plc.slab import Slab
from station.records.row import Row, Verdict

VERDICTS: dict[int, Verdict] = {TAKEN: "taken", REFUSED: "refused"}


@dataclass(eq=False)
class Docket:
    slab: Slab
    lot: str | None
    cancel: Cancel = field(default_factory=Cancel)
    frame: Frame | None = None
    _checksum: str | None = None
    picture: str | None = None
    model: str | None = None
    grading_at: float | None = None
    decision: Decision | None = None
    partial: Decision | None = None

    def __post_init__(self) -> None:
        self.time = time.time() - (time.monotonic() - self.slab.named_at)

    def checksum(self) -> str | None:
        """Worked out by the first thread to ask, so that grading need not wait for it."""
        if self._checksum is None and self.frame is not None:
            self._checksum = checksum(self.frame)
        return self._checksum

    def row(self, finished: bool) -> Row:
        slab, answer = self.slab, self.slab.answer
        assert answer is not None
        decision = (self.partial if answer is slab.partial else self.decision) or Decision(answer.status, answer.reason)
        spans = {
            "arm": (slab.named_at, slab.armed_at),
            "camera": (slab.armed_at, slab.frame_at),
            "queue": (slab.frame_at, self.grading_at),
            "confirm": (slab.frame_at, slab.confirmed_at),
            "send": (slab.answered_at, slab.sent_at),
            "write": (slab.sent_at, slab.written_at),
        }
        timings = {stage: ms for stage, span in spans.items() if (ms := _ms(*span)) is not None}
        timings |= decision.timings | {f"member {vote.member}": vote.ms for vote in decision.votes}
        return Row(
            time=self.time,
            epoch=slab.key.epoch,
            slab=slab.key.slab,
            product=slab.product,
            status=int(answer.status),
            reason=answer.reason,
            lot=self.lot,
            grade=decision.grade if answer.status.graded else None,
            lane=answer.lane,
            confidence=round(answer.confidence, 4),
            probabilities=_rounded(decision.probabilities, 5),
            members={vote.member: _rounded(vote.probabilities, 5) for vote in decision.votes},
            readings=_rounded(decision.readings, 4),
            model=self.model,
            checksum=self.checksum(),
            picture=self.picture,
            latency_ms=_ms(slab.started_at, slab.sent_at),
            timings=_rounded(timings, 2),
            verdict="not sent" if finished and slab.sent_at is None else VERDICTS.get(slab.verdict, "unknown"),
        )


def _ms(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else round((end - start) * 1000, 2)


def _rounded(values: dict[str, float], digits: int) -> dict[str, float]:
    return {name: round(value, digits) for name, value in values.items()}
