"""`station study`."""

from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from station.cli.learn import DataPath, Freeze, TextureEpochs, Textures
from station.cli.output import Json, out, print_json
from station.cli.scores import figures, show_progress

commands = typer.Typer()
_EACH = "For the published networks, or one of them. May be repeated."


@commands.command()
def study(
    data: DataPath,
    folder: Annotated[Path, typer.Option("--out", help="For the page, the tables and the finished runs.")],
    repeats: Annotated[int | None, typer.Option(min=1, max=100, help="Balanced random splits; 5 if not given.")] = None,
    folds: Annotated[int | None, typer.Option(min=2, max=50, help="Folds, in place of random splits.")] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(help="networks, recipes, baselines, filters, taps or pretraining. May be repeated."),
    ] = None,
    recipe: Annotated[
        list[str] | None, typer.Option(help="A recipe to run as it is written, in place of default. May be repeated.")
    ] = None,
    size: Annotated[list[str] | None, typer.Option(metavar="[NETWORK=]WxH", help=_EACH)] = None,
    epochs: Annotated[list[str] | None, typer.Option(metavar="[NETWORK=]N", help=_EACH)] = None,
    freeze: Freeze = None,
    textures: Textures = None,
    texture_epochs: TextureEpochs = None,
    imagenet: Annotated[bool, typer.Option(help="Start the published networks from ImageNet's weights.")] = True,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Decides the splits and the weights.")] = 0,
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Begin no run after so long, and report the finished ones.")
    ] = None,
    json: Json = False,
) -> None:
    """Run the published experiments. Finished runs are kept, so the same command goes on where it stopped."""
    from station.errors import InputError
    from station.learning.data import read_data
    from station.learning.scores import percent
    from station.study.plan import Settings
    from station.training import require_torch

    until = monotonic() + 60 * (float("inf") if minutes is None else minutes)
    if repeats and folds:
        raise InputError("Give either --repeats or --folds.")
    counts = _by_network(epochs)
    if not all(count.isdecimal() and len(count) < 10 for count in counts.values()):
        raise InputError("--epochs takes a whole number, such as 20 or alexnet=10.")
    settings = Settings(
        repeats=repeats or Settings.repeats,
        folds=folds,
        seed=seed,
        experiments=only or Settings.experiments,
        recipes=recipe or Settings.recipes,
        sizes=_by_network(size),
        epochs={network: int(count) for network, count in counts.items()},
        freeze=freeze,
        textures=textures or Settings.textures,
        texture_epochs=texture_epochs,
        imagenet=imagenet,
    )
    slabs = read_data(data)
    require_torch("A study")
    from station.study.runner import Study
    from station.study.writing import PAGE, summary, write_study

    with show_progress() as progress:
        try:
            work = Study(slabs, settings, folder, progress)
            work.run(until)
            models = write_study(work).models.values()
        except OSError as error:
            raise InputError(f"Cannot use {error.filename or folder}: {error.strerror}. Check --out.") from None
    missing = len(work.missing())
    if json:
        print_json({"page": str(folder / PAGE), "unfinished_runs": missing, "models": list(map(summary, models))})
        return
    table = figures("model", "splits", "accuracy", "95% interval", "MCC")
    table.columns[0].overflow = "fold"
    for model in models:
        accuracy, interval = percent(model.scores["accuracy"]), " to ".join(map(percent, model.intervals["accuracy"]))
        table.add_row(model.name, str(len(model.runs)), accuracy, interval, f"{model.scores['mcc']:.2f}")
    out.print(table)
    if missing:
        out.print(f"{missing} runs are not finished. Start the same command again to go on.")
    out.print(f"Wrote {folder / PAGE}, and its tables beside it.", soft_wrap=True)


def _by_network(values: list[str] | None) -> dict[str, str]:
    return {network: value for network, _, value in (given.rpartition("=") for given in values or ())}
