import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from station import SHIPPED
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.learning.data import read_data
from station.learning.export import export_reviews
from station.learning.recipe import Recipe
from station.learning.retraining import reviewed
from station.learning.retraining.backlog import backlog, can_retrain
from station.learning.retraining.margins import STRAYS, ReviewedMargins, widened_limits
from station.learning.retraining.offer import retrain_product
from station.learning.retraining.retrain import retrain
from station.records.decisions import read_rows
from station.records.reviews import add_reviews, undo_reviews
from station.simulator.slabs import spoil
from station.status import Status
from tests.bundles import write_bundle
from tests.changes.variants import configure
from tests.lines import station
from tests.review.logs import drawn, new_lamp, review, write_config

DEMO = load_bundle(SHIPPED / "demo")
LANES = "lanes = { A = 1, B = 2, C = 3 }"
TAUGHT = 24


def decisions(folder, slabs):
    grader = Grader(load_bundle(folder), "cpu")
    return [grader.grade(frame, Policy()) for frame, _ in slabs]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A new lamp is taught, amid failed lamps that are marked as unusable and two that were graded by mistake."""
    folder = tmp_path_factory.mktemp("first")
    dark = drawn(10, 100, lambda frame: spoil(frame, "lamp failure"))
    review(folder / "state", drawn(TAUGHT, 0, new_lamp) + dark[:2] + [(frame, None) for frame, _ in dark[2:]])
    return folder, retrain(DEMO, folder / "state", 1, folder / "model")


@pytest.fixture
def taught(first, tmp_path):
    """A copy of that state folder, and the bundle that has learned it."""
    return shutil.copytree(first[0] / "state", tmp_path / "state"), load_bundle(first[0] / "model")


def test_new_lamp_is_sorted_and_the_old_one_still_is(first):
    folder, outcome = first
    assert (outcome.added, outcome.outlying) == (TAUGHT, 2)
    assert outcome.old.refused == outcome.old.slabs == outcome.new.slabs > TAUGHT / 2
    assert outcome.new.right > 0.7 * outcome.new.slabs
    for slabs in (drawn(12, 200, new_lamp), drawn(12, 300)):
        given = decisions(folder / "model", slabs)
        assert sum(one.grade == grade for one, (_, grade) in zip(given, slabs, strict=True)) >= 10


@pytest.mark.parametrize("how", ["lamp failure", "empty belt", "other stone", "glare"])
def test_what_nobody_taught_is_still_refused(first, how):
    given = decisions(first[0] / "model", drawn(3, 400, lambda frame: spoil(frame, how)))
    assert {decision.status for decision in given} <= {Status.BAD_PICTURE, Status.UNFAMILIAR}


def test_wholly_different_stone_becomes_familiar_beside_the_first(tmp_path):
    def granite(count, first_seed):
        return drawn(count, first_seed, lambda frame: spoil(frame, "other stone"))

    review(tmp_path, granite(TAUGHT, 0), Status.UNFAMILIAR)
    retrain(DEMO, tmp_path, 1, tmp_path / "model")
    given = decisions(tmp_path / "model", granite(6, 200) + drawn(6, 300))
    familiar = [decision.status not in (Status.UNFAMILIAR, Status.BAD_PICTURE) for decision in given]
    assert sum(familiar[:6]) >= 5 and all(familiar[6:])


def test_second_retraining_counts_no_slab_twice(first, taught, tmp_path):
    state, bundle = taught
    with pytest.raises(InputError, match="Review more of them"):
        retrain(bundle, state, 1, tmp_path / "model")
    review(state, drawn(3, 500))
    outcome = retrain(bundle, state, 1, tmp_path / "model")
    assert (outcome.added, outcome.learned) == (3, first[1].learned + 3)
    assert all(decision.status.graded for decision in decisions(tmp_path / "model", drawn(3, 200, new_lamp)))


def test_changed_and_withdrawn_reviews_are_unlearned_with_their_limits(taught, tmp_path):
    state, bundle = taught
    rows = list(read_rows(state))
    undo_reviews(state, range(3, TAUGHT + 3), "ayşe")
    add_reviews(state, rows[:1], "C", "ayşe")
    add_reviews(state, rows[1:2], None, "ayşe")
    assert backlog(bundle.folder, state, 1) == TAUGHT
    outcome = retrain(bundle, state, 1, tmp_path / "model")
    assert (outcome.added, outcome.regraded, outcome.removed) == (0, 1, TAUGHT - 1)
    assert decisions(tmp_path / "model", drawn(1, 200, new_lamp))[0].reason.startswith("too dark")


def test_slabs_that_a_bundle_learned_from_an_export_are_not_new_to_it(taught, tmp_path):
    state, bundle = taught
    export_reviews(state, 1, tmp_path / "data")
    with np.load(bundle.folder / "learned.npz") as learned:
        assert len({path.name for path in read_data(tmp_path / "data").paths} & set(learned["names"])) == TAUGHT


def test_look_alike_of_a_learned_slab_is_learned_but_not_scored(taught, tmp_path):
    state, bundle = taught
    review(state, [(frame[::-1], grade) for frame, grade in drawn(6, 0)])
    outcome = retrain(bundle, state, 1, tmp_path / "model")
    assert (outcome.added, outcome.old.slabs, outcome.new.slabs) == (6, 0, 0)


def test_over_the_limit_the_slabs_that_taught_something_new_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(reviewed, "MOST_REVIEWED", 3)
    refused, ordinary = review(tmp_path, drawn(2, 0)), review(tmp_path, drawn(3, 2), Status.UNSURE)
    assert reviewed.sort_out([], refused + ordinary, [], "ABC")[1] == refused + ordinary[-1:]


def test_first_stone_keeps_its_limits_when_it_is_outnumbered():
    def readings(brightness, count):
        return [{"brightness": brightness, "glare": 0, "contrast": 0.1, "sharpness": 0.5, "shadow": 0.1}] * count

    limits = widened_limits(readings(200, 5), readings(100, 900) + readings(10, STRAYS))["brightness"]
    assert 10 < limits.low < 100 and limits.high > 200


def test_one_strange_block_does_not_make_every_stone_familiar():
    recipe = Recipe(members=[{"name": "a", "network": "scratch", "taps": [1], "size": "64x32"}])

    def edge(far):
        groups = np.array([*range(150), *[150] * 50])
        return ReviewedMargins(np.arange(200) >= 100, groups, np.arange(200)).edge([1.0] * 150 + [far] * 50, recipe)

    assert edge(30.0) == edge(1.0) < 1.2


def test_command_needs_no_torch_and_leaves_the_line_alone(taught, tmp_path):
    config = write_config(tmp_path, f'model = "{DEMO.folder}"\n{LANES}')
    command = [sys.executable, "-X", "importtime", "-m", "station", "retrain", "--config", config, "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0
    assert "| torch" not in " ".join(result.stderr.split())
    said = json.loads(result.stdout)
    assert (said["added"], said["old_model"], said["install"]) == (TAUGHT, DEMO.hash, None)
    assert load_bundle(tmp_path / "state/retrained-1").hash == said["model"]
    assert not (tmp_path / "state/models").exists()


def test_model_that_cannot_be_retrained_gets_a_way_forward(tmp_path):
    with pytest.raises(InputError, match=r"was imported.*station data export"):
        retrain(load_bundle(write_bundle(tmp_path / "imported")), tmp_path, 1, tmp_path / "out")
    with pytest.raises(InputError, match="nothing new"):
        retrain(DEMO, tmp_path, 1, tmp_path / "out")
    result = station("retrain", "--config", write_config(tmp_path, LANES))
    assert result.returncode == 2 and "no model to retrain" in result.stderr


def test_imported_model_is_known_by_its_lack_of_a_recipe(tmp_path):
    imported = write_bundle(tmp_path / "imported", run="imported")
    np.savez(imported / "learned.npz", format=1, run="imported", grades=["A", "B", "C"])
    assert (can_retrain(DEMO.folder), can_retrain(imported)) == (True, False)
    with pytest.raises(InputError, match="was imported"):
        retrain(load_bundle(imported), tmp_path, 1, tmp_path / "out")


@pytest.mark.parametrize("out", ["configured", "link", "configured/inner"])
def test_retraining_does_not_write_over_a_configured_model(tmp_path, out):
    config = configure(tmp_path)
    (tmp_path / "link").symlink_to(tmp_path / "configured")
    with pytest.raises(InputError, match="configured model of product 1"):
        retrain_product(config, 1, tmp_path / out)
