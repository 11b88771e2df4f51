"""Whether a frame shows a belt, and where the slab lies on it.

Brightness alone cannot tell, since stone has dark veins, shaded ends and highlights. What marks a belt is that it
meets the stone in long, straight, sharp edges.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from station.config import Belt
from station.errors import InputError
from station.imaging.outline import Contrast, Corners, levels, lying, measure_corners, onto
from station.imaging.pictures import Frame

CUT_OFF = "cut off: the slab is not wholly in view"
TWO_SLABS = "two slabs: more than one is in view"
NO_SLAB = "no slab: empty belt, lamp failure, or stone too like the belt"
NO_OUTLINE = "no outline: a broken slab, slabs that touch, or too little contrast with the belt"
REASONS = (CUT_OFF, TWO_SLABS, NO_SLAB, NO_OUTLINE)

# The search works on a thumbnail of about this many pixels.
_PIXELS = 16_000
# Shares of the view. A smaller piece is a chip or a stain.
_LEAST_SLAB, _LEAST_PIECE = 0.04, 0.01
# So much of the view, beyond one sharp edge, is no mere dark margin.
_WIDE = 0.15
# Thresholds to try, from the belt's level (0) to Otsu's (1). A low one keeps a slab's shaded end.
_LEVELS = (0.6, 0.3, 1.0, 1.4)
_FAINTEST = 10
_BURNT_OUT = 252
_NEAR = np.ones((3, 3), np.uint8)
_CRACK = np.ones((5, 5), np.uint8)

_Grey = NDArray[Any]
_Contour = NDArray[Any]


class SlabError(InputError):
    """The frame does not show exactly one whole slab. The message is one of `REASONS`."""


def find_slab(frame: Frame, belt: Belt = "auto") -> Corners | None:
    """The slab's corners, or None for a picture that is already cut to the slab."""
    if belt == "none":
        return None
    small = _thumbnail(frame)
    if small is None or (channel := _clearest_channel(small)) is None:
        if belt == "auto":
            return None
        raise SlabError(NO_SLAB)
    grey = cv2.extractChannel(small, channel)
    dark_belt = belt == "dark" or (belt == "auto" and _middle(_rim(grey)) < cv2.mean(grey)[0])
    stone = levels(small, channel, dark_belt)

    split, rim = cv2.threshold(stone, 0, 1, cv2.THRESH_OTSU)[0], _rim(stone)
    floor = _middle(rim[rim <= max(split, rim.min())])
    masks = []
    for level in _LEVELS:
        contrast = Contrast(channel, dark_belt, floor, floor + level * max(split - floor, _FAINTEST))
        masks.append(mask := cv2.threshold(stone, contrast.threshold, 1, cv2.THRESH_BINARY)[1])
        # Most cut pictures end here: a whole slab has belt all round it.
        if belt == "auto" and np.count_nonzero(rim > contrast.threshold) > 0.3 * len(rim):
            continue
        if (corners := _outline(frame, mask, contrast)) is not None:
            if belt == "auto" and min(cv2.mean(small, mask)[:3]) >= _BURNT_OUT:
                return None  # A highlight.
            return lying(corners)
    if belt == "auto" and not any(_shows_belt(grey, mask) for mask in masks[::2]):
        return None
    raise SlabError(_why_not(masks[0] if belt != "auto" or _shows_belt(grey, masks[0]) else masks[2]))


def _thumbnail(frame: Frame) -> _Grey | None:
    height, width = frame.shape[:2]
    scale = min(1, (_PIXELS / (height * width)) ** 0.5)
    columns, rows = round(width * scale), round(height * scale)
    if min(columns, rows) < 32:
        return None
    # Four pixels stand for each cell, so the cost does not grow with the frame.
    sampled = cv2.resize(frame, (2 * columns, 2 * rows), interpolation=cv2.INTER_NEAREST_EXACT)
    return cv2.resize(sampled, (columns, rows))


def _clearest_channel(small: _Grey) -> int | None:
    """The colour in which edges are strongest. None if there are too few for a slab, as in most cut pictures."""
    plain = cv2.medianBlur(small, 5)
    excess = cv2.addWeighted(cv2.dilate(plain, _NEAR), 1, cv2.erode(plain, _NEAR), -1.2, -10)
    channel = int(np.argmax(cv2.sumElems(excess)[:3]))
    return channel if np.count_nonzero(excess[..., channel]) >= min(small.shape[:2]) else None


def _outline(frame: Frame, mask: _Grey, contrast: Contrast) -> Corners | None:
    """The rectangle that all the stone makes together, if it makes one."""
    # Closed, so that a crack does not part a strip from the slab. Opened, so that scratches on the belt go.
    padded = cv2.copyMakeBorder(mask, 4, 4, 4, 4, cv2.BORDER_CONSTANT, value=(0,))
    bodies = _pieces(cv2.morphologyEx(cv2.morphologyEx(padded, cv2.MORPH_OPEN, _NEAR), cv2.MORPH_CLOSE, _CRACK))
    if not bodies:
        return None
    (x, y), (across, down), angle = cv2.minAreaRect(np.concatenate(bodies))
    area = (across + 1) * (down + 1)
    if area < _LEAST_SLAB * mask.size or sum(map(cv2.contourArea, bodies)) < 0.75 * area:
        return None
    rough = np.asarray(cv2.boxPoints(((x - 4, y - 4), (across + 0.5, down + 0.5), angle)), np.float32)
    size = np.array(frame.shape[1::-1], np.float32)
    scale = np.asarray(size / mask.shape[::-1], np.float32)
    if (corners := measure_corners(frame, _scaled(rough, scale), float(scale[0]), contrast)) is None:
        return None
    if (corners < -scale).any() or (corners > size + scale).any():
        raise SlabError(CUT_OFF)
    if _has_gap(mask, _scaled(corners, np.reciprocal(scale))):
        raise SlabError(TWO_SLABS)
    return corners


