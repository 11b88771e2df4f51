"""Hands finished slabs to the process in which a candidate grades them. A slab that finds it busy is skipped."""

import queue
from contextlib import suppress

import numpy as np

from station.config import Config
from station.control.aside import Aside
from station.control.choices import Shadow
from station.control.shadow_report import ShadowOrder, ShadowSlab, read_report, write_report
from station.grading.store import Store
from station.imaging.pictures import Frame
from station.line.docket import Docket
from station.line.loop import Loop
from station.status import Status

MOST_WAITING = 2


class Shadowing(Loop):
    def __init__(self, config: Config, product: int, shadow: Shadow) -> None:
        super().__init__("shadow")
        self.shadow = shadow
        self._product = product
        self._store = Store(config.line.state_dir)
        self._waiting: queue.Queue[tuple[ShadowSlab, Frame]] = queue.Queue(MOST_WAITING)
        self._skipped = 0
        self._ended = False
        order = ShadowOrder(
            state_dir=config.line.state_dir,
            product=product,
            shadow=shadow,
            device=config.line.device,
            framing=config.camera.framing,
            min_members=config.products[product].min_members,
        )
        self._aside = Aside("station.learning.shadowing", order, config.models.check_memory_mb)

    def offer(self, docket: Docket, min_confidence: float) -> None:
        """Called during a turn, so it never waits."""
        decision, answer, frame = docket.decision, docket.slab.answer, docket.frame
        collected = answer is not None and answer.status is Status.COLLECTING
        if self._ended or frame is None or not (collected or (decision and decision.status is not Status.OVER_BUDGET)):
            return
        slab = ShadowSlab(
            time=docket.time,
            epoch=docket.slab.key.epoch,
            slab=docket.slab.key.slab,
            shape=frame.shape,
            min_confidence=min_confidence,
            grade=decision.grade if decision else None,
            confidence=decision.confidence if decision else 0,
            reason=decision.reason if decision else Status.COLLECTING.words,
            ms=sum(decision.timings.values()) if decision else None,
            skipped_before=self._skipped,
        )
        try:
            self._waiting.put_nowait((slab, frame))
            self._skipped = 0
        except queue.Full:
            self._skipped += 1

    def step(self) -> None:
        # ValueError: the pipe was closed meanwhile.
        with suppress(queue.Empty, OSError, ValueError):
            slab, frame = self._waiting.get(timeout=0.2)
            self._aside.input.write(slab.model_dump_json().encode() + b"\n")
            self._aside.input.write(np.ascontiguousarray(frame).data)
            self._aside.input.flush()

    def mind(self) -> None:
        """Called from another thread, as this one waits for as long as the candidate does."""
        if not self._ended and (failure := self._aside.failure()):
            self.stop(0)
            if report := read_report(self._store, self._product, self.shadow):
                report.problem = f"The candidate {failure}. Stop this shadow, and do not install that model."
                with suppress(OSError):
                    write_report(self._store, report)

    def stop(self, wait_s: float = 1.0) -> None:
        self._ended = True
        super().stop(0)
        self._aside.close()
