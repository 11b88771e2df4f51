"""A network's convolutions in 8-bit numbers, written as standard ONNX that any runtime can run.

ONNX Runtime's own quantiser gives a map one scale and leaves a lone batch norm in fp32, so a DenseNet gains little by
it. Here every channel has its own scale, which is folded into the weights on both sides. Maps then stay bytes through
batch norms and concatenations, and a faint channel keeps its detail beside a strong one.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper, version_converter

from station.grading.familiarity import Floats
from station.grading.graphs import trunk_of
from station.grading.runtime import open_session, simplified

MAX_WEIGHT = 64
"""Without VNNI, a CPU adds two products in 16 bits. 2 x 255 x 64 still fits, so every station gets the same sums."""
# Room for slabs that excite a channel more than any of the calibration pictures did.
_HEADROOM = 1.25
_LEAST_SHARE = 1 / 8
_MAX_BIAS = 2**30
_SIGNED = 128
_OPSET = 13
_POOLS = ("MaxPool", "AveragePool")


@dataclass(frozen=True)
class _Range:
    """What the calibration pictures made of each channel of a map."""

    peak: Floats
    mean: Floats


@dataclass(frozen=True)
class _Bytes:
    """A map whose values are `scale * (byte - zero)`."""

    name: str
    scale: Floats
    zero: int


def in_integers(model: bytes, batches: Iterable[NDArray[Any]]) -> bytes:
    """`batches` are typical inputs. All that follows the last convolution, and so the head, stays as it is."""
    loaded = onnx.load_from_string(model)
    if any(not one.domain and one.version < _OPSET for one in loaded.opset_import):
        model = version_converter.convert_version(loaded, _OPSET).SerializeToString()
    plain = simplified(model)
    rewrite = _Rewrite(plain, _calibrate(plain, batches))
    for node, inside in zip(plain.graph.node, trunk_of(plain.graph), strict=True):
        rewrite.take(node, inside)
    return bytes(rewrite.finished().SerializeToString())


def _calibrate(model: ModelProto, batches: Iterable[NDArray[Any]]) -> dict[str, _Range]:
    """The ranges of the fp32 maps that may become bytes. They are reduced in the graph, since maps are large."""
    probe = ModelProto()
    probe.CopyFrom(model)
    graph = probe.graph
    weights = {tensor.name: tensor for tensor in graph.initializer}
    maps: dict[str, None] = {}
    for node in graph.node:
        if node.op_type == "Conv":
            kernel = weights.get(node.input[1])
            if kernel and len(kernel.dims) == 4 and kernel.data_type == TensorProto.FLOAT:
                maps |= dict.fromkeys((node.input[0], node.output[0]))
        elif node.op_type in ("Relu", "BatchNormalization", "Add", "Concat", *_POOLS) and node.input[0] in maps:
            maps[node.output[0]] = None
    graph.ClearField("output")
    for name in maps:
        graph.node.append(helper.make_node("Neg", [name], [f"{name}.negated"]))
        for figure, operation, of in (
            ("high", "Max", name),
            ("low", "Max", f"{name}.negated"),
            ("mean", "Average", name),
        ):
            graph.node.append(helper.make_node(f"Global{operation}Pool", [of], [f"{name}.{figure}"]))
            graph.output.append(helper.make_empty_tensor_value_info(f"{name}.{figure}"))
    if not maps:
        return {}
    session = open_session(probe.SerializeToString())
    runs = (session.run(None, {session.get_inputs()[0].name: batch}) for batch in batches)
    figures = [np.concatenate(one)[:, :, 0, 0] for one in zip(*runs, strict=True)]
    return {
        name: _Range(np.maximum(high, low).max(axis=0), mean.mean(axis=0))
        for name, high, low, mean in zip(maps, figures[::3], figures[1::3], figures[2::3], strict=True)
    }


def _unpadded(pool: dict[str, Any]) -> bool:
    plain = pool.get("auto_pad", b"NOTSET") in (b"NOTSET", b"VALID") and set(pool.get("dilations", ())) <= {1}
    return plain and not pool.get("ceil_mode") and not any(pool.get("pads", ()))


class _Rewrite:
    """Takes the nodes in order. A map is turned into bytes, or back into floats, only when a node needs it so."""

    def __init__(self, model: ModelProto, ranges: dict[str, _Range]) -> None:
        self._model, self._ranges = model, ranges
        self._weights = {tensor.name: tensor for tensor in model.graph.initializer}
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._bytes: dict[str, _Bytes] = {}
        self._signed: dict[str, _Bytes] = {}
        self._only_bytes: set[str] = set()
        self._readers: dict[str, list[NodeProto | None]] = defaultdict(list)
        # An addition can only take maps that have one scale each.
        self._added: set[str] = set()
        for output in model.graph.output:
            self._readers[output.name].append(None)
        for node in reversed(model.graph.node):
            for name in node.input:
                self._readers[name].append(node)
            if node.op_type == "Add" or (node.op_type in _POOLS and node.output[0] in self._added):
                self._added.update(node.input)

    def take(self, node: NodeProto, in_trunk: bool) -> None:
        kind, made = node.op_type, node.output[0]
        if made in self._bytes:  # A ReLU that went into the node before it.
            return
        given = [self._bytes[name] for name in node.input if name in self._only_bytes]
        known = made in self._ranges and len(node.output) == 1
        constant = all(name in self._weights for name in node.input[1:] if name)
        whole = known and len(given) == len(node.input)
        attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        if known and constant and kind == "Conv":
            kernel, *bias = (numpy_helper.to_array(self._weights[name]) for name in node.input[1:] if name)
            self._convolve(node, kernel, bias[0] if bias else np.zeros(len(kernel)), attributes)
        elif known and constant and given and in_trunk and kind == "BatchNormalization":
            gain, shift, mean, variance = (numpy_helper.to_array(self._weights[name]) for name in node.input[1:])
            gain = gain / np.sqrt(variance + attributes.get("epsilon", 1e-5))
            self._convolve(node, gain.reshape(-1, 1, 1, 1), shift - gain * mean, {"group": len(gain)})
        elif whole and kind == "AveragePool" and _unpadded(attributes):
            # The runtime's depthwise convolution is much quicker than its pooling of bytes.
            source, window = given[0], attributes["kernel_shape"]
            none = np.zeros_like(source.scale)
            even = np.full((len(none), 1, *window), 1 / np.prod(window), np.float32)
            how = {"group": len(none), "strides": attributes.get("strides", [1, 1])}
            self._made(made, self._filter(source, none, even, none, how, source))
        elif whole and kind in _POOLS:
            pooled = self._node(kind, [self._unpack(given[0].name, 1, given[0].zero)], **attributes)
            self._made(made, replace(given[0], name=self._pack(pooled, 1, given[0].zero)))
        elif whole and kind == "Concat" and attributes["axis"] == 1:
            given = given if len({one.zero for one in given}) == 1 else list(map(self._as_signed, given))
            joined = self._node("Concat", [one.name for one in given], axis=1)
            self._made(made, _Bytes(joined, np.concatenate([one.scale for one in given]), given[0].zero))
        elif whole and kind == "Add" and not any(np.ptp(one.scale) for one in given):
            made = self._with_relu(made)
            scale, zero = self._steps(made, one_scale=True)
            total = self._node("Add", [self._unpack(one.name, one.scale[0], one.zero) for one in given])
            self._made(made, _Bytes(self._pack(total, scale[0], zero), scale, zero))
        else:
            self._need_floats(node.input)
            self._nodes.append(node)

    def finished(self) -> ModelProto:
        self._need_floats(output.name for output in self._model.graph.output)
        model = ModelProto()
        model.CopyFrom(self._model)
        graph = model.graph
        used = {name for node in self._nodes for name in node.input} | {output.name for output in graph.output}
        inputs = [one for one in self._model.graph.input if one.name not in self._weights]
        for field in ("node", "initializer", "value_info", "input"):
            graph.ClearField(field)
        graph.input.extend(inputs)
        graph.node.extend(self._nodes)
        graph.initializer.extend(one for one in (*self._weights.values(), *self._constants) if one.name in used)
        return model

    def _convolve(self, node: NodeProto, kernel: Floats, bias: NDArray[Any], attributes: dict[str, Any]) -> None:
        source, made = self._as_bytes(node.input[0]), self._with_relu(node.output[0])
        scale, zero = self._steps(made, one_scale=made in self._added)
        typical = self._ranges[node.input[0]].mean / source.scale
        if kernel.shape[1] == 3 and attributes.get("group", 1) == 1:
            # The quick kernels take channels in fours, so the picture gets a fourth colour of no weight.
            padded = self._node("Pad", [source.name, self._constant(np.array([0, 0, 0, 0, 0, 1, 0, 0], np.int64))])
            source, typical = _Bytes(padded, np.pad(source.scale, (0, 1)), source.zero), np.pad(typical, (0, 1))
            kernel = np.pad(kernel, ((0, 0), (0, 1), (0, 0), (0, 0)))
        self._made(made, self._filter(source, typical, kernel, bias, attributes, _Bytes("", scale, zero)))

    def _filter(
        self, source: _Bytes, typical: Floats, kernel: Floats, bias: NDArray[Any], how: dict[str, Any], into: _Bytes
    ) -> _Bytes:
        def per_weight(channels: Floats) -> Floats:
            groups = channels.reshape(how.get("group", 1), -1)
            return np.repeat(groups, len(kernel) // len(groups), axis=0)[:, :, None, None]

        exact, bias = kernel * per_weight(source.scale) / into.scale[:, None, None, None], bias / into.scale
        step = np.maximum(np.abs(exact).max(axis=(1, 2, 3)) / MAX_WEIGHT, (np.abs(bias) + 1) / _MAX_BIAS)
        step = step.astype(np.float32)
        rounded = np.rint(exact / step[:, None, None, None])
        # Rounding the weights shifts a channel's mean, which pooling would hand straight to the head.
        shift = ((exact / step[:, None, None, None] - rounded) * per_weight(typical)).sum(axis=(1, 2, 3))
        steps = self._constant(step)
        operands = [
            self._node(
                "DequantizeLinear", [self._constant(one), steps, self._constant(np.zeros_like(step, one.dtype))], axis=0
            )
            for one in (rounded.astype(np.int8), np.rint(bias / step + shift).astype(np.int32))
        ]
        sums = self._node("Conv", [self._unpack(source.name, 1, source.zero), *operands], **how)
        return replace(into, name=self._pack(sums, 1, into.zero))

    def _with_relu(self, name: str) -> str:
        """Bytes whose zero is 0 cannot go below it, so a ReLU costs nothing."""
        readers = self._readers[name]
        return readers[0].output[0] if len(readers) == 1 and readers[0] and readers[0].op_type == "Relu" else name

    def _steps(self, name: str, one_scale: bool) -> tuple[Floats, int]:
        seen = self._ranges[name]
        relu = any(node.op_type == "Relu" and node.output[0] == name for node in self._model.graph.node)
        zero = 0 if relu else _SIGNED
        least = seen.peak.max() if one_scale else _LEAST_SHARE * seen.peak.mean()
        return (np.maximum(seen.peak, max(least, 1e-6)) * _HEADROOM / (255 - zero)).astype(np.float32), zero

    def _as_bytes(self, name: str) -> _Bytes:
        if name not in self._bytes:
            scale, zero = self._steps(name, one_scale=True)
            self._bytes[name] = _Bytes(self._pack(name, scale[0], zero), scale, zero)
        return self._bytes[name]

    def _as_signed(self, source: _Bytes) -> _Bytes:
        if source.zero != _SIGNED and source.name not in self._signed:
            none, into = np.zeros_like(source.scale), _Bytes("", 2 * source.scale, _SIGNED)
            same = np.ones((len(none), 1, 1, 1), np.float32)
            self._signed[source.name] = self._filter(source, none, same, none, {"group": len(none)}, into)
        return self._signed.get(source.name, source)

    def _need_floats(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._only_bytes and not any(node.output[0] == name for node in self._nodes):
                source = self._bytes[name]
                if np.ptp(source.scale):
                    levels = self._unpack(source.name, 1, source.zero)
                    self._node("Mul", [levels, self._constant(source.scale[:, None, None])])
                else:
                    self._unpack(source.name, source.scale[0], source.zero)
                self._nodes[-1].output[0] = name

    def _made(self, name: str, made: _Bytes) -> None:
        self._bytes[name] = made
        self._only_bytes.add(name)

    def _pack(self, name: str, scale: float, zero: int) -> str:
        return self._node("QuantizeLinear", [name, self._constant(np.float32(scale)), self._constant(np.uint8(zero))])

    def _unpack(self, name: str, scale: float, zero: int) -> str:
        return self._node("DequantizeLinear", [name, self._constant(np.float32(scale)), self._constant(np.uint8(zero))])

    def _node(self, kind: str, inputs: list[str], **attributes: Any) -> str:
        name = f"int8.{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def _constant(self, value: NDArray[Any] | np.generic) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"int8.constant.{len(self._constants)}"))
        return self._constants[-1].name
