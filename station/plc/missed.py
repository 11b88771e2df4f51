"""Finds the slabs that came and went between two reads, so that the log has a row for them too."""

from station.plc.registers import LARGEST, Key, PlcBlock

# No slab is in the zone, and the next one after it, in less. A counter that has jumped further was set by somebody.
LEAST_PITCH_S = 0.02
# After a long break, the PLC's `unanswered` word has to do.
MOST_MISSED = 256


class Missed:
    def __init__(self) -> None:
        self._last: Key | None = None
        self._blind_s = 0.0

    def before(self, block: PlcBlock, since_last_read_s: float) -> list[Key]:
        """The keys that the PLC must have shown since the last one that was seen."""
        self._blind_s = max(self._blind_s, since_last_read_s)
        if (key := block.key) is None:
            return []
        # The last pause still counts, since it may have come after this block was read.
        last, self._last, blind_s, self._blind_s = self._last, key, self._blind_s, since_last_read_s
        if last is None or last == key or last.epoch != key.epoch:
            return []
        skipped = (key.slab - last.slab - 1) % LARGEST
        if skipped > min(blind_s / LEAST_PITCH_S, MOST_MISSED):
            return []
        return [Key(key.epoch, (last.slab + step) % LARGEST + 1) for step in range(skipped)]
