"""The study's page, and the same figures as CSV tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from station.grading.familiarity import Floats
from station.learning.metrics import METRICS, written
from station.learning.pages.charts import interval_chart, scatter_chart
from station.learning.pages.parts import Row, render, write_csv
from station.learning.published import GENERATED, NO_TEXTURES, WEIGHTS
from station.study import plan
from station.study.baselines import BASELINES
from station.study.results import Comparison, Model, Results
from station.study.runner import Study
from station.study.statistics import Difference, embed

PAGE = "study.html"
_Embeddings = Mapping[str, tuple[Floats, float]]


def write_study(study: Study) -> Results:
    """Write what the finished runs show."""
    results = Results(study.finished(), study.costs(), study.survey, study.splits)
    embeddings = {}
    for model in study.progress(results.named([*plan.BACKBONES, *plan.TCNNS]), "Drawing t-SNE"):
        run = model.runs[min(model.runs)]
        if found := embed(run.features, study.survey.labels[run.slabs]):
            embeddings[model.name] = found
    for name, rows in _tables(results, embeddings).items():
        path = study.out / f"{name}.csv"
        # An earlier study's table must not pass for part of this one.
        write_csv(path, rows) if rows else path.unlink(missing_ok=True)
    (study.out / PAGE).write_text(_page(study, results, embeddings), encoding="utf-8")
    return results


def summary(model: Model) -> Row:
    row: Row = {"model": model.name, "splits": len(model.runs), "pictures": int(model.confusion.sum())}
    for metric, value in model.scores.items():
        low, high = model.intervals[metric]
        row |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
    return row


def _tables(results: Results, embeddings: _Embeddings) -> dict[str, list[Row]]:
    models = results.models.values()
    return {
        "metrics": list(map(summary, models)),
        "splits": [
            {"model": model.name, "split": split + 1, **model.only([split]).scores}
            for model in models
            for split in sorted(model.runs)
        ],
        "confusion": [
            {
                "model": model.name,
                "true": model.survey.grades[true],
                "given": model.survey.grades[given],
                "slabs": int(n),
            }
            for model in models
            for (true, given), n in np.ndenumerate(model.confusion)
        ],
        "comparisons": [
            row for experiment, own in results.comparisons.items() for one in own for row in _compared(experiment, one)
        ],
        "leakage": [{**asdict(gain), "leaked": gain.leaked}] if (gain := results.leakage) else [],
        "costs": [{"model": model.name, **asdict(model.cost)} for model in models if model.cost],
        "silhouettes": [{"model": name, "silhouette": silhouette} for name, (_, silhouette) in embeddings.items()],
    }


def _compared(experiment: str, one: Comparison) -> Iterator[Row]:
    for metric, difference in (("accuracy", one.accuracy), ("mcc", one.mcc)):
        yield {
            "experiment": experiment,
            "model": one.first.name,
            "against": one.second.name,
            "metric": metric,
            "splits": len(one.first.runs),
            "value": one.first.scores[metric],
            "value_against": one.second.scores[metric],
            "difference": difference.mean,
            "p": difference.p,
            "corrected_p": difference.corrected_p,
        }


def _page(study: Study, results: Results, embeddings: _Embeddings) -> str:
    grades, candidates = study.survey.grades, results.candidates
    baselines, filters = results.named(BASELINES), results.named(plan.FILTER_ARMS)
    shown = {model.name: (model.scores["accuracy"], *model.intervals["accuracy"]) for model in candidates + baselines}

    def scatter(name: str) -> str:
        runs = results.models[name].runs
        return scatter_chart(embeddings[name][0], study.survey.labels[runs[min(runs)].slabs], grades)

    return render(
        "study.html",
        source=study.data.source.resolve().name,
        pictures=len(study.data.slabs),
        groups=int(study.survey.groups.max()) + 1,
        grades=grades,
        folds=study.settings.folds is not None,
        scored=[len(split.scored) for split in study.splits],
        missing=len(study.missing()),
        runs=len(study.arms) * len(study.splits),
        generated=study.settings.textures == GENERATED,
        protocol=list(_protocol(study.arms)),
        best=max(candidates, key=lambda model: model.scores["accuracy"], default=None),
        chart=interval_chart(shown, 1 / len(grades)) if shown else None,
        metrics=("model", "splits", *METRICS.values()),
        scores={"candidates": _scored(candidates), "baselines": _scored(baselines), "filters": _scored(filters)},
        comparisons={name: list(map(_comparison, own)) for name, own in results.comparisons.items()},
        leakage=results.leakage,
        candidates=candidates,
        embeddings=[(name, scatter(name), silhouette) for name, (_, silhouette) in embeddings.items()],
    )


def _protocol(arms: Sequence[plan.Arm]) -> Iterator[Sequence[object]]:
    """How each network was trained, and in small print what was published where that differs."""
    for arm in arms:
        if arm.recipe and (own := arm.recipe.published) and (arm.experiment == "networks" or arm.name == plan.FILTERED):
            paper = plan.published_recipe(arm.name, plan.Settings())
            sizes = ["x".join(map(str, recipe.members[0].size)) for recipe in (arm.recipe, paper)]
            imagenet = own.imagenet and arm.recipe.members[0].network in WEIGHTS
            yield (
                arm.name,
                "ImageNet" if imagenet else "random",
                "none"
                if own.textures == NO_TEXTURES
                else (Path(own.textures).name, f"epochs: {own.epochs_on_textures(arm.recipe.epochs)}"),
                *(
                    here if here == there else (here, f"published: {there}")
                    for here, there in (sizes, (arm.recipe.epochs, paper.epochs), (own.freeze * imagenet, 0))
                ),
            )


def _scored(models: Sequence[Model]) -> list[Sequence[object]]:
    def cell(model: Model, metric: str) -> tuple[str, str]:
        low, high = (written(metric, end).rstrip("%") for end in model.intervals[metric])
        return written(metric, model.scores[metric]), f"{low} to {high}"

    return [(model.name, len(model.runs), *(cell(model, metric) for metric in METRICS)) for model in models]


def _comparison(one: Comparison) -> Sequence[object]:
    def p(difference: Difference) -> str | list[str]:
        values = [value for value in (difference.p, difference.corrected_p) if value is not None]
        return ["<0.001" if value < 0.001 else f"{value:.3f}" for value in values] or "-"

    return (
        *(one.first.name, one.second.name, len(one.first.runs)),
        *(written("accuracy", model.scores["accuracy"]) for model in (one.first, one.second)),
        f"{100 * one.accuracy.mean:+.1f}",
        p(one.accuracy),
        f"{one.mcc.mean:+.2f}",
        p(one.mcc),
    )
