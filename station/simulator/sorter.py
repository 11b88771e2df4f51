"""The PLC's side of the handshake, with no socket or clock. A `Piece` stands for an encoder position."""

from collections.abc import Sequence
from dataclasses import dataclass

from station.plc.pulse import Pulse
from station.plc.registers import LARGEST, REFUSED, TAKEN, Key, PlcBlock, StationBlock, decode_station, step
from station.simulator.conveyor import Conveyor, Piece


@dataclass(slots=True)
class Tracked:
    """What the PLC remembers of a slab on its way to the gate."""

    key: Key
    product: int
    named_at: float
    fired: bool = False
    result: StationBlock | None = None
    taken_at: float | None = None

    @property
    def lane(self) -> int:
        return self.result.grade if self.result and self.result.status in (1, 2) else 0


class Sorter:
    """A restart is a new Sorter with the next epoch."""

    def __init__(
        self, epoch: int = 1, last_slab: int = 0, beat: int = 0, silence_s: float = 1.0, echo: int = 0
    ) -> None:
        self.block = PlcBlock(beat=beat, epoch=epoch)
        self.station = StationBlock(beat=echo)  # The latest valid one.
        self.pulse = Pulse(silence_s)
        self.fire = False  # The trigger output of this scan.
        self.tracked: dict[Piece, Tracked] = {}
        self._last_slab = last_slab
        self._zone_was_empty = False
        self._ack = (0, 0)
        self._unanswered = 0

    def scan(self, words: Sequence[int], belt: Conveyor, now: float) -> PlcBlock:
        """One scan, given the station's block as it lies in the registers. Returns the block to publish."""
        if station := decode_station(words):
            self.station = station
            self.pulse.see(station.beat, now)
            self._take(station, now)
        zone = belt.in_zone()
        self._zone_was_empty |= not zone
        shown = self._name(zone[0], now) if self._may_name(zone) else None
        self.fire = bool(shown and belt.position(zone[0]) >= belt.in_place and self._may_fire(shown))
        if shown and self.fire:
            shown.fired = True
        slab, product = (shown.key.slab, shown.product) if shown else (0, 0)
        beat, epoch = step(self.block.beat), self.block.epoch
        self.block = PlcBlock(beat, self.station.beat, epoch, slab, product, *self._ack, self._unanswered)
        return self.block

    def sort(self, piece: Piece) -> Tracked | None:
        """A piece is at the gate. One that is not tracked goes to the manual lane."""
        tracked = self.tracked.pop(piece, None)
        if not (tracked and tracked.result):
            self._unanswered = (self._unanswered + 1) % (LARGEST + 1)
        return tracked

    def _may_name(self, zone: Sequence[Piece]) -> bool:
        return len(zone) == 1 and self._zone_was_empty

    def _name(self, piece: Piece, now: float) -> Tracked:
        if piece not in self.tracked:
            self._last_slab = step(self._last_slab)
            self.tracked[piece] = Tracked(Key(self.block.epoch, self._last_slab), piece.product, now)
        return self.tracked[piece]

    def _may_fire(self, shown: Tracked) -> bool:
        return not shown.fired and shown.key == (self.station.armed_epoch, self.station.armed_slab)

    def _is_news(self, station: StationBlock) -> bool:
        return station.result_epoch == self.block.epoch and station.result_slab not in (0, self._ack[0])

    def _owner(self, station: StationBlock) -> Tracked | None:
        wanted = (station.result_slab, station.product)
        return next((slab for slab in self.tracked.values() if (slab.key.slab, slab.product) == wanted), None)

    def _take(self, station: StationBlock, now: float) -> None:
        if self._is_news(station):
            owner = self._owner(station)
            self._ack = (station.result_slab, TAKEN if owner else REFUSED)
            if owner and owner.result is None:
                owner.result, owner.taken_at = station, now
