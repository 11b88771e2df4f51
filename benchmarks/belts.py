"""Lay real tiles on drawn belts, shifted and turned up to 10 degrees, and grade them again.

    python benchmarks/belts.py d-dom/manifest.csv --folds grouped_fold

Each fold's tiles are graded by heads that learned from the other folds' cut pictures. Each is laid several times, since
doubtful tiles change their grade with the least shift. A tile that is not found counts as wrong. For the light belt a
tile is darkened, and brightened again once it has been cut out. Every fourth file is learned from but not scored,
because the search was developed on those. Times are the processor's.
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from station.cli.output import out
from station.cli.scores import figures, show_progress
from station.config import AUTO, Framing
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Decision
from station.grading.runtime import open_session
from station.imaging.calibration import save_calibration
from station.imaging.checks import measure
from station.imaging.outline import Corners, lying
from station.imaging.pictures import Frame, read_picture
from station.imaging.prepare import Views, place
from station.imaging.white_tile import measure_light
from station.learning.data import Data, read_data
from station.learning.ensemble import Ensemble
from station.learning.heads import fit_head
from station.learning.progress import Progress
from station.learning.recipe import load_recipe
from station.learning.retraining.earlier import Earlier, take_apart
from station.learning.trunks import pool
from station.simulator.belts import DARKENED, VIEW, anywhere, darkened, draw_belt, lay, lit, uneven_light
from station.training.train import train

BELTS, PLACEMENTS = 16, 5
TINT = (0.8, 0.93, 1)
MOST_POINTS_LOST, MOST_FINDING_MS = 2, 2
CUT, CALIBRATED = "cut", "dark, poor lamp, calibrated"


@dataclass
class Tally:
    grades: list[str | None] = field(default_factory=list)
    corner_errors: list[float] = field(default_factory=list)
    finding_ms: list[float] = field(default_factory=list)
    straightening_ms: list[float] = field(default_factory=list)


class Scenes:
    def __init__(self, folder: Path) -> None:
        self._rng = rng = np.random.default_rng(2)
        self._belts = {dark: [draw_belt(dark, rng) for _ in range(BELTS)] for dark in (True, False)}
        self._lamp = uneven_light(rng, 0.4)
        self._calibrated = Framing(calibration=folder / "calibration.npz")
        white = lit(np.full((VIEW[1], VIEW[0], 3), 230, np.uint8), self._lamp, TINT)
        save_calibration(measure_light(white, AUTO), folder / "calibration.npz")

    def of(self, tile: Frame) -> Iterator[tuple[str, Frame, Framing, Corners | None]]:
        yield CUT, tile, AUTO, None
        scale = min(1, 700 / max(tile.shape))
        for name, dark in (("dark", True), ("light", False), (CALIBRATED, True)) * PLACEMENTS:
            laid = anywhere(tile if dark else darkened(tile), self._rng, scale=scale)
            frame = lay(self._belts[dark][self._rng.integers(BELTS)], [laid])
            if name == CALIBRATED:
                yield name, lit(frame, self._lamp, TINT), self._calibrated, laid.corners
            else:
                yield name, frame, AUTO, laid.corners


def without_each_fold(model: Earlier, data: Data, column: str | None) -> list[Ensemble]:
    """For each slab, an ensemble whose heads have seen nothing of its fold."""
    if [example.name for example in model.examples] != [path.name for path in data.paths] or model.recipe.epochs:
        raise InputError("Give a model that was trained on this DATA, without epochs.")
    groups = np.unique([example.group for example in model.examples], return_inverse=True)[1]
    folds = np.array(data.column(column)) if column else groups % 10
    rows = {
        name: np.stack([example.features[name] for example in model.examples], dtype=np.float32)
        for name in model.ensemble.heads
    }
    ensembles = {}
    for fold in np.unique(folds):
        kept, grades = folds != fold, data.grades
        heads = {name: fit_head(rows[name][kept], data.labels[kept], len(grades), model.recipe.ridge) for name in rows}
        ensembles[fold] = Ensemble(grades, heads, model.ensemble.familiarity, {})
    return [ensembles[fold] for fold in folds]


def likeliest(decision: Decision) -> str:
    return max(decision.probabilities, key=decision.probabilities.__getitem__)


def run(data: Data, model: Earlier, column: str | None, folder: Path, progress: Progress) -> bool:
    ensembles, scenes = without_each_fold(model, data, column), Scenes(folder)
    sessions = [(trunk.entry, open_session(trunk.model)) for trunk in model.trunks]
    developed_on = set(sorted(data.paths)[::4])
    scored = [pair for pair in zip(data.slabs, ensembles, strict=True) if pair[0].path not in developed_on]
    tallies: dict[str, Tally] = defaultdict(Tally)
    for slab, ensemble in progress(scored, "Grading"):
        for name, frame, framing, truth in scenes.of(read_picture(slab.path)):
            tally, began = tallies[name], time.thread_time()
            placed = place(frame, framing)
            found = time.thread_time()
            picture = placed.fitted()
            tally.straightening_ms.append(1000 * (time.thread_time() - found))
            tally.finding_ms.append(1000 * (found - began))
            if placed.flaw or (placed.corners is None) != (truth is None):
                tally.grades.append(None)
                continue
            if truth is not None:
                tally.corner_errors.append(float(np.abs(placed.outline - lying(truth)).max()))
            picture = cv2.convertScaleAbs(picture, alpha=1 / DARKENED) if name == "light" else picture
            views = Views(picture, model.recipe.steps)
            seen = {entry.name: pool(session, [views.at(entry.size, entry.steps)])[0] for entry, session in sessions}
            tally.grades.append(likeliest(ensemble.decide(seen, measure(picture))))
    groups = {example.name: example.group for example in model.examples}
    return show(tallies, np.array([slab.grade for slab, _ in scored]), [groups[slab.path.name] for slab, _ in scored])


def interval(differences: np.ndarray, groups: list[str]) -> np.ndarray:
    """Of the mean, at 95%, by resampling whole groups of look-alikes."""
    numbers = np.unique(groups, return_inverse=True)[1]
    sums, sizes = np.bincount(numbers, differences), np.bincount(numbers)
    draws = np.random.default_rng(0).integers(len(sizes), size=(2000, len(sizes)))
    return np.percentile(sums[draws].sum(1) / sizes[draws].sum(1), [2.5, 97.5])


def show(tallies: dict[str, Tally], truth: np.ndarray, groups: list[str]) -> bool:
    """Print the table, and say whether every target was met."""
    table = figures("belt", "found", "accuracy", "points lost", "as cut", "corner px", "find ms", "fit ms", "targets")
    out.width = max(out.width, 130)
    cut, missed = np.array(tallies[CUT].grades), False
    for name, tally in tallies.items():
        grades = np.array(tally.grades).reshape(len(truth), -1).T
        lost = 100 * ((cut == truth) - (grades == truth).mean(axis=0))
        finding = np.percentile(tally.finding_ms, [50, 99])
        met = lost.mean() <= MOST_POINTS_LOST and (name == CALIBRATED or finding[0] < MOST_FINDING_MS)
        missed |= not met
        table.add_row(
            name,
            f"{grades.size - tally.grades.count(None)}/{grades.size}",
            f"{(grades == truth).mean():.1%}",
            "{:.1f} ({:.1f} to {:.1f})".format(lost.mean(), *interval(lost, groups)),
            f"{(grades == cut).mean():.1%}",
            f"{max(tally.corner_errors, default=0):.1f}",
            "{:.2f}/{:.2f}".format(*finding),
            f"{np.median(tally.straightening_ms):.2f}",
            "met" if met else "MISSED",
        )
    out.print(table)
    out.print(
        f"Frames of {VIEW[0]}x{VIEW[1]}. Corner: the worst. Find: p50/p99, with the calibration where there is one."
    )
    out.print("Fit: straightening and resizing, p50.")
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="graded pictures, cut to the slab")
    parser.add_argument("--folds", metavar="COLUMN", help="the CSV's column of folds; without it, by group")
    parser.add_argument("--model", type=Path, help="a bundle trained on DATA, to save training one")
    given = parser.parse_args()
    try:
        data = read_data(given.data)
        with TemporaryDirectory() as scratch, show_progress() as progress:
            if (model := given.model) is None:
                train(data, load_recipe("default"), model := Path(scratch, "model"), progress)
            with threadpool_limits(1):
                return 0 if run(data, take_apart(load_bundle(model)), given.folds, Path(scratch), progress) else 1
    except InputError as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
