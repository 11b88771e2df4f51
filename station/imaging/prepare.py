"""Any frame to the picture that members see. Training and the line both come through here."""

from collections.abc import Callable, Sequence
from typing import Literal

import cv2

from station.config import Crop
from station.errors import InputError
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


def fit(frame: Frame, crop: Crop | None = None, size: Size = SIZE) -> Frame:
    """Cut out the slab, turn it on its side if it is upright, and resize it."""
    if frame.ndim != 3 or frame.shape[2] != 3 or frame.dtype != "uint8" or frame.size == 0:
        raise InputError(f"The frame holds {frame.shape} of {frame.dtype}, not 8-bit colour. Check the pixel format.")
    if crop is not None:
        height, width = frame.shape[:2]
        if crop.x + crop.width > width or crop.y + crop.height > height:
            raise InputError(
                f"The crop ends at {crop.x + crop.width}x{crop.y + crop.height}, outside the {width}x{height} frame. "
                "Correct the crop or the camera's frame size."
            )
        frame = frame[crop.y : crop.y + crop.height, crop.x : crop.x + crop.width]
    if frame.shape[0] > frame.shape[1]:
        return as_frame(cv2.rotate(resize(frame, (size[1], size[0])), cv2.ROTATE_90_CLOCKWISE))
    return resize(frame, size)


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


def prepare(frame: Frame, steps: Sequence[Step] = (), crop: Crop | None = None) -> Views:
    return Views(fit(frame, crop), steps)
