"""One network of the ensemble: give it the picture as it wants it, and read its answer."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from station.config import Device
from station.errors import InputError
from station.grading.bundle import Bundle
from station.grading.familiarity import Floats
from station.grading.manifest import RUN_KEY, MemberEntry, Scaling
from station.grading.onnx_file import open_onnx
from station.grading.runtime import Cancel, device_of
from station.imaging.prepare import Views

PROBABILITIES, FEATURES = "probabilities", "features"

_Rgb = tuple[float, float, float]
# What to subtract from red, green and blue, and what to divide them by.
SCALINGS: dict[Scaling, tuple[_Rgb, _Rgb]] = {
    "0..255": ((0, 0, 0), (1, 1, 1)),
    "0..1": ((0, 0, 0), (255, 255, 255)),
    "-1..1": ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "caffe": ((123.68, 116.779, 103.939), (1, 1, 1)),
}
_PIXEL_TYPES = {"tensor(uint8)": "uint8", "tensor(float16)": "float16", "tensor(float)": "float32"}
_MAX_BATCH = 256
# Wide enough for the rounding of an fp16 softmax.
_SUM_TOLERANCE = 0.02


@dataclass(frozen=True)
class Answer:
    probabilities: Floats
    """One for each grade, in the bundle's order."""
    features: Floats | None = None


def feed(views: Views, entry: MemberEntry, pixel_type: str) -> NDArray[Any]:
    """A batch of one picture, as the member's entry describes it."""
    picture: NDArray[Any]
    if entry.pose == "upright":
        picture = cv2.rotate(views.at(entry.size[::-1], entry.steps), cv2.ROTATE_90_COUNTERCLOCKWISE)
    else:
        picture = views.at(entry.size, entry.steps)
    if entry.colours == "RGB":
        picture = cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
    if entry.layout == "NCHW":
        picture = np.ascontiguousarray(picture.transpose(2, 0, 1))
    if entry.scaling != "0..255":
        order = 1 if entry.colours == "RGB" else -1
        shape = (3, 1, 1) if entry.layout == "NCHW" else (3,)
        mean, spread = (np.array(rgb[::order], np.float32).reshape(shape) for rgb in SCALINGS[entry.scaling])
        picture = (picture - mean) / spread
    return np.ascontiguousarray(picture[None], pixel_type)


def softmax(logits: NDArray[np.floating[Any]]) -> Floats:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True), np.float32)


def are_probabilities(scores: Floats) -> bool:
    """Whether every row is a set of shares that add up to one."""
    return bool(scores.min() >= 0 and np.abs(scores.sum(axis=-1) - 1).max() <= _SUM_TOLERANCE)


class Network:
    """A loaded ONNX file that takes one picture. It does not know what its outputs mean."""

    def __init__(self, data: bytes, path: Path, device: Device = "cpu") -> None:
        self.session = open_onnx(data, path, device)
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _PIXEL_TYPES:
            raise InputError(f"{path} must take one input, a picture of uint8, float16 or float32. Export it again.")
        self._input, self.pixel_type = inputs[0].name, _PIXEL_TYPES[inputs[0].type]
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
        batch = feed(views, entry, self.pixel_type)
        if self.batch > 1:
            batch = batch.repeat(self.batch, axis=0)
        given = self.session.run(outputs, {self._input: batch}, cancel.options)
        return [np.asarray(output, np.float32).reshape(self.batch, -1)[0] for output in given]


class Member:
    def __init__(self, bundle: Bundle, entry: MemberEntry, device: Device) -> None:
        self.name = entry.name
        self._entry = entry
        path = bundle.folder / entry.file
        self._network = network = Network(bundle.read(entry.file), path, device)
        self.device = device_of(network.session)
        self.training_run: str | None = network.session.get_modelmeta().custom_metadata_map.get(RUN_KEY)
        if network.pixel_type == "uint8" and entry.scaling != "0..255":
            raise InputError(f'{path} takes whole numbers. Set its scaling to "0..255" in model.toml.')

        scores = PROBABILITIES if PROBABILITIES in network.outputs else network.outputs[0]
        self._outputs = [scores, FEATURES] if FEATURES in network.outputs else [scores]
        self._places = [(entry.order or bundle.grades).index(grade) for grade in bundle.grades]

    def run(self, views: Views, cancel: Cancel) -> Answer:
        scores, *features = self._network.run(views, self._entry, self._outputs, cancel)
        # A wrong number of outputs is left as it is, for the grader to report.
        if len(scores) == len(self._places):
            scores = scores[self._places]
        return Answer(softmax(scores) if self._entry.output == "logits" else scores, *features)
