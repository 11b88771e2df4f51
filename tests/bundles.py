"""Tiny bundles for tests, whose members give the answers that a test asks for."""

import numpy as np
import tomlkit
from onnx import TensorProto, helper, numpy_helper

ENTRY = {"size": "64x32", "layout": "NCHW", "colours": "RGB", "scaling": "0..1", "output": "probabilities"}


def _model(nodes, constants, shape=(1, 3, 32, 64), pixel_type=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "member",
        [helper.make_tensor_value_info("picture", pixel_type, shape)],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9).SerializeToString()


def fixed_member(scores, work=0):
    """A member that always gives `scores`, after `work` matrix products of about a millisecond each."""
    nodes = [
        helper.make_node("ReduceMean", ["picture"], ["mean"], keepdims=0),
        helper.make_node("Mul", ["mean", "zero"], ["nothing"]),
        helper.make_node("Expand", ["nothing", "square"], ["step0"]),
        *(helper.make_node("MatMul", [f"step{i}", f"step{i}"], [f"step{i + 1}"]) for i in range(work)),
        helper.make_node("ReduceMax", [f"step{work}"], ["still_nothing"], keepdims=0),
        helper.make_node("Add", ["still_nothing", "answer"], ["scores"]),
    ]
    side = 512 if work else 1
    return _model(nodes, {"zero": np.float32(0), "square": [side, side], "answer": np.float32([scores])})


def colour_member(layout="NCHW", pixel_type=TensorProto.FLOAT):
    """A member whose three logits are the means of the three channels that it is given."""
    nodes = [
        helper.make_node("Cast", ["picture"], ["pixels"], to=TensorProto.FLOAT),
        helper.make_node("ReduceMean", ["pixels", "axes"], ["scores"], keepdims=0),
    ]
    if layout == "NCHW":
        return _model(nodes, {"axes": [2, 3]}, pixel_type=pixel_type)
    return _model(nodes, {"axes": [1, 2]}, (1, 32, 64, 3), pixel_type)


def write_bundle(folder, members=((0.8, 0.1, 0.1),) * 3, grades=("A", "B", "C"), entry=None, **manifest):
    """Write a bundle and return its folder. A member is ONNX bytes, or the scores that it always gives."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    for number, member in enumerate(members, 1):
        (folder / f"member-{number}.onnx").write_bytes(member if isinstance(member, bytes) else fixed_member(member))
        entries.append({"file": f"member-{number}.onnx"} | ENTRY | (entry or {}))
    table = {"format": 1, "grades": list(grades)} | manifest | {"members": entries}
    (folder / "model.toml").write_text(tomlkit.dumps(table), encoding="utf-8")
    return folder
