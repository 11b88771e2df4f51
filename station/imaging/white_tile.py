"""Measures the light on a picture of a white tile."""

import cv2
import numpy as np

from station.config import Framing
from station.errors import InputError
from station.imaging.calibration import MOST_GAIN, Calibration
from station.imaging.finding import SlabError
from station.imaging.outline import corners_of, onto
from station.imaging.pictures import Frame
from station.imaging.prepare import place

_SEEN = (256, 128)
_GRID = (128, 96)
# In pixels of `_SEEN`. Light changes more slowly than this, and a pattern more quickly.
_SMOOTH = 6
_BURNT_OUT, _MOST_BURNT = 250, 0.002
_DARKEST = 100
_LEAST_COVERED = 0.3
# Departures from the smooth light: the usual one, and the worst.
_MOST_PATTERN, _MOST_SPOT = 0.012, 0.08


def measure_light(frame: Frame, framing: Framing) -> Calibration:
    """Beyond a tile that does not fill the view, the light is taken to be as at its edge."""
    # The tile need not be of the stone's shade, and may fill the view, so the belt setting does not bind it.
    placed = place(frame, Framing(crop=framing.crop))
    if placed.flaw:
        raise SlabError(f"The tile is not usable ({placed.flaw}). Lay one tile wholly in view, or fill the view.")
    height, width = placed.view.shape[:2]
    if cv2.contourArea(placed.outline) < _LEAST_COVERED * height * width:
        raise InputError(f"The tile covers under {_LEAST_COVERED:.0%} of the view. Use a larger one, or set a crop.")
    tile = placed.fitted(_SEEN).astype(np.float32)
    if (tile.max(axis=2) >= _BURNT_OUT).mean() > _MOST_BURNT:
        raise InputError("The tile is burnt out in places. Shorten the exposure, or use a matt, greyer tile.")

    # Mirrored through the edge's own level, so that a slope goes on and the edge is not flattened.
    reach = 3 * _SMOOTH
    padded = np.pad(cv2.blur(tile, (3, 3)), ((reach, reach), (reach, reach), (0, 0)), "reflect", reflect_type="odd")
    light = np.maximum(cv2.GaussianBlur(padded, (0, 0), _SMOOTH)[reach:-reach, reach:-reach], 1)
    if light.max() < _DARKEST:
        raise InputError(f"The tile is too dark (level {light.max():.0f} of 255). Check the lamp and the exposure.")
    departures = np.abs(cv2.blur(tile.mean(axis=2) / light.mean(axis=2), (2, 2)) - 1)
    if departures.mean() > _MOST_PATTERN or departures.max() > _MOST_SPOT:
        raise InputError("The tile shows a pattern or a spot. Use a plain white one, and clean it and the lens.")
    gains = light.max() / light
    if gains.max() > MOST_GAIN:
        raise InputError(
            f"The dimmest colour or place is {gains.max():.1f} times darker than the brightest, and {MOST_GAIN:.0f} is "
            "the limit. Even out the lamps, set the camera's white balance, or crop the dark corners away."
        )
    size = (frame.shape[1], frame.shape[0])
    grid_to_tile = onto(placed.outline_in_frame, _SEEN) @ np.linalg.inv(onto(corners_of(size), _GRID))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    grid = cv2.warpPerspective(gains, grid_to_tile, _GRID, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Calibration(size, np.clip(grid, 1, MOST_GAIN).astype(np.float32))
