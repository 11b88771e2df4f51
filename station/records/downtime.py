"""How long the station could not grade, and which alarms it had."""

import sqlite3
from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from station.alarms import Alarm, Gravity
from station.records.periods import LONGEST_S, RUNNING, Span, joined, seconds, shared

# A running station stores its periods every second, so the last moments are never in the log yet.
LAG_S = 3.0


class AlarmTime(NamedTuple):
    alarm: Alarm
    times: int
    seconds: float


@dataclass(frozen=True)
class Downtime:
    observed: list[Span]
    """The report's time, without what lies before the log began or in the future."""
    running: list[Span]
    in_fault: list[Span]
    """Running, with an alarm under which no slab is graded."""
    alarms: list[AlarmTime]
    """The gravest first, then the longest."""

    @property
    def fault_s(self) -> float:
        return seconds(self.in_fault)

    @property
    def not_running_s(self) -> float:
        return max(0.0, seconds(self.observed) - seconds(self.running))

    @property
    def availability(self) -> float | None:
        observed_s = seconds(self.observed)
        return max(0.0, seconds(self.running) - self.fault_s) / observed_s if observed_s else None

    def lost_within(self, began: float, ended: float) -> float:
        """The seconds of this span that were spent in fault or not running."""
        observed_s, running_s, fault_s = (
            seconds(shared(spans[max(0, bisect(spans, (began,)) - 1) : bisect(spans, (ended,))], [(began, ended)]))
            for spans in (self.observed, self.running, self.in_fault)
        )
        return observed_s - running_s + fault_s


def downtime(db: sqlite3.Connection, spans: Sequence[Span], now: float) -> Downtime:
    (first,) = db.execute("SELECT min(began) FROM periods").fetchone()
    observed = shared(joined(spans), [(now if first is None else min(first, now), now)])
    periods: defaultdict[int, list[Span]] = defaultdict(list)
    query = "SELECT code, began, ended FROM periods WHERE began BETWEEN ? AND ?"
    for reach in joined((began - LONGEST_S, ended) for began, ended in observed):
        for code, began, ended in db.execute(query, reach):
            periods[code].append((began, ended))
    running = joined(periods[RUNNING])
    if running and now - LAG_S < (stored := running[-1][1]) < now:
        for each in periods.values():
            each += [(began, now) for began, ended in each if ended == stored]
    within = {code: shared(joined(each), observed) for code, each in periods.items()}
    alarms = [AlarmTime(alarm, len(own), seconds(own)) for alarm in Alarm if (own := within.get(alarm.code))]
    faults = [span for alarm, *_ in alarms if alarm.gravity is Gravity.FAULT for span in within[alarm.code]]
    alarms.sort(key=lambda each: (-each.alarm.gravity, -each.seconds))
    return Downtime(observed, within[RUNNING], joined(faults), alarms)
