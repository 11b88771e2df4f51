"""A recipe's members as ONNX. Those that stay as pretrained may be ready-made, and then need no torch."""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from station.imaging.pictures import read_picture
from station.imaging.prepare import prepare
from station.learning.groups import Numbers
from station.learning.progress import Progress
from station.learning.quantise import quicker_of
from station.learning.recipe import MemberRecipe, Recipe
from station.learning.survey import Survey
from station.learning.trunks import Trunk
from station.training import require_torch

_SAMPLES = 32
CHECKED = 4
"""On how many pictures an export is compared with its source."""


def backbone_file(member: MemberRecipe) -> str:
    taps = "".join(f"_{tap}" if tap > 9 else str(tap) for tap in member.taps)
    return f"{member.network}-taps{taps}-{member.size[0]}x{member.size[1]}.onnx"


def _backbones() -> Path:
    return Path(os.environ.get("STATION_BACKBONES") or Path(sys.prefix, "backbones"))


def _ready_made(recipe: Recipe, member: MemberRecipe) -> Path | None:
    path = _backbones() / backbone_file(member)
    return path if not recipe.epochs and path.is_file() else None


def require_networks(recipe: Recipe) -> None:
    if not all(_ready_made(recipe, member) for member in recipe.members):
        require_torch(f"Without its backbones in {_backbones()} (a kit has the default's), the recipe {recipe.name}")


def make_trunks(
    recipe: Recipe, paths: Sequence[Path], survey: Survey, seen: Numbers, checkpoints: Path, progress: Progress
) -> list[Trunk]:
    """The networks learn from the `seen` slabs alone, validation included."""
    sampled = np.random.default_rng(0).permutation(len(paths))[:_SAMPLES].tolist()
    fitting = None
    trunks = []
    for number, member in enumerate(progress(recipe.members, "Making members")):
        views = (prepare(read_picture(paths[slab]), recipe.steps) for slab in sampled)
        samples = [each.at(member.size, member.steps) for each in views]
        if ready := _ready_made(recipe, member):
            trunk = Trunk(member.entry, ready.read_bytes())
        else:
            from station.training.fitting import Fitting

            fitting = fitting or Fitting(recipe, paths, survey, seen, checkpoints, progress)
            trunk = fitting.trunk(number, member, samples[:CHECKED])
        trunks.append(replace(quicker_of(trunk, samples), head=trunk.head) if member.int8 else trunk)
    return trunks
