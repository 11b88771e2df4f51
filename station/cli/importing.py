"""`station model import`: a bundle from ONNX files that were made elsewhere."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from station.cli.output import Json, err, out, print_json
from station.cli.scores import print_scores, show_progress

if TYPE_CHECKING:
    from station.learning.importing.findings import Findings

commands = typer.Typer()

Values = list[str] | None


def _setting(words: str) -> Any:
    return typer.Option(metavar="[FILE=]VALUE", help=words)


@commands.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="X.onnx...", help="One file for each member.")],
    images: Annotated[Path, typer.Option(metavar="DATA", help="A few dozen graded pictures: a folder, or a CSV.")],
    folder: Annotated[Path, typer.Option("--out", help="The bundle's folder. An older bundle there is replaced.")],
    layout: Annotated[Values, _setting("NCHW or NHWC.")] = None,
    size: Annotated[Values, _setting("The input's width and height, like 224x224.")] = None,
    pose: Annotated[Values, _setting("How the network saw slabs: lying or upright.")] = None,
    colours: Annotated[Values, _setting("RGB or BGR.")] = None,
    scaling: Annotated[Values, _setting("0..255, 0..1, -1..1, imagenet or caffe.")] = None,
    output: Annotated[Values, _setting("probabilities or logits.")] = None,
    order: Annotated[Values, _setting("The grades in the order of the outputs, like B,A,C.")] = None,
    scores: Annotated[Values, _setting("The name of the output to read, if there are several.")] = None,
    step: Annotated[
        Values, typer.Option(metavar="NAME", help="A filter to apply first, like gaussian-blur. Repeat it for more.")
    ] = None,
    json: Json = False,
) -> None:
    """Make a model from ONNX files that were made elsewhere.

    The settings are worked out from the graphs and the pictures. Where those cannot tell, nothing is written, and the
    command says which flags it needs.
    """
    from station.grading.bundle import load_bundle
    from station.learning.data import read_data
    from station.learning.destination import REPORT
    from station.learning.importing.bundling import import_models
    from station.learning.importing.flags import read_steps

    typed = {"layout": layout, "size": size, "pose": pose, "colours": colours, "scaling": scaling}
    typed |= {"output": output, "order": order, "scores": scores}
    given = {setting: values for setting, values in typed.items() if values}
    with show_progress() as progress:
        outcome = import_models(files, read_data(images), folder, given, read_steps(step or []), progress)
    model = load_bundle(folder).hash if outcome.scores else None

    if json:
        result = {"ok": model is not None, "out": str(folder) if model else None, "model": model}
        members = [_as_json(member) for member in outcome.members]
        measured = asdict(outcome.scores) if outcome.scores else {}
        print_json(result | {"members": members, "likeliest_flags": outcome.likeliest_flags} | measured)
    else:
        for member in outcome.members:
            _print_findings(member)
        if outcome.scores and model:
            out.print("On these pictures, which the networks may have been trained on:")
            print_scores(outcome.scores)
            out.print(f"Wrote model {model[:12]} to {folder}. Its report is {folder / REPORT}.", soft_wrap=True)
    if model is None:
        err.print("No bundle was written, because the pictures cannot tell:")
        for member in outcome.members:
            for setting, finding in member.questions.items():
                values = " or ".join((finding.value, *finding.alternatives))
                err.print(f"  {member.path.name}: --{setting} {values}", soft_wrap=True)
        err.print("Give more graded pictures, or ask the model's maker and give these flags.", soft_wrap=True)
        if all(member.beats_chance for member in outcome.members):
            err.print(f"To take what did best here, add: {' '.join(outcome.likeliest_flags)}", soft_wrap=True)
        raise typer.Exit(1)


def _as_json(member: Findings) -> dict[str, object]:
    return {
        "path": str(member.path),
        "file": member.entry.file,
        "right": member.right,
        "beats_chance": member.beats_chance,
        "settings": {setting: asdict(finding) for setting, finding in member.settings.items()},
        "notes": member.notes,
        "warnings": member.warnings,
    }


def _print_findings(member: Findings) -> None:
    table = Table(
        *(Column(name, no_wrap=True) for name in ("setting", "value", "decided by")), "evidence", box=box.SIMPLE_HEAD
    )
    for setting, finding in member.settings.items():
        value = f"{finding.value}?" if setting in member.questions else finding.value
        table.add_row(setting, value, finding.basis, finding.evidence)
    out.print(str(member.path), soft_wrap=True)
    out.print(table)
    for remark in (*member.notes, *(f"Warning: {warning}" for warning in member.warnings)):
        out.print(remark, soft_wrap=True, end="\n\n")
