import json

import cv2
import numpy as np
import pytest

from station import SHIPPED
from station.commissioning.backup import named_files
from station.config import Config, read_toml
from station.imaging.finding import CUT_OFF
from station.imaging.prepare import CAMERA_SIZE
from station.simulator.belts import Laid, draw_belt, lay, lit, uneven_light
from station.simulator.slabs import draw_slab
from station.status import Status
from tests.commands import station
from tests.lines import answered, ready_line

BELT = draw_belt(True, np.random.default_rng(0), CAMERA_SIZE)
LAMP = uneven_light(np.random.default_rng(0), 0.4, CAMERA_SIZE)


def on_belt(slab, x=516):
    return lay(BELT, [Laid(slab, (x, 266), 3, 0.85)])


def poorly_lit(frame):
    return lit(frame, LAMP, (0.5, 0.7, 1))


@pytest.fixture
def config(tmp_path):
    station("init", "--config", path := tmp_path / "s.toml", "--camera", "folder", "--model", SHIPPED / "demo")
    return path


def test_calibrated_station_grades_a_slab_on_a_belt_under_a_poor_lamp(config, tmp_path):
    cv2.imwrite(slab := tmp_path / "incoming/slab.png", poorly_lit(np.full_like(BELT, 230)))
    done = station("camera", "calibrate", "--config", config, "--json").json
    config.write_text(config.read_text().replace("# calibration =", done["line_to_add"]))
    assert dict(named_files(read_toml(config, Config)))["camera.calibration"] == tmp_path / "state/calibration.npz"

    cv2.imwrite(slab, poorly_lit(on_belt(draw_slab("C", 5))))
    assert station("grade", slab, "--model", SHIPPED / "demo", "--json").json["grade"] is None
    assert station("grade", slab, "--model", SHIPPED / "demo", "--config", config, "--json").json["grade"] == "C"
    snap = station("camera", "snap", "--config", config, "--out", tmp_path, "--json").json
    assert (snap["slab"], snap["verdict"][:7]) == ("found on the belt", "Grade C")
    x, y = np.round(snap["outline"][0]).astype(int)
    assert cv2.imread(tmp_path / "outline.png")[y, x].argmax() == 1


def test_refused_picture_leaves_the_calibration_as_it_was(config, tmp_path):
    cv2.imwrite(picture := tmp_path / "tile.png", np.full_like(BELT, 230))
    assert station("camera", "calibrate", "--config", config, "--picture", picture).status == 0
    before = (tmp_path / "state/calibration.npz").read_bytes()
    cv2.imwrite(picture, draw_slab("A", 0))
    refused = station("camera", "calibrate", "--config", config, "--picture", picture)
    assert (refused.status, (tmp_path / "state/calibration.npz").read_bytes()) == (2, before)


def test_line_grades_a_slab_on_the_belt_and_sends_a_cut_off_one_to_the_manual_lane():
    places = iter([516, 250] * 500)

    def supply():
        return ((on_belt(draw_slab("C", 5), x), "C" if x == 516 else None) for x in places)

    with ready_line(supply=supply) as plant:
        seen = set()
        while len(seen) < 2:
            (outcome,) = answered(plant)
            seen.add((outcome.record["status"], outcome.record["grade"], outcome.record["reason"]))
    assert seen == {(Status.GRADED, "C", "graded"), (Status.BAD_PICTURE, None, CUT_OFF)}


def test_training_names_the_pictures_that_show_no_whole_slab(tmp_path):
    for number in range(8):
        (folder := tmp_path / "AB"[number % 2]).mkdir(exist_ok=True)
        cv2.imwrite(folder / f"{number}.bmp", on_belt(draw_slab("A", number), 516 if number else 250))
    report = station("data", "check", tmp_path, "--json", "--out", tmp_path / "check.html")
    assert f"0.bmp: {CUT_OFF}" in json.dumps(json.loads(report.out))
