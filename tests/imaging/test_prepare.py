import numpy as np
import pytest
from scipy import ndimage

from station.config import Crop, Framing
from station.errors import InputError
from station.imaging.prepare import apply_steps, fit, level_light, prepare, resize
from station.simulator.slabs import draw_slab


@pytest.mark.parametrize("shape", [(532, 1032), (700, 400), (300, 300), (1, 1), (3648, 5472), (2, 5000)])
def test_any_frame_becomes_1024x512(shape):
    picture = fit(np.full((*shape, 3), 77, np.uint8))
    assert (picture.shape, picture.min(), picture.max()) == ((512, 1024, 3), 77, 77)


def test_upright_slab_is_turned_clockwise_not_squashed():
    lying = fit(draw_slab("C", 1))
    assert np.array_equal(fit(np.rot90(lying).copy()), lying)


def test_crop_leaves_the_belt_out():
    frame = np.zeros((300, 600, 3), np.uint8)
    frame[50:250, 100:500] = 200
    assert fit(frame, Framing(crop=Crop(x=100, y=50, width=400, height=200))).min() == 200


def test_crop_outside_the_frame_names_both_sizes():
    with pytest.raises(InputError, match="ends at 601x200, outside the 600x300 frame"):
        fit(np.zeros((300, 600, 3), np.uint8), Framing(crop=Crop(x=201, y=0, width=400, height=200)))


@pytest.mark.parametrize("frame", [np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)])
def test_frame_that_is_not_8_bit_colour_is_refused(frame):
    with pytest.raises(InputError, match="Check the pixel format"):
        fit(frame)


def test_fine_lines_do_not_alias_when_the_picture_shrinks():
    lines = np.zeros((512, 1024, 3), np.uint8)
    lines[:, ::8] = 240
    assert set(resize(lines, (128, 64)).flat) == {30}


def test_published_filters_agree_with_scipy():
    picture = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    expected = ndimage.uniform_filter(picture.astype(float), 5, mode="mirror", axes=(0, 1))
    expected = ndimage.gaussian_filter(expected, 2, radius=7, mode="mirror", axes=(0, 1))
    expected = ndimage.minimum_filter(expected, 4, mode="nearest", axes=(0, 1))
    assert np.abs(apply_steps(picture, ["box-blur", "gaussian-blur", "erode"]) - expected).max() < 1.5


def test_levelling_takes_out_uneven_and_coloured_light_but_keeps_a_vein():
    picture = np.linspace(120, 240, 512)[None, :, None] * np.ones((256, 1, 1)) * [1, 0.9, 0.7]
    picture[128] /= 2
    levelled = level_light(picture.astype(np.uint8)).astype(int)
    assert np.abs(levelled[:100] - 128).max() <= 8
    assert np.abs(levelled[128] - 64).max() <= 6


def test_members_see_the_steps_and_the_checks_do_not():
    frame = draw_slab("A", 1)
    views = prepare(frame, ["level-light"])
    assert np.array_equal(views.plain, fit(frame))
    assert views.at((256, 128)).mean() == pytest.approx(128, abs=2)
    assert views.at((256, 128), ("erode",)).mean() < views.at((256, 128)).mean() - 2
