import pytest

from station import SHIPPED
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.simulator.slabs import GRADES, SPOILS, draw_slab, spoil

REFUSALS = {
    "lamp failure": "too dark",
    "glare": "glare",
    "empty belt": "too dark",
    "blurred lens": "blurred",
    "dirty lens": "dark patch",
    "other stone": "unfamiliar",
    "noise": "noise",
}


@pytest.fixture(scope="module")
def grader():
    return Grader(load_bundle(SHIPPED / "demo"), "cpu")


@pytest.fixture(scope="module")
def slabs():
    """The bundle learned from seeds of a million and more."""
    return [(grade, draw_slab(grade, seed)) for seed in range(30) for grade in GRADES]


def test_it_is_under_3_mb():
    assert sum(path.stat().st_size for path in (SHIPPED / "demo").rglob("*") if path.is_file()) < 3_000_000


def test_drawn_slabs_get_their_grade_and_are_rarely_refused(grader, slabs):
    given = [(grade, grader.grade(frame, Policy()).grade) for grade, frame in slabs]
    assert sum(found is None for _, found in given) <= 1
    assert sum(found == grade for grade, found in given) >= 0.95 * len(slabs)


@pytest.mark.parametrize("how", SPOILS)
def test_every_spoiled_picture_is_refused_with_its_reason(grader, slabs, how):
    assert {grader.grade(spoil(frame, how), Policy()).refusal for _, frame in slabs[:9]} == {REFUSALS[how]}
