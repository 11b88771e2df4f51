"""Shift, day and lot reports."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from station.records.clock import DAY, Window, day_window, iso, local
from station.records.decisions import reading
from station.records.downtime import Downtime, downtime
from station.records.periods import Span, seconds
from station.records.reviews import Agreement, agreement
from station.records.schema import QUARTER_S
from station.records.tallies import Quarter, Tally, quarters_between, quarters_of_lot, tally_between, tally_of_lot

MOST_STEPS = 50
_STEPS_S = (900, 1800, 3600, 3 * 3600, 6 * 3600)


@dataclass
class Step:
    began: float
    ended: float
    slabs: int = 0
    manual: int = 0


@dataclass(frozen=True)
class Report:
    began: float
    ended: float
    tally: Tally
    steps: list[Step]
    downtime: Downtime
    agreement: Agreement

    def as_json(self) -> dict[str, Any]:
        tally, down = self.tally, self.downtime
        return {
            "began": iso(self.began),
            "ended": iso(self.ended),
            "slabs": tally.slabs,
            "graded": tally.grades.total(),
            "manual": tally.manual,
            "grades": dict(sorted(tally.grades.items())),
            "manual_reasons": dict(tally.reasons.most_common()),
            "products": dict(sorted(tally.products.items())),
            "models": dict(tally.models.most_common()),
            "agreement": {name: vars(part) | {"share": part.share} for name, part in vars(self.agreement).items()},
            "latency_ms": {"p50": tally.latency_ms(0.5), "p99": tally.latency_ms(0.99), "max": tally.latency_ms(1)},
            "observed_s": round(seconds(down.observed), 1),
            "fault_s": round(down.fault_s, 1),
            "not_running_s": round(down.not_running_s, 1),
            "availability": down.availability,
            "alarms": [
                {"code": alarm.code, "name": alarm.name, "times": times, "seconds": round(lasted, 1)}
                for alarm, times, lasted in down.alarms
            ],
            "steps": [vars(step) | {"began": iso(step.began), "ended": iso(step.ended)} for step in self.steps],
        }


def window_report(state_dir: Path, window: Window, now: float) -> Report:
    span = window.began, window.ended
    with reading(state_dir) as db:
        db.execute("BEGIN")  # One state of the log for every figure.
        tally, quarters, down = tally_between(db, *span), quarters_between(db, *span), downtime(db, [span], now)
    agreed = agreement(state_dir, since=window.began, until=window.ended)
    return Report(*span, tally, _steps(quarters, *span), down, agreed)


def lot_report(state_dir: Path, lot: str, now: float) -> Report | None:
    """A lot's time runs from its first slab to its last, without the time that other lots had in between."""
    with reading(state_dir) as db:
        db.execute("BEGIN")
        spans: list[Span] = []
        next_id = None
        query = "SELECT first_id, last_id, began, ended FROM stretches WHERE lot = ? ORDER BY first_id"
        for first_id, last_id, began, ended in db.execute(query, (lot,)):
            if first_id == next_id and began >= spans[-1][1]:
                began = spans.pop()[0]
            spans.append((began, ended))
            next_id = last_id + 1
        if not spans:
            return None
        tally, quarters, down = tally_of_lot(db, lot), quarters_of_lot(db, lot), downtime(db, spans, now)
    began, ended = min(spans)[0], max(ended for _, ended in spans)
    return Report(began, ended, tally, _steps(quarters, began, ended + 0.001), down, agreement(state_dir, lot=lot))


def _steps(quarters: Sequence[Quarter], began: float, ended: float) -> list[Step]:
    steps = [Step(*span) for span in pairwise(_edges(began, ended))]
    starts = [step.began for step in steps]
    for quarter in quarters:
        step = steps[bisect_right(starts, quarter.began) - 1]
        step.slabs += quarter.slabs
        step.manual += quarter.manual
    return steps


def _edges(began: float, ended: float) -> list[float]:
    """Round local times that cover the span. Every zone's hours start on a quarter of an hour of UTC."""
    first_day = local(began).date()
    if step_s := next((step_s for step_s in _STEPS_S if (ended - began) / step_s <= MOST_STEPS), None):
        midnight = day_window(first_day).began // QUARTER_S * QUARTER_S
        start = began - (began - midnight) % step_s
        return [round(start) + step * step_s for step in range(max(1, math.ceil((ended - start) / step_s)) + 1)]
    days = (local(ended).date() - first_day).days + 1
    stride = math.ceil(days / MOST_STEPS)
    return [day_window(first_day + day * DAY).began for day in range(0, days + stride, stride)]
