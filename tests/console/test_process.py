"""The console as the line's child."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import psutil
from playwright.sync_api import expect

from station.config import Config
from station.line import console_keeper
from station.simulator.plant import free_port
from tests.lines import feed, ready_line

PATIENCE_S = 90


def console_process(plant):
    assert plant.wait(lambda: plant.heard("console ready"), PATIENCE_S)
    return psutil.Process(plant.heard("console ready")[-1]["pid"])


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def holds_a_lock(process):
    for descriptor in Path(f"/proc/{process.pid}/fdinfo").iterdir():
        with suppress(FileNotFoundError):
            if "FLOCK" in descriptor.read_text():
                return True
    return False


def test_console_yields_to_the_line_and_holds_none_of_its_locks(line):
    console, station = console_process(line.plant), psutil.Process(line.plant.station.process.pid)
    assert console.nice() == min(19, station.nice() + 10)
    assert holds_a_lock(station) and not holds_a_lock(console)


def test_killed_console_comes_back_and_the_line_never_notices(line, browse):
    page = browse(line, "operator")
    page.goto("/")
    starts = line.plant.station.starts
    killed = console_process(line.plant)
    killed.kill()
    line.feed(2)
    assert line.plant.wait(lambda: line.plant.heard("console ready")[-1]["pid"] != killed.pid, PATIENCE_S)
    last = line.plant.audit.latest()[-1]
    assert last.record and line.plant.station.starts == starts
    expect(page.locator("#lost")).to_be_hidden()
    expect(page.locator("#latest")).to_have_attribute("data-slab", str(last.record["slab"]))
    expect(page.locator(".bar")).to_contain_text("operator")


def test_console_ends_with_a_line_that_is_killed(line):
    console = console_process(line.plant)
    line.plant.station.process.kill()
    assert line.plant.wait(lambda: ended(console), PATIENCE_S)


def test_taken_port_is_told_and_the_line_sorts_on():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        ready_line(settings={"console": {"port": taken.getsockname()[1]}}) as plant,
    ):
        assert plant.wait(lambda: plant.heard("console stopped"), PATIENCE_S)
        assert "Check `host` and `port`" in plant.heard("console stopped")[0]["cause"]
        assert feed(plant, 1)[0].record


def test_frozen_console_is_replaced(tmp_path, monkeypatch):
    events = []

    class Log:
        def info(self, event, **facts):
            events.append(facts | {"event": event})

        error = info

    def heard(event):
        give_up = time.monotonic() + PATIENCE_S
        while not (found := [each for each in events if each["event"] == event]):
            assert time.monotonic() < give_up, events
            time.sleep(0.02)
        return found[0]

    tables = {
        "camera": {"kind": "folder", "path": "in"},
        "plc": {"host": "127.0.0.1"},
        "console": {"port": free_port()},
    }
    config = Config.model_validate(
        tables | {"products": {1: {"lanes": {"A": 1, "B": 2}}}}, context={"folder": tmp_path}
    )
    with console_keeper.keeping_console(config, Log()):
        frozen = psutil.Process(heard("console ready")["pid"])
        frozen.suspend()
        monkeypatch.setattr(console_keeper, "SILENT_LOOKS", 2)
        assert heard("console stopped")["cause"] == "it froze"
    assert ended(frozen)


def test_demo_prints_an_address_and_a_password_that_work():
    command = [sys.executable, "-m", "station", "demo", "--json", "--budget-ms", "5000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            said = "".join(demo.stderr.readline() for _ in range(3))
            url, password = re.search(r"Console: (\S+)\n.* password (\S+)", said).groups()
            with httpx2.Client(base_url=url, trust_env=False, timeout=PATIENCE_S) as client:
                assert client.post("/sign-in", data={"name": "demo", "password": password}).status_code == 303
                assert client.put("/api/v1/lot", json={"lot": 17}).json() == {"lot": "17"}
        finally:
            demo.send_signal(signal.SIGINT)
        assert json.loads(demo.stdout.read())["mixed_up"] == 0
