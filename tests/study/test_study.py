import csv
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("timm", reason="needs the train extra")

from station.errors import InputError
from station.learning.data import read_data
from station.study import plan, runner
from station.study.runner import Study
from station.study.runs import Cost, Run, keep, read
from station.study.writing import write_study
from tests.commands import station
from tests.slabs import write_slabs

GRADES = ("=1+1", "Şans <i>$x^$")
RECIPE = 'epochs = 1\nmembers = [{ name = "one", network = "scratch", taps = [0], size = "64x32" }]'
SAMPLES = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="module")
def slabs(tmp_path_factory):
    return write_slabs(tmp_path_factory.mktemp("slabs"), GRADES, each=9)


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_study_runs_and_when_started_again_repeats_only_what_is_missing(slabs, tmp_path):
    (tmp_path / "own.toml").write_text(RECIPE)
    out = tmp_path / "study"

    def study(*more):
        options = ("--only", "filters", "--only", "recipes", "--recipe", tmp_path / "own.toml", "--size", "64x32")
        return station("study", slabs, "--out", out, *options, "--json", "--epochs", "small-cnn=1", *more).json

    first = study("--repeats", 1)
    assert [model["model"] for model in first["models"]] == ["recipe own", *plan.FILTER_ARMS]
    kept = {path: path.stat().st_mtime_ns for path in (out / "runs").iterdir()}
    assert study("--repeats", 2, "--minutes", 0) == first | {"unfinished_runs": 5}
    assert {model["splits"] for model in study("--repeats", 2)["models"]} == {2}
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    assert [float(row["core_ms"]) > 0 for row in table(out / "costs.csv")] == [True, True]
    assert study("--repeats", 2, "--minutes", 0, "--epochs", "small-cnn=2")["unfinished_runs"] == 8


def test_only_the_leaky_arm_learns_from_a_slab_that_it_scores(slabs, tmp_path, monkeypatch):
    learned, train_member = [], runner.train_member

    def note_slabs(recipe, member, grades, examples, numbers, *others):
        learned.append(numbers)
        return train_member(recipe, member, grades, examples, numbers, *others)

    monkeypatch.setattr(runner, "train_member", note_slabs)
    settings = plan.Settings(repeats=1, experiments=["filters"], sizes={"": "32x32"}, epochs={"": 1})
    study = Study(read_data(slabs), settings, tmp_path)
    study.run()
    runs = [own[0] for own in study.finished().values()]
    leaks = [bool(set(numbers % 18) & set(run.slabs)) for numbers, run in zip(learned, runs, strict=True)]
    assert leaks == [False, False, True, False]
    assert [len(numbers) for numbers in learned] == [14, 42, 42, 14]


def test_changed_picture_makes_kept_runs_count_as_missing(slabs, tmp_path):
    own = shutil.copytree(slabs, tmp_path / "slabs")
    settings = plan.Settings(repeats=1, experiments=["baselines"])
    Study(read_data(own), settings, tmp_path).run()
    assert Study(read_data(own), settings, tmp_path).missing() == []
    (own / GRADES[0] / "0.png").touch()
    assert len(Study(read_data(own), settings, tmp_path).missing()) == 5


def test_every_experiment_comes_before_any_repeat_and_reaches_the_page(slabs, tmp_path, monkeypatch):
    """The runs here are made up, with known answers: only the leaky copies and DenseNet's TCNN are right."""
    study = Study(read_data(slabs), plan.Settings(repeats=2), tmp_path)
    assert [number for _, number in study.missing()] == [0] * 24 + [1] * 24
    (tmp_path / "runs").mkdir()
    for arm, number in study.missing():
        scored = study.splits[number].scored
        right = arm.name in ("densenet121-tcnn", plan.FILTERED_AT_RANDOM)
        shares = np.eye(2)[study.survey.labels[scored]] if right else np.tile([0.7, 0.3], (len(scored), 1))
        keep(study._file(arm, number), Run(scored, shares, np.random.default_rng(0).random((len(scored), 3)), 1.0))
    monkeypatch.setattr(runner, "measure_cost", lambda *_: Cost(1000, 2.0))
    write_study(study)

    accuracy = {row["model"]: float(row["accuracy"]) for row in table(tmp_path / "metrics.csv")}
    assert [accuracy[name] for name in plan.ENSEMBLES] == [0.5, 0.5, 1, 1]
    assert table(tmp_path / "leakage.csv") == [{"apparent": "0.5", "real": "0", "look_alikes": "0", "leaked": "0.5"}]
    assert {row["model"]: row["parameters"] for row in table(tmp_path / "costs.csv")}["e2"] == "6000"
    experiments = [row["experiment"] for row in table(tmp_path / "comparisons.csv") if row["metric"] == "mcc"]
    assert [experiments.count(name) for name in ("ensembles", "tcnn", "taps", "pretraining")] == [10, 3, 5, 3]
    assert len(table(tmp_path / "silhouettes.csv")) == 6
    assert {row["true"] for row in table(tmp_path / "confusion.csv")} == {"'=1+1", GRADES[1]}
    page = (tmp_path / "study.html").read_text(encoding="utf-8")
    assert "50.0 points are leakage" in page
    assert "<i>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--only", "tap"), "no experiment tap"),
        (("--size", "vgg=64x32"), "no published network vgg"),
        (("--epochs", "many"), "takes a whole number"),
        (("--repeats", 2, "--folds", 3), "either --repeats or --folds"),
        (("--textures", "nowhere"), "Cannot read nowhere"),
    ],
)
def test_wrong_option_is_refused_before_anything_is_written(slabs, tmp_path, options, message):
    ran = station("study", slabs, "--out", tmp_path / "study", *options)
    assert (ran.status, message in ran.err, list(tmp_path.iterdir())) == (2, True, [])


def test_kept_run_of_format_1_opens_and_a_damaged_one_is_named(tmp_path):
    sample = SAMPLES / "study-run-1.npz"
    assert read(sample, Run).probabilities.argmax(1).tolist() == [0, 1]
    (tmp_path / "run.npz").write_bytes(sample.read_bytes()[:200])
    with pytest.raises(InputError, match="only that run is repeated"):
        read(tmp_path / "run.npz", Run)
