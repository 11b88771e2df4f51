"""Generated stand-ins for ImageNet's stone wall, tile roof and velvet, for pretraining where those are not at hand."""

import cv2
import numpy as np
from numpy.random import Generator

from station.grading.familiarity import Floats
from station.imaging.pictures import Frame

PER_TEXTURE = 64
_WIDTH, _HEIGHT = 512, 256


def _clouds(rng: Generator, across: int, down: int) -> Floats:
    coarse = rng.standard_normal((down, across), np.float32)
    return np.asarray(cv2.resize(coarse, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_CUBIC), np.float32)


def _courses(rng: Generator, wobble: float) -> tuple[Floats, Floats, Floats]:
    """Staggered rows of blocks: how far across and down its block each pixel lies, and the block's own shade."""
    rows, columns = np.indices((_HEIGHT, _WIDTH), np.float32)
    pitch, tilt = rng.uniform(18, 48), rng.uniform(-0.3, 0.3)
    down = (rows + tilt * columns) / pitch + wobble * _clouds(rng, 14, 7)
    across = (columns - tilt * rows) / (pitch * rng.uniform(0.8, 2)) + wobble * _clouds(rng, 14, 7) + down // 1 / 2
    shades = rng.standard_normal((64, 64), np.float32)[(down // 1).astype(int) % 64, (across // 1).astype(int) % 64]
    return across % 1, down % 1, shades


def _stone_wall(rng: Generator) -> Floats:
    across, down, shades = _courses(rng, wobble=0.18)
    from_mortar = np.minimum(np.minimum(across, 1 - across), np.minimum(down, 1 - down))
    return np.asarray(np.minimum(from_mortar * 10, 1) * (1 + 0.2 * shades + 0.1 * _clouds(rng, 160, 80)), np.float32)


def _tile_roof(rng: Generator) -> Floats:
    across, down, shades = _courses(rng, wobble=0.01)
    return np.asarray((0.4 + 0.6 * np.sin(np.pi * across)) * (0.4 + 0.8 * down) * (1 + 0.1 * shades), np.float32)


def _velvet(rng: Generator) -> Floats:
    folds = np.tanh(_clouds(rng, int(rng.integers(3, 16)), int(rng.integers(3, 10))))
    return np.asarray(0.8 + 0.35 * folds + 0.05 * _clouds(rng, 256, 128), np.float32)


TEXTURES = (_stone_wall, _tile_roof, _velvet)


def draw_texture(number: int) -> Frame:
    """A picture of texture `number % 3`. Its colour is random, so that only the texture tells which it is."""
    rng = np.random.default_rng(number)
    relief = TEXTURES[number % len(TEXTURES)](rng)
    colour = rng.uniform(110, 200) * rng.uniform(0.8, 1.2, 3)
    return np.asarray(np.clip(relief[..., None] / relief.mean() * colour, 0, 255), np.uint8)
