"""Steps 5 and 6 of the handshake: the results that the station owes, and the budget."""

from collections import deque

from station.plc.registers import LARGEST, PlcBlock
from station.plc.slab import Answer, Do, Order, Slab
from station.status import Status

RECORD_WAIT_S = 0.010
# What is kept of the budget for writing a result.
SEND_S = 0.003
# More slabs than this never lie between camera and gate, and far more must pass before a number comes round.
MOST_OWED = 256

NO_RESULT = (0,) * 7


class Results:
    """One result for each armed key, sent one at a time in the order of arming."""

    def __init__(self, orders: deque[Order]) -> None:
        self._orders = orders
        self.owed: deque[Slab] = deque()

    def settle(self, slab: Slab, answer: Answer) -> None:
        """Give the slab its answer, or overrule one that has not been sent."""
        if slab.sent_at is None:
            slab.answer = answer
            slab.hold_until = None
            self._orders.append(Order(Do.CANCEL, slab))

    def refuse(self, slab: Slab, status: Status, reason: str) -> None:
        """Send the slab to the manual lane, unless it is going there already."""
        if slab.answer is None or slab.answer.status.graded:
            self.settle(slab, Answer(status, reason))

    def advance(self, now: float) -> None:
        for slab in self.owed:
            if slab.sent_at is not None:
                continue
            if self._over_budget(slab, now):
                if slab.answer is None or slab.answer.status not in (Status.NO_PICTURE, Status.OVER_BUDGET):
                    self.settle(slab, Answer(Status.OVER_BUDGET, f"the budget ran out {_waiting_for(slab)}"))
            elif slab.answer is None and self._may_answer(slab):
                last_moment = now >= slab.deadline - RECORD_WAIT_S - SEND_S
                if answer := slab.proposed or (slab.partial if last_moment else None):
                    self.settle(slab, answer)
            if slab.answer and slab.answered_at is None:
                slab.answered_at = now
        if self.owed and (first := self.owed[0]).answer and first.hold_until is None:
            first.hold_until = now + RECORD_WAIT_S
            if now < first.deadline:
                first.hold_until = min(first.hold_until, first.deadline - SEND_S)
            self._orders.append(Order(Do.RECORD, first))

    def _over_budget(self, slab: Slab, now: float) -> bool:
        return now >= slab.deadline

    def _may_answer(self, slab: Slab) -> bool:
        return slab.confirmed_at is not None

    def next_moment(self, now: float) -> float:
        """When `advance` or `words` next has something to do, if nothing else happens before."""
        moments = [now + 1]
        for slab in self.owed:
            if slab.sent_at is None:
                moments += [slab.deadline, slab.deadline - RECORD_WAIT_S - SEND_S, slab.hold_until or now]
        return min(moment for moment in moments if moment > now)

    def words(self, now: float) -> tuple[int, ...]:
        """Words 6 to 12 of the station block. A result that appears here counts as sent, and never changes again."""
        if not self.owed:
            return NO_RESULT
        slab = self.owed[0]
        if slab.answer is None or slab.hold_until is None or now < slab.hold_until:
            return NO_RESULT
        if slab.sent_at is None:
            slab.sent_at = now
        used_ms = 0 if slab.started_at is None else min(round((slab.sent_at - slab.started_at) * 1000), LARGEST)
        lane = slab.answer.lane if slab.answer.status.graded else 0
        return (*slab.key, slab.answer.status, lane, round(slab.answer.confidence * 10000), used_ms, slab.product)

    def acknowledge(self, block: PlcBlock, before: PlcBlock) -> None:
        if self.owed and (slab := self.owed[0]).sent_at is not None and slab.key == (block.epoch, block.ack_slab):
            # If the number stood there already, it is from the counter's last round, and the PLC ignored this result.
            slab.verdict = block.ack_verdict if block.ack_slab != before.ack_slab else 0
            self._orders.append(Order(Do.FINISH, self.owed.popleft()))

    def drop(self, reason: str, before_count: float = float("inf")) -> None:
        while self.owed and self.owed[0].count < before_count:
            slab = self.owed.popleft()
            self.refuse(slab, Status.NO_PICTURE if slab.confirmed_at is None else Status.OVER_BUDGET, reason)
            self._orders.append(Order(Do.FINISH, slab))


def _waiting_for(slab: Slab) -> str:
    if slab.frame_at is None:
        return "before the frame arrived"
    if slab.proposed is None:
        return "during grading"
    if slab.confirmed_at is None:
        return "before the PLC confirmed the frame"
    return "before the result could be written"
