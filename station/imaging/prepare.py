"""Any frame to the picture that members see. Training and the line both come through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from station.config import AUTO, Framing
from station.errors import InputError
from station.imaging.calibration import load_calibration
from station.imaging.finding import SlabError, find_slab
from station.imaging.outline import Corners, corners_of, onto
from station.imaging.pictures import Frame, as_frame

Size = tuple[int, int]
"""Width and height, in pixels."""

Step = Literal["box-blur", "gaussian-blur", "erode", "level-light"]

SIZE: Size = (1024, 512)
CAMERA_SIZE: Size = (1032, 532)
"""The frame of a MarbleVision machine, which drawn slabs and timings imitate."""

# These steps take under a millisecond each, and OpenCV's pool would spin on the cores that the members need next.
cv2.setNumThreads(1)


def resize(frame: Frame, size: Size) -> Frame:
    """Halve while that is possible, then interpolate: free of aliasing like INTER_AREA, and several times quicker."""
    while True:
        height, width = frame.shape[:2]
        half = (width // 2 if width >= 2 * size[0] else width, height // 2 if height >= 2 * size[1] else height)
        if half == (width, height):
            return frame if half == size else as_frame(cv2.resize(frame, size))
        frame = as_frame(cv2.resize(frame, half))


def level_light(picture: Frame) -> Frame:
    """Divide by a blurred copy, which takes out uneven light and a colour cast. Even stone becomes mid grey."""
    light = cv2.GaussianBlur(resize(picture, (32, 16)), (0, 0), 1.5)
    return as_frame(cv2.divide(picture, cv2.resize(light, picture.shape[1::-1]), scale=128))


_STEPS: dict[Step, Callable[[Frame], object]] = {
    # The first three, in this order, are Karaali and Eminagaoglu's filters.
    "box-blur": lambda picture: cv2.blur(picture, (5, 5)),
    "gaussian-blur": lambda picture: cv2.GaussianBlur(picture, (15, 15), 2),
    "erode": lambda picture: cv2.erode(picture, cv2.getStructuringElement(cv2.MORPH_RECT, (4, 4))),
    "level-light": level_light,
}


def apply_steps(picture: Frame, steps: Sequence[Step]) -> Frame:
    for step in steps:
        picture = as_frame(_STEPS[step](picture))
    return picture


@dataclass(frozen=True)
class Placed:
    """Where the slab is in a frame."""

    view: Frame
    """The cropped frame, with its light evened out."""
    origin: tuple[int, int]
    """Of the view, in the frame."""
    corners: Corners | None
    """In the view. None if the whole view stands for the slab."""
    flaw: str | None = None
    """Why the view does not show one whole slab."""

    @property
    def outline(self) -> Corners:
        """The corners in the view that become those of `fitted`."""
        if self.corners is not None:
            return self.corners
        height, width = self.view.shape[:2]
        return np.roll(corners_of((width, height)), int(height > width), axis=0)

    @property
    def outline_in_frame(self) -> Corners:
        return self.outline + np.array(self.origin, np.float32)

    def fitted(self, size: Size = SIZE) -> Frame:
        """The slab alone, straight and on its side."""
        if self.corners is not None:
            return _straighten(self.view, self.corners, size)
        if self.view.shape[0] > self.view.shape[1]:
            return as_frame(cv2.rotate(resize(self.view, (size[1], size[0])), cv2.ROTATE_90_CLOCKWISE))
        return resize(self.view, size)


def _straighten(view: Frame, corners: Corners, size: Size) -> Frame:
    # A slab of over twice the size is taken at a multiple of it, for `resize` to halve without aliasing.
    lengths = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    width, height = (side << max(0, int(np.log2(length / side))) for side, length in zip(size, lengths, strict=True))
    large = cv2.warpPerspective(view, onto(corners, (width, height)), (width, height), borderMode=cv2.BORDER_REPLICATE)
    return resize(as_frame(large), size)


def place(frame: Frame, framing: Framing = AUTO) -> Placed:
    """Crop, even out the light, and look for the slab. A frame that the settings do not fit is an InputError."""
    if frame.ndim != 3 or frame.shape[2] != 3 or frame.dtype != "uint8" or frame.size == 0:
        raise InputError(f"The frame holds {frame.shape} of {frame.dtype}, not 8-bit colour. Check the pixel format.")
    height, width = frame.shape[:2]
    crop = framing.crop
    x, y, right, bottom = (crop.x, crop.y, crop.x + crop.width, crop.y + crop.height) if crop else (0, 0, width, height)
    if right > width or bottom > height:
        raise InputError(
            f"The crop ends at {right}x{bottom}, outside the {width}x{height} frame. "
            "Correct the crop or the camera's frame size."
        )
    part = (slice(y, bottom), slice(x, right))
    view = load_calibration(framing.calibration).correct(frame, part) if framing.calibration else frame[part]
    try:
        return Placed(view, (x, y), find_slab(view, framing.belt))
    except SlabError as error:
        return Placed(view, (x, y), None, str(error))


def fit(frame: Frame, framing: Framing = AUTO, size: Size = SIZE) -> Frame:
    """The slab alone, at this size. A frame that does not show one whole slab is a SlabError."""
    placed = place(frame, framing)
    if placed.flaw:
        raise SlabError(placed.flaw)
    return placed.fitted(size)


class Views:
    """One slab at the sizes that the checks and the members ask for, each made once."""

    def __init__(self, fitted: Frame, steps: Sequence[Step] = ()) -> None:
        self.plain = fitted
        """Before the bundle's steps, which would hide a failed lamp or a blurred lens from the checks."""
        self.picture = apply_steps(fitted, steps)
        self._made: dict[tuple[Size, tuple[Step, ...]], Frame] = {}

    def at(self, size: Size, steps: tuple[Step, ...] = ()) -> Frame:
        """The prepared picture at a member's size, after that member's own steps."""
        if (size, steps) not in self._made:
            self._made[size, steps] = apply_steps(self.at(size), steps) if steps else resize(self.picture, size)
        return self._made[size, steps]


def prepare(frame: Frame, steps: Sequence[Step] = (), framing: Framing = AUTO) -> Views:
    return Views(fit(frame, framing), steps)
