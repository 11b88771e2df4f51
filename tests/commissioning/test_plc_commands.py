import csv
import json

from station import SHIPPED
from station.config import Config, read_toml
from station.simulator.slabs import draw_data
from station.simulator.stand_in import mirrored, stand_in
from tests.lines import station


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_map_gives_both_kinds_of_address(init):
    path = init(plc={"read_address": 200, "write_address": 9990})
    rows = list(csv.DictReader(station("plc", "map", "--config", path, "--csv").stdout.splitlines()))
    assert len(rows) == 24
    assert (rows[4]["name"], rows[4]["address"], rows[4]["4xxxx"]) == ("slab", "204", "400205")
    assert "| 109 | 40110 | station | grade |" in station("plc", "map").stdout


def test_folder_station_sorts_for_the_simulated_plc(init, beside, tmp_path):
    draw_data(tmp_path / "slabs", 2, 7000)
    path = init("--camera", "folder", "--model", SHIPPED / "demo")
    with beside("run", "--config", path):
        done = station(
            "plc", "simulate", "--config", path, "--images", tmp_path / "slabs", "--slabs", 5, "--rate", 90, "--json"
        )
    graded = [slab for slab in lines(done.stdout) if slab["lane"]]
    assert len(graded) >= 3
    assert all(slab["lane"] == "-ABC".index(slab["label"]) for slab in graded)
    assert not any((tmp_path / "incoming").iterdir())


def test_emulated_camera_lets_a_plc_be_commissioned(init, beside):
    path = init("--camera", "emulator", plc={"role": "server"})
    with beside("run", "--config", path):
        done = station("plc", "simulate", "--config", path, "--slabs", 6, "--rate", 120, "--json")
    assert {slab["lane"] for slab in lines(done.stdout)} >= {1, 2}


def test_chosen_grades_reach_the_gate_in_order(init, beside):
    path = init()
    with beside("plc", "simulate", "--config", path, "--rate", 120, "--json") as plc:
        done = station("plc", "test", "C", "manual", "A", "--config", path, "--json", input="y\n")
        proofs = lines(done.stdout)
        assert [(proof["grade"], proof["verdict"]) for proof in proofs] == [
            (grade, "taken") for grade in ("C", "manual", "A")
        ]
        at_gate = (slab for slab in map(json.loads, plc.stdout) if slab["status"])
        assert [next(at_gate)["lane"] for _ in proofs] == [3, 0, 1]


def test_lanes_are_not_tested_without_a_yes(init):
    config = read_toml(path := init(), Config)
    with stand_in(config, mirrored(config.plc, None), 60, None) as (plc, _):
        assert station("plc", "test", "--config", path, input="\n").returncode == 1
        watched = station("plc", "watch", "--config", path, "--once")
        assert plc.sorter.station.beat == 0
    assert "20481" in watched.stdout
    assert "valid" in watched.stdout


def test_simulated_plc_stays_on_this_pc(init):
    done = station("plc", "simulate", "--config", init(plc={"host": "192.0.2.1"}))
    assert (done.returncode, "127.0.0.1" in done.stderr) == (2, True)
