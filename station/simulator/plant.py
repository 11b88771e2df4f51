"""The whole simulated line on loopback: this process is the PLC and the belt, and the station is its child."""

import socket
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import tomlkit

from station import SHIPPED
from station.config import PlcSettings
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.imaging.prepare import CAMERA_SIZE
from station.records.decisions import read_rows
from station.simulator.audit import Audit
from station.simulator.cable import Cable
from station.simulator.controller import Controller
from station.simulator.scene import Scene, Supply, drawn_slabs
from station.simulator.sorter import Sorter
from station.simulator.supervisor import Event, Supervisor

READY_S = 120
_KEPT = 2000


@dataclass(frozen=True)
class Setup:
    model: Path = SHIPPED / "demo"
    supply: Callable[[], Supply] = drawn_slabs
    rate: float = 200
    budget_ms: int = 250
    products: int = 1  # All have the one model, and lanes of their own.
    station_serves: bool = False
    serial_ports: tuple[str, str] | None = None  # The station's and the PLC's, for Modbus RTU.
    cable: bool = False
    first_count: int = 0  # Where the slab counter and both beats begin.
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # Added to the configuration's tables.
    program: str = "station.simulator.rig"


class Plant:
    def __init__(self, setup: Setup, folder: Path, parts: ExitStack) -> None:
        self.config = folder / "station.toml"
        self.state_dir = folder / str(setup.settings.get("line", {}).get("state_dir", "state"))
        self.events: deque[Event] = deque(maxlen=_KEPT)  # All but the slabs'.
        self.peak_bytes = 0
        grades = load_bundle(setup.model).grades
        self.lanes = {
            product: {grade: 100 * (product - 1) + lane for lane, grade in enumerate(sorted(grades), 1)}
            for product in range(1, setup.products + 1)
        }
        self.audit = Audit(self.lanes, _KEPT)
        self.scene = Scene(folder / "scene", setup.supply())
        parts.callback(self.scene.close)

        station_link, plc_link = _links(setup)
        self.cable = Cable(plc_link["port"]) if setup.cable else None
        if self.cable:
            parts.callback(self.cable.close)
            station_link["port"] = self.cable.port
        self._write_config(setup, station_link)
        budget_s = setup.budget_ms / 1000
        self.controller = Controller(PlcSettings(**plc_link), setup.rate, budget_s, self.scene, self.audit.at_gate)
        self.controller.sorter = Sorter(last_slab=setup.first_count, beat=setup.first_count, echo=setup.first_count)
        parts.callback(self.controller.stop)
        self.station = Supervisor(self.config, self._hear, setup.program)
        parts.callback(self.station.stop)

    def start(self) -> None:
        self.controller.start()
        self.station.start()

    def wait(self, until: Callable[[], object], limit_s: float) -> bool:
        """Let the line run until something is true, and say whether that came in time."""
        give_up = time.monotonic() + limit_s
        while not until():
            self.station.check()
            if self.controller.crash:
                raise self.controller.crash
            if time.monotonic() > give_up:
                return False
            time.sleep(0.02)
        return True

    def run_for(self, seconds: float) -> None:
        self.wait(lambda: False, seconds)

    def wait_until_ready(self) -> None:
        if not self.wait(lambda: self.controller.station_ready, READY_S):
            said = "".join(f" {alarm['cause']} {alarm['detail']}" for alarm in self.heard("alarm"))
            raise InputError(f"The station was not ready after {READY_S} s.{said}")

    def heard(self, event: str) -> list[Event]:
        return [each for each in self.events.copy() if each["event"] == event]

    def finish(self) -> dict[str, Any]:
        """Let the belt run empty, stop the station, and sum up."""
        self.controller.to_feed = 0
        self.wait(lambda: not self.controller.passages, 60)
        self.weigh()
        self.station.stop()
        self.audit.close(vars(row) for row in read_rows(self.state_dir))
        logged = sum(1 for _ in read_rows(self.state_dir))
        return self.audit.summary() | {"logged": logged, "station_mb": round(self.peak_bytes / 1e6)}

    def weigh(self) -> None:
        if (process := self.station.process) and process.poll() is None:
            self.peak_bytes = max(self.peak_bytes, psutil.Process(process.pid).memory_info().rss)

    def _hear(self, event: Event) -> None:
        if event["event"] == "slab":
            self.audit.hear(event)
        else:
            self.events.append(event)

    def _write_config(self, setup: Setup, link: dict[str, Any]) -> None:
        width, height = CAMERA_SIZE
        camera = {"kind": "basler", "serial": "0815-0000", "width": width, "height": height}
        model = str(setup.model.absolute())
        tables: dict[str, dict[str, Any]] = {
            "camera": camera | {"emulator_pictures": str(self.scene.view)},
            "plc": link,
            "line": {"budget_ms": setup.budget_ms},
            "records": {"pictures_gb": 0.2},
            "products": {str(number): {"model": model, "lanes": lanes} for number, lanes in self.lanes.items()},
        }
        for name, table in setup.settings.items():
            tables[name] = tables.get(name, {}) | dict(table)
        self.config.write_text(tomlkit.dumps(tables), encoding="utf-8")


@contextmanager
def open_plant(setup: Setup) -> Iterator[Plant]:
    """A line that is built but not started. Its files, the station's records among them, go with it."""
    sys.setswitchinterval(0.0005)  # The scan must not wait for this process's other threads.
    with tempfile.TemporaryDirectory(prefix="station-") as folder, ExitStack() as parts:
        yield Plant(setup, Path(folder), parts)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _links(setup: Setup) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `[plc]` table of the station, and its mirror image for the PLC."""
    roles = ("server", "client") if setup.station_serves else ("client", "server")
    ends: list[dict[str, Any]] = [{"host": "127.0.0.1", "port": free_port()}] * 2
    if setup.serial_ports:
        ends = [{"serial_port": port, "parity": "N"} for port in setup.serial_ports]  # A pty has no parity.
    return ends[0] | {"role": roles[0]}, ends[1] | {"role": roles[1]}
