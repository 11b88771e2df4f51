"""Drawn slabs, for the demo and the drills. They look like veined marble, but say nothing about real stone.

Grade A has even veins, B has cracks across them, and C has open fractures that displace them.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from station.errors import InputError
from station.imaging.pictures import Frame, as_frame
from station.imaging.prepare import CAMERA_SIZE

GRADES = ("A", "B", "C")
WIDTH, HEIGHT = CAMERA_SIZE

# The stone is drawn at half size, which is four times quicker and softens it as a lens would.
_W, _H = WIDTH // 2, HEIGHT // 2
_VEIN_ROWS = 1024
_Field = NDArray[np.float32]


def draw_slab(grade: str, seed: int) -> Frame:
    """The same grade and seed always give the same slab."""
    rng = np.random.default_rng([GRADES.index(grade), seed % 2**64])
    rows, columns = np.indices((_H, _W), np.float32)
    bed = rows + rng.uniform(-0.2, 0.2) * columns + 7 * _clouds(rng, 4) + 2 * _clouds(rng, 14) + 0.6 * _clouds(rng, 60)
    flaws = np.zeros((_H, _W), np.uint8)
    if grade == "B":
        for _ in range(rng.integers(3, 6)):
            _scratch(flaws, _crack(rng), int(rng.integers(110, 160)), 1)
    if grade == "C":
        for _ in range(rng.integers(2, 4)):
            crack = _crack(rng)
            bed += (columns > crack[:, None]) * np.float32(rng.uniform(15, 45))
            _scratch(flaws, crack, int(rng.integers(130, 180)), int(rng.integers(4, 7)))

    veins = _veins(rng)[(2 * bed).astype(np.int32) % _VEIN_ROWS] * (1 + 0.3 * _clouds(rng, 9))
    shade = (1 - veins + 0.015 * _clouds(rng, 30) + 0.012 * _clouds(rng, 170)) * (1 - flaws / np.float32(255))
    light = rng.uniform(200, 225) * (1 + 0.02 * _clouds(rng, 3))
    tint = np.array([0.96, 0.985, 1.0]) + rng.uniform(-0.012, 0.012, 3)
    stone = cv2.merge([cv2.convertScaleAbs(shade * light, alpha=share) for share in tint])
    return _with_grain(as_frame(cv2.resize(stone, (WIDTH, HEIGHT))), rng)


def draw_data(folder: Path, per_grade: int, seed: int) -> None:
    """Write drawn slabs into one subfolder a grade, as `station train` reads them."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Give a new folder, so that drawn and real slabs never mix.")
        for grade in GRADES:
            (folder / grade).mkdir(parents=True)
            for number in range(seed, seed + per_grade):
                cv2.imencode(".jpg", draw_slab(grade, number))[1].tofile(folder / grade / f"drawn-{number}.jpg")
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Give another folder.") from None


def _clouds(rng: Generator, across: int, size: tuple[int, int] = (_W, _H)) -> _Field:
    """Smooth noise of about unit strength, with so many bumps across."""
    bumps = rng.standard_normal((across // 2 + 1, across), np.float32)
    return np.asarray(cv2.resize(bumps, size, interpolation=cv2.INTER_CUBIC), np.float32)


def _veins(rng: Generator) -> _Field:
    """How dark the bed is at each depth: broad bands, and thin lines among them."""
    depths = np.arange(_VEIN_ROWS)
    broad, middle, thin = (
        np.interp(depths, np.linspace(0, _VEIN_ROWS, knots), rng.random(knots)) for knots in (24, 90, 300)
    )
    return np.asarray(0.14 * broad**2 + 0.2 * middle**3 + 0.14 * thin**4, np.float32)


def _crack(rng: Generator) -> _Field:
    """The column at which a crack crosses each row."""
    wander = np.cumsum(rng.normal(rng.uniform(-0.4, 0.4), 0.9, _H))
    return np.asarray(rng.uniform(0.12, 0.88) * _W + wander - wander.mean(), np.float32)


def _scratch(flaws: NDArray[np.uint8], crack: _Field, depth: int, width: int) -> None:
    points = np.column_stack([crack, np.arange(_H)])[::5].astype(np.int32)
    cv2.polylines(flaws, [points], False, (depth,), width, cv2.LINE_AA)


@cache
def _grain() -> Frame:
    return np.random.default_rng(0).integers(0, 5, (2 * HEIGHT, WIDTH, 3), np.uint8)


def _with_grain(frame: Frame, rng: Generator) -> Frame:
    """A sensor's noise, so that no two frames are the same bit for bit."""
    rows = int(rng.integers(HEIGHT))
    return as_frame(cv2.add(frame, cv2.resize(_grain()[rows : rows + HEIGHT], frame.shape[1::-1])))


def _spots(frame: Frame, rng: Generator, count: int, radius: float) -> _Field:
    """Soft round patches of strength 1, with a radius that is a share of the frame's shorter side."""
    height, width = frame.shape[:2]
    small = np.zeros((height // 8 + 1, width // 8 + 1), np.float32)
    for x, y in rng.uniform(0.2, 0.8, (count, 2)):
        cv2.circle(small, (int(x * width / 8), int(y * height / 8)), int(radius * min(small.shape)), (1,), -1)
    return np.asarray(cv2.resize(cv2.GaussianBlur(small, (0, 0), 1.2), (width, height)), np.float32)[..., None]


def _pixels(values: NDArray[np.number]) -> Frame:
    return as_frame(np.clip(values, 0, 255).astype(np.uint8))


def _other_stone(frame: Frame, rng: Generator) -> Frame:
    """A mottled pink granite, lit as well as the slab was."""
    size = (frame.shape[1], frame.shape[0])
    mottle = 1 + 0.09 * _clouds(rng, 70, size) + 0.035 * _clouds(rng, 200, size)
    return _pixels(mottle[..., None] * np.float32(frame.mean()) * np.array([0.75, 0.9, 1.15], np.float32))


_SPOILERS: dict[str, Callable[[Frame, Generator], Frame]] = {
    "lamp failure": lambda frame, rng: _with_grain(frame // 6, rng),
    "glare": lambda frame, rng: _pixels(frame + 255 * _spots(frame, rng, 3, 0.45)),
    "empty belt": lambda frame, rng: _with_grain(np.full_like(frame, (58, 66, 55)), rng),
    "blurred lens": lambda frame, rng: _with_grain(
        as_frame(cv2.GaussianBlur(frame, (0, 0), max(frame.shape) / 170)), rng
    ),
    "dirty lens": lambda frame, rng: _pixels(frame * (1 - 0.8 * _spots(frame, rng, 3, 0.1))),
    "other stone": _other_stone,
    "noise": lambda frame, rng: rng.integers(0, 256, frame.shape, np.uint8),
}
SPOILS = tuple(_SPOILERS)


def spoil(frame: Frame, how: str) -> Frame:
    """The frame as it would be with one of the faults in `SPOILS`. Different frames are spoiled differently."""
    return _SPOILERS[how](frame, np.random.default_rng(int(frame[::4, ::4].sum())))
