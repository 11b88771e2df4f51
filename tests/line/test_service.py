import os
import pty
import select
import socket
import subprocess
import sys

import pytest

from station import SHIPPED
from station.plc.registers import State
from station.records.decisions import read_rows
from station.simulator.plant import free_port
from tests.lines import PATIENCE_S, answered, feed, ready_line, station


def write_config(folder, model=SHIPPED / "demo", lanes="A = 1, B = 2, C = 3", more=""):
    path = folder / "station.toml"
    path.write_text(
        f'[camera]\nkind = "folder"\npath = "incoming"\n[plc]\nhost = "127.0.0.1"\nport = {free_port()}\n'
        f'[products.1]\nmodel = "{model}"\nlanes = {{ {lanes} }}\n{more}'
    )
    return path


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"model": "nowhere"}, "nowhere"),
        ({"lanes": "A = 1, B = 2, D = 3"}, "A, B, D"),
        ({"more": "min_confidense = 0.6"}, "min_confidense: unknown key"),
    ],
)
def test_wrong_setting_gets_a_short_message(tmp_path, settings, says):
    done = station("run", "--config", write_config(tmp_path, **settings))
    assert done.returncode == 2
    assert says in done.stderr
    assert "Traceback" not in done.stderr + done.stdout


def test_terminal_gets_readable_lines_that_name_the_missing_camera(tmp_path):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "station", "run", "--config", write_config(tmp_path)]
    with subprocess.Popen(command, stdout=terminal) as process:
        shown = ""
        while "path under [camera]" not in shown and select.select([screen], [], [], PATIENCE_S)[0]:
            shown += os.read(screen, 4096).decode()
        process.terminate()
    os.close(screen)
    os.close(terminal)
    assert "Cannot watch the folder" in shown
    assert '{"' not in shown
    assert process.returncode == 0


def test_sigterm_answers_the_slab_in_hand_and_tells_the_plc():
    with ready_line() as plant:
        plant.controller.to_feed = 100
        assert plant.wait(lambda: plant.controller.sorter.station.armed_slab >= 2, PATIENCE_S)
        plant.station.stop()
        assert plant.station.process.returncode == 0
        assert plant.wait(lambda: plant.controller.sorter.station.state == State.STOPPING, PATIENCE_S)
        (stopped,) = plant.heard("stopped")
        assert stopped["slabs"] == len(list(read_rows(plant.state_dir))) >= 2
        assert plant.finish()["mixed_up"] == 0


def test_systemd_hears_ready_status_watchdog_and_stopping(tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(PATIENCE_S)
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))

        def hear(start):
            while not any(line.startswith(start) for line in systemd.recv(4096).decode().splitlines()):
                pass
            return True

        with ready_line() as plant:
            assert hear("READY=1") and hear("WATCHDOG=1") and hear("STATUS=Ready: 0 slabs")
            plant.station.process.terminate()
            assert hear("STOPPING=1")


def test_alarm_is_logged_once_when_it_starts_and_once_when_it_clears():
    with ready_line() as plant:
        plant.station.inject("unplugged")
        assert plant.wait(lambda: plant.controller.sorter.station.alarm == 201, PATIENCE_S)
        assert plant.controller.sorter.station.state == State.FAULT
        assert [outcome.passage.lane for outcome in feed(plant, 2)] == [0, 0]
        plant.station.inject("")
        plant.wait_until_ready()
        assert answered(plant)[0].passage.lane
        assert [event["event"] for event in plant.events if event.get("code") == 201] == ["alarm", "alarm cleared"]


@pytest.mark.parametrize("station_serves", [False, True])
def test_line_runs_over_modbus_rtu(tmp_path, station_serves):
    ports = (str(tmp_path / "station"), str(tmp_path / "plc"))
    with subprocess.Popen(["socat", *(f"pty,raw,echo=0,link={port}" for port in ports)]) as wire:
        try:
            with ready_line(serial_ports=ports, station_serves=station_serves, rate=90) as plant:
                answered(plant, 3)
                summary = plant.finish()
        finally:
            wire.terminate()
    assert summary["graded"] >= 1
    assert summary["mixed_up"] == 0
