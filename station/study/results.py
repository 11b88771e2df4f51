"""From finished runs to figures: each model's scores, and the comparisons that the experiments ask for."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from station.learning.groups import Numbers
from station.learning.metrics import confusion_of, intervals, measures
from station.learning.published import TAPS
from station.learning.survey import Survey
from station.study import plan
from station.study.runs import Cost, Run
from station.study.splits import Split
from station.study.statistics import Difference, paired_test


@dataclass(frozen=True)
class Model:
    name: str
    runs: Mapping[int, Run]
    """By split."""
    survey: Survey
    cost: Cost | None = None

    def only(self, splits: Iterable[int]) -> Model:
        return replace(self, runs={split: self.runs[split] for split in splits})

    @cached_property
    def _pooled(self) -> tuple[Numbers, Numbers]:
        runs = self.runs.values()
        return np.concatenate([run.slabs for run in runs]), np.concatenate([run.probabilities for run in runs]).argmax(
            1
        )

    @cached_property
    def confusion(self) -> Numbers:
        slabs, given = self._pooled
        return confusion_of(self.survey.labels[slabs], given, len(self.survey.grades))

    @cached_property
    def scores(self) -> dict[str, float]:
        """Of the pooled confusion matrix."""
        return {name: float(value) for name, value in measures(self.confusion).items()}

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        slabs, given = self._pooled
        return intervals(self.survey.labels[slabs], given, self.survey.groups[slabs], len(self.survey.grades))

    def by_split(self, metric: str) -> list[float]:
        return [self.only([split]).scores[metric] for split in sorted(self.runs)]


@dataclass(frozen=True)
class Comparison:
    """Two models, on the splits that both have finished."""

    first: Model
    second: Model
    accuracy: Difference
    mcc: Difference


@dataclass(frozen=True)
class Leakage:
    """What the filtered copies add to the accuracy."""

    apparent: float
    """Copies split at random, against no copies honestly split."""
    real: float
    look_alikes: float
    """What a random split gains with no copies at all."""

    @property
    def leaked(self) -> float:
        return self.apparent - self.real


class Results:
    def __init__(
        self, runs: Mapping[str, Mapping[int, Run]], costs: Mapping[str, Cost], survey: Survey, splits: Sequence[Split]
    ) -> None:
        self.models = {name: Model(name, own, survey, costs.get(name)) for name, own in runs.items()}
        for name in plan.ENSEMBLES:
            if members := self._together(*plan.members_of(name)):
                self.models[name] = _ensemble(name, members)
        self._scored_per_kept = float(np.mean([len(split.scored) / len(split.kept) for split in splits]))

    def named(self, names: Iterable[str]) -> list[Model]:
        return [self.models[name] for name in names if name in self.models]

    @property
    def _recipes(self) -> list[str]:
        return [name for name in self.models if name.startswith(plan.RECIPE)]

    @property
    def candidates(self) -> list[Model]:
        """What `station train` can make."""
        return self.named([*self._recipes, *plan.ENSEMBLES, *plan.BACKBONES, *plan.TCNNS, plan.FILTERED])

    @cached_property
    def comparisons(self) -> dict[str, list[Comparison]]:
        """By experiment."""
        pairs: dict[str, Iterable[tuple[str, str]]] = {
            "ensembles": [
                *((second, first) for first, second in combinations(plan.ENSEMBLES, 2)),
                *((recipe, ensemble) for recipe in self._recipes for ensemble in plan.ENSEMBLES),
            ],
            "tcnn": zip(plan.TCNNS, plan.BACKBONES, strict=True),
            "taps": [(plan.tap_arm(net, tap), f"{net}-tcnn") for net in plan.BACKBONES for tap in TAPS[net][1:]],
            "pretraining": [(tcnn, plan.untextured_arm(tcnn)) for tcnn in plan.TCNNS],
            "filters": [
                (plan.FILTERED, plan.UNFILTERED),
                (plan.FILTERED_AT_RANDOM, plan.UNFILTERED),
                (plan.FILTERED_AT_RANDOM, plan.FILTERED),
                (plan.UNFILTERED_AT_RANDOM, plan.UNFILTERED),
            ],
        }
        return {experiment: list(self._compare(own)) for experiment, own in pairs.items()}

    @property
    def leakage(self) -> Leakage | None:
        if not (arms := self._together(*plan.FILTER_ARMS)):
            return None
        without, honest, leaky, look_alikes = (arm.scores["accuracy"] for arm in arms)
        return Leakage(leaky - without, honest - without, look_alikes - without)

    def _together(self, *names: str) -> list[Model]:
        """These models on the splits that all have finished; empty if there is none."""
        models = self.named(names)
        common = set.intersection(*(set(model.runs) for model in models)) if len(models) == len(names) else set()
        return [model.only(sorted(common)) for model in models] if common else []

    def _compare(self, pairs: Iterable[tuple[str, str]]) -> Iterator[Comparison]:
        for first, second in filter(None, (self._together(*pair) for pair in pairs)):
            accuracy, mcc = (
                paired_test(first.by_split(metric), second.by_split(metric), self._scored_per_kept)
                for metric in ("accuracy", "mcc")
            )
            yield Comparison(first, second, accuracy, mcc)


def _ensemble(name: str, members: Sequence[Model]) -> Model:
    """The equal-weight mean of the members' probabilities."""
    runs = {}
    for split, run in members[0].runs.items():
        mean = np.mean([member.runs[split].probabilities for member in members], axis=0)
        runs[split] = Run(run.slabs, mean, mean[:, :0], 0.0)
    costs = [member.cost for member in members if member.cost]
    cost = Cost(sum(one.parameters for one in costs), sum(one.core_ms for one in costs))
    return Model(name, runs, members[0].survey, cost if len(costs) == len(members) else None)
