"""From a rough rectangle to a slab's exact corners, by measuring each side in the full frame."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from station.imaging.pictures import Frame, as_frame

Corners = NDArray[np.float32]
"""Four rows of x and y, clockwise, starting at the corner that becomes the top left."""

_ALONG = np.linspace(0.06, 0.94, 24, dtype=np.float32)
# Across a side, from the belt inwards, in units of the rough rectangle's accuracy.
_STRIDE = 0.2
_ACROSS = np.arange(-16, 17, dtype=np.float32) * np.float32(_STRIDE)
_SPAN = 3
_NEXT, _BEFORE = np.array([1, 2, 3, 0]), np.array([3, 0, 1, 2])
# The rest of a side may be chipped, or veined as dark as the belt.
_LEAST_SEEN = 0.65
_FAINTEST = 6
# A square tile must not be turned one way or the other by a pixel's error.
_UPRIGHT = 1.05


class Contrast(NamedTuple):
    """How stone is told from belt: in one colour, turned over for a light belt so that stone is the higher."""

    channel: int
    dark_belt: bool
    belt: float
    threshold: float


def levels(picture: Frame, channel: int, dark_belt: bool) -> NDArray[np.uint8]:
    return as_frame(cv2.extractChannel(picture if dark_belt else ~picture, channel))


def measure_corners(frame: Frame, rough: Corners, accuracy: float, contrast: Contrast) -> Corners | None:
    """None unless all four sides are straight and sharp. The corners lie just inside the stone.

    `accuracy` is that of `rough`, in pixels.
    """
    sides = rough[_NEXT] - rough
    inwards = sides[:, ::-1] * np.array([-1, 1], np.float32) * accuracy / np.linalg.norm(sides, axis=1, keepdims=True)
    starts = rough[:, None] + _ALONG[:, None] * sides[:, None]
    x, y = (
        (starts[..., axis, None] + _ACROSS * inwards[:, axis, None, None]).reshape(4 * len(_ALONG), -1)
        for axis in (0, 1)
    )
    sampled = as_frame(cv2.remap(frame, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    profiles = cv2.boxFilter(levels(sampled, contrast.channel, contrast.dark_belt), cv2.CV_32F, (3, 1))
    # Only a rise that starts from the belt is an edge.
    rises = (profiles[:, _SPAN:] - profiles[:, :-_SPAN]) * (profiles[:, :-_SPAN] < contrast.threshold)
    steepest = rises.max(axis=1, keepdims=True)
    # The outermost strong rise, because a vein just inside the edge can be stronger than the edge.
    first = (rises >= 0.6 * steepest).argmax(axis=1)[:, None]
    places = np.arange(rises.shape[1])
    weights = np.maximum(rises - 0.3 * steepest, 0) * (np.abs(places - first - 1) <= _SPAN) + 1e-6
    depths = (_ACROSS[0] + _STRIDE * (weights @ places / weights.sum(axis=1) + _SPAN / 2)).reshape(4, -1)
    sharp = (steepest >= max(_FAINTEST, 0.3 * (contrast.threshold - contrast.belt))).reshape(4, -1)

    # The median slope and offset ignore chips and veins, and least squares then use all the other points.
    half = len(_ALONG) // 2
    slopes = _middle(depths[:, half:] - depths[:, :half]) / (_ALONG[half] - _ALONG[0])
    errors = depths - slopes * _ALONG
    seen = sharp & (np.abs(errors - _middle(errors)) <= 0.6)
    count = seen.sum(axis=1, keepdims=True)
    if count.min() < _LEAST_SEEN * len(_ALONG):
        return None
    spread = (_ALONG - (seen * _ALONG).sum(axis=1, keepdims=True) / count) * seen
    slopes = (spread * depths).sum(axis=1, keepdims=True) / (spread**2).sum(axis=1, keepdims=True)
    # Inside nearly every point and the blur of the edge, so that no belt shows even where a lens bows the side.
    offsets = np.sort(np.where(seen, depths - slopes * _ALONG, -np.inf))[:, -3:-2] + 0.8 / accuracy

    points, ways = rough + offsets * inwards, sides + slopes * inwards
    before, before_ways = points[_BEFORE], ways[_BEFORE]
    return np.asarray(points + ways * _cross(before - points, before_ways) / _cross(ways, before_ways), np.float32)


def lying(corners: Corners) -> Corners:
    """Clockwise corners, started so that the slab is turned least, and an upright one clockwise onto its side."""
    sides = corners[_NEXT] - corners
    lengths = np.linalg.norm(sides, axis=1)
    top = int((sides[:, 0] / lengths).argmax())
    return np.roll(corners, int(lengths[top - 1] > _UPRIGHT * lengths[top]) - top, axis=0)


def onto(corners: Corners, size: tuple[int, int]) -> NDArray[np.float64]:
    """The perspective transform from the frame to a picture of this size that the slab fills."""
    return np.asarray(cv2.getPerspectiveTransform(corners, corners_of(size)), np.float64)


def corners_of(size: tuple[int, int]) -> Corners:
    """The outer corners of a picture, whose first pixel has its middle at 0."""
    return np.array([(0, 0), (size[0], 0), size, (0, size[1])], np.float32) - np.float32(0.5)


def _middle(rows: NDArray[np.floating]) -> NDArray[np.floating]:
    # A tenth of np.median's time.
    return np.sort(rows)[:, rows.shape[1] // 2, None]


def _cross(a: NDArray[np.floating], b: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray(a[:, :1] * b[:, 1:] - a[:, 1:] * b[:, :1])
