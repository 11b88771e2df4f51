from pathlib import Path

import cv2
import numpy as np
import pytest

from station.config import AUTO, Crop, Framing
from station.errors import InputError
from station.imaging.calibration import load_calibration, save_calibration
from station.imaging.prepare import fit, resize
from station.imaging.white_tile import measure_light
from station.simulator.belts import Laid, draw_belt, lay, lit, uneven_light
from station.simulator.slabs import draw_slab

VIEW = (640, 400)
LAMP = uneven_light(np.random.default_rng(0), 0.4, VIEW)
WHITE = np.random.default_rng(0).normal(225, 2, (400, 640, 3)).astype(np.uint8)
SLAB = resize(draw_slab("B", 1), VIEW)
BELT = draw_belt(True, np.random.default_rng(0), VIEW)


def seen(frame):
    return lit(frame, LAMP, (0.7, 0.9, 1))


@pytest.fixture
def calibrated(tmp_path):
    def framing(white=WHITE, crop=None):
        save_calibration(measure_light(seen(white), Framing(crop=crop)), tmp_path / "light.npz")
        return Framing(crop=crop, calibration=tmp_path / "light.npz")

    return framing


@pytest.mark.parametrize("crop", [None, Crop(x=300, y=20, width=200, height=360)])
def test_slab_under_a_poor_lamp_looks_as_under_a_good_one(calibrated, crop):
    ratio = cv2.blur(fit(seen(SLAB), calibrated(crop=crop)) / fit(SLAB, Framing(crop=crop)), (9, 9))
    assert np.ptp(ratio) < 0.04 and ratio.mean() > 0.95


def test_white_tile_on_the_belt_calibrates_the_part_that_it_covers(calibrated):
    framing = calibrated(lay(BELT, [Laid(WHITE, (320, 200), 3, 0.85)]))
    frame = lay(BELT, [Laid(SLAB, (320, 200), -4, 0.7)])
    assert cv2.absdiff(fit(seen(frame), framing), fit(frame)).mean() < 2


def test_glare_stays_burnt_out(calibrated):
    assert fit(np.full_like(WHITE, 255), calibrated()).min() >= 250


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (cv2.add(WHITE, (40, 40, 40, 0)), "burnt out"),
        (WHITE // 4, "too dark"),
        (SLAB, "pattern"),
        (cv2.circle(WHITE.copy(), (200, 200), 6, (120,) * 3, -1), "spot"),
        (lit(WHITE, LAMP, (0.3, 1, 1)), "times darker"),
        (lay(BELT, [Laid(WHITE, (320, 200), 0, 0.4)]), "covers under"),
        (lay(BELT, [Laid(WHITE, (100, 200), 0, 0.7)]), "cut off"),
    ],
)
def test_unfit_picture_of_the_tile_is_refused(picture, message):
    with pytest.raises(InputError, match=message):
        measure_light(picture, AUTO)


def test_frame_of_another_size_is_refused(calibrated):
    with pytest.raises(InputError, match="frames of 640x400, not 1032x532"):
        fit(draw_slab("A", 0), calibrated())


@pytest.mark.parametrize(
    "changed",
    [{"format": 2}, {"gains": np.full((2, 2, 3), np.nan)}, {"gains": np.array([{}])}, {"size": (10**6, 9)}, b"", b"PK"],
)
def test_damaged_or_newer_file_is_refused(tmp_path, changed):
    path = tmp_path / "light.npz"
    if isinstance(changed, bytes):
        path.write_bytes(changed)
    else:
        np.savez(path, **{"format": 1, "size": VIEW, "gains": np.ones((2, 2, 3))} | changed)
    with pytest.raises(InputError, match="station camera calibrate"):
        load_calibration(path)


def test_format_1_opens():
    framing = Framing(calibration=Path(__file__).parents[1] / "formats/calibration-1.npz")
    assert np.abs(fit(np.full((32, 64, 3), (80, 100, 120), np.uint8), framing) - 120.0).max() <= 1
