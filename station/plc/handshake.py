"""The station's side of the handshake, with no socket, thread or clock.

Tell it what happened and when; then carry out `orders`, and send what `write` returns.
"""

import math
from collections import deque
from dataclasses import dataclass

from station.plc.missed import Missed
from station.plc.pulse import Pulse
from station.plc.registers import LARGEST, PlcBlock, State, StationBlock, step
from station.plc.results import MOST_OWED, Results
from station.plc.slab import Answer, Do, Order, Slab
from station.status import Status

# Half of the 100 ms that the PLC allows, so that one slow request does not break the promise.
BEAT_S = 0.05
# Long enough for an arm, a trigger and a frame.
LEAVING_S = 0.1


@dataclass(frozen=True)
class Timing:
    budget_s: float
    software_trigger: bool
    silence_s: float = 1.0
    quiet_s: float = 1.0


class Handshake:
    def __init__(self, timing: Timing) -> None:
        self.orders: deque[Order] = deque()
        self.results = Results(self.orders)
        self.pulse = Pulse(timing.silence_s)
        self.echo = Pulse(timing.silence_s)
        self.block: PlcBlock | None = None
        self.zone: Slab | None = None
        self.models_warm = False
        self.stopping = False
        self._timing = timing
        self._plc_alive = False
        self._read_at = -math.inf
        self._count = 0
        self._missed = Missed()
        self._last_stay_s = math.inf
        self._camera = State.STARTING
        self._has_clock = True  # Until the camera says otherwise, which starts a quiet time anyway.
        self._quiet_until = -math.inf
        self._beat = self._beat_at_forget = 0
        self._written: tuple[int, ...] = ()
        self._written_at = -math.inf

    def state(self, now: float) -> State:
        if self.stopping:
            return State.STOPPING
        if self._camera is not State.READY:
            return self._camera
        settled = self.models_warm and self._plc_alive and now >= self._quiet_until
        return State.READY if settled else State.STARTING

    def advance(self, now: float) -> None:
        """Let time pass."""
        self._mind_silence(now)
        slab = self.zone
        if slab and not slab.arm_ordered and self.state(now) is State.READY and not self._is_leaving(slab, now):
            slab.arm_ordered = True
            self.orders.append(Order(Do.ARM, slab))
        self.results.advance(now)

    def _is_leaving(self, slab: Slab, now: float) -> bool:
        # A station that becomes ready finds a slab part of the way through the zone. To arm for one that is about to
        # leave would lose its frame, and the quiet time that follows could end at the same point of a later slab.
        stay_s = now - slab.named_at
        return not self._has_clock and stay_s > self._last_stay_s / 3 and abs(stay_s - self._last_stay_s) < LEAVING_S

    # The PLC

    def read(self, block: PlcBlock, now: float) -> None:
        """A valid PLC block was read."""
        self._mind_silence(now)
        missed = self._missed.before(block, now - self._read_at)
        before, self.block, self._read_at = self.block or self._start_from(block), block, now
        self.pulse.see(block.beat, now)
        self.echo.see(block.beat_echo, now)
        if not self._plc_alive and self.pulse.alive(now):
            self._plc_alive = True
            # While out of touch, the PLC may have fired the camera for an arm that is forgotten here.
            self._keep_quiet(now)
        if self._may_still_fire(before):
            self._keep_quiet(now, restart_stream=False)
        if self._restarted(block, before):
            self.forget("the PLC restarted", now)
        self.results.acknowledge(block, before)
        if (key := block.key) != before.key:
            self._leave_zone(now)
            for unseen in missed:
                self._count += 1
                answer = Answer(
                    Status.NO_PICTURE, "the slab passed between two reads of the PLC; its product is unknown"
                )
                self.orders.append(Order(Do.FINISH, Slab(unseen, 0, self._count, now, answer=answer)))
            if key:
                self._count += 1
                self.zone = Slab(key, block.product, self._count, now)
                self.results.drop("the PLC never acknowledged the result", self._count - MOST_OWED)
        elif self.zone and self.zone.confirmed_at is None and self._confirms(block, self.zone):
            self.zone.confirmed_at = now
        self.advance(now)

    def write(self, now: float, alarm: int) -> StationBlock | None:
        """The block to send now, if one is due."""
        self.advance(now)
        if not self._may_write(now):
            return None
        slab = self.zone
        armed = slab.key if slab and slab.armed_at is not None else (0, 0)
        words = (self.state(now), alarm, *armed, *self.results.words(now))
        unconfirmed = slab if slab and slab.frame_at is not None and slab.confirmed_at is None else None
        needs_beat = unconfirmed and not unconfirmed.beats_since_frame
        if words == self._written and now < self._written_at + BEAT_S and not needs_beat:
            return None
        self._beat, self._written, self._written_at = step(self._beat), words, now
        if unconfirmed:
            unconfirmed.beats_since_frame.add(self._beat)
        return StationBlock(self._beat, *words)

    def forget(self, reason: str, now: float) -> None:
        """Drop the armed key and every result that is owed, because slab numbers come round again."""
        self.results.drop(reason)
        self._beat_at_forget = self._beat
        self._leave_zone(now)

    def _start_from(self, block: PlcBlock) -> PlcBlock:
        # An earlier run's beat must not pass for ours, and that run may have armed the key that is showing.
        self._beat = self._beat_at_forget = block.beat_echo
        return block

    def _may_write(self, now: float) -> bool:
        # With a wrong address or unit, a write would land in memory that is not ours.
        return now - self._read_at < self._timing.silence_s

    def _may_still_fire(self, block: PlcBlock) -> bool:
        """Whether the PLC shows a key that is forgotten here, and has yet to hear that it is no longer armed."""
        if self.zone or not block.slab or self._timing.software_trigger:
            return False
        echoed, written = ((beat - self._beat_at_forget) % LARGEST for beat in (block.beat_echo, self._beat))
        return not 0 < echoed <= written

    def _restarted(self, block: PlcBlock, before: PlcBlock) -> bool:
        return block.epoch != before.epoch

    def _mind_silence(self, now: float) -> None:
        if self._plc_alive and not self.pulse.alive(now):
            self._plc_alive = False
            self.forget("the PLC fell silent", now)

    def _confirms(self, block: PlcBlock, slab: Slab) -> bool:
        # An echo that is stuck would match one of our beats each time that the counter comes round.
        return block.beat_echo in slab.beats_since_frame and block.beat_echo != slab.echo_at_frame

    def _leave_zone(self, now: float) -> None:
        slab, self.zone = self.zone, None
        if slab is None:
            return
        self._last_stay_s = now - slab.named_at
        if slab.armed_at is None:
            slab.answer = Answer(Status.NO_PICTURE, "the slab passed while the station was not ready")
            self.orders.append(Order(Do.FINISH, slab))
        elif slab.frame_at is None:
            self.results.refuse(slab, Status.NO_PICTURE, "the slab left the zone before its frame arrived")
            self._keep_quiet(now)
        elif slab.confirmed_at is None:
            self.results.refuse(slab, Status.NO_PICTURE, "the slab left the zone before its frame was confirmed")

    # The camera

    def camera_opened(self, has_clock: bool, now: float) -> None:
        self._camera, self._has_clock = State.READY, has_clock
        self._keep_quiet(now)

    def camera_lost(self) -> None:
        self._camera = State.FAULT
        if (slab := self.zone) and slab.armed_at is None:
            slab.arm_ordered = False
        elif slab and slab.frame_at is None:
            self.results.refuse(slab, Status.NO_PICTURE, "the camera was lost")

    def armed(self, slab: Slab, clock: int | None, now: float) -> bool:
        """The camera is empty, and its clock read `clock`. Says whether the arm stands, and a trigger may be fired."""
        if slab is not self.zone or slab.armed_at is not None:
            return False
        if self.state(now) is not State.READY:
            slab.arm_ordered = False
            return False
        slab.armed_at, slab.armed_clock = now, clock
        if self._timing.software_trigger:
            self._start_budget(slab, now)
        self.results.owed.append(slab)
        return True

    def frame(self, exposed: int | None, now: float) -> Slab | None:
        """A frame arrived, exposed at this time of the camera's clock. Returns the slab that it may be of."""
        slab = self.zone
        if slab and slab.armed_at is not None and self._exposed_after_arm(exposed, slab):
            if slab.frame_at is None:
                slab.frame_at = now
                slab.echo_at_frame = self.block.beat_echo if self.block else 0
                # A slab that is answered already, because the camera was lost, must keep its latency of 0.
                if slab.started_at is None and slab.answer is None:
                    self._start_budget(slab, now)
                return slab
            if not self._has_clock:
                self.results.refuse(slab, Status.NO_PICTURE, "two frames arrived for one slab")
        self._keep_quiet(now)
        return None

    def _exposed_after_arm(self, exposed: int | None, slab: Slab) -> bool:
        return slab.armed_clock is None or (exposed is not None and exposed > slab.armed_clock)

    def _start_budget(self, slab: Slab, now: float) -> None:
        slab.started_at, slab.deadline = now, now + self._timing.budget_s

    def _keep_quiet(self, now: float, restart_stream: bool = True) -> None:
        # Without a clock, a late frame looks like the next slab's. So wait until none can be on its way.
        if not self._has_clock:
            self._quiet_until = now + self._timing.quiet_s
            if restart_stream:
                self.orders.append(Order(Do.RESTART_STREAM))

    # Grading and records

    def graded(self, slab: Slab, answer: Answer, now: float) -> None:
        slab.proposed = answer
        self.results.advance(now)

    def recorded(self, slab: Slab, answer: Answer) -> None:
        """The row that holds this answer is committed."""
        if slab.answer is answer and slab.hold_until is not None:
            slab.hold_until = -math.inf
