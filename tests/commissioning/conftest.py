import subprocess
import sys
from contextlib import contextmanager

import pytest
import tomlkit

from station.simulator.plant import free_port
from tests.lines import station


@pytest.fixture
def init(tmp_path):
    """Runs `station init`, then moves the PLC to a free port and leaves the console out."""

    def write(*options, **tables):
        path = tmp_path / "line1.toml"
        done = station("init", "--config", path, *options)
        assert done.returncode == 0, done.stderr
        config = tomlkit.parse(path.read_text()).unwrap()
        config["plc"]["port"], config["line"]["budget_ms"] = free_port(), 1000
        del config["console"]
        for name, values in tables.items():
            config[name] |= values
        path.write_text(tomlkit.dumps(config))
        return path

    return write


@pytest.fixture
def beside():
    """Runs a command while the `with` block lasts."""

    @contextmanager
    def running(*arguments):
        command = [sys.executable, "-m", "station", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.terminate()

    return running
