"""Real exports from torch and Keras, whose settings the import must find."""

import numpy as np
import pytest

from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.simulator.slabs import GRADES
from tests.importing.foreign import Variant, export, own_answers, red_slab

TABLE = [
    Variant("torch", "NCHW", "RGB", "imagenet", "logits", "A,B,C", batch=1),
    Variant("torch", "NCHW", "RGB", "0..1", "logits", "C,A,B", batch=None),
    Variant("torch", "NCHW", "BGR", "caffe", "probabilities", "B,A,C", batch=4),
    Variant("torch", "NCHW", "BGR", "imagenet", "logits", "B,C,A", pixels="float16"),
    Variant("torch", "NCHW", "RGB", "-1..1", "probabilities", "C,B,A", batch=None, pixels="float16"),
    Variant("torch", "NHWC", "BGR", "0..255", "probabilities", "A,C,B", pixels="uint8"),
    Variant("torch", "NCHW", "RGB", "0..255", "logits", "B,C,A", batch=None, pixels="uint8"),
    Variant("torch", "NCHW", "BGR", "0..1", "logits", "A,B,C", batch=2, side_file=True),
    Variant("torch", "NCHW", "RGB", "imagenet", "logits", "C,A,B", batch=3),
    Variant("torch", "NHWC", "RGB", "0..1", "probabilities", "B,A,C", pose="upright"),
    Variant("keras", "NHWC", "RGB", "0..255", "probabilities", "A,B,C", batch=None),
    Variant("keras", "NHWC", "BGR", "caffe", "probabilities", "C,A,B", batch=None),
    Variant("keras", "NHWC", "RGB", "-1..1", "logits", "B,C,A", batch=1),
    Variant("keras", "NHWC", "BGR", "0..1", "probabilities", "A,C,B", batch=8),
]


def values(settings):
    return {name: finding["value"] for name, finding in settings.items()}


def graded(folder, slabs):
    grader = Grader(load_bundle(folder), "cpu")
    return np.array([list(grader.grade(slab, Policy()).probabilities.values()) for slab in slabs])


@pytest.fixture(scope="module")
def new_slabs():
    return [red_slab(grade, seed) for grade in GRADES for seed in (2000, 2001)]


@pytest.mark.parametrize("variant", TABLE, ids=str)
def test_settings_are_found_and_the_bundle_answers_as_the_framework_does(variant, run_import, new_slabs, tmp_path):
    reply = run_import(export(variant, tmp_path / "net.onnx"), "--json")

    assert reply.status == 0, reply.err
    assert values(reply.settings()) == variant.settings
    assert (tmp_path / "net.onnx.data").exists() or not variant.side_file
    for source in tmp_path.glob("net.onnx*"):
        source.unlink()
    assert graded(tmp_path / "bundle", new_slabs) == pytest.approx(own_answers(variant.framework, new_slabs), abs=0.05)
    if (variant.batch or 1) > 1:
        assert "It now takes one" in " ".join(reply.json["members"][0]["notes"])


def test_graph_that_takes_any_size_offers_the_true_one_and_takes_it_as_a_flag(run_import, new_slabs, tmp_path):
    variant = Variant(scaling="imagenet", order="C,A,B", batch=None, any_size=True)
    file = export(variant, tmp_path / "net.onnx")

    member = run_import(file, "--json").json["members"][0]
    assert "128x64" in (member["settings"]["size"]["value"], *member["settings"]["size"]["alternatives"])
    assert "only the usual ones were tried" in " ".join(member["warnings"])

    assert values(run_import(file, "--size", "128x64", "--json").settings()) == variant.settings
    assert graded(tmp_path / "bundle", new_slabs) == pytest.approx(own_answers("torch", new_slabs), abs=0.05)


def test_members_with_different_inputs_and_orders_share_an_ensemble(run_import, new_slabs, tmp_path):
    variants = [TABLE[3], TABLE[9], TABLE[11]]
    files = [export(variant, tmp_path / f"net-{number}.onnx") for number, variant in enumerate(variants)]

    reply = run_import(*files, "--json")

    assert [values(reply.settings(number)) for number in range(3)] == [variant.settings for variant in variants]
    mean = np.mean([own_answers(variant.framework, new_slabs) for variant in variants], axis=0)
    assert graded(tmp_path / "bundle", new_slabs) == pytest.approx(mean, abs=0.05)
