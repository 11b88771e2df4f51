import cv2
import numpy as np
import pytest

from station.imaging.checks import Range, find_flaw, learn_limits, measure
from station.imaging.prepare import fit
from station.simulator.slabs import GRADES, draw_slab, spoil


def read(frame):
    return measure(fit(frame))


@pytest.fixture(scope="module")
def readings():
    return [read(draw_slab(grade, seed)) for grade in GRADES for seed in range(40)]


def test_unseen_slabs_pass(readings):
    limits = learn_limits(readings)
    assert not any(find_flaw(read(draw_slab(grade, seed)), limits) for grade in GRADES for seed in range(100, 105))


@pytest.mark.parametrize("level", [0, 100, 180, 230, 255])
def test_blank_frame_is_refused_at_any_brightness(readings, level):
    assert find_flaw(read(np.full((532, 1032, 3), level, np.uint8)), learn_limits(readings))


def test_one_bad_picture_in_the_training_data_does_not_switch_a_check_off(readings):
    limits = learn_limits([*readings, read(spoil(draw_slab("A", 100), "lamp failure"))])
    assert find_flaw(read(draw_slab("A", 101) // 3), limits).startswith("too dark")


def test_stone_that_always_has_highlights_is_not_refused_for_glare(readings):
    shiny = [read(cv2.convertScaleAbs(draw_slab("A", seed), alpha=1.35)) for seed in range(20)]
    typical = sorted(shiny, key=lambda reading: reading["glare"])[10]
    assert find_flaw(typical, learn_limits(readings)).startswith("glare")
    assert find_flaw(typical, learn_limits(shiny)) is None


def test_resolution_of_the_camera_hardly_changes_a_reading():
    frame = draw_slab("B", 3)
    assert read(cv2.resize(frame, (2400, 1200))) == pytest.approx(read(frame), rel=0.06)


def test_reason_gives_the_reading_and_the_limit():
    reason = find_flaw(read(np.full((64, 64, 3), 20, np.uint8)), {"brightness": Range(low=90)})
    assert reason == "too dark: lamp failure, or no slab in view (brightness 20, limit 90)"


def test_limits_that_would_refuse_everything_are_refused():
    with pytest.raises(ValueError, match="low is above high"):
        Range(low=2, high=1)
