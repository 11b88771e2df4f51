"""One network of the ensemble: give it the picture as it wants it, and read its answer."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from station.config import Device
from station.errors import InputError
from station.grading.bundle import Bundle
from station.grading.familiarity import Floats
from station.grading.manifest import MemberEntry, Scaling
from station.grading.runtime import Cancel, device_of, open_session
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


@dataclass(frozen=True)
class Answer:
    probabilities: Floats
    """One for each grade, in the bundle's order."""
    features: Floats | None = None


def feed(views: Views, entry: MemberEntry, pixel_type: str) -> NDArray[Any]:
    """A batch of one picture, as the member's entry describes it."""
    picture: NDArray[Any] = views.at(entry.size, entry.steps)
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


class Member:
    def __init__(self, bundle: Bundle, entry: MemberEntry, device: Device) -> None:
        self.name = entry.name
        self._entry = entry
        path = bundle.folder / entry.file
        try:
            self._session = open_session(bundle.read(entry.file), device)
        except InputError:
            raise
        except Exception as error:  # The runtime's errors share no base class.
            raise InputError(f"{path} does not load as ONNX. Copy or export it again.\n  {error}") from None
        self.device = device_of(self._session)

        inputs = self._session.get_inputs()
        if len(inputs) != 1 or inputs[0].type not in _PIXEL_TYPES:
            raise InputError(f"{path} must take one input, a picture of uint8, float16 or float32. Export it again.")
        self._input, self._pixel_type = inputs[0].name, _PIXEL_TYPES[inputs[0].type]
        if self._pixel_type == "uint8" and entry.scaling != "0..255":
            raise InputError(f'{path} takes whole numbers. Set its scaling to "0..255" in model.toml.')

        outputs = [output.name for output in self._session.get_outputs()]
        scores = PROBABILITIES if PROBABILITIES in outputs else outputs[0]
        self._outputs = [scores, FEATURES] if FEATURES in outputs else [scores]

    def run(self, views: Views, cancel: Cancel) -> Answer:
        batch = feed(views, self._entry, self._pixel_type)
        outputs = self._session.run(self._outputs, {self._input: batch}, cancel.options)
        scores, *features = (np.asarray(output, np.float32).ravel() for output in outputs)
        return Answer(softmax(scores) if self._entry.output == "logits" else scores, *features)
