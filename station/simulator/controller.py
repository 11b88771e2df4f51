"""The simulated PLC in real time: feeds the belt, scans every 10 ms, and speaks Modbus."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from station.config import PlcSettings
from station.line.loop import Loop
from station.plc.link import Blocks, Link, LinkError, open_link
from station.plc.registers import State, encode, step
from station.simulator.conveyor import Conveyor, Piece
from station.simulator.scene import Picture, Scenery
from station.simulator.sorter import Sorter, Tracked

SCAN_S = 0.010
# When this process is held up, the belt waits with it: a real PLC would not have missed those scans.
LONGEST_MOVE_S = 2 * SCAN_S
LONGEST_STAY_S = 2.0


@dataclass
class Passage:
    """One slab's way from the camera to the gate. Times are of the monotonic clock."""

    piece: Piece
    picture: Picture
    entered_at: float
    left_at: float = math.inf
    tracked: Tracked | None = None

    @property
    def lane(self) -> int:
        return self.tracked.lane if self.tracked else 0


class Controller(Loop):
    """Other threads steer it through its attributes, which each scan reads."""

    def __init__(
        self, settings: PlcSettings, rate: float, budget_s: float, scene: Scenery, on_gate: Callable[[Passage], None]
    ) -> None:
        super().__init__("sorter")
        self.speed = 1.0
        self.to_feed: float = 0
        self.products: Iterator[int] = itertools.repeat(1)
        self.powered = True
        self.trouble = ""  # Why the last request failed.
        self.running = True  # A PLC in STOP still serves its registers.
        self.publish: Callable[[list[int]], list[int]] = lambda words: words
        self.settings = settings
        # A station may outlive the simulator, and a simulator has no retentive memory.
        self.sorter = Sorter(epoch=step(int(time.time())))
        self.in_view: Passage | None = None
        self.passages: dict[Piece, Passage] = {}
        self._pitch = 60 / rate
        zone = min(0.8 * self._pitch, LONGEST_STAY_S)
        self.belt = Conveyor(zone, gate=max(zone + budget_s + 0.15, min(3.5 * self._pitch, 2)))
        self._scene = scene
        self._on_gate = on_gate
        self._link: Link | None = None
        self._linked_with = settings
        self._feed_at = 0.0
        self._scanned_at = self._due = time.monotonic()

    @property
    def station_ready(self) -> bool:
        return self.sorter.station.state == State.READY and self.sorter.pulse.alive(time.monotonic())

    def step(self) -> None:
        now = time.monotonic()
        self._move(min(now - self._scanned_at, LONGEST_MOVE_S) * self.speed, now)
        self._scanned_at = now
        if self._link and not (self.powered and self._linked_with is self.settings):
            self.finish()
            if not self.powered:
                self.sorter = Sorter(step(self.sorter.block.epoch))
        if self.powered:
            self._scan(now)
        self._due = max(self._due + SCAN_S, now)
        self.pause(self._due - time.monotonic())

    def finish(self) -> None:
        link, self._link = self._link, None
        if link:
            link.close()

    def _scan(self, now: float) -> None:
        if self._link is None:
            self._linked_with = self.settings
            blocks = Blocks.of_station(self._linked_with)
            self._link = open_link(self._linked_with, Blocks(theirs=blocks.ours, ours=blocks.theirs))
        words: list[int] = []
        try:
            words, self.trouble = self._link.read(), ""
        except LinkError as error:
            self.trouble = str(error)
        block = self.sorter.scan(words, self.belt, now) if self.running else self.sorter.block
        if self.running and self.sorter.fire and self.in_view:
            self._scene.shoot(self.in_view.picture)
        with suppress(LinkError):
            self._link.write(self.publish(encode(block)))

    def _move(self, distance: float, now: float) -> None:
        arrived = self.belt.move(distance)
        if self.to_feed <= 0:
            self._feed_at = self.belt.travelled
        elif self.belt.travelled >= self._feed_at and (picture := self._scene.next_picture()):
            piece = self.belt.put(next(self.products))
            self.passages[piece] = Passage(piece, picture, now)
            self.to_feed -= 1
            self._feed_at = max(self._feed_at, self.belt.travelled - SCAN_S) + self._pitch
        # The picture changes before the PLC's block does, as it would on a belt.
        seen = next((self.passages[piece] for piece in reversed(self.belt.in_zone())), None)
        if seen is not self.in_view:
            self._scene.show(seen.picture if seen else None)
            if self.in_view:
                self.in_view.left_at = now
            self.in_view = seen
        for piece in arrived:
            passage = self.passages[piece]
            passage.tracked = self.sorter.sort(piece)
            self._scene.discard(passage.picture)
            self._on_gate(passage)
            del self.passages[piece]
