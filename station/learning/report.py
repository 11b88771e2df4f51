"""A bundle's `report.html`: one page that needs nothing else to be read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from station.grading.decision import Decision
from station.grading.manifest import Manifest
from station.imaging.pictures import Frame
from station.learning.metrics import METRICS, measures, written
from station.learning.pages.charts import manual_lane_chart
from station.learning.pages.parts import Figure, render, thumbnail
from station.learning.scores import Scores
from station.learning.survey import Survey

_MIX_UPS, _MISTAKES = 4, 9


@dataclass(frozen=True)
class _MixUp:
    true: str
    given: str
    count: int
    of: int


def worst_mistakes(
    decisions: Mapping[int, Decision], survey: Survey, paths: Sequence[Path], picture: Callable[[int], Frame]
) -> list[Figure]:
    """The wrong grades that were given with most confidence. `decisions` and `picture` go by slab."""
    wrong = []
    for slab, decision in decisions.items():
        true, given = survey.grades[survey.labels[slab]], max(survey.grades, key=decision.probabilities.__getitem__)
        if given != true:
            wrong.append((decision.confidence, slab, f"Labelled {true}, taken for {given}"))
    return [
        Figure(thumbnail(picture(slab)), f"{words} with confidence {confidence:.2f}", paths[slab].name)
        for confidence, slab, words in sorted(wrong, reverse=True)[:_MISTAKES]
    ]


def render_report(
    manifest: Manifest,
    scores: Scores,
    pictures: int,
    mistakes: Sequence[Figure] = (),
    template: str = "report.html",
    **opening: object,
) -> str:
    """Another `template` extends the usual one with its own opening."""
    confusion = np.array(scores.confusion)
    mix_ups = [
        _MixUp(scores.grades[true], scores.grades[given], int(count), sum(scores.confusion[true]))
        for (true, given), count in np.ndenumerate(confusion)
        if count and true != given
    ]
    return render(
        template,
        manifest=manifest,
        scores=scores,
        pictures=pictures,
        commonest=confusion.sum(axis=1).max() / confusion.sum(),
        mix_ups=sorted(mix_ups, key=lambda mix_up: -mix_up.count)[:_MIX_UPS],
        chart=manual_lane_chart(scores.settings),
        mistakes=mistakes,
        measures=[(METRICS[name], written(name, float(value))) for name, value in measures(confusion).items()],
        **opening,
    )
