"""The prepared picture as the numbers that a member's entry asks for."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from station.grading.familiarity import Floats
from station.grading.manifest import MemberEntry, Scaling
from station.imaging.prepare import Views

_Rgb = tuple[float, float, float]
# What to subtract from red, green and blue, and what to divide them by.
SCALINGS: dict[Scaling, tuple[_Rgb, _Rgb]] = {
    "0..255": ((0, 0, 0), (1, 1, 1)),
    "0..1": ((0, 0, 0), (255, 255, 255)),
    "-1..1": ((127.5, 127.5, 127.5), (127.5, 127.5, 127.5)),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "caffe": ((123.68, 116.779, 103.939), (1, 1, 1)),
}


def scaling_of(entry: MemberEntry) -> Floats:
    """What to subtract and what to divide by, in the order of the member's colours."""
    return np.array(SCALINGS[entry.scaling], np.float32)[:, :: 1 if entry.colours == "RGB" else -1]


def as_bytes(entry: MemberEntry) -> MemberEntry:
    """The entry of a member that takes the picture just as preparation leaves it."""
    return entry.model_copy(update={"layout": "NHWC", "colours": "BGR", "scaling": "0..255"})


def feed(views: Views, entry: MemberEntry, pixel_type: str) -> NDArray[Any]:
    """A batch of one picture, as the member's entry describes it."""
    picture: NDArray[Any]
    if entry.pose == "upright":
        picture = cv2.rotate(views.at(entry.size[::-1], entry.steps), cv2.ROTATE_90_COUNTERCLOCKWISE)
    else:
        picture = views.at(entry.size, entry.steps)
    if entry.colours == "RGB":
        picture = cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
    if entry.scaling != "0..255":
        # A table of the 256 levels is several times quicker than the arithmetic on every pixel.
        mean, spread = scaling_of(entry)
        levels = (np.arange(256, dtype=np.float32)[None, :, None] - mean) / spread
        picture = cv2.LUT(picture, levels)
    if entry.layout == "NCHW":
        picture = picture.transpose(2, 0, 1)
    return np.ascontiguousarray(picture[None], pixel_type)
