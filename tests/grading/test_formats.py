"""`formats/bundle-1` is a bundle as the first release wrote it. Later releases must open it, so never remake it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from station import SHIPPED
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.imaging.pictures import read_picture

FORMAT_1 = Path(__file__).parents[1] / "formats" / "bundle-1"
RECORDED = json.loads((FORMAT_1 / "answers.json").read_text(encoding="utf-8"))


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FORMAT_1 / "bundle", tmp_path / "elsewhere")


@pytest.mark.parametrize("answer", RECORDED["answers"], ids=lambda answer: answer["path"])
def test_format_1_bundle_grades_as_it_did(answer):
    decision = Grader(load_bundle(FORMAT_1 / "bundle"), "cpu").grade(read_picture(FORMAT_1 / answer["path"]), Policy())
    assert (decision.status, decision.grade) == (answer["status"], answer["grade"])
    assert decision.probabilities == pytest.approx(answer["probabilities"], abs=0.02)
    assert decision.readings == pytest.approx(answer["readings"], rel=0.03)


def test_its_hash_stays_the_same_in_any_folder_and_without_its_report(copy):
    (copy / "report.html").unlink()
    assert load_bundle(copy).hash == RECORDED["model"]


@pytest.mark.parametrize("file", ["model.toml", "plain.onnx", "learned.npz"])
def test_any_file_that_decides_a_grade_changes_the_hash(copy, file):
    with (copy / file).open("ab") as stream:
        stream.write(b"\n")
    assert load_bundle(copy).hash != RECORDED["model"]


def test_trained_bundle_without_what_it_learned_is_refused(copy):
    (copy / "learned.npz").unlink()
    with pytest.raises(InputError, match=r"learned\.npz is missing"):
        load_bundle(copy)


def test_learned_file_of_another_run_is_refused(copy):
    shutil.copy(SHIPPED / "demo" / "learned.npz", copy)
    with pytest.raises(InputError, match="another training run"):
        Grader(load_bundle(copy), "cpu")


def test_pickle_in_the_learned_file_is_never_loaded(copy):
    np.savez(copy / "learned.npz", format=np.array([{"format": 1}], object))
    with pytest.raises(InputError, match="damaged"):
        Grader(load_bundle(copy), "cpu")


def test_newer_format_asks_for_an_upgrade(copy):
    (copy / "model.toml").write_text("format = 2\nnovelty = true\n")
    with pytest.raises(InputError, match="upgrade the station"):
        load_bundle(copy)
