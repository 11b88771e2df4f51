"""Model changes while no station is running."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from station.control import models
from station.control.changes import Offer, change
from station.control.choices import Change, choosing, record
from station.errors import InputError
from station.grading.store import Store
from tests.bundles import _model, fixed_member, write_bundle
from tests.changes.variants import DEMO, LANES, configure, demo_copy, hash_of, shuffle
from tests.lines import station


def test_worse_model_goes_live_only_with_yes_and_that_is_on_record(tmp_path):
    config, worse = configure(tmp_path), shuffle(demo_copy(tmp_path / "worse"))

    def model(*arguments):
        return station(
            "model", *arguments, "--config", tmp_path / "station.toml", env=os.environ | {"SUDO_USER": "ayşe"}
        )

    refused = model("install", worse, "--json")
    assert (refused.returncode, json.loads(refused.stdout)["outcome"]) == (1, "refused")
    assert models.standing(config).model == hash_of(DEMO)

    assert "on record" in model("install", worse, "--yes").stdout
    listed = json.loads(model("list", "--json").stdout)
    assert listed["products"][0]["model"] == hash_of(worse)
    assert [(each["how"], each["outcome"], each["by"]) for each in listed["history"][1:]] == [
        ("install", "refused", "ayşe"),
        ("install", "live", "ayşe"),
    ]
    assert "levelled.onnx is clearly worse" in listed["history"][-1]["overridden"][0]

    assert hash_of(DEMO)[:12] in model("rollback").stdout
    assert "Overridden: levelled.onnx" in model("list").stdout
    again = model("rollback")
    assert (again.returncode, "no earlier model" in again.stderr) == (2, True)


def test_check_changes_nothing(tmp_path):
    configure(tmp_path)
    checked = station("model", "check", "--config", tmp_path / "station.toml", "--json")
    assert (checked.returncode, json.loads(checked.stdout)["model"]) == (0, hash_of(DEMO))
    assert not (tmp_path / "state").exists()


def test_wrong_requests_say_what_to_give(tmp_path):
    config = configure(tmp_path, None, products={"1": {"lanes": LANES}, "7": {"lanes": LANES}})
    for words, request in {
        "--product with one of 1, 7": lambda: models.install(config, None, DEMO, "me"),
        "Product 2 is not": lambda: models.roll_back(config, 2, "me"),
        "has no model in the configuration": lambda: models.check(config, 1),
        "No such file": lambda: models.install(config, 1, tmp_path / "misspelt", "me"),
        "no model in shadow": lambda: models.promote(config, 7, "me"),
    }.items():
        with pytest.raises(InputError, match=words):
            request()


def test_model_that_takes_too_much_memory_is_stopped(tmp_path):
    nodes = [
        helper.make_node("ReduceMean", ["picture"], ["mean"], keepdims=0),
        helper.make_node("Expand", ["mean", "square"], ["large"]),
        helper.make_node("MatMul", ["large", "large"], ["product"]),
        helper.make_node("ReduceMax", ["product"], ["most"], keepdims=0),
        helper.make_node("Add", ["most", "answer"], ["scores"]),
    ]
    greedy = _model(nodes, {"square": [9000, 9000], "answer": np.float32([[1, 0, 0]])})
    config = configure(tmp_path, None, models={"check_memory_mb": 300})
    assert (
        "more than the 300 MB"
        in models.install(config, 1, write_bundle(tmp_path / "new", [greedy]), "me").verdict.reason
    )
    assert not Store(config.line.state_dir).models()


def test_check_that_does_not_end_is_stopped(tmp_path):
    config = configure(tmp_path, None, models={"check_seconds": 1})
    endless = write_bundle(tmp_path / "new", [fixed_member((1, 0, 0), work=5000)])
    assert "more than the 1 s" in models.install(config, 1, endless, "me", yes=True).verdict.reason


def test_store_drops_the_longest_unused_bundle_but_never_the_way_back(tmp_path):
    bundles = [write_bundle(tmp_path / str(first), [(first, 1 - first, 0)]) for first in (0.6, 0.7, 0.8, 0.9)]
    size = sum(file.stat().st_size for file in bundles[0].iterdir())
    config = configure(tmp_path, None, models={"store_gb": 3.5 * size / 1e9})
    for bundle in bundles:
        assert models.install(config, 1, bundle, "me").outcome == "live"
    store = Store(config.line.state_dir)
    assert set(store.models()) == set(map(hash_of, bundles[1:]))
    store.prune(0, {hash_of(bundles[2])})
    assert models.roll_back(config, 1, "me").model == hash_of(bundles[2])
    with pytest.raises(InputError, match="gone or damaged"):
        models.roll_back(config, 1, "me")


def test_half_a_line_of_history_costs_no_other_line(tmp_path):
    config = configure(tmp_path, None)
    (store := Store(config.line.state_dir)).create()
    (store.root / "history.jsonl").write_text('{"format":1,"ti')
    record(store, Change(product=1, how="rollback", by="me", outcome="live", model=None))
    assert [each.how for each in models.history(config)] == ["rollback"]


def test_change_that_cannot_go_on_record_is_not_made(tmp_path):
    config = configure(tmp_path, None)
    (store := Store(config.line.state_dir)).create()
    with choosing(store, 1) as (choice, _):
        choice.advance("0" * 64, config.products[1])
    (store.root / "history.jsonl").mkdir()
    with pytest.raises(InputError, match="Cannot use"):
        models.roll_back(config, 1, "me")
    assert models.standing(config).model == "0" * 64


def test_store_of_format_1_opens(tmp_path):
    config = configure(tmp_path, None)
    shutil.copytree(Path(__file__).parents[1] / "formats/models-1", config.line.state_dir / "models/v1")
    standing = models.standing(config)
    assert Store(config.line.state_dir).open(standing.model).grades == ("A", "B", "C")
    assert standing.can_roll_back
    assert [each.outcome for each in models.history(config)] == ["live", "shadowing"]
    report = models.shadow_report(config, 1)
    assert (report.agreement, report.candidate_ms.p50, report.differences[0].slab) == (0.5, 12, 8)


def test_overruling_holds_only_for_the_model_that_was_shown(tmp_path):
    config = configure(tmp_path, None)
    shown = shuffle(demo_copy(tmp_path / "shown"))
    for other in (shuffle(demo_copy(tmp_path / "worse"), ("fine.onnx",)), write_bundle(tmp_path / "passing")):
        assert models.install(config, 1, other, "me", yes=True, expected=hash_of(shown)).outcome == "refused"
    assert models.install(config, 1, shown, "me", yes=True, expected=hash_of(shown)).outcome == "live"


def test_same_files_copied_again_after_an_install_say_why_they_do_not_run(tmp_path):
    config = configure(tmp_path, write_bundle(tmp_path / "configured").name)
    running = models.install(config, 1, write_bundle(tmp_path / "new", [(0.1, 0.8, 0.1)]), "me").model
    for _ in range(2):
        change(config, Offer(1, tmp_path / "configured", "copy", "me", fingerprint="copied again"))
    history = models.history(config)
    assert [each.outcome for each in history] == ["live", "live", "skipped"]
    assert running[:12] in history[-1].reason
    assert "station model install" in history[-1].reason
