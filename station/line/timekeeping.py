"""Notes when the station runs and when each alarm is active, for the reports."""

import threading
from collections.abc import Iterable

from station.records.periods import LONGEST_S, RUNNING, Period

# The wall clock has jumped when it has moved this much further, or less far, than the monotonic one.
JUMP_S = 2.0
MOST_WAITING = 5000


class Timekeeper:
    """An open period is stored again and again with its end so far, so a killed station leaves none open."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[int, Period] = {}
        self._closed: list[Period] = []
        self._offset = 0.0

    def see(self, alarm_codes: Iterable[int], wall: float, monotonic: float) -> None:
        codes = {RUNNING, *alarm_codes}
        with self._lock:
            jumped = abs(wall - monotonic - self._offset) > JUMP_S
            self._offset = wall - monotonic
            for code, period in list(self._open.items()):
                if not jumped:
                    period = self._open[code] = period._replace(ended=max(wall, period.ended))
                if jumped or code not in codes or period.ended - period.began > LONGEST_S / 2:
                    del self._open[code]
                    if len(self._closed) < MOST_WAITING:
                        self._closed.append(period)
            for code in codes - self._open.keys():
                self._open[code] = Period(wall, code, wall)

    def unsaved(self) -> list[Period]:
        with self._lock:
            return [*self._closed, *self._open.values()]

    def saved(self, periods: Iterable[Period]) -> None:
        stored = set(periods)
        with self._lock:
            self._closed = [period for period in self._closed if period not in stored]
