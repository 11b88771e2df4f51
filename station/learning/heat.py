"""A map of what drove a grade. It asks the members only for their votes, so it works with any network.

The slab is blurred until no pattern is left. One window at a time is then shown as it is, and a window is hot
if it alone moves the votes towards the grade. Hiding windows instead would miss a crack that has a twin.
"""

import time
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from station.config import Framing
from station.grading.familiarity import Floats
from station.grading.grader import Cancel, Grader
from station.grading.store import Store
from station.imaging.outline import Corners, onto
from station.imaging.pictures import Frame, as_frame, read_picture
from station.imaging.prepare import SIZE, Views, place, resize

# Columns and rows of cells. A window is two cells each way.
_FINE, _COARSE = (16, 8), (10, 5)
# A bundle that takes more processor time than this for one picture gets the coarse map.
_SLOW_S = 0.2
_GLOW = (0, 90, 255)
_STRONGEST = 0.6
# In log odds. Rounding noise must not be stretched into a map.
_FAINTEST = 0.01


def heat_picture(state_dir: Path, model: str, picture: Path, grade: str, framing: Framing) -> bytes:
    """The whole frame as a JPEG, with the heat over it."""
    frame = read_picture(picture)
    placed = place(frame, framing)
    heat = heat_map(Grader(Store(state_dir).open(model), "cpu"), placed.fitted(), grade)
    return cv2.imencode(".jpg", overlay(frame, heat, placed.outline_in_frame))[1].tobytes()


def heat_map(grader: Grader, fitted: Frame, grade: str) -> Floats:
    """From 0 to 1, for each cell of a prepared picture."""
    blank = cv2.resize(cv2.GaussianBlur(resize(fitted, (128, 64)), (0, 0), 4), SIZE)
    place = grader.bundle.grades.index(grade)
    _lean(grader, fitted, place)  # The first run is slow.
    started = time.process_time()
    _lean(grader, fitted, place)
    columns, rows = _COARSE if time.process_time() - started > _SLOW_S else _FINE

    leans, windows = np.zeros((2, rows, columns))
    for row, column in product(range(rows - 1), range(columns - 1)):
        window = np.zeros((rows, columns), np.float32)
        window[row : row + 2, column : column + 2] = 1
        # A hard edge would look like a crack.
        soft = cv2.resize(cv2.GaussianBlur(window.repeat(4, 0).repeat(4, 1), (0, 0), 0.8), SIZE)
        leans += window * _lean(grader, as_frame(cv2.blendLinear(fitted, blank, soft, 1 - soft)), place)
        windows += window
    heat = leans / windows
    heat -= np.median(heat)
    return np.asarray(np.clip(heat / max(heat.max(), _FAINTEST), 0, 1), np.float32)


def overlay(frame: Frame, heat: Floats, outline: Corners) -> Frame:
    """Undo the cutting and turning, so that the heat lies where the camera saw it."""
    size = (SIZE[0] // 2, SIZE[1] // 2)
    smooth = _STRONGEST * np.clip(cv2.resize(heat, size, interpolation=cv2.INTER_CUBIC), 0, 1)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    share = cv2.warpPerspective(smooth, onto(outline, size), frame.shape[1::-1], flags=flags)
    return as_frame(cv2.blendLinear(np.full_like(frame, _GLOW), frame, share, 1 - share))


def _lean(grader: Grader, picture: Frame, place: int) -> float:
    """The members' mean log odds for a grade, which unlike a probability do not level off when it is certain."""
    views = Views(picture, grader.bundle.manifest.steps)
    votes = np.nan_to_num([member.run(views, Cancel()).probabilities for member in grader.members])
    logs = np.log(np.clip(votes.astype(float), 1e-30, 1))
    return float((logs[:, place] - np.delete(logs, place, axis=1).mean(axis=1)).mean())
