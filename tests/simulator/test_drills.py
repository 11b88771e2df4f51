import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from station.alarms import Alarm
from station.simulator import faults
from station.simulator.drilling import run_drill
from station.simulator.drills import DRILLS
from station.simulator.plant import Setup
from tests.lines import station


@pytest.fixture(scope="module")
def verdicts(request):
    """Drills mostly wait, so several run at once."""
    chosen = [item.callspec.params["name"] for item in request.session.items if item.originalname == "test_drill"]
    with ThreadPoolExecutor(3) as pool:
        yield {name: pool.submit(station, "drill", name, "--budget-ms", 400, "--json") for name in chosen}


@pytest.mark.parametrize("name", [drill.name for drill in DRILLS])
def test_drill(verdicts, name):
    done = verdicts[name].result()
    assert done.stdout, done.stderr
    (verdict,) = json.loads(done.stdout)["drills"]
    assert (verdict["mixed_up"], verdict["failures"]) == (0, [])
    assert verdict["recover_s"] is not None


def test_drill_fails_when_the_station_does_not_react(monkeypatch):
    monkeypatch.setattr("station.simulator.drilling.PATIENCE_S", 8)
    unnoticed = replace(DRILLS[0], fault=faults.nothing, at_start=False, slabs="manual", alarm=Alarm.CAMERA_MISSING)
    verdict = run_drill(unnoticed, Setup())
    assert verdict.failures == ["a slab was graded during the fault", "alarm 201 was not raised"]
    assert not verdict.ok


def test_unknown_drill_is_refused():
    done = station("drill", "earthquake")
    assert (done.returncode, "--list" in done.stderr) == (2, True)
