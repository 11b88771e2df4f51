"""The thread that takes requests from the control socket, and the requests that watch and steer the line."""

import base64
import math
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import cv2
from pydantic import Field

from station.config import Product
from station.control.channel import Listener
from station.control.steering import Lot, Share, read_steering, write_steering
from station.errors import InputError
from station.imaging.pictures import Frame
from station.line.logs import Log
from station.line.loop import Loop
from station.records.row import Row

LATEST = 12
# Of the latest slabs' frames, so many bytes stay in memory.
FRAME_BYTES = 24_000_000
RETRY_S = 1.0
# The longest wait for news. Alarms and the line's state are none, so the console learns of them this much later.
NEWS_S = 0.25


class Desk(Loop):
    def __init__(self, state_dir: Path, products: Mapping[int, Product], log: Log) -> None:
        super().__init__("control")
        self.steering = read_steering(state_dir)
        # Others add theirs before the thread starts.
        self.commands: dict[str, Callable[..., Any]] = {
            command.__name__: command
            for command in (
                self.hold,
                self.set_lot,
                self.set_min_confidence,
                self.await_news,
                self.latest,
                self.picture,
                self.frame,
                self.counts,
            )
        }
        self._state_dir = state_dir
        self._products = products
        self._log = log
        self._listener: Listener | None = None
        self._changing = threading.Lock()
        self._news = 0
        self._has_news = threading.Condition()
        self._latest: deque[Row] = deque(maxlen=LATEST)
        self._frames: deque[tuple[int, int, Frame]] = deque(maxlen=LATEST)
        self._outcomes: Counter[tuple[int, int, str | None, str]] = Counter()
        self._latencies: Counter[int] = Counter()

    def step(self) -> None:
        if self._listener is None:
            try:
                self._listener = Listener(self._state_dir, self.commands)
            except OSError:  # The disk has its own alarm.
                self.pause(RETRY_S)
                return
            self._listener.timeout = 0.1
        self._listener.handle_request()

    def finish(self) -> None:
        if self._listener:
            self._listener.server_close()

    def show(self, row: Row, frame: Frame | None) -> None:
        self._latest.append(row)
        self._outcomes[row.product, row.status, row.grade, row.verdict] += 1
        if row.latency_ms is not None:
            self._latencies[math.ceil(row.latency_ms)] += 1
        if frame is not None:
            while self._frames and (len(self._frames) + 1) * frame.nbytes > FRAME_BYTES:
                self._frames.popleft()
            self._frames.append((row.epoch, row.slab, frame))
        self._announce()

    def await_news(self, after: int | None) -> int:
        """The count of slabs and changes, as soon as it is other than this, or after a short wait."""
        with self._has_news:
            self._has_news.wait_for(lambda: self._news != after, NEWS_S)
            return self._news

    def _announce(self) -> None:
        with self._has_news:
            self._news += 1
            self._has_news.notify_all()

    def min_confidence(self, product: int) -> float:
        return self.steering.min_confidence.get(product, self._products[product].min_confidence)

    def latest(self) -> list[dict[str, Any]]:
        """The last slabs' rows, the newest last. They come from memory, so a failing disk does not hide them."""
        return [vars(row) for row in self._latest.copy()]

    def counts(self) -> dict[str, Any]:
        """Slabs since the line started: by product, status, grade and verdict, and by whole milliseconds."""
        return {"outcomes": list(self._outcomes.items()), "latencies": list(self._latencies.items())}

    def picture(self, epoch: int, slab: int, width: Annotated[int, Field(ge=16, le=1024)] = 1024) -> str | None:
        """The frame of one of those slabs, as a JPEG in base64, whether or not pictures are kept."""
        for *key, frame in self._frames.copy():
            if key == [epoch, slab]:
                small = cv2.resize(frame, (width, max(1, width * frame.shape[0] // frame.shape[1])))
                return base64.b64encode(cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].data).decode()
        return None

    def frame(self) -> str | None:
        """The latest slab's frame, whole, as a PNG in base64."""
        frames = self._frames.copy()
        return base64.b64encode(cv2.imencode(".png", frames[-1][2])[1].data).decode() if frames else None

    def hold(self, on: bool, by: str) -> str | None:
        """Send every slab to the manual lane, or release them."""
        return self._change(by, lambda: {"held_by": by if on else None})

    def set_lot(self, lot: Lot | None, by: str) -> str | None:
        return self._change(by, lambda: {"lot": lot or None})

    def set_min_confidence(self, product: int, value: Share | None, by: str) -> str | None:
        """None goes back to the configuration's value."""
        if product not in self._products:
            raise InputError(f"Product {product} is not in the configuration. Choose another.")

        def changed() -> dict[str, Any]:
            values = self.steering.min_confidence | {product: value}
            return {"min_confidence": {number: share for number, share in values.items() if share is not None}}

        return self._change(by, changed)

    def _change(self, by: str, changed: Callable[[], dict[str, Any]]) -> str | None:
        """The change is in force in any case. The answer is why it could not be saved, if so."""
        with self._changing:
            self.steering = self.steering.model_copy(update=(update := changed()))
            self._log.info("steered", by=by, **update)
            self._announce()
            try:
                write_steering(self._state_dir, self.steering)
            except OSError as error:
                return error.strerror or str(error)
            return None
