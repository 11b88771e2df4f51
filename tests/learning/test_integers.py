import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from station.grading.runtime import open_session
from station.learning.integers import in_integers

BATCHES = np.random.default_rng(0).normal(size=(24, 1, 3, 16, 16)).astype(np.float32)


def network(opset=18):
    """A dense block with a faint branch, a transition, a residual block, and a head."""
    rng, nodes, weights = np.random.default_rng(1), [], []

    def add(kind, *inputs, **attributes):
        names = []
        for one in inputs:
            if not isinstance(one, str):
                weights.append(numpy_helper.from_array(np.float32(one), f"w{len(weights)}"))
            names.append(one if isinstance(one, str) else weights[-1].name)
        nodes.append(helper.make_node(kind, names, [f"n{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def conv(maps, before, after, gain=1.0, group=1):
        kernel = gain * rng.normal(size=(after, before // group, 3, 3)) / np.sqrt(4 * before / group)
        return add("Conv", maps, kernel, gain * rng.normal(size=after) / 4, pads=[1] * 4, group=group)

    stem = add("MaxPool", add("Relu", conv("picture", 3, 8)), kernel_shape=[2, 2], strides=[2, 2])
    dense = add("Concat", stem, conv(stem, 8, 8, gain=0.002), axis=1)
    even = add("Relu", add("BatchNormalization", dense, [1] * 8 + [500] * 8, [0.1] * 16, [0] * 16, [1] * 16))
    small = add("AveragePool", conv(even, 16, 8, group=2), kernel_shape=[2, 2], strides=[2, 2])
    last = add("Relu", add("Add", small, conv(add("Sigmoid", conv(small, 8, 8)), 8, 8)))
    add("MatMul", add("Flatten", add("GlobalAveragePool", last)), rng.normal(size=(8, 3)))
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("picture", TensorProto.FLOAT, BATCHES.shape[1:])],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, [1, 3])],
        weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8).SerializeToString()


@pytest.mark.parametrize("opset", [11, 18])
def test_integers_follow_the_exact_network_on_other_pictures(opset):
    sessions = [open_session(model) for model in (network(opset), in_integers(network(opset), BATCHES[:16]))]
    exact, rough = (np.array([one.run(None, {"picture": batch})[0] for batch in BATCHES[16:]]) for one in sessions)
    assert 0 < np.linalg.norm(rough - exact) < 0.02 * np.linalg.norm(exact)


def test_no_two_products_can_saturate_sixteen_bits_and_the_head_stays_fp32():
    model = onnx.load_from_string(in_integers(network(), BATCHES))
    onnx.checker.check_model(model, full_check=True)
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    assert 0 < 2 * 255 * max(int(np.abs(one).max()) for one in tensors.values() if one.dtype == np.int8) < 2**15
    assert tensors[model.graph.node[-1].input[1]].dtype == np.float32
    assert "BatchNormalization" not in {node.op_type for node in model.graph.node}
