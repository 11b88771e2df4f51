"""Runs one drill on a fresh simulated line, and judges it."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace

from station.records.decisions import read_rows
from station.simulator.audit import Outcome
from station.simulator.drills import Drill
from station.simulator.faults import PATIENCE_S, DrillError
from station.simulator.plant import Plant, Setup, open_plant

# A slab this close to either end of a fault may or may not have met it.
MARGIN_S = 0.4


@dataclass(frozen=True)
class Verdict:
    name: str
    slabs: int
    manual: int
    mixed_up: int
    recover_s: float | None  # From the fault's end until the PLC takes the grade of a slab that came after it.
    limit_s: float
    alarms: list[int]
    failures: list[str]  # What the station did wrong, apart from being slow to recover.

    @property
    def ok(self) -> bool:
        return not self.failures and self.recover_s is not None and self.recover_s <= self.limit_s


def run_drill(drill: Drill, setup: Setup) -> Verdict:
    with open_plant(replace(setup, **drill.setup)) as plant:
        began = ended = time.monotonic()
        failures = []
        try:
            with ExitStack() as fault:
                _start(plant, drill, fault)
                began = time.monotonic()
                plant.run_for(drill.lasts_s)
                plant.wait(lambda: _raised(plant, drill), PATIENCE_S)
                if drill.slabs == "graded":
                    plant.wait(lambda: _graded_since(plant, began + MARGIN_S), PATIENCE_S)
                ending = time.monotonic()
            ended = time.monotonic()
        except DrillError as error:
            failures.append(str(error))
            ending = began
        plant.wait(lambda: len(_graded_since(plant, ended)) >= 2, PATIENCE_S)
        summary = plant.finish()
        failures += _failures(plant, drill, began, ending)
        taken = _graded_since(plant, ended)
        recover_s = round(min(taken) - ended, 2) if taken else None
        alarms = sorted({alarm["code"] for alarm in plant.heard("alarm")})
        slabs, manual, mixed_up = summary["slabs"], summary["manual"], summary["mixed_up"]
        return Verdict(drill.name, slabs, manual, mixed_up, recover_s, drill.recover_s, alarms, failures)


def _start(plant: Plant, drill: Drill, fault: ExitStack) -> None:
    if drill.at_start:
        fault.enter_context(drill.fault(plant))
        plant.start()
        plant.wait(lambda: plant.heard("model warm"), PATIENCE_S)
        plant.controller.to_feed = math.inf
        return
    plant.start()
    plant.wait_until_ready()
    plant.controller.to_feed = math.inf
    if not plant.wait(lambda: _graded_since(plant, 0), PATIENCE_S):
        raise DrillError("no slab was graded even before the fault; try a lower --rate or a longer --budget-ms")
    fault.enter_context(drill.fault(plant))


def _raised(plant: Plant, drill: Drill) -> bool:
    alarm = drill.alarm
    return not alarm or any(
        said["code"] == alarm.code and drill.says in said["detail"] for said in plant.heard("alarm")
    )


def _graded_since(plant: Plant, moment: float) -> list[float]:
    """When the PLC took a grade, for each slab that came after the moment and is through the gate."""
    passages = (outcome.passage for outcome in plant.audit.latest())
    return [
        passage.tracked.taken_at
        for passage in passages
        if passage.entered_at >= moment and passage.lane and passage.tracked and passage.tracked.taken_at
    ]


def _failures(plant: Plant, drill: Drill, began: float, ending: float) -> Iterator[str]:
    outcomes = plant.audit.latest()
    during = [each for each in outcomes if began + MARGIN_S < each.passage.entered_at < ending - MARGIN_S]
    if any(outcome.mixed_up for outcome in outcomes):
        yield "a slab was mixed up"
    if drill.slabs == "manual" and any(outcome.passage.lane for outcome in during):
        yield "a slab was graded during the fault"
    if drill.slabs == "graded" and not any(outcome.passage.lane for outcome in during):
        yield "no slab was graded during the fault"
    if drill.statuses and not any(_status(outcome) in drill.statuses for outcome in outcomes):
        yield f"no slab had the status '{drill.statuses[0].words}'"
    if drill.alarm and not _raised(plant, drill):
        yield f"alarm {drill.alarm.code} was not raised{drill.says and f' with the words {drill.says!r}'}"
    logged = {(row.epoch, row.slab, row.status, row.lane) for row in read_rows(plant.state_dir)}
    for outcome in outcomes:
        passage, tracked = outcome.passage, outcome.passage.tracked
        excused = drill.loses_log and passage.entered_at < began
        if tracked and tracked.result and not excused and (*tracked.key, _status(outcome), passage.lane) not in logged:
            yield f"the result for slab {tracked.key.slab} is not in the log"
    if drill.logs_all and len(logged) < len(outcomes):
        yield f"the log has {len(logged)} rows for {len(outcomes)} slabs"
    if plant.station.starts > 1 and not drill.restarts:
        yield "the station's process ended"


def _status(outcome: Outcome) -> int | None:
    tracked = outcome.passage.tracked
    return tracked.result.status if tracked and tracked.result else None
