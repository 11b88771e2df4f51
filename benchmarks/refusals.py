"""Count the good and the bad pictures that a recipe's checks refuse.

    python benchmarks/refusals.py d-dom/manifest.csv mcs2/images --folds grouped_fold

Each fold's tiles, and spoiled copies of them, are judged by limits learned from the other folds. Other stone, blank
frames and noise are judged by every fold's limits, and the fold that refuses fewest is shown.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from station.cli.output import out
from station.cli.scores import figures, show_progress
from station.errors import InputError
from station.grading.familiarity import Floats
from station.grading.runtime import open_session
from station.imaging.checks import measure
from station.imaging.pictures import Frame, as_frame, find_pictures, read_picture
from station.imaging.prepare import CAMERA_SIZE, Step, fit, prepare
from station.learning.data import Data, read_data
from station.learning.progress import Progress
from station.learning.recipe import Recipe, load_recipe
from station.learning.survey import take_survey
from station.learning.trunks import Trunk, pool
from station.simulator.slabs import SPOILS, spoil
from station.training.train import choose_folds, learn_folds

TILE_SIZE = (400, 700)
SPOILED_PER_FOLD = 5
# The least and the greatest share that may be refused.
TARGETS = {
    "good tiles": (0, 0.03),
    "good tiles, as camera frames": (0, 0.03),
    "other stone": (22 / 24, 1),
    "other stone, as camera frames": (22 / 24, 1),
    "blank frames": (1, 1),
    "noise frames": (1, 1),
}

Reasons = list[str | None]
"""For each picture, the check that refused it."""


@dataclass(frozen=True)
class Sight:
    features: dict[str, Floats]
    readings: dict[str, float]


class Eyes:
    """The members without their heads, which differ from fold to fold."""

    def __init__(self, trunks: Sequence[Trunk], steps: Sequence[Step]) -> None:
        self.trunks = trunks
        self._steps = steps
        self._sessions = [(trunk.entry, open_session(trunk.model)) for trunk in trunks]

    def see(self, frame: Frame) -> Sight:
        views = prepare(frame, self._steps)
        features = {
            entry.name: pool(session, [views.at(entry.size, entry.steps)])[0] for entry, session in self._sessions
        }
        return Sight(features, measure(views.plain))


def as_tile(picture: Frame) -> Frame:
    """The largest middle part that has a tile's shape, at a tile's size, so that shape does not tell."""
    upright = np.rot90(picture) if picture.shape[1] > picture.shape[0] else picture
    height, width = upright.shape[:2]
    scale = min(width / TILE_SIZE[0], height / TILE_SIZE[1])
    left, top = int(width - scale * TILE_SIZE[0]) // 2, int(height - scale * TILE_SIZE[1]) // 2
    return as_frame(
        cv2.resize(upright[top : height - top, left : width - left], TILE_SIZE, interpolation=cv2.INTER_AREA)
    )


def as_camera_frame(picture: Frame) -> Frame:
    return fit(picture, size=CAMERA_SIZE)


def strangers(other_stone: Sequence[Frame], colour: Floats) -> Iterator[tuple[str, Frame]]:
    """Pictures that hold none of the learned stone. Some have its mean `colour`, so that light does not tell."""
    for tile in other_stone:
        yield "other stone", tile
        yield "other stone, as camera frames", as_camera_frame(tile)
        yield "other stone, lit like the tiles", as_frame(cv2.transform(tile, np.diag(colour / tile.mean((0, 1)))))
    rng = np.random.default_rng(0)
    for width, height in (TILE_SIZE, CAMERA_SIZE):
        for level in (0, 64, 128, 160, 192, 224, 255, colour):
            yield "blank frames", np.full((height, width, 3), level, np.uint8)
        yield "noise frames", rng.integers(0, 256, (height, width, 3), np.uint8)
        for level in (128, colour):
            for strength in (2, 8, 20, 40, 80):
                for channels in (1, 3):
                    noise = level + rng.normal(0, strength, (height, width, channels)) + np.zeros(3)
                    yield "noise frames", noise.clip(0, 255).astype(np.uint8)


def own_tiles(paths: Sequence[Path]) -> Iterator[tuple[str, Frame]]:
    for number, path in enumerate(paths):
        tile = read_picture(path)
        frame = as_camera_frame(tile)
        yield "good tiles", tile
        yield "good tiles, as camera frames", frame
        if number % max(1, len(paths) // SPOILED_PER_FOLD) == 0:
            yield from ((f"spoiled: {how}", spoil(frame, how)) for how in SPOILS)


def count_refusals(
    data: Data, other_stone: Sequence[Frame], recipe: Recipe, column: str | None, progress: Progress
) -> dict[str, Reasons]:
    survey = take_survey(data, progress)
    colour = np.mean([read_picture(path).mean((0, 1)) for path in data.paths[::10]], axis=0)
    own: dict[str, Reasons] = defaultdict(list)
    worst: dict[str, Reasons] = {}
    eyes = None
    for fold in learn_folds(recipe, data.paths, survey, choose_folds(data, survey, column), progress):
        if eyes is None or eyes.trunks is not fold.trunks:
            eyes = Eyes(fold.trunks, recipe.steps)
            strange = [(kind, eyes.see(frame)) for kind, frame in strangers(other_stone, colour)]
        tiles = [(kind, eyes.see(frame)) for kind, frame in own_tiles([data.paths[slab] for slab in fold.scored])]
        others: dict[str, Reasons] = defaultdict(list)
        for tally, sights in ((own, tiles), (others, strange)):
            for kind, sight in sights:
                tally[kind].append(fold.ensemble.decide(sight.features, sight.readings).refusal)
        for kind, reasons in others.items():
            worst[kind] = max(worst.get(kind, reasons), reasons, key=lambda reasons: reasons.count(None))
    return own | worst


def show(refusals: dict[str, Reasons]) -> bool:
    """Print the table, and say whether every target was met."""
    table = figures("pictures", "refused", "share", "target", "as")
    missed = False
    for kind, reasons in refusals.items():
        counts = Counter(filter(None, reasons))
        share = counts.total() / len(reasons)
        least, most = TARGETS.get(kind, (0, 1))
        met = least <= share <= most
        missed |= not met
        table.add_row(
            kind,
            f"{counts.total()} of {len(reasons)}",
            f"{share:.1%}",
            ("met" if met else "MISSED") if kind in TARGETS else "",
            ", ".join(f"{count} {reason}" for reason, count in counts.most_common()),
        )
    out.print(table)
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="graded pictures, as for `station train`")
    parser.add_argument("other_stone", type=Path, help="a folder of pictures of another stone")
    parser.add_argument("--recipe", default="default")
    parser.add_argument("--folds", metavar="COLUMN", help="the CSV's column of folds")
    given = parser.parse_args()
    try:
        other_stone = [as_tile(read_picture(path)) for path in find_pictures(given.other_stone)]
        if not other_stone:
            raise InputError(f"{given.other_stone} holds no pictures. Check the path.")
        data, recipe = read_data(given.data), load_recipe(given.recipe)
        with show_progress() as progress:
            refusals = count_refusals(data, other_stone, recipe, given.folds, progress)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    return 0 if show(refusals) else 1


if __name__ == "__main__":
    sys.exit(main())
