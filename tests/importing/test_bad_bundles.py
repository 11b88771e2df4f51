"""Whatever was copied in place of a bundle's file, loading names the file, the cause and the next step."""

import h5py
import onnx
import pytest
import torch

from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.simulator.slabs import draw_slab
from tests.bundles import fixed_member, write_bundle
from tests.importing.foreign import keras

GOOD = fixed_member((0.8, 0.15, 0.05))
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"4d" * 32 + b"\nsize 44712345\n"


def refusal(folder):
    with pytest.raises(InputError) as refused:
        Grader(load_bundle(folder), "cpu").warm()
    return str(refused.value)


def changed(change):
    model = onnx.load_from_string(GOOD)
    change(model)
    return model.SerializeToString()


def with_side_file(location):
    def move_weights(model):
        onnx.external_data_helper.set_external_data(model.graph.initializer[-1], location)
        model.graph.initializer[-1].ClearField("raw_data")

    return changed(move_weights)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (bytes(5000), "nothing but zeros"),
        (POINTER, "Git LFS pointer"),
        (GOOD[:200] + bytes(len(GOOD) - 200), "truncated"),
        (b"<!DOCTYPE html><title>Sign in</title>", "a web page"),
        (b"Notes on the new model", "not an ONNX file"),
        (changed(lambda model: setattr(model, "ir_version", 99)), "newer ONNX format (IR version 99"),
        (changed(lambda model: setattr(model.opset_import[0], "version", 99)), "opset 99"),
        (changed(lambda model: setattr(model.graph.node[0], "op_type", "Polish")), "Polish"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_member_is_refused_for_what_it_is(tmp_path, content, words):
    message = refusal(write_bundle(tmp_path, [GOOD, content]))
    assert "member-2.onnx" in message
    assert words in message


def test_member_cut_at_any_byte_is_called_truncated(tmp_path):
    for length in range(1, len(GOOD)):
        assert "is truncated" in refusal(write_bundle(tmp_path, [GOOD[:length]])).removeprefix(str(tmp_path)), length


def save_keras(path):
    keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)]).save(path)


@pytest.mark.parametrize(
    ("name", "save", "words"),
    [
        ("saved.h5", lambda path: h5py.File(path, "w").close(), "(.h5)"),
        ("saved.keras", save_keras, "(.keras)"),
        ("saved.pt", lambda path: torch.save(torch.nn.Linear(4, 3).state_dict(), path), "PyTorch file (.pt)"),
        ("old.pt", lambda path: torch.save({}, path, _use_new_zipfile_serialization=False), "older PyTorch file"),
    ],
)
def test_renamed_file_of_a_framework_is_recognised(tmp_path, name, save, words):
    save(tmp_path / name)
    message = refusal(write_bundle(tmp_path / "bundle", [(tmp_path / name).read_bytes()]))
    assert words in message
    assert "export it with" in message


@pytest.mark.parametrize("file", ["model.toml", "learned.npz"])
@pytest.mark.parametrize(("content", "words"), [(b"", "is empty"), (POINTER, "is a Git LFS pointer")])
def test_other_files_of_a_bundle_are_refused_in_the_same_words(tmp_path, file, content, words):
    (write_bundle(tmp_path) / file).write_bytes(content)
    assert f"{file} {words}" in refusal(tmp_path)


def test_newer_manifest_asks_for_an_upgrade_and_not_about_its_new_keys(tmp_path):
    message = refusal(write_bundle(tmp_path, format=2, novelty=True))
    assert "upgrade the station" in message
    assert "novelty" not in message


@pytest.mark.parametrize("file", ["../other.onnx", "{folder}/other.onnx", "..\\other.onnx", "C:/other.onnx"])
def test_manifest_cannot_name_a_file_outside(tmp_path, file):
    (tmp_path / "other.onnx").write_bytes(GOOD)
    folder = write_bundle(tmp_path / "bundle", [GOOD], entry={"file": file.format(folder=tmp_path)})
    assert "leads outside the bundle" in refusal(folder)


@pytest.mark.parametrize("file", ["member-1.onnx", "model.toml"])
def test_link_cannot_lead_outside(tmp_path, file):
    folder = write_bundle(tmp_path / "bundle")
    (folder / file).rename(tmp_path / file)
    (folder / file).symlink_to(tmp_path / file)
    assert "leads outside the bundle" in refusal(folder)


@pytest.mark.parametrize("location", ["../weights.bin", "{folder}/weights.bin", "link.bin"])
def test_weights_cannot_come_from_outside(tmp_path, location):
    (tmp_path / "weights.bin").write_bytes(bytes(12))
    folder = write_bundle(tmp_path / "bundle", [with_side_file(location.format(folder=tmp_path))])
    (folder / "link.bin").symlink_to(tmp_path / "weights.bin")
    assert "leads outside its folder" in refusal(folder)


def test_side_file_is_not_taken_from_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(write_bundle(tmp_path, [with_side_file("weights.bin")]))
    (tmp_path / "weights.bin").write_bytes(onnx.load_from_string(GOOD).graph.initializer[-1].raw_data)
    assert "station model import" in refusal(tmp_path)


def test_member_with_its_own_order_votes_in_the_bundles_order(tmp_path):
    grader = Grader(load_bundle(write_bundle(tmp_path, [GOOD], entry={"order": ["B", "C", "A"]})), "cpu")
    shares = grader.grade(draw_slab("A", 0), Policy()).probabilities
    assert shares == pytest.approx({"A": 0.05, "B": 0.8, "C": 0.15})


def test_order_must_name_every_grade_once(tmp_path):
    assert "must list each of A, B, C once" in refusal(write_bundle(tmp_path, entry={"order": ["A", "A", "C"]}))
