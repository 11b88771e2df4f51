"""Drawn belts, with slabs laid on them as a camera would see them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from station.imaging.outline import Corners, corners_of, onto
from station.imaging.pictures import Frame, as_frame
from station.imaging.prepare import Size

VIEW: Size = (1280, 880)
DARKENED = 0.45
# Black, green and blue rubber; white, cream and grey plastic.
_DARK = ((28, 28, 30), (48, 50, 50), (45, 62, 30), (80, 48, 28))
_LIGHT = ((215, 215, 215), (185, 205, 215), (185, 185, 180))


@dataclass(frozen=True)
class Laid:
    slab: Frame
    middle: tuple[float, float]
    degrees: float = 0
    scale: float = 1

    @property
    def corners(self) -> Corners:
        height, width = self.slab.shape[:2]
        turn = cv2.getRotationMatrix2D((0, 0), self.degrees, self.scale)[:, :2]
        centred = corners_of((width, height)) - ((width - 1) / 2, (height - 1) / 2)
        return np.asarray(centred @ turn.T + self.middle, np.float32)


def anywhere(slab: Frame, rng: Generator, view: Size = VIEW, scale: float = 1) -> Laid:
    """Turned by up to 10 degrees, and shifted as far as it stays wholly in view."""
    degrees = rng.uniform(-10, 10)
    reach = Laid(slab, (0, 0), degrees, scale).corners.max(axis=0) + 4
    x, y = rng.uniform(reach, view - reach)
    return Laid(slab, (x, y), degrees, scale)


def draw_belt(dark: bool, rng: Generator, view: Size = VIEW) -> Frame:
    """With a weave, ribs, streaks of wear, dust and chips, under uneven light."""
    width, height = view
    colours = _DARK if dark else _LIGHT
    ribs = rng.uniform(0, 0.15 if dark else 0.05) * np.sin(np.arange(width) * rng.uniform(0.1, 0.8))
    streaks = cv2.resize(rng.standard_normal((60, 3), np.float32), view, interpolation=cv2.INTER_CUBIC)
    weave = cv2.resize(rng.standard_normal((height // 4, width // 4), np.float32), view)
    shade = (1 + ribs.astype(np.float32) + (0.08 if dark else 0.025) * (streaks + weave)) * uneven_light(
        rng, 0.25, view
    )
    belt = cv2.merge([cv2.convertScaleAbs(shade, alpha=level) for level in colours[rng.integers(len(colours))]])
    for x, y, radius in rng.integers((0, 0, 1), (width, height, 6), (12, 3)).tolist():
        cv2.circle(belt, (x, y), radius, (170,) * 3 if dark else (70,) * 3, -1)
    return as_frame(belt)


def uneven_light(rng: Generator, depth: float, view: Size = VIEW) -> NDArray[np.float32]:
    """1 under the lamp, and less by `depth` in the furthest corner."""
    y, x = np.indices((16, 16), np.float32) / 15 - rng.uniform(0.2, 0.8, (2, 1, 1)).astype(np.float32)
    distance = x**2 + y**2
    return np.asarray(cv2.resize(1 - depth * distance / distance.max(), view), np.float32)


def lay(belt: Frame, slabs: Sequence[Laid]) -> Frame:
    frame, view = belt, (belt.shape[1], belt.shape[0])
    for laid in slabs:
        back, flags = onto(laid.corners, (laid.slab.shape[1], laid.slab.shape[0])), cv2.WARP_INVERSE_MAP
        stone = cv2.warpPerspective(
            laid.slab, back, view, flags=flags | cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        cover = cv2.warpPerspective(
            np.ones(laid.slab.shape[:2], np.float32), back, view, flags=flags | cv2.INTER_LINEAR
        )
        frame = as_frame(cv2.blendLinear(stone, frame, cover, 1 - cover))
    return frame


def lit(frame: Frame, light: NDArray[np.float32], tint: Sequence[float] = (1, 1, 1)) -> Frame:
    return as_frame(cv2.multiply(frame, cv2.merge([light * share for share in tint]), dtype=cv2.CV_8U))


def darkened(slab: Frame) -> Frame:
    """A dark stone with the same pattern, for a light belt."""
    return as_frame(cv2.convertScaleAbs(slab, alpha=DARKENED))
