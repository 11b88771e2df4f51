"""Good and spoiled successors of the demo bundle, and a station's configuration to offer them to."""

import shutil

import numpy as np
import onnx
import tomlkit
from onnx import helper, numpy_helper

from station import SHIPPED
from station.config import Config, read_toml
from station.grading.bundle import load_bundle
from station.grading.manifest import RUN_KEY

DEMO = SHIPPED / "demo"
LANES = {"A": 1, "B": 2, "C": 3}
MEMBERS = ("fine.onnx", "levelled.onnx", "coarse.onnx")


def demo_copy(folder):
    return shutil.copytree(DEMO, folder)


def hash_of(folder):
    return load_bundle(folder).hash


def change_head(path, change, run=None):
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        if tensor.name.startswith("head."):
            tensor.CopyFrom(numpy_helper.from_array(np.float32(change(numpy_helper.to_array(tensor))), tensor.name))
    if run:
        helper.set_model_props(model, {RUN_KEY: run})
    onnx.save(model, path)


def change_learned(folder, **changes):
    with np.load(folder / "learned.npz") as learned:
        arrays = {key: changes[key](learned[key]) if key in changes else learned[key] for key in learned}
    np.savez(folder / "learned.npz", **arrays)


def change_manifest(folder, **keys):
    manifest = tomlkit.parse((folder / "model.toml").read_text()).unwrap() | keys
    (folder / "model.toml").write_text(tomlkit.dumps(manifest))


def successor(folder):
    """As good as the demo bundle, but from a training run of its own."""
    run = f"run-{demo_copy(folder).name}"
    for member in MEMBERS:
        change_head(folder / member, lambda values: 1.01 * values, run)
    change_learned(folder, run=lambda _: run)
    change_manifest(folder, run=run)
    return folder


def shuffle(folder, members=("levelled.onnx",)):
    for member in members:
        change_head(folder / member, lambda values: values[..., [1, 0, 2]])
    return folder


def configure(folder, model="configured", **tables):
    """Write station.toml, and read it. `model` is a copy of the demo bundle unless it exists or is None."""
    if model and not (folder / model).exists():
        demo_copy(folder / model)
    settings = {
        "camera": {"kind": "folder", "path": "incoming"},
        "plc": {"host": "127.0.0.1"},
        "line": {"budget_ms": 2000},
        "products": {"1": {"lanes": LANES} | ({"model": model} if model else {})},
    }
    (folder / "station.toml").write_text(tomlkit.dumps(settings | tables))
    return read_toml(folder / "station.toml", Config)
