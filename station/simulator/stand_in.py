"""The simulated PLC alone, at the address where a configured station expects the real one."""

import queue
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from station.config import LOOPBACK, Config, PlcSettings
from station.errors import InputError
from station.simulator.controller import Controller, Passage
from station.simulator.scene import SavingScene, Scenery, Supply


def mirrored(station: PlcSettings, serial_port: str | None) -> PlcSettings:
    """The PLC's end of the station's link."""
    if bool(station.serial_port) != bool(serial_port):
        raise InputError("--serial-port names the other end of the station's serial_port. Give both, or neither.")
    # As a client it would write to that address, and as a server it would take the real PLC's place on the network.
    if station.host not in (None, *LOOPBACK):
        raise InputError(
            f'The simulated PLC runs on this PC, not on {station.host}. Set host = "127.0.0.1" under [plc].'
        )
    role = "server" if station.role == "client" else "client"
    host = None if serial_port else station.host or "127.0.0.1"
    return station.model_copy(update={"role": role, "host": host, "serial_port": serial_port, "peers": ()})


@contextmanager
def stand_in(
    config: Config, link: PlcSettings, rate: float, supply: Callable[[], Supply] | None
) -> Iterator[tuple[Controller, queue.SimpleQueue[Passage]]]:
    """The running PLC, and the slabs that reach its gate. With a supply, it also saves each slab's picture."""
    sys.setswitchinterval(0.0005)
    with ExitStack() as parts:
        scene = Scenery()
        if supply:
            if config.camera.kind != "folder":
                raise InputError('--images saves pictures for a camera of kind = "folder". Leave it out.')
            folder = Path(parts.enter_context(tempfile.TemporaryDirectory(prefix="station-")))
            scene = saving = SavingScene(folder, supply(), config.camera.path)
            parts.callback(saving.close)
        sorted_slabs: queue.SimpleQueue[Passage] = queue.SimpleQueue()
        controller = Controller(link, rate, config.line.budget_ms / 1000, scene, sorted_slabs.put)
        controller.start()
        parts.callback(controller.stop)
        yield controller, sorted_slabs
