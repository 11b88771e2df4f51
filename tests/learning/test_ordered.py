import numpy as np
import pytest

from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Policy, Vote, decide
from station.grading.grader import Grader
from station.learning.recipe import load_recipe
from station.learning.retraining.earlier import take_apart
from station.learning.scores import score
from station.simulator.slabs import draw_slab
from station.status import Status
from tests.bundles import write_bundle
from tests.commands import station
from tests.slabs import write_slabs

ORDER = ("A", "B", "C")


def decision(*shares, ordered=ORDER, least=0.5):
    return decide([Vote("one", dict(zip(ORDER, shares, strict=True)), 0)], Policy(least), 1, ordered=ordered)


def test_doubt_about_a_far_grade_costs_more_than_doubt_about_a_neighbour():
    near, far = decision(0.6, 0.4, 0), decision(0.6, 0, 0.4)
    assert (near.grade, near.confidence) == ("A", pytest.approx(0.6))
    assert (far.status, far.confidence) == (Status.UNSURE, pytest.approx(0.2))
    assert decision(0.6, 0, 0.4, ordered=None).grade == "A"


def test_slab_between_the_extremes_gets_the_middle_grade():
    assert decision(0.4, 0.25, 0.35, least=0).grade == "B"


def test_bundle_is_ordered_as_its_manifest_says_not_as_its_outputs_are(tmp_path):
    bundle = load_bundle(write_bundle(tmp_path, [(0.4, 0.35, 0.25)], ordered=["A", "C", "B"]))
    assert Grader(bundle, "cpu").grade(draw_slab("A", 0), Policy(0)).grade == "C"


def test_order_must_list_every_grade_once(tmp_path):
    with pytest.raises(InputError, match="ordered: list each of A, B, C once"):
        load_bundle(write_bundle(tmp_path, ordered=["A", "B"]))
    with pytest.raises(InputError, match="List each of A, B, C once"):
        load_recipe("default").for_grades(ORDER, "A,B,B")


def test_scores_count_how_far_off_and_how_well_calibrated():
    sure_of_a = [decision(0.8, 0.1, 0.1, least=0)] * 4
    scores = score(sure_of_a, ORDER, np.array([0, 0, 1, 2]), np.arange(4), ORDER)
    assert (scores.distance.mean_grades_off, scores.distance.far_off_share) == (0.75, 0.25)
    assert scores.calibration_error == pytest.approx(0.3)


def test_order_given_to_training_stays_with_the_model(tmp_path):
    slabs, out = write_slabs(tmp_path / "slabs", ORDER, each=6), tmp_path / "model"
    options = ("--recipe", "demo", "--epochs", 1, "--size", "64x32", "--ordered", "C, B, A", "--json")
    assert station("train", slabs, "--out", out, *options).json["distance"]["ordered"] == ["C", "B", "A"]
    assert take_apart(load_bundle(out)).recipe.ordered == ("C", "B", "A")
    assert "In the order C, B, A" in (out / "report.html").read_text()
    assert "In the order C, B, A" in station("evaluate", slabs, "--model", out).out
