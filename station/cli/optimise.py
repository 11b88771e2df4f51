"""`station model optimise`: the same model, quicker."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.output import Json, err, out, print_json
from station.cli.scores import figures, show_progress

if TYPE_CHECKING:
    from station.learning.optimising import Outcome

commands = typer.Typer()

_ENOUGH_FOR_A_POINT = 100


@commands.command()
def optimise(
    bundle: Annotated[Path, typer.Argument(metavar="BUNDLE", help="The bundle's folder. It is left as it is.")],
    images: Annotated[Path, typer.Option(metavar="DATA", help="100 or more graded pictures: a folder, or a CSV.")],
    folder: Annotated[Path, typer.Option("--out", help="The new bundle's folder. An older bundle there is replaced.")],
    json: Json = False,
) -> None:
    """Make a model quicker on this CPU, losing at most one point of accuracy.

    Each member is tried in INT8. Where none is both quicker and faithful, nothing is written.
    """
    from station.grading.bundle import load_bundle
    from station.learning import optimising
    from station.learning.data import read_data

    with show_progress() as progress:
        outcome = optimising.optimise(bundle, read_data(images), folder, progress)
    model = load_bundle(folder).hash if outcome.ok else None
    if json:
        print_json({"ok": outcome.ok, "out": str(folder) if model else None, "model": model} | asdict(outcome))
    else:
        _print_outcome(outcome)
        if model:
            out.print(
                f"Wrote model {model[:12]} to {folder}. `station model install` puts it on the line.", soft_wrap=True
            )
    if not model:
        err.print("No bundle was written, because no member gains by INT8. Keep the model as it is.", soft_wrap=True)
        raise typer.Exit(1)


def _print_outcome(outcome: Outcome) -> None:
    from station.learning.scores import percent

    table = figures("member", "CPU ms", "in INT8", "now")
    table.add_column("why")
    for choice in outcome.members:
        times = ("-" if ms is None else f"{ms:.1f}" for ms in (choice.ms_before, choice.ms_int8))
        table.add_row(choice.member, *times, "INT8" if choice.int8 else "as it was", choice.why)
    out.print(table)
    if outcome.ok and (found := outcome.agreement):
        out.print(
            f"On {found.pictures} pictures that were not used for calibration, accuracy went from "
            f"{percent(found.accuracy_before)} to {percent(found.accuracy_after)}. {found.changed} changed grade: "
            f"{found.lost} from right to wrong, and {found.gained} from wrong to right."
        )
        if found.pictures < _ENOUGH_FOR_A_POINT:
            out.print(
                f"Fewer than {_ENOUGH_FOR_A_POINT} pictures cannot show the loss of one point. Give more to be sure."
            )
