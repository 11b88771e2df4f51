import cv2
import numpy as np
import pytest

from station.config import CUT, Crop, Framing
from station.imaging.finding import CUT_OFF, NO_OUTLINE, NO_SLAB, TWO_SLABS, SlabError, find_slab
from station.imaging.pictures import read_picture
from station.imaging.prepare import fit, place, resize
from station.imaging.slab_files import encode_cut, read_slab
from station.simulator.belts import Laid, anywhere, darkened, draw_belt, lay
from station.simulator.slabs import GRADES, SPOILS, draw_slab, spoil

VIEW = (800, 600)
SLABS = {grade: resize(draw_slab(grade, 7), (500, 260)) for grade in GRADES}
BELTS = {dark: draw_belt(dark, np.random.default_rng(1), VIEW) for dark in (True, False)}
either_belt = pytest.mark.parametrize("dark", [True, False], ids=["dark belt", "light belt"])


def stone(dark, grade="B"):
    return SLABS[grade] if dark else darkened(SLABS[grade])


def difference(one, other):
    return cv2.absdiff(resize(one, (128, 64)), resize(other, (128, 64))).mean()


@either_belt
@pytest.mark.parametrize("grade", GRADES)
@pytest.mark.parametrize("upright", [False, True])
def test_slab_on_a_belt_becomes_the_picture_that_it_would_be_if_cut(dark, grade, upright):
    slab, rng = np.rot90(stone(dark, grade), upright).copy(), np.random.default_rng(0)
    for _ in range(2):
        laid = anywhere(slab, rng, VIEW)
        placed = place(lay(BELTS[dark], [laid]))
        assert np.abs(placed.corners - np.roll(laid.corners, upright, axis=0)).max() < 3
        assert difference(placed.fitted(), fit(slab, CUT)) < 3


@either_belt
@pytest.mark.parametrize(
    ("middle", "degrees", "scale"),
    [((200, 300), 0, 1), ((400, 520), 2, 1), ((700, 60), -8, 1), ((400, 150), 10, 1), ((400, 300), 0, 1.8)],
)
def test_slab_that_is_cut_off_is_refused(dark, middle, degrees, scale):
    assert place(lay(BELTS[dark], [Laid(stone(dark), middle, degrees, scale)])).flaw == CUT_OFF


@either_belt
@pytest.mark.parametrize(("middle", "degrees"), [((600, 400), 7), ((512, 200), 0), ((200, 370), 0), ((880, 300), 0)])
def test_second_slab_in_view_is_refused(dark, middle, degrees):
    slabs = [Laid(stone(dark), (200, 200), 0, 0.6), Laid(stone(dark), middle, degrees, 0.6)]
    with pytest.raises(SlabError, match=TWO_SLABS):
        fit(lay(BELTS[dark], slabs))


def test_slabs_that_touch_are_not_taken_for_one():
    slabs = [Laid(stone(True), (200, 200), 0, 0.6), Laid(stone(True), (500, 260), 0, 0.6)]
    assert place(lay(BELTS[True], slabs)).flaw == NO_OUTLINE


def test_black_vein_and_chipped_corner_leave_one_slab():
    slab = SLABS["A"].copy()
    cv2.polylines(slab, [np.array([(200, 0), (240, 90), (215, 170), (270, 260)])], False, (20, 20, 20), 14)
    slab[:25, :25] = 30
    laid = Laid(slab, (400, 300), 5)
    assert np.abs(find_slab(lay(BELTS[True], [laid])) - laid.corners).max() < 3


def marked(how):
    picture = draw_slab("A", 3).copy()
    if how == "dark vein":
        cv2.line(picture, (300, 0), (420, 532), (25, 25, 25), 40)
    if how == "dark edge":
        picture[:, :60] = 20
    if how == "shaded end":
        picture = (picture * np.clip(np.linspace(0.1, 4, 1032), 0, 1)[:, None]).astype(np.uint8)
    if how == "highlight":
        picture[100:400, 200:800] = 255
    return spoil(picture, how) if how in SPOILS else picture


@pytest.mark.parametrize("how", ["plain", "dark vein", "dark edge", "shaded end", "highlight", *SPOILS])
def test_cut_picture_is_left_as_it_is(how):
    assert np.array_equal(fit(marked(how)), fit(marked(how), CUT))


@pytest.mark.parametrize("shape", [(1, 1), (16, 16), (3, 900), (900, 17)])
def test_tiny_or_narrow_picture_is_left_as_it_is(shape):
    assert find_slab(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)) is None


@either_belt
def test_setting_forces_either_reading(dark):
    belt, frame = "dark" if dark else "light", lay(BELTS[dark], [Laid(stone(dark), (400, 300), 4)])
    assert np.array_equal(find_slab(frame, belt), find_slab(frame))
    assert find_slab(frame, "none") is None
    assert place(BELTS[dark], Framing(belt=belt)).flaw == NO_SLAB
    assert place(stone(dark), Framing(belt=belt)).flaw


def test_crop_leaves_out_a_rail_and_the_outline_is_given_in_the_whole_frame():
    laid = Laid(stone(True), (400, 330), -6)
    frame = lay(BELTS[True], [laid])
    frame[:40] = 220
    assert place(frame).flaw
    placed = place(frame, Framing(crop=Crop(x=20, y=50, width=760, height=540)))
    assert np.abs(placed.outline_in_frame - laid.corners).max() < 3


def test_picture_that_the_station_cut_is_not_cropped_or_searched_again(tmp_path):
    like_a_belt = resize(lay(BELTS[True], [Laid(stone(True), (400, 300))]), (1024, 512))
    (path := tmp_path / "slab.jpg").write_bytes(encode_cut(like_a_belt, 95))
    assert np.array_equal(read_slab(path, Framing(crop=Crop(x=0, y=0, width=99, height=99))), read_picture(path))
