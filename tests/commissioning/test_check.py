import json
import re
import tomllib

import cv2
import pytest

from station.config import Config, read_toml
from station.plc.registers import StationBlock
from station.simulator.stand_in import mirrored, stand_in
from tests.lines import answered, ready_line, station


def check(path):
    done = station("check", "--config", path, "--json")
    report = json.loads(done.stdout)
    assert report["ok"] == (done.returncode == 0)
    return {step["step"]: step for step in report["steps"]}


def failed(steps):
    return {name: step["says"] for name, step in steps.items() if step["level"] == "failed"}


@pytest.mark.parametrize("camera", ["basler", "genicam", "folder"])
def test_new_file_is_valid_and_stays_so_with_every_default_uncommented(tmp_path, camera):
    path = tmp_path / "station.toml"
    assert station("init", "--config", path, "--camera", camera, "--grades", 'Birinci, İkinci "kalite"').returncode == 0
    config = read_toml(path, Config)
    assert config.products[1].lanes == {"Birinci": 1, 'İkinci "kalite"': 2}
    uncommented = tomllib.loads(re.sub(r"^# (\w+ = .)", r"\1", path.read_text(), flags=re.M))
    assert Config.model_validate(uncommented, context={"folder": tmp_path}) == config


def test_init_never_overwrites(tmp_path):
    (path := tmp_path / "station.toml").write_text("mine")
    assert (station("init", "--config", path).returncode, path.read_text()) == (2, "mine")


def test_sound_line_passes_and_nothing_is_written_to_the_plc(init):
    config = read_toml(path := init("--camera", "emulator"), Config)
    with stand_in(config, mirrored(config.plc, None), 60, None) as (plc, _):
        steps = check(path)
        assert plc.sorter.station == StationBlock()
    assert set(steps) == {"configuration", "camera", "picture", "models", "device", "plc", "disk", "budget"}
    assert failed(steps) == {}


def test_each_failure_is_named_with_its_next_action(init, tmp_path):
    (tmp_path / "file").touch()
    product = {"1": {"model": "gone", "lanes": {"A": 1, "B": 2}}}
    path = init("--camera", "folder", camera={"path": "nowhere"}, products=product, line={"state_dir": "file/state"})
    failures = failed(check(path))
    assert set(failures) == {"camera", "models", "plc", "disk"}
    assert "Check path under [camera]" in failures["camera"]
    assert "check the cable" in failures["plc"]


def test_stopped_plc_and_too_small_a_budget_fail(init):
    config = read_toml(path := init("--camera", "emulator", line={"budget_ms": 5}), Config)
    with stand_in(config, mirrored(config.plc, None), 60, None) as (plc, _):
        plc.running = False
        failures = failed(check(path))
    assert set(failures) == {"plc", "budget"}
    assert "Put the PLC in RUN" in failures["plc"]


def test_wrong_configuration_is_reported_as_json_too(tmp_path):
    (path := tmp_path / "station.toml").write_text("[camera")
    assert "not valid TOML" in failed(check(path))["configuration"]


def test_running_station_lends_its_camera_and_its_link(tmp_path):
    with ready_line() as plant:
        (outcome,) = answered(plant)
        assert failed(check(plant.config)) == {}
        snap = json.loads(station("camera", "snap", "--config", plant.config, "--out", tmp_path, "--json").stdout)
        watched = json.loads(station("plc", "watch", "--config", plant.config, "--once", "--json").stdout)
    assert snap["verdict"].startswith(f"Grade {outcome.record['grade']}")
    assert snap["limits"]["brightness"][0] < snap["readings"]["brightness"]
    assert cv2.imread(tmp_path / "camera.png").shape == (532, 1032, 3)
    assert cv2.imread(tmp_path / "model.png").shape == (512, 1024, 3)
    assert watched["plc"]["ack_slab"] == outcome.record["slab"]
    assert watched["station"]["magic"] == 21249
