"""Runs slabs through the real station on the simulated line."""

import subprocess
import sys
from contextlib import contextmanager

from station.simulator.plant import Setup, open_plant

PATIENCE_S = 60
# Room for a busy machine, so that no test depends on speed.
EASY = {"rate": 150, "budget_ms": 1000}


def station(*arguments, **options):
    command = [sys.executable, "-m", "station", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


@contextmanager
def ready_line(**setup):
    with open_plant(Setup(**EASY | setup)) as plant:
        plant.start()
        plant.wait_until_ready()
        yield plant


def feed(plant, slabs):
    """The outcomes of so many more slabs."""
    before = len(plant.audit.latest())
    plant.controller.to_feed = slabs
    assert plant.wait(lambda: len(plant.audit.latest()) == before + slabs, PATIENCE_S)
    return plant.audit.latest()[before:]


def answered(plant, slabs=1, late_too=False):
    """Like `feed`, but passes over slabs that a busy machine made late, or with `late_too` only those with no frame."""
    outcomes = []
    for _ in range(30):
        fed = feed(plant, slabs - len(outcomes))
        outcomes += [each for each in fed if each.record and each.record["checksum"] and (late_too or not each.late)]
        if len(outcomes) == slabs:
            return outcomes
    raise AssertionError("the station lost most frames")
