"""Rewrites of a member's graph: the camera's bytes as its input, and half precision for a GPU."""

import numpy as np
import onnx
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from station.grading.manifest import MemberEntry
from station.grading.pixels import as_bytes, scaling_of

_FRONT = "station.front"


def for_gpu(model: ModelProto, entry: MemberEntry, half: bool) -> tuple[bytes, MemberEntry]:
    """A frame crosses to the GPU as bytes, which is a quarter of the traffic, and is scaled there."""
    model = in_half_precision(model) if half else model
    entry = take_bytes(model, entry)
    return model.SerializeToString(), entry


def take_bytes(model: ModelProto, entry: MemberEntry) -> MemberEntry:
    """Put the layout, colours and scaling in front of the graph. Gives the entry that then describes it."""
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    old = next(one for one in graph.input if one.name not in weights)
    kind = old.type.tensor_type
    if kind.elem_type == TensorProto.UINT8:
        return entry
    nodes: list[NodeProto] = []

    def then(operation: str, operand: np.ndarray | None = None, **attributes: object) -> None:
        name = f"{_FRONT}.{len(nodes)}"
        inputs = [nodes[-1].output[0] if nodes else _FRONT]
        if operand is not None:
            inputs.append(f"{name}.operand")
            graph.initializer.append(numpy_helper.from_array(operand, inputs[-1]))
        nodes.append(helper.make_node(operation, inputs, [name], name, **attributes))  # type: ignore[arg-type]

    # Colours are picked plane by plane: that is a few block copies, whichever layout follows.
    then("Transpose", perm=[0, 3, 1, 2])
    if entry.colours == "RGB":
        then("Gather", np.array([2, 1, 0], np.int64), axis=1)
    then("Cast", to=TensorProto.FLOAT)
    mean, spread = (values.reshape(3, 1, 1) for values in scaling_of(entry))
    then("Sub", mean)
    then("Div", spread)
    if entry.layout == "NHWC":
        then("Transpose", perm=[0, 2, 3, 1])
    then("Cast", to=kind.elem_type)
    nodes[-1].output[0] = old.name

    batch = (kind.shape.dim[0].dim_value if kind.shape.dim else 0) or 1
    old.CopyFrom(helper.make_tensor_value_info(_FRONT, TensorProto.UINT8, [max(batch, 1), *entry.size[::-1], 3]))
    for place, node in enumerate(nodes):
        graph.node.insert(place, node)
    # Earlier formats want every weight listed as an input.
    model.ir_version = max(model.ir_version, 4)
    return as_bytes(entry)


def is_quantised(model: ModelProto) -> bool:
    return any(node.op_type.startswith(("QuantizeLinear", "QLinear", "ConvInteger")) for node in model.graph.node)


def trunk_of(graph: GraphProto) -> list[bool]:
    """For each node: whether it is a convolution or leads to one. The others pool the maps and decide."""
    needed: set[str] = set()
    inside = []
    for node in reversed(graph.node):
        inside.append(node.op_type == "Conv" or not needed.isdisjoint(node.output))
        if inside[-1]:
            needed.update(node.input)
    return inside[::-1]


def in_half_precision(model: ModelProto) -> ModelProto:
    """The trunk in fp16. Pooling squares and sums whole maps, which would overflow, so it and the head stay."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    if is_quantised(model):
        return model
    for number, node in enumerate(model.graph.node):
        node.name = f"node{number}"
    kept = [node.name for node, inside in zip(model.graph.node, trunk_of(model.graph), strict=True) if not inside]
    half: onnx.ModelProto = convert_float_to_float16(model, keep_io_types=True, node_block_list=kept)
    return half
