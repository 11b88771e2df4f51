"""The commands that need no torch: draw, grade, evaluate --model and bench."""

import json
import shutil
import subprocess
import sys

import pytest

from station import SHIPPED, training
from tests.bundles import write_bundle
from tests.commands import station

DEMO = SHIPPED / "demo"


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    assert station("draw", folder, "--per-grade", 3, "--seed", 0, "--json").json["pictures"] == 9
    return folder


def test_drawn_slabs_never_mix_with_other_pictures(drawn):
    ran = station("draw", drawn)
    assert (ran.status, "is not empty" in ran.err) == (2, True)


def test_grade_prints_a_json_line_for_each_picture(drawn):
    ran = station("grade", drawn / "A", drawn / "C/drawn-0.jpg", "--model", DEMO, "--json")
    lines = [json.loads(line) for line in ran.out.splitlines()]
    assert [(line["grade"], line["status"]) for line in lines] == [("A", 1)] * 3 + [("C", 1)]
    assert all(sum(line["probabilities"].values()) == pytest.approx(1) for line in lines)


def test_grade_says_why_a_slab_goes_to_the_manual_lane(drawn, tmp_path):
    ran = station("grade", drawn / "A/drawn-0.jpg", "--model", write_bundle(tmp_path), "--min-confidence", 0.9)
    assert (ran.status, "manual lane  unsure: A at 0.800, below 0.9" in ran.out) == (0, True)


def test_unreadable_picture_is_named_and_the_others_are_still_graded(drawn, tmp_path):
    (tmp_path / "broken.jpg").write_text("not a picture")
    ran = station("grade", tmp_path, drawn / "B/drawn-0.jpg", "--model", DEMO, "--json")
    assert [json.loads(line)["status"] for line in ran.out.splitlines()] == [6, 1]
    assert (ran.status, "broken.jpg is not a whole" in ran.err) == (2, True)


def test_evaluate_matches_grades_by_name_not_by_order(drawn, tmp_path):
    scores = station("evaluate", drawn, "--model", write_bundle(tmp_path, grades=("C", "A", "B")), "--json").json
    assert (scores["grades"], scores["confusion"], scores["mcc"]) == (["C", "A", "B"], [[3, 0, 0]] * 3, 0)
    assert scores["accuracy"] == pytest.approx(1 / 3)


def test_evaluate_refuses_grades_that_the_model_does_not_know(drawn, tmp_path):
    shutil.copytree(drawn / "A", tmp_path / "Extra")
    ran = station("evaluate", tmp_path, "--model", DEMO)
    assert (ran.status, "does not know: Extra" in ran.err) == (2, True)


@pytest.mark.parametrize("options", [[], ["--model", DEMO, "--recipe", "demo"], ["--model", DEMO, "--folds", "fold"]])
def test_evaluate_wants_a_model_or_a_recipe(drawn, options):
    ran = station("evaluate", drawn, *options)
    assert (ran.status, "either --model or --recipe" in ran.err) == (2, True)


def test_bench_reports_every_stage_and_member(drawn):
    times = station("bench", "--model", DEMO, "--images", drawn, "--runs", 5, "--json").json
    assert [*times["stages_ms"], *times["members_ms"]] == ["prepare", "checks", "members", "fine", "levelled", "coarse"]
    assert times["stages_ms"]["members"]["p50"] < times["frame_to_decision_ms"]["p50"]


def test_training_without_torch_says_how_to_install_it(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "find_spec", lambda name: None)
    ran = station("train", drawn, "--out", tmp_path)
    assert (ran.status, "pip install '.[train]'" in ran.err) == (2, True)


def test_grading_imports_no_training_library(drawn):
    command = [sys.executable, "-X", "importtime", "-m", "station", "grade", drawn / "A", "--model", DEMO]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in imports.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & {"torch", "sklearn"}
