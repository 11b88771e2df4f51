"""Run the arms that are not yet finished: every arm on the first split before any on the second."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from time import monotonic, process_time

import numpy as np

from station.grading.familiarity import Floats
from station.imaging.slab_files import read_slab
from station.learning.data import Data, read_data
from station.learning.descriptors import describe
from station.learning.ensemble import as_photographed
from station.learning.progress import Progress, silently
from station.learning.published import COPIES, GENERATED, NO_TEXTURES
from station.learning.recipe import Recipe
from station.learning.survey import take_survey
from station.study.baselines import try_baseline
from station.study.costs import measure_cost
from station.study.plan import FILTERED, Arm, Settings, plan_arms
from station.study.runs import Cost, Run, keep, read
from station.study.splits import Split, make_splits
from station.training.examples import Memory, digest, fingerprint, slab_examples, with_copies
from station.training.published import set_aside, train_member
from station.training.train import Fold, learn_splits


class Study:
    def __init__(self, data: Data, settings: Settings, out: Path, progress: Progress = silently) -> None:
        self.data, self.settings, self.out, self.progress = data, settings, out, progress
        self.arms = plan_arms(settings)
        self.survey = take_survey(data, progress)
        self.splits = make_splits(
            self.survey.labels, self.survey.groups, settings.repeats, settings.folds, settings.seed
        )
        self._fingerprint = fingerprint(data.paths, self.survey.labels)
        if settings.textures not in (GENERATED, NO_TEXTURES):
            textures = read_data(Path(settings.textures))
            self._fingerprint += fingerprint(textures.paths, textures.labels)
        self._memory = Memory()
        self._recipes: dict[str, Iterator[Fold]] = {}

    def finished(self) -> dict[str, dict[int, Run]]:
        """By arm and split."""
        kept = {arm.name: {n: self._file(arm, n) for n in range(len(self.splits))} for arm in self.arms}
        runs = {name: {n: read(file, Run) for n, file in own.items() if file.exists()} for name, own in kept.items()}
        return {name: own for name, own in runs.items() if own}

    def missing(self) -> list[tuple[Arm, int]]:
        return [(arm, n) for n in range(len(self.splits)) for arm in self.arms if not self._file(arm, n).exists()]

    def run(self, until: float = float("inf")) -> None:
        """No run is begun after `until` on the monotonic clock."""
        (self.out / "runs").mkdir(parents=True, exist_ok=True)
        for arm, number in self.progress(self.missing(), "Running the experiments"):
            if monotonic() >= until:
                break
            if arm.recipe is None:
                self._run_baseline(arm, number)
            elif arm.experiment == "recipes":
                self._run_recipe(arm, arm.recipe, number)
            else:
                self._run_network(arm, arm.recipe, number)

    def costs(self) -> dict[str, Cost]:
        """Of each network and recipe that has a finished run. They are measured once, and kept like the runs."""
        missing = {(arm.name, number) for arm, number in self.missing()}
        wanted = {
            arm.name: arm.recipe
            for arm in self.arms
            if arm.recipe
            and (arm.experiment in ("networks", "recipes") or arm.name == FILTERED)
            and (arm.name, 0) not in missing
        }
        grades, costs = len(self.survey.grades), {}
        for name in self.progress(list(wanted), "Timing the networks"):
            path = self.out / "runs" / f"cost-{digest(wanted[name].members, grades)}.npz"
            if not path.exists():
                keep(path, measure_cost(wanted[name], grades, self.data.paths))
            costs[name] = read(path, Cost)
        return costs

    def _file(self, arm: Arm, number: int) -> Path:
        split = self._split(arm, number)
        recipe = arm.recipe and arm.recipe.model_dump_json(exclude_defaults=True)
        facts = (self._fingerprint, self.survey.groups.tolist(), split.kept.tolist(), split.scored.tolist(), recipe)
        name = re.sub(r"[^a-z0-9-]", "-", arm.name)[:60]
        return self.out / "runs" / f"{name}-{number + 1}-{digest(arm.name, self.settings.seed, *facts)}.npz"

    def _split(self, arm: Arm, number: int) -> Split:
        if not arm.leaky:
            return self.splits[number]
        labels = np.tile(self.survey.labels, len(COPIES) if _copies(arm) else 1)
        return make_splits(labels, np.arange(len(labels)), number + 1, self.settings.folds, self.settings.seed)[number]

    @cached_property
    def _descriptors(self) -> Floats:
        return np.stack([describe(read_slab(path)) for path in self.progress(self.data.paths, "Measuring LBP")])

    def _run_baseline(self, arm: Arm, number: int) -> None:
        started, split = process_time(), self.splits[number]
        shares = try_baseline(
            arm.name, self._descriptors, self.survey.labels, split.kept, split.scored, self.settings.seed + number
        )
        keep(self._file(arm, number), Run(split.scored, shares, shares[:, :0], process_time() - started))

    def _run_recipe(self, arm: Arm, recipe: Recipe, number: int) -> None:
        started = process_time()
        if arm.name not in self._recipes:
            # One pass over all of its missing splits, because a recipe without epochs measures each slab only once.
            left = [(self.splits[n].kept, self.splits[n].scored) for other, n in self.missing() if other is arm]
            self._recipes[arm.name] = learn_splits(recipe, self.data.paths, self.survey, left, self.progress)
        fold = next(self._recipes[arm.name])
        decisions = [
            fold.ensemble.decide(as_photographed(fold.features, slab), self.survey.readings[slab])
            for slab in fold.scored.tolist()
        ]
        shares = np.array([list(decision.probabilities.values()) for decision in decisions], np.float32)
        keep(self._file(arm, number), Run(fold.scored, shares, shares[:, :0], process_time() - started))

    def _run_network(self, arm: Arm, recipe: Recipe, number: int) -> None:
        assert recipe.published is not None
        started, split, count = process_time(), self._split(arm, number), len(self.data.slabs)
        (member,) = recipe.members
        examples = slab_examples(self.data.paths, self.survey.labels, member, recipe.steps, self._memory)
        groups = np.arange(len(examples.labels)) if arm.leaky else self.survey.groups
        learned, validation = set_aside(split.kept, examples.labels, groups, recipe.published, recipe.seed)
        if _copies(arm) and not arm.leaky:
            learned = with_copies(learned, count)
        trained = train_member(
            recipe,
            member,
            len(self.survey.grades),
            examples,
            learned,
            validation,
            self.out / "checkpoints",
            self.progress,
            number,
        )
        shares, features = trained.answers(split.scored)
        keep(self._file(arm, number), Run(split.scored % count, shares, features, process_time() - started))
        trained.checkpoint.unlink()


def _copies(arm: Arm) -> bool:
    return bool(arm.recipe and arm.recipe.published and arm.recipe.published.filtered_copies)
