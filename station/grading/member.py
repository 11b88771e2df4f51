"""One network of the ensemble: give it the picture as it wants it, and read its answer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from station.config import Device
from station.errors import InputError
from station.grading.bundle import Bundle
from station.grading.familiarity import Floats
from station.grading.manifest import RUN_KEY, MemberEntry
from station.grading.onnx_file import open_onnx, parse_onnx
from station.grading.pixels import feed
from station.grading.runtime import Buffers, Cancel, device_of, tries_cuda
from station.imaging.prepare import Views

PROBABILITIES, FEATURES = "probabilities", "features"

_PIXEL_TYPES = {"tensor(uint8)": "uint8", "tensor(float16)": "float16", "tensor(float)": "float32"}
_MAX_BATCH = 256
# Wide enough for the rounding of an fp16 softmax.
_SUM_TOLERANCE = 0.02


@dataclass(frozen=True)
class Answer:
    probabilities: Floats
    """One for each grade, in the bundle's order."""
    features: Floats | None = None


def softmax(logits: NDArray[np.floating[Any]]) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)


def are_probabilities(scores: Floats) -> bool:
    """Whether every row is a set of shares that add up to one."""
    return bool(scores.min() >= 0 and np.abs(scores.sum(axis=-1) - 1).max() <= _SUM_TOLERANCE)


class Network:
    """A loaded ONNX file that takes one picture. It does not know what its outputs mean."""

    def __init__(self, data: bytes, path: Path, device: Device = "cpu", threads: int | None = None) -> None:
        self.session = open_onnx(data, path, device, threads)
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _PIXEL_TYPES:
            raise InputError(f"{path} must take one input, a picture of uint8, float16 or float32. Export it again.")
        self.input, self.pixel_type = inputs[0].name, _PIXEL_TYPES[inputs[0].type]
        self.shape = tuple(side if isinstance(side, int) and side > 0 else None for side in inputs[0].shape)
        """None where the graph leaves a side open."""
        self.batch = next(iter(self.shape), None) or 1
        if self.batch > _MAX_BATCH:
            raise InputError(f"{path} takes {self.batch} pictures at a time. Export it again with a batch of 1.")
        self.outputs: list[str] = [output.name for output in self.session.get_outputs()]
        if not self.outputs:
            raise InputError(f"{path} has no output. Export it again.")

    def run(self, views: Views, entry: MemberEntry, outputs: list[str], cancel: Cancel) -> list[Floats]:
        """These outputs, for one slab."""
        return self.first_of(self.session.run(outputs, {self.input: self.batch_of(views, entry)}, cancel.options))

    def batch_of(self, views: Views, entry: MemberEntry) -> NDArray[Any]:
        batch = feed(views, entry, self.pixel_type)
        return batch.repeat(self.batch, axis=0) if self.batch > 1 else batch

    def first_of(self, outputs: list[NDArray[Any]]) -> list[Floats]:
        return [np.asarray(output, np.float32).reshape(self.batch, -1)[0] for output in outputs]


class Member:
    def __init__(self, bundle: Bundle, entry: MemberEntry, device: Device, threads: int | None = None) -> None:
        self.name = entry.name
        path, data, gpu = bundle.folder / entry.file, bundle.read(entry.file), tries_cuda(device)
        # For a GPU too, the file is first loaded as it is, so that a bad one is refused in the same words.
        network = Network(data, path, "cpu" if gpu else device, threads)
        if network.pixel_type == "uint8" and entry.scaling != "0..255":
            raise InputError(f'{path} takes whole numbers. Set its scaling to "0..255" in model.toml.')
        if gpu:
            # Imported late: on a CPU, the line does without the onnx library and its memory.
            from station.grading.graphs import for_gpu

            data, entry = for_gpu(parse_onnx(data, path), entry, half=device == "cuda-fp16")
            network = Network(data, path, device, threads)
        self._entry, self._network = entry, network
        self.device = device_of(network.session)
        self.training_run: str | None = network.session.get_modelmeta().custom_metadata_map.get(RUN_KEY)

        scores = PROBABILITIES if PROBABILITIES in network.outputs else network.outputs[0]
        outputs = [scores, FEATURES] if FEATURES in network.outputs else [scores]
        self._buffers = Buffers(network.session, network.input, outputs)
        self._places = [(entry.order or bundle.grades).index(grade) for grade in bundle.grades]

    def run(self, views: Views, cancel: Cancel) -> Answer:
        network = self._network
        scores, *features = network.first_of(self._buffers.run(network.batch_of(views, self._entry), cancel))
        # A wrong number of outputs is left as it is, for the grader to report.
        if len(scores) == len(self._places):
            scores = scores[self._places]
        return Answer(softmax(scores) if self._entry.output == "logits" else scores, *features)