def _scaled(corners: Corners, scale: NDArray[np.floating]) -> Corners:
    return np.asarray((corners + 0.5) * scale - 0.5, np.float32)


def _has_gap(mask: _Grey, corners: Corners) -> bool:
    """Two slabs in line make one rectangle too. Unlike a crack, the gap between them is straight."""
    for start in (corners, corners[[1, 2, 3, 0]]):
        cells = (2 * round(float(np.linalg.norm(start[1] - start[0]))), 20)
        strip = cv2.warpPerspective(mask, onto(start, cells), cells, flags=cv2.INTER_NEAREST).sum(axis=0)
        gaps = np.flatnonzero(strip <= 1)
        if gaps.size and min(strip[: gaps[-1]].sum(), strip[gaps[0] :].sum()) > 0.05 * strip.sum():
            return True
    return False


def _shows_belt(grey: _Grey, mask: _Grey) -> bool:
    """Whether the mask's edges are those of slabs. The fewer they are, the more of the view they must part off."""
    share = min(stone := cv2.countNonZero(mask) / mask.size, 1 - stone)
    if share < _LEAST_SLAB:
        return False
    ratios = [ratio for piece in _pieces(mask) for ratio in _straight_edges(grey, piece)]
    if sum(ratio >= 1.2 for ratio in ratios) >= (3 if share >= _WIDE else 4):
        return True
    if not any(ratio >= 1.5 for ratio in ratios):
        return False
    # A small block is a slab's corner, whereas a small strip is a vein or a dark edge.
    side = round(0.2 * min(mask.shape))
    block = cv2.erode(mask, np.ones((side, side), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return share >= _WIDE or (stone < _WIDE and bool(block.any()))


def _straight_edges(grey: _Grey, piece: _Contour) -> list[float]:
    """For each long side of a piece that is a sharp step, the ratio of the levels beside it."""
    points = cv2.approxPolyDP(piece, 1.5, True)[:, 0].astype(np.float32)
    ways = np.roll(points, -1, axis=0) - points
    lengths = np.linalg.norm(ways, axis=1)
    long = lengths >= 0.35 * min(grey.shape)
    if not long.any():
        return []
    normals = ways[long, ::-1] * np.array([-1, 1], np.float32) / lengths[long, None]
    along = points[long, None] + np.linspace(0.1, 0.9, 12, dtype=np.float32)[:, None] * ways[long, None]
    places = along[:, :, None] + np.array([-6, -2, 2, 6], np.float32)[:, None] * normals[:, None, None]
    levels = cv2.remap(grey, places.reshape(-1, 4, 2), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    logs = np.log(levels + np.float32(10)).reshape(len(normals), -1, 4)
    near, far = logs[..., 2] - logs[..., 1], logs[..., 3] - logs[..., 0]
    sign = np.sign(near.sum(axis=1, keepdims=True))
    near, far = np.sort(near * sign)[:, 3], np.sort(far * sign)[:, 3]
    # Beyond a vein the stone is as before, and a shadow goes on deepening.
    ratios = np.exp(np.minimum(near, far))
    highlight = (logs.mean(axis=1).max(axis=1) >= np.log(_BURNT_OUT + 10)) & (ratios < 2)
    return list(ratios[(near >= 0.7 * far) & ~highlight].tolist())


def _why_not(mask: _Grey) -> str:
    height, width = mask.shape
    pieces = _pieces(cv2.morphologyEx(mask, cv2.MORPH_OPEN, _NEAR))
    boxes = [cv2.boundingRect(piece) for piece in pieces]
    whole = [x > 0 and y > 0 and x + across < width and y + down < height for x, y, across, down in boxes]
    if pieces and not any(whole):
        return CUT_OFF
    if sum(map(cv2.contourArea, pieces)) < _LEAST_SLAB * mask.size:
        return NO_SLAB
    bodies = _pieces(cv2.morphologyEx(cv2.morphologyEx(mask, cv2.MORPH_OPEN, _NEAR), cv2.MORPH_CLOSE, _CRACK))
    return TWO_SLABS if len(bodies) > 1 else NO_OUTLINE if all(whole) else CUT_OFF


def _pieces(mask: _Grey) -> Sequence[_Contour]:
    contours = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [contour for contour in contours if cv2.contourArea(contour) >= _LEAST_PIECE * mask.size]


def _rim(grey: _Grey) -> _Grey:
    return np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])


def _middle(levels: _Grey) -> float:
    return float(np.sort(levels)[len(levels) // 2])
