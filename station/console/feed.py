"""The one poller of the control socket, whose news every browser shares."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from station.config import Config
from station.control.channel import ask
from station.errors import InputError
from station.records.clock import Window
from station.records.row import Row
from station.records.tallies import Tally, shift_summary

# The pause after news. Nobody could read decisions more quickly, and drawing each takes time from grading.
REST_S = 0.15
COUNT_S = 1.0
PATIENCE_S = 1.2  # A line that takes longer to answer is lost.


@dataclass(frozen=True)
class News:
    number: int = 0
    status: dict[str, Any] | None = None  # The line's `status`, or None if it does not answer.
    latest: list[Row] = field(default_factory=list)  # The newest last.


class Feed:
    def __init__(self, config: Config) -> None:
        # Numbered from the clock, so that a browser never takes a restarted console's news for what it has.
        self.news = News(time.time_ns() // 1_000_000)
        self.shift: tuple[Window, Tally] | None = None  # None while the log cannot be read.
        self.drawn: dict[str, tuple[object, str]] = {}  # The live page, by language, and what it was drawn from.
        self._state_dir = config.line.state_dir
        self._shifts = config.shifts
        self._changed = asyncio.Event()
        self._heard: int | None = None  # The line's count of news.

    async def after(self, number: int, wait_s: float) -> News:
        """The news, as soon as it is other than that of this number, or after the wait."""
        if self.news.number == number:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), wait_s)
        return self.news

    async def poll(self) -> None:
        status, latest = await asyncio.to_thread(self._ask)
        if (status, latest) != (self.news.status, self.news.latest):
            self.news = News(self.news.number + 1, status, latest)
            self._changed.set()
            self._changed = asyncio.Event()

    async def keep_polling(self) -> None:
        while True:
            heard = self._heard
            await self.poll()
            if self._heard is None or self._heard != heard:
                await asyncio.sleep(REST_S)

    async def count(self) -> None:
        try:
            self.shift = await asyncio.to_thread(shift_summary, self._state_dir, self._shifts)
        except InputError:
            self.shift = None

    async def keep_counting(self) -> None:
        """Apart from the polling, so that a slow disk never holds a decision back from the screen."""
        while True:
            await asyncio.sleep(COUNT_S)
            await self.count()

    def _ask(self) -> tuple[dict[str, Any] | None, list[Row]]:
        before = self.news
        try:
            heard, self._heard = self._heard, ask(self._state_dir, "await_news", PATIENCE_S, after=self._heard)
            status = ask(self._state_dir, "status", PATIENCE_S)
            for alarm in status["alarms"]:
                alarm["for_s"] = int(alarm["for_s"])  # Or every poll would be news.
            if self._heard == heard:
                return status, before.latest
            return status, [Row(**row) for row in ask(self._state_dir, "latest", PATIENCE_S)]
        except InputError:
            self._heard = None
            return None, before.latest
