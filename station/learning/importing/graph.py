"""Changes to a foreign graph that leave its answers as they were."""

from pathlib import Path

import numpy as np
import onnx
from onnx import ModelProto, external_data_helper, numpy_helper

from station.errors import InputError
from station.grading.bundle import MAX_FILE_BYTES
from station.grading.onnx_file import parse_onnx, side_files


def read_whole(path: Path) -> tuple[ModelProto, list[str]]:
    """The model with all its weights inside it, and the side files that they came from."""
    try:
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give the path of an .onnx file.")
        _require_size(path, [path])
        model = parse_onnx(path.read_bytes(), path)
        sides = side_files(model, path)
        for side in sides:
            if not (path.parent / side).is_file():
                raise InputError(f"{path} keeps its weights in {side}, which is missing. Copy that file beside it.")
        _require_size(path, [path, *(path.parent / side for side in sides)])
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
    for side, tensors in sides.items():
        try:
            for tensor in tensors:
                external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
                tensor.ClearField("data_location")
                tensor.ClearField("external_data")
        except (OSError, ValueError, onnx.checker.ValidationError) as error:
            raise InputError(
                f"{path.parent / side} does not hold the weights that {path.name} expects. "
                f"Copy both files again, whole and not as links.\n  {error}"
            ) from None
    return model, list(sides)


def keep_output(model: ModelProto, name: str) -> None:
    for output in list(model.graph.output):
        if output.name != name:
            model.graph.output.remove(output)


def with_batch_of_one(model: ModelProto, batch: int) -> ModelProto:
    """A copy without the batch size in the places where exporters write it. Only a run shows if that was enough."""
    single = ModelProto()
    single.CopyFrom(model)
    graph = single.graph
    graph.ClearField("value_info")
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for end in (*graph.input, *graph.output):
        if end.name not in weights and end.type.tensor_type.shape.dim:
            end.type.tensor_type.shape.dim[0].dim_value = 1
    constants = weights | {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    for name in {node.input[1] for node in graph.node if node.op_type == "Reshape"} & constants.keys():
        tensor = constants[name]
        if tensor.dims and (shape := np.array(numpy_helper.to_array(tensor)))[:1].tolist() == [batch]:
            shape[0] = 1
            tensor.CopyFrom(numpy_helper.from_array(shape, tensor.name))
    return single


def _require_size(path: Path, files: list[Path]) -> None:
    if sum(file.stat().st_size for file in files) > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than 2 GB with its weights, and a member cannot be. Use a smaller network.")
