"""Judges a simulated line by what crosses the wire and what reaches the gate."""

from collections import Counter, deque

from station.plc.results import MOST_OWED


def lane_for(piece, product):
    """A lane that only this piece's picture, graded by this product's model, can give."""
    return (piece.number * 4 + product) % 32749 + 1


class Referee:
    def __init__(self, timing):
        self.counts = Counter()
        self.breaches = Counter()  # Stays empty while every promise holds.
        self._timing = timing
        self._pieces = {}  # By key.
        self._armed_pieces = set()
        self.station_started()

    def station_started(self):
        self._owed = deque()
        self._first_sent = None
        self._recorded = {}
        self._block = None
        self._keys_seen = 0
        self._beat_moved_at = float("-inf")

    def named(self, key, piece):
        self._pieces[key] = piece

    def read(self, block, now):
        """Call it before the orders that follow from the block are carried out."""
        before, self._block = self._block, block
        if before and block.slab and block.key != before.key:
            self._keys_seen += 1
        if before and before.beat != block.beat:
            if self._silent(now):
                self._excuse_all()
            self._beat_moved_at = now

    def armed(self, slab):
        piece = self._pieces.get(slab.key)
        if piece in self._armed_pieces:
            self.breaches["armed twice"] += 1
        self._armed_pieces.add(piece)
        self._owed.append([slab, False])
        self.counts["armed"] += 1

    def recording(self, slab):
        self._recorded[slab] = slab.answer

    def wrote(self, block, now):
        if self._block is None:
            self.breaches["wrote before reading"] += 1
        if not block.result_slab:
            return
        result = block[5:]
        slab = self._owed[0][0] if self._owed else None
        if slab is None or slab.key != result[:2]:
            self.breaches["result out of order"] += 1
        elif self._first_sent is None:
            self._first_sent = result
            if block.grade and now > slab.started_at + self._timing.budget_s:
                self.breaches["grade after the budget"] += 1
            if self._recorded.get(slab) is not slab.answer:
                self.breaches["result without a row"] += 1
        elif result != self._first_sent:
            self.breaches["result changed"] += 1

    def finished(self, slab, now):
        self._recorded.pop(slab, None)
        if slab.answer is None:
            self.breaches["slab without an answer"] += 1
        if slab.armed_at is None:
            self._keys_seen += "between two reads" in slab.answer.reason
            return
        first, excused = self._owed.popleft()
        acknowledged = self._first_sent and slab.key == (self._block.epoch, self._block.ack_slab)
        excused |= self._silent(now) or slab.key.epoch != self._block.epoch
        excused |= self._keys_seen - slab.count > MOST_OWED
        if first is not slab:
            self.breaches["result out of order"] += 1
        elif not (acknowledged or excused):
            self.breaches["result dropped"] += 1
        self._first_sent = None

    def at_gate(self, piece, tracked):
        lane = tracked.lane if tracked else 0
        self.counts["slabs"] += 1
        self.counts["graded" if lane else "manual"] += 1
        if lane and lane != lane_for(piece, piece.product):
            self.breaches["mixed up"] += 1

    def line_is_empty(self):
        if self._owed:
            self.breaches["result still owed"] += len(self._owed)

    def _silent(self, now):
        return now - self._beat_moved_at >= self._timing.silence_s

    def _excuse_all(self):
        for entry in self._owed:
            entry[1] = True
