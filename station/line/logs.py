"""Log events: readable on a terminal and JSON elsewhere, written by a thread so that a full pipe delays no slab."""

import json
import queue
import sys
import threading
from contextlib import suppress
from typing import Any, TextIO

import structlog
from structlog.typing import EventDict, FilteringBoundLogger

Log = FilteringBoundLogger
MOST_WAITING = 5000
# What a person wants to see of a slab. The rest is in the JSON and in the decision log.
_DETAIL = {"probabilities", "members", "readings", "timings", "checksum", "picture", "time"}


class Logbook:
    def __init__(self, stream: TextIO = sys.stdout) -> None:
        self._stream = stream
        self._events: queue.Queue[EventDict | None] = queue.Queue(MOST_WAITING)
        self._dropped = 0
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()
        self.log: Log = structlog.wrap_logger(
            structlog.ReturnLogger(),
            processors=[
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.format_exc_info,
                self._enqueue,
            ],
            wrapper_class=structlog.make_filtering_bound_logger("info"),
        ).bind()

    def close(self) -> None:
        with suppress(queue.Full):
            self._events.put_nowait(None)
        self._thread.join(1)

    def _enqueue(self, _logger: Any, _method: str, event: EventDict) -> EventDict:
        try:
            self._events.put_nowait(event | {"events_dropped": self._dropped} if self._dropped else event)  # type: ignore[operator]
            self._dropped = 0
        except queue.Full:
            self._dropped += 1
        raise structlog.DropEvent

    def _write(self) -> None:
        for_people = structlog.dev.ConsoleRenderer(sort_keys=False, pad_event_to=14) if self._stream.isatty() else None
        while (event := self._events.get()) is not None:
            if for_people:
                line = for_people(None, "", {key: value for key, value in event.items() if key not in _DETAIL})
            else:
                line = json.dumps(event, default=str)
            with suppress(OSError):  # A closed pipe or a full disk must not stop the sorting.
                print(line, file=self._stream, flush=True)
