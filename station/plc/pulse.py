"""Tells a living peer from a dead one."""

import math


class Pulse:
    """Watches a counter that must keep moving. Its first value proves nothing, as a stopped PLC still serves it."""

    def __init__(self, silence_s: float) -> None:
        self._silence_s = silence_s
        self._value: int | None = None
        self._moved_at = -math.inf

    def see(self, value: int, now: float) -> None:
        if self._value is not None and value != self._value:
            self._moved_at = now
        self._value = value

    def alive(self, now: float) -> bool:
        return now - self._moved_at < self._silence_s

    @property
    def has_moved(self) -> bool:
        return self._moved_at > -math.inf
