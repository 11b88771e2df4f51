"""The alarms that are active. Each is logged when it starts and when it clears."""

import math
import threading
import time
from typing import NamedTuple

from station.alarms import Alarm, Gravity
from station.line.logs import Log

# An alarm about a single event stays this long after the last such event, so that people and PLCs can see it.
LINGER_S = 10.0


class Active(NamedTuple):
    alarm: Alarm
    detail: str
    since: float
    until: float


class Annunciator:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._active: dict[Alarm, Active] = {}
        self.code = 0

    def start(self, alarm: Alarm, detail: str = "", for_s: float = math.inf) -> None:
        now = time.monotonic()
        with self._lock:
            before = self._active.get(alarm)
            self._active[alarm] = Active(alarm, detail, before.since if before else now, now + for_s)
            if before is None:
                say = self._log.warning if alarm.gravity is Gravity.WARNING else self._log.error
                say("alarm", code=alarm.code, name=alarm.name, cause=alarm.cause, detail=detail, action=alarm.action)
                self._rank()

    def event(self, alarm: Alarm, detail: str = "") -> None:
        self.start(alarm, detail, LINGER_S)

    def clear(self, alarm: Alarm, **facts: object) -> None:
        with self._lock:
            if was := self._active.pop(alarm, None):
                lasted = round(time.monotonic() - was.since, 1)
                self._log.info("alarm cleared", code=alarm.code, name=alarm.name, lasted_s=lasted, **facts)
                self._rank()

    def follow(self, alarm: Alarm, detail: str | None) -> None:
        """Keep the alarm active for as long as there is a detail."""
        if detail is not None:
            self.start(alarm, detail)
        elif alarm in self._active:
            self.clear(alarm)

    def expire(self) -> None:
        for active in self.active():
            if active.until < time.monotonic():
                self.clear(active.alarm)

    def active(self) -> list[Active]:
        """The gravest first."""
        return sorted(self._active.copy().values(), key=lambda active: (-active.alarm.gravity, active.alarm.code))

    def _rank(self) -> None:
        self.code = next((active.alarm.code for active in self.active()), 0)
