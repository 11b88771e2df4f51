"""Proves the lanes: answers each slab that the PLC names with the next of some chosen grades, with no camera."""

import queue
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import structlog

from station.config import Config
from station.errors import InputError
from station.line.annunciator import Active, Annunciator
from station.line.docket import VERDICTS, Docket
from station.line.exchange import Exchange
from station.line.state_folder import claim
from station.line.switchboard import Switchboard
from station.plc.handshake import Handshake, Timing
from station.plc.slab import Answer, Do, Slab
from station.status import Status

MANUAL = "manual"


@dataclass(frozen=True)
class Proof:
    slab: int
    grade: str
    lane: int
    verdict: str


def lanes_for(config: Config, product: int, grades: Sequence[str]) -> list[tuple[str, int]]:
    """With no grades, every lane once, and the manual lane last."""
    lanes = dict(config.products[product].lanes)
    lanes.setdefault(MANUAL, 0)
    for grade in grades:
        if grade not in lanes:
            raise InputError(f"Product {product} has no grade {grade}. Choose among {', '.join(lanes)}.")
    return [(grade, lanes[grade]) for grade in grades or lanes]


def prove(config: Config, product: int, lanes: Sequence[tuple[str, int]]) -> Iterator[Proof | Active]:
    """Gives each result as the PLC deals with it, and each alarm as it starts. Ends when all have been sent."""
    handshake = Handshake(Timing(config.line.budget_ms / 1000, True, config.plc.silence_s))
    handshake.models_warm = True
    handshake.camera_opened(True, time.monotonic())
    left = list(reversed(lanes))
    finished: queue.SimpleQueue[Slab] = queue.SimpleQueue()

    def arm(docket: Docket) -> None:
        slab, now = docket.slab, time.monotonic()
        if left and handshake.armed(slab, None, now):
            if slab.product == product:
                grade, lane = left.pop()
                answer = Answer(Status.GRADED if lane else Status.HELD, grade, lane, 1.0)
            else:
                answer = Answer(Status.NO_MODEL, f"none: the PLC names product {slab.product}")
            handshake.frame(None, now)
            handshake.graded(slab, answer, now)

    board = Switchboard(handshake, lambda: None)
    board.routes |= {Do.ARM: arm, Do.RECORD: lambda _: None, Do.FINISH: lambda docket: finished.put(docket.slab)}
    alarms = Annunciator(structlog.wrap_logger(structlog.ReturnLogger()))
    told = set[int]()
    with claim(config.line.state_dir):
        exchange = Exchange(config.plc, board, alarms, lambda _: None)
        exchange.start()
        try:
            while not exchange.crash:
                with board.turn(wake=False):
                    if not (left or handshake.results.owed or finished.qsize()):
                        return
                yield from (active for active in alarms.active() if active.alarm.code not in told)
                told = {active.alarm.code for active in alarms.active()}
                with suppress(queue.Empty):
                    slab = finished.get(timeout=0.1)
                    if slab.armed_at is not None and slab.answer:
                        verdict = VERDICTS.get(slab.verdict, "unknown")
                        yield Proof(slab.key.slab, slab.answer.reason, slab.answer.lane, verdict)
            raise exchange.crash
        finally:
            with board.turn():
                handshake.stopping = True
            exchange.stop()
