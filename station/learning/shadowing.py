"""The process in which a candidate grades the frames that the line hands it, and keeps the tally."""

import sys
import time
from contextlib import suppress
from typing import BinaryIO

import numpy as np

from station.control.shadow_report import (
    MOST_DIFFERENCES,
    Difference,
    ShadowOrder,
    ShadowReport,
    ShadowSlab,
    read_report,
    write_report,
)
from station.errors import InputError
from station.grading.decision import Decision, Policy
from station.grading.grader import Grader
from station.grading.store import Store


def shadow(slabs: BinaryIO) -> None:
    """The first line is a ShadowOrder. Each slab is then a line, and its frame's bytes."""
    order = ShadowOrder.model_validate_json(slabs.readline())
    store = Store(order.state_dir)
    report = read_report(store, order.product, order.shadow)
    assert report
    try:
        grader = Grader(store.open(order.shadow.model), order.device)
        grader.warm()
    except InputError as error:
        report.problem = str(error)
        write_report(store, report)
        return
    while line := slabs.readline():
        slab = ShadowSlab.model_validate_json(line)
        frame = np.empty(slab.shape, np.uint8)
        if slabs.readinto(frame.data) < frame.nbytes:  # type: ignore[attr-defined]
            return
        began = time.perf_counter()
        decision = grader.grade(frame, Policy(slab.min_confidence, order.min_members), order.framing)
        tally(report, slab, decision, 1000 * (time.perf_counter() - began))
        with suppress(OSError):  # The disk has its own alarm, and the next slab brings another try.
            write_report(store, report)


def tally(report: ShadowReport, slab: ShadowSlab, decision: Decision, ms: float) -> None:
    report.problem = decision.fault
    report.compared += 1
    report.skipped += slab.skipped_before
    report.candidate_ms.counts[round(ms)] += 1
    if slab.ms is not None:
        report.running_ms.counts[round(slab.ms)] += 1
    if decision.grade == slab.grade:
        report.agreed += 1
        return
    difference = Difference(
        time=slab.time,
        epoch=slab.epoch,
        slab=slab.slab,
        running=slab.grade,
        running_confidence=round(slab.confidence, 4),
        running_reason=slab.reason,
        candidate=decision.grade,
        candidate_confidence=round(decision.confidence, 4),
        candidate_reason=decision.reason,
    )
    report.differences = [*report.differences, difference][-MOST_DIFFERENCES:]


if __name__ == "__main__":
    shadow(sys.stdin.buffer)
