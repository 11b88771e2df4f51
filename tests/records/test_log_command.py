import json
import signal
import subprocess
import sys

import pytest

from station.records.decisions import FILE
from tests.commands import station
from tests.logs import MODEL, NOON, row, write, zone

CONFIG = '[camera]\nkind = "folder"\npath = "in"\n[plc]\nhost = "127.0.0.1"\n[products.1]\nlanes = { A = 1, B = 2 }\n'


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "station.toml").write_text(CONFIG)
    rows = [row(slab, NOON + 3600 * slab, 3 if slab % 10 == 0 else 1, lot=f"L{slab // 25}") for slab in range(1, 31)]
    write(tmp_path / "state", rows)
    with zone("UTC"):
        yield path


def slabs(config, *options):
    ran = station("log", "--config", config, "--json", *options)
    assert ran.status == 0, ran.err
    return [json.loads(line)["slab"] for line in ran.out.splitlines()]


def started(config, *options):
    command = [sys.executable, "-m", "station", "log", "--config", config, *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_table_has_the_latest_slabs_and_says_that_there_are_more(config):
    ran = station("log", "--config", config)
    titles, *lines = ran.out.splitlines()
    assert titles.split()[:5] == ["time", "slab", "product", "lot", "grade"]
    assert [int(line.split()[2]) for line in lines] == list(range(11, 31))
    assert lines[-1].split()[:7] == ["2026-06-11", "18:00:00", "30", "1", "L1", "-", "manual"]
    assert "--all" in ran.err
    assert len(station("log", "--config", config, "--all").out.splitlines()) == 31


def test_json_has_a_line_for_every_slab(config):
    assert slabs(config) == list(range(1, 31))
    line = station("log", "--config", config, "--json", "--slab", 1).json
    right = {"time": "2026-06-10T13:00:00.000+00:00", "epoch": 1, "slab": 1, "grade": "A", "status": 1, "model": MODEL}
    assert line.items() >= right.items()


def test_filters_narrow_the_list(config):
    assert slabs(config, "--status", "unsure") == slabs(config, "--status", "manual") == [10, 20, 30]
    assert slabs(config, "--lot", "L1", "--grade", "A", "--model", "3f9c", "--product", 1, "-n", 2) == [28, 29]
    assert slabs(config, "--since", "10.06.2026 22:00", "--until", "2026-06-10") == [10, 11]


def test_no_match_is_said_beside_the_output(config):
    ran = station("log", "--config", config, "--json", "--lot", "none")
    assert (ran.status, ran.out) == (0, "")
    assert "No slab matches" in ran.err


def test_lot_cannot_steer_the_terminal(config):
    write(config.parent / "state", [row(lot="\x1b[2J\nİ")])
    assert r"\x1b[2J\nİ" in station("log", "--config", config, "-n", 1).out


def test_export_has_every_match(config):
    path = config.parent / "out.csv"
    assert station("log", "--config", config, "--csv", path, "--decimal", "comma").status == 0
    lines = path.read_text("utf-8-sig").splitlines()
    assert (len(lines), lines[0][:8]) == (31, "id;time;")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--since", "03/04/2026"], "could be two days"),
        (["--status", "good"], "one of: manual, graded"),
        (["--csv", "x.csv", "--follow"], "Leave one out"),
        (["--csv", "station.toml"], "is not a CSV file"),
        (["--csv", "nowhere/x.csv"], "Cannot write"),
    ],
)
def test_wrong_options_are_explained_and_nothing_is_lost(config, monkeypatch, options, words):
    monkeypatch.chdir(config.parent)
    ran = station("log", "--config", config, *options)
    assert (ran.status, ran.out, config.read_text()) == (2, "", CONFIG)
    assert words in ran.err


def test_damaged_log_is_named(config):
    (config.parent / "state" / FILE).write_bytes(b"rubbish" * 1000)
    ran = station("log", "--config", config)
    assert ran.status == 2
    assert f"{FILE}: file is not a database" in ran.err


def test_following_prints_new_slabs_until_ctrl_c(config):
    with started(config, "--follow", "--json", "-n", "1") as process:
        try:
            assert json.loads(process.stdout.readline())["slab"] == 30
            write(config.parent / "state", [row(31)])
            assert json.loads(process.stdout.readline())["slab"] == 31
            process.send_signal(signal.SIGINT)
            assert (process.wait(60), process.stderr.read()) == (0, b"")
        finally:
            process.kill()


@pytest.mark.parametrize("options", [["--all"], ["--json"], ["--csv", "-"]])
def test_closed_pipe_ends_it_quietly(config, options):
    write(config.parent / "state", map(row, range(3000)))
    with started(config, *options) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 0)
