"""What a drill does to the simulated line. Each fault lasts as long as its `with` block."""

import itertools
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from station.imaging.pictures import Frame
from station.plc.registers import check_word
from station.records.decisions import FILE, SET_ASIDE
from station.simulator.plant import Plant
from station.simulator.replacing import replaced

Fault = Callable[[Plant], AbstractContextManager[object]]
# How long a drill waits for something that must happen. It is generous, for a busy PC.
PATIENCE_S = 30


class DrillError(Exception):
    """The station did not behave as it must."""


def nothing(_: Plant) -> AbstractContextManager[object]:
    return nullcontext()


def in_station(name: str) -> Fault:
    """One of those in `camera_faults` and `station_faults`."""

    @contextmanager
    def fault(plant: Plant) -> Iterator[None]:
        plant.station.inject(name)
        yield
        plant.station.inject("")

    return fault


def in_pictures(alter: Callable[[Frame], Frame]) -> Fault:
    @contextmanager
    def fault(plant: Plant) -> Iterator[None]:
        def in_view(altered: bool) -> bool:
            return (passage := plant.controller.in_view) is not None and passage.picture.altered == altered

        with replaced(plant.scene, "alter", alter):
            plant.wait(lambda: in_view(altered=True), PATIENCE_S)
            yield
        plant.wait(lambda: in_view(altered=False), PATIENCE_S)

    return fault


def in_cable(name: str) -> Fault:
    return lambda plant: replaced(plant.cable, "fault", name)


def in_plc(name: str, value: object) -> Fault:
    return lambda plant: replaced(plant.controller, name, value)


def plc_set_up(**settings: Any) -> Fault:
    return lambda plant: replaced(plant.controller, "settings", plant.controller.settings.model_copy(update=settings))


def products(*numbers: int) -> Fault:
    return lambda plant: replaced(plant.controller, "products", itertools.cycle(numbers))


def wrong_magic(words: list[int]) -> list[int]:
    words = [12345, *words[1:-1]]
    return [*words, check_word(words)]


def torn_blocks(plant: Plant) -> AbstractContextManager[object]:
    """In every third scan, the block's second half is still that of the scan before."""
    scans, last = itertools.count(), list[int]()

    def publish(words: list[int]) -> list[int]:
        before, last[:] = last[:] or words, words
        return words if next(scans) % 3 else words[:5] + before[5:]

    return replaced(plant.controller, "publish", publish)


@contextmanager
def hung_member(plant: Plant) -> Iterator[None]:
    process = _process(plant)
    plant.station.inject("member hangs")
    plant.station.fault = ""  # The next process is sound.
    yield
    if not plant.wait(lambda: process.poll() is not None, PATIENCE_S):
        raise DrillError("the station did not end itself")


@contextmanager
def starved_cpu(plant: Plant) -> Iterator[None]:
    """The station runs for a tenth of the time, in pauses longer than a slab is in view."""
    process, ended = _process(plant), threading.Event()

    def starve() -> None:
        while not ended.wait(0.03):
            process.send_signal(signal.SIGSTOP)
            ended.wait(0.27)
            process.send_signal(signal.SIGCONT)

    thread = threading.Thread(target=starve, name="starve")
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@contextmanager
def killed(plant: Plant) -> Iterator[None]:
    """At the worst moment: the PLC has just taken a result, and the station has not heard so."""
    sorter = plant.controller.sorter
    process, acknowledged, done = _process(plant), sorter.block.ack_slab, threading.Event()

    def publish(words: list[int]) -> list[int]:
        if sorter.block.ack_slab != acknowledged and not done.is_set():
            process.kill()
            done.set()
        return words

    with replaced(plant.controller, "publish", publish):
        done.wait(PATIENCE_S)
    yield


@contextmanager
def damaged_log(plant: Plant) -> Iterator[None]:
    plant.station.stop()
    log = plant.state_dir / FILE
    damaged = b"\xff" * 200 + log.read_bytes()[200:]
    log.write_bytes(damaged)
    plant.station.start()
    yield
    if damaged not in (kept.read_bytes() for kept in plant.state_dir.glob(SET_ASIDE)):
        raise DrillError("the damaged log was not kept")


@contextmanager
def second_station(plant: Plant) -> Iterator[None]:
    command = [sys.executable, "-m", "station", "run", "--config", str(plant.config)]
    try:
        second = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
    except subprocess.TimeoutExpired:
        raise DrillError("the second station went on running") from None
    if second.returncode != 2 or "already running" not in second.stderr:
        raise DrillError(f"the second station was not refused: {second.stderr}")
    yield


def _process(plant: Plant) -> subprocess.Popen[str]:
    assert plant.station.process is not None
    return plant.station.process
