"""The grading thread: one slab at a time, each by the one model that its product has when grading begins."""

import queue
import time
from collections.abc import Mapping

from station.alarms import Alarm
from station.config import Config
from station.grading.decision import Decision, Policy
from station.imaging.calibration import load_calibration
from station.line.annunciator import Annunciator
from station.line.desk import Desk
from station.line.docket import Docket
from station.line.loop import Loop
from station.line.products import RunningModel
from station.line.switchboard import Switchboard
from station.plc.slab import Answer
from station.status import Status

MOST_WAITING = 8


class Judging(Loop):
    def __init__(
        self, models: Mapping[int, RunningModel], config: Config, desk: Desk, board: Switchboard, alarms: Annunciator
    ) -> None:
        super().__init__("grading")
        self.current: Docket | None = None
        self._models = models
        self._config = config
        self._framing = config.camera.framing
        if self._framing.calibration:
            load_calibration(self._framing.calibration)  # Now, and not during the first slab.
        self._desk = desk
        self._board = board
        self._alarms = alarms
        self._waiting: queue.Queue[Docket] = queue.Queue(MOST_WAITING)
        self._took_s = 0.0

    def submit(self, docket: Docket) -> None:
        try:
            self._waiting.put_nowait(docket)
        except queue.Full:
            self._answer(docket, Answer(Status.OVER_BUDGET, "too many slabs were waiting for the model"))

    def step(self) -> None:
        try:
            docket = self._waiting.get(timeout=0.2)
        except queue.Empty:
            return
        if not docket.cancel.is_set():
            self.current = docket
            self._answer(docket, self._judge(docket))
            self.current = None

    def _judge(self, docket: Docket) -> Answer:
        slab, docket.grading_at = docket.slab, time.monotonic()
        if slab.product not in self._config.products:
            reason = f"product {slab.product} is not in the configuration"
            self._alarms.event(Alarm.UNKNOWN_PRODUCT, reason)
            return Answer(Status.NO_MODEL, reason)
        if (model := self._models.get(slab.product)) is None:
            return Answer(Status.COLLECTING, f"collecting: product {slab.product} has no model yet")
        # In a burst, starting on a slab that cannot be finished would make the next one late too, and so on.
        if not self._waiting.empty() and docket.grading_at + self._took_s > slab.deadline:
            return Answer(Status.OVER_BUDGET, "too little of the budget was left, and other slabs were waiting")

        def offer(partial: Decision) -> None:
            with self._board.turn():
                if slab.answer is None:
                    docket.partial, slab.partial = partial, self._unless_held(model.answer(partial))

        assert docket.frame is not None
        docket.model = model.grader.bundle.hash
        policy = Policy(self._desk.min_confidence(slab.product), model.product.min_members)
        decision = docket.decision = model.grader.grade(docket.frame, policy, self._framing, docket.cancel, offer)
        took_s = time.monotonic() - docket.grading_at
        self._took_s = max(took_s, self._took_s) if docket.cancel.is_set() else took_s
        if decision.fault:
            self._alarms.event(Alarm.MEMBER_FAILED, decision.fault)
        return self._unless_held(model.answer(decision))

    def _unless_held(self, answer: Answer) -> Answer:
        # A held slab is graded all the same, so that its row shows what the model made of it.
        held_by = self._desk.steering.held_by
        return answer if held_by is None else Answer(Status.HELD, f"held by {held_by}", 0, answer.confidence)

    def _answer(self, docket: Docket, answer: Answer) -> None:
        with self._board.turn() as (handshake, now):
            handshake.graded(docket.slab, answer, now)
