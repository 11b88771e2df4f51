"""The station's process on the simulated line: the real service, and a thread that hears which fault to have."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from station.camera.basler import BaslerCamera
from station.config import BaslerSettings, Config, read_toml
from station.errors import InputError
from station.line.service import Service, serve
from station.simulator.camera_faults import FaultyCamera
from station.simulator.station_faults import STATION_FAULTS


def main(make_camera: Callable[[BaslerSettings], BaslerCamera] = BaslerCamera) -> None:
    path, first_fault = sys.argv[1:]
    try:
        config = read_toml(Path(path), Config)
        assert config.camera.kind == "basler"
        camera = FaultyCamera(make_camera(config.camera), first_fault)
        serve(
            config,
            camera,
            lambda service: threading.Thread(target=_obey, args=(service, camera), daemon=True).start(),
            Path(path),
        )
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


def _obey(service: Service, camera: FaultyCamera) -> None:
    # Not sys.stdin, whose lock this thread would hold against the interpreter's exit.
    with ExitStack() as injected, os.fdopen(os.dup(0), "rb", buffering=0) as orders:
        for line in orders:
            injected.close()
            camera.fault = fault = line.decode().strip()
            if fault in STATION_FAULTS:
                injected.enter_context(STATION_FAULTS[fault](service))
    # The simulator has gone.
    service.stop_asked = True


if __name__ == "__main__":
    main()
