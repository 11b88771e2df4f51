import shutil

import cv2
import numpy as np
import pytest

from station.grading.bundle import load_bundle
from station.simulator.slabs import draw_slab
from tests.commands import station

pytest.importorskip("timm", reason="needs the train extra")

NAMES = {"A": "Ekstra <1>", "C": "Şans/2"}
RECIPE = """
epochs = 4
reference_size = "128x64"
members = [
    { name = "plain", network = "scratch", taps = [0, 1], size = "128x64", int8 = true },
    { name = "levelled", network = "scratch", taps = [1], size = "96x48", steps = ["level-light"] },
]
"""


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """A folder with small grey pictures of two grades, a CSV to learn from, another to score on, and a recipe."""
    folder = tmp_path_factory.mktemp("plant")
    for file, seeds in (("slabs.csv", range(24)), ("new.csv", range(100, 110))):
        rows = ["path,grade,group,half"]
        for seed in seeds:
            for grade, name in NAMES.items():
                cv2.imwrite(str(folder / f"{grade}{seed}.png"), cv2.resize(draw_slab(grade, seed), (258, 133))[..., 1])
                rows.append(f"{grade}{seed}.png,{name},{seed},{seed % 2}")
        (folder / file).write_text("\n".join(rows), encoding="utf-8")
    (folder / "tiny.toml").write_text(RECIPE)
    return folder


def train(plant, out, *options, data=None):
    return station("train", data or plant / "slabs.csv", "--recipe", plant / "tiny.toml", "--out", out, *options)


@pytest.fixture(scope="module")
def trained(plant):
    return train(plant, plant / "model", "--json")


def test_trained_bundle_grades_slabs_that_it_never_saw(plant, trained):
    assert trained.json["model"] == load_bundle(plant / "model").hash
    assert station("evaluate", plant / "new.csv", "--model", plant / "model", "--json").json["accuracy"] >= 0.85


def test_progress_is_shown_apart_from_the_json(trained):
    assert "Training plain" in trained.err
    shares = [setting["manual_share"] for setting in trained.json["settings"]]
    assert shares == sorted(shares)


def test_tuned_networks_are_scored_only_on_slabs_that_they_did_not_train_on(trained):
    assert trained.json["pictures"] == 48 // 3


def test_bundle_keeps_enough_to_retrain(plant, trained):
    with np.load(plant / "model/learned.npz", allow_pickle=False) as learned:
        assert learned["members/plain/features"].shape[:2] == (48, 4)
        assert len(set(learned["groups"])) == 24
        assert all((plant / "model" / file).is_file() for file in learned["reference/files"])
        assert set(learned["reference/slabs"]) <= set(learned["unseen"])


def test_report_gives_the_accuracy_and_escapes_grade_names(plant, trained):
    report = (plant / "model/report.html").read_text(encoding="utf-8")
    assert f"{trained.json['accuracy']:.1%}" in report
    assert "Ekstra &lt;1&gt;" in report


def test_cross_validation_scores_every_picture_once(plant):
    options = ("--recipe", plant / "tiny.toml", "--folds", "half", "--epochs", 1, "--size", "64x32", "--json")
    scores = station("evaluate", plant / "slabs.csv", *options).json
    assert np.sum(scores["confusion"], axis=1).tolist() == [24, 24]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([f"A{n}.png,A,{n}" for n in range(8)], "A model has 2 to 50 grades"),
        ([f"A{n}.png,{'AB'[n > 5]},{n}" for n in range(8)], "B has 2. Each grade needs at least 4"),
        ([f"A{n}.png,{'AB'[n % 2]},{n % 3}" for n in range(8)], "only 3 groups"),
        ([*(f"A{n}.png,{'AB'[n % 2]},{n}" for n in range(8)), "tiny.toml,A,9"], "tiny.toml is not a whole"),
    ],
)
def test_data_that_cannot_give_a_model_is_refused_and_nothing_is_written(plant, tmp_path, rows, message):
    (plant / "wrong.csv").write_text("\n".join(["path,grade,group", *rows]))
    ran = train(plant, tmp_path / "model", data=plant / "wrong.csv")
    assert (ran.status, message in ran.err, list(tmp_path.iterdir())) == (2, True, [])


def test_bundle_is_not_replaced_by_one_trained_on_its_own_reference_pictures(plant, trained, tmp_path):
    model = shutil.copytree(plant / "model", tmp_path / "model")
    ran = train(plant, model, data=model / "reference")
    assert (ran.status, "holds the pictures to learn from" in ran.err) == (2, True)
