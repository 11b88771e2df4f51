import cv2
import numpy as np
import pytest

from station import SHIPPED
from station.config import Crop, Framing
from station.grading.bundle import load_bundle
from station.grading.grader import Grader
from station.imaging.prepare import SIZE, fit, place
from station.learning.heat import heat_map, overlay
from station.simulator.slabs import draw_slab
from tests.bundles import colour_member, write_bundle


@pytest.mark.parametrize(("grade", "seed"), [("B", 3), ("B", 11), ("C", 4), ("C", 12)])
def test_cracks_light_up_and_sound_stone_does_not(grade, seed):
    slab = fit(draw_slab(grade, seed))
    # Veins run along the slab, so only a crack is darker than the stone to its left and right.
    cracks = cv2.morphologyEx(slab[..., 1], cv2.MORPH_BLACKHAT, np.ones((1, 31), np.uint8)) > 45
    far = cv2.distanceTransform((~cracks).astype(np.uint8), cv2.DIST_L2, 3) > 100
    heat = cv2.resize(heat_map(Grader(load_bundle(SHIPPED / "demo"), "cpu"), slab, grade), SIZE)
    assert heat[cracks].mean() > max(0.25, 10 * heat[far].mean())


def test_imported_member_needs_to_give_nothing_but_its_vote(tmp_path):
    bundle = write_bundle(tmp_path, [colour_member()], entry={"output": "logits"})
    slab = np.full((512, 1024, 3), 100, np.uint8)
    slab[140:180, 780:820, 2] = 255
    heat = heat_map(Grader(load_bundle(bundle), "cpu"), slab, "A")
    row, column = np.unravel_index(heat.argmax(), heat.shape)
    assert (row, column) == (160 * len(heat) // 512, 800 * heat.shape[1] // 1024)


def test_member_that_ignores_the_picture_lights_nothing(tmp_path):
    assert not heat_map(Grader(load_bundle(write_bundle(tmp_path)), "cpu"), fit(draw_slab("B", 0)), "A").any()


@pytest.mark.parametrize("size", [(200, 100), (100, 200)])
def test_heat_lies_where_the_camera_saw_it(size):
    frame, crop = np.zeros((300, 300, 3), np.uint8), Crop(x=50, y=30, width=size[0], height=size[1])
    frame[40:70, 60:90] = 100
    placed = place(frame, Framing(crop=crop, belt="none"))
    heat = cv2.resize(placed.fitted()[..., 0] / np.float32(100), (16, 8), interpolation=cv2.INTER_AREA)
    glow = overlay(np.zeros_like(frame), heat, placed.outline_in_frame)[..., 2]
    assert glow[55, 75] > 100 and glow[100:].max() == glow[:, 120:].max() == 0
