"""Commands that make and score models."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from station.cli import grade
from station.cli.output import Json, out, print_json
from station.cli.scores import print_scores, show_progress

commands = typer.Typer()
commands.add_typer(grade.commands)

DataPath = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="A folder with one subfolder a grade, or a CSV with path and grade columns."),
]
Size = Annotated[str | None, typer.Option(metavar="WxH", help="The picture size of every member.")]
Epochs = Annotated[int | None, typer.Option(help="Train the networks' own weights for so many epochs.")]
Seed = Annotated[int | None, typer.Option(help="The same seed and pictures give the same weights.")]
Freeze = Annotated[
    int | None,
    typer.Option(metavar="0-5", help="Published networks: how many ImageNet stages stay fixed."),
]
Textures = Annotated[
    str | None,
    typer.Option(help="Published networks: pretrain on a folder of texture classes, on `generated`, or on `none`."),
]
TextureEpochs = Annotated[int | None, typer.Option(help="Published networks: the epochs of pretraining.")]
Ordered = Annotated[
    str | None,
    typer.Option(metavar="A,B,C", help="The grades from best to worst: A for C then costs more than A for B."),
]
_RECIPE = "The name of a shipped recipe, or a TOML file."


@commands.command()
def train(
    data: DataPath,
    folder: Annotated[Path, typer.Option("--out", help="The bundle's folder. An older bundle there is replaced.")],
    recipe: Annotated[str, typer.Option(help=_RECIPE)] = "default",
    size: Size = None,
    epochs: Epochs = None,
    seed: Seed = None,
    ordered: Ordered = None,
    freeze: Freeze = None,
    textures: Textures = None,
    texture_epochs: TextureEpochs = None,
    filtered_copies: Annotated[
        bool | None, typer.Option(help="Published networks: also learn from two filtered copies of each slab.")
    ] = None,
    json: Json = False,
) -> None:
    """Make a model from graded pictures. After an interruption, the same command goes on where it stopped."""
    from station.grading.bundle import load_bundle
    from station.learning.data import read_data
    from station.learning.destination import REPORT
    from station.learning.recipe import load_recipe
    from station.training.members import require_networks

    slabs = read_data(data)
    plan = load_recipe(
        recipe,
        size,
        epochs,
        seed=seed,
        freeze=freeze,
        textures=textures,
        texture_epochs=texture_epochs,
        filtered_copies=filtered_copies,
    ).for_grades(slabs.grades, ordered)
    require_networks(plan)
    from station.training.train import train as make_bundle

    with show_progress() as progress:
        scores = make_bundle(slabs, plan, folder, progress)
    model = load_bundle(folder).hash
    if json:
        print_json({"out": str(folder), "model": model, "recipe": plan.name} | asdict(scores))
        return
    out.print("What to expect on new slabs, measured out of fold:")
    print_scores(scores)
    out.print(f"Wrote model {model[:12]} to {folder}. Its report is {folder / REPORT}.", soft_wrap=True)


@commands.command()
def evaluate(
    data: DataPath,
    model: Annotated[
        Path | None, typer.Option(help="A bundle to score. Give pictures that it has not learned.")
    ] = None,
    recipe: Annotated[str | None, typer.Option(help=f"A recipe to cross-validate. {_RECIPE}")] = None,
    folds: Annotated[str | None, typer.Option(metavar="COLUMN", help="The CSV's column of folds.")] = None,
    size: Size = None,
    epochs: Epochs = None,
    config: grade.CameraConfig = None,
    belt: grade.BeltOption = None,
    ordered: Ordered = None,
    device: grade.DeviceOption = "auto",
    json: Json = False,
) -> None:
    """Score a model, or cross-validate a recipe."""
    from station.errors import InputError
    from station.learning.data import read_data

    if model is not None and {recipe, folds, size, epochs, ordered} == {None}:
        from station.learning.evaluate import evaluate_bundle

        slabs, grader = read_data(data), grade.load_grader(model, device)
        with show_progress() as progress:
            scores = evaluate_bundle(grader, slabs, progress, grade.chosen_framing(config, belt))
    elif recipe is not None and (model, config, belt) == (None, None, None):
        from station.learning.recipe import load_recipe
        from station.training.members import require_networks

        slabs = read_data(data)
        plan = load_recipe(recipe, size, epochs).for_grades(slabs.grades, ordered)
        require_networks(plan)
        from station.training.train import cross_validate

        with show_progress() as progress:
            scores = cross_validate(slabs, plan, folds, progress)
    else:
        raise InputError(
            "Give either --model or --recipe. Only --recipe goes with --folds, --size, --epochs and --ordered, "
            "and only --model with --config and --belt."
        )
    if json:
        print_json(asdict(scores))
    else:
        print_scores(scores)


@commands.command()
def backbones(
    folder: Annotated[Path, typer.Option("--out", help="The folder for the ONNX files.")],
    recipe: Annotated[str, typer.Option(help=_RECIPE)] = "default",
    json: Json = False,
) -> None:
    """Export a recipe's pretrained networks, for training on a PC with no network and no torch."""
    from station.errors import InputError
    from station.learning.recipe import load_recipe
    from station.simulator.slabs import GRADES, draw_slab
    from station.training import require_torch
    from station.training.members import backbone_file

    plan = load_recipe(recipe)
    require_torch("Exporting backbones")
    from station.training.fitting import export_backbone

    files = {backbone_file(member): export_backbone(plan, member, draw_slab(GRADES[-1], 0)) for member in plan.members}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, model in files.items():
            (folder / name).write_bytes(model)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}. Give another folder.") from None
    if json:
        print_json({"out": str(folder), "files": list(files)})
    else:
        out.print(f"Wrote {len(files)} backbones to {folder}.", soft_wrap=True)


@commands.command()
def draw(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    per_grade: Annotated[int, typer.Option(min=1, max=100_000, help="How many slabs of each grade.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="The first slab's seed.")] = 1_000_000,
    json: Json = False,
) -> None:
    """Draw synthetic slabs, to try training without real pictures."""
    from station.simulator.slabs import GRADES, draw_data

    draw_data(folder, per_grade, seed)
    if json:
        print_json({"out": str(folder), "grades": GRADES, "pictures": per_grade * len(GRADES)})
    else:
        out.print(f"Drew {per_grade * len(GRADES)} synthetic slabs in {folder}.", soft_wrap=True)
