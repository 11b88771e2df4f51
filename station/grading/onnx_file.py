"""What is wrong with a file that should be an ONNX model, in words that say what to do about it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

from station.config import Device
from station.errors import InputError
from station.grading.runtime import Session, open_session

if TYPE_CHECKING:
    from onnx import ModelProto, TensorProto

HEAD_BYTES = 4096
"""How much of a file `require_content` needs to see."""

_FROM_KERAS = 'Renaming does not convert it: export it with model.export("model.onnx", format="onnx").'
_FROM_TORCH = "Renaming does not convert it: export it with torch.onnx.export."
# How other files begin. The first match counts.
_OTHER_FILES = {
    rb"\x89HDF\r\n": f"a Keras or HDF5 file (.h5), not ONNX. {_FROM_KERAS}",
    rb"PK\x03\x04.{26}(metadata\.json|config\.json|model\.weights)": f"a Keras file (.keras), not ONNX. {_FROM_KERAS}",
    rb"PK\x03\x04.{26}[^/]*/(data\.pkl|data/|code/)": f"a PyTorch file (.pt), not ONNX. {_FROM_TORCH}",
    rb"\x80[\x02-\x05]": f"a Python pickle, such as an older PyTorch file (.pt), not ONNX. {_FROM_TORCH}",
    rb"PK\x03\x04|\x1f\x8b": "an archive, not ONNX. Unpack it, and use the .onnx file inside.",
    rb".{4}TFL3": "a TensorFlow Lite file (.tflite), not ONNX. Convert it with tf2onnx.",
    rb'.{8}\{"': f"a safetensors file, which holds weights without a network. {_FROM_TORCH}",
    rb"(?i)\s*<(!doctype|html)": "a web page, not ONNX. Download the model itself, not the page that shows it.",
}
# A model's first field is the version of its format.
_ONNX_START = b"\x08"
_TOO_NEW = re.compile(r"Unsupported model IR version|official support for domain", re.IGNORECASE)
_SEARCH_BYTES = 1 << 20


def require_content(head: bytes, path: Path) -> None:
    """Refuse what a failed copy or checkout leaves in place of any file."""
    if not head:
        raise InputError(f"{path} is empty. Copy it again, and check that the disk is not full.")
    if not head[:HEAD_BYTES].strip(b"\0"):
        raise InputError(f"{path} begins with nothing but zeros, so its copy is incomplete. Copy it again.")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(
            f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull` at its source, and copy it again."
        )


def parse_onnx(data: bytes, path: Path) -> ModelProto:
    """The model in a file's bytes, without the weights that it keeps in side files."""
    # Imported late: the line needs the library only when something is wrong.
    import onnx
    from google.protobuf.message import DecodeError

    _require_onnx_start(data, path)
    try:
        model = onnx.load_from_string(data)
        # The operator sets are written after the graph, so a file that was cut between fields lacks them.
        if model.HasField("graph") and model.opset_import:
            return model
    except DecodeError:
        pass
    if data.startswith(_ONNX_START):
        raise InputError(f"{path} is truncated or damaged ({len(data):,} bytes). Copy it again, to the end.")
    raise InputError(f"{path} is not an ONNX file. Copy the right file, or export the model as ONNX.")


def open_onnx(data: bytes, path: Path, device: Device = "cpu", threads: int | None = None) -> Session:
    """Load a model that is whole in itself. `path` only names it in messages."""
    _require_onnx_start(data, path)
    # The runtime would look for a side file in the working directory, and no hash would cover it.
    if _may_have_side_file(data) and (side := side_files(parse_onnx(data, path), path)):
        raise InputError(
            f"{path} keeps its weights in a side file, {next(iter(side))}, and a member must be one file. "
            "Make a bundle of it with `station model import`."
        )
    try:
        return open_session(data, device, threads)
    except InputError:
        raise
    except Exception as error:  # The runtime's errors share no base class.
        model = parse_onnx(data, path)
        if _TOO_NEW.search(str(error)):
            opset = max(entry.version for entry in model.opset_import)
            raise InputError(
                f"{path} is in a newer ONNX format (IR version {model.ir_version}, opset {opset}) than this station "
                "reads. Upgrade the station, or export the model again for opset 18."
            ) from None
        raise InputError(f"{path} does not load as ONNX. Copy or export it again.\n  {error}") from None


def side_files(model: ModelProto, path: Path) -> dict[str, list[TensorProto]]:
    """The tensors that are kept in other files, by file. A file outside the folder of `path` is refused."""
    files: dict[str, list[TensorProto]] = {}
    for tensor in _tensors(model):
        if tensor.data_location == tensor.EXTERNAL:
            place = {entry.key: entry.value for entry in tensor.external_data}
            files.setdefault(str(place.get("location", "")), []).append(tensor)
    folder = path.parent.resolve()
    for file in files:
        # Unlike `resolve`, `realpath` does not raise on links that form a loop.
        if not stays_inside(file) or not Path(os.path.realpath(folder / file)).is_relative_to(folder):
            raise InputError(
                f"{path} takes its weights from {file!r}, which leads outside its folder. "
                "Export it again, with the weights in the file or beside it."
            )
    return files


def stays_inside(file: str) -> bool:
    """Whether a path, as it is written, names a file under the folder that it starts from, on any system."""
    path = PureWindowsPath(file)
    return bool(path.name) and not (path.anchor or ".." in path.parts or "\\" in file or "\0" in file)


def _require_onnx_start(data: bytes, path: Path) -> None:
    head = data[:HEAD_BYTES]
    require_content(head, path)
    for start, what in _OTHER_FILES.items():
        if re.match(start, head, re.DOTALL):
            raise InputError(f"{path} is {what}")


def _may_have_side_file(data: bytes) -> bool:
    """Look for the key in short steps. Parsing a large model would hold the interpreter, and so the PLC's thread."""
    key = b"location"
    return any(data.find(key, at, at + _SEARCH_BYTES + len(key)) >= 0 for at in range(0, len(data), _SEARCH_BYTES))


def _tensors(message: Any) -> Iterator[TensorProto]:
    """Every tensor, also those in attributes, subgraphs and functions."""
    if message.DESCRIPTOR.name == "TensorProto":
        yield message
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _tensors(part)
