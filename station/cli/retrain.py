"""`station retrain`: teach the running model what reviewers have graded."""

import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.line import ConfigFile
from station.cli.model import who
from station.cli.output import Json, out, print_json
from station.cli.scores import figures, show_progress

if TYPE_CHECKING:
    from station.learning.retraining.outcome import Outcome

commands = typer.Typer()


@commands.command()
def retrain(
    config: ConfigFile,
    product: Annotated[int | None, typer.Option(help="Needed where there are several.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--out", help="The new bundle's folder. Otherwise retrained-N in the state folder.")
    ] = None,
    install: Annotated[bool, typer.Option("--install", help="Put it on the line if it passes the checks.")] = False,
    json: Json = False,
) -> None:
    """Refit the running model on its earlier slabs and the reviewed ones."""
    take_spare_time_only()
    from station.config import Config, read_toml
    from station.control import models
    from station.learning.retraining.offer import retrain_product

    settings = read_toml(config, Config)
    number = models.pick_product(settings, product)
    folder = folder or settings.line.state_dir / f"retrained-{number}"
    with show_progress() as progress:
        outcome = retrain_product(settings, number, folder, progress)
    if not json:
        _print(outcome)
    result = models.install(settings, number, folder, who()) if install else None
    if json:
        print_json(asdict(outcome) | {"install": result and result.model_dump(mode="json")})
    elif result is None:
        command = shlex.join(["station", "model", "install", str(folder), "--config", str(config)])
        out.print(f"The line is unchanged. To use the new model:\n  {command} --product {number}", soft_wrap=True)
        out.print("To try it beside the running one first, write `shadow` in place of `install`.")
    elif result.ok:
        out.print("It grades from the next slab on." if result.running else "It grades once the station starts.")
    else:
        out.print(f"It was not installed. {result.verdict.reason}", soft_wrap=True)
    if result and not result.ok:
        raise typer.Exit(1)


def take_spare_time_only() -> None:
    """Call it before the imports, so that every thread that they start gives way to the line too."""
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def _print(outcome: Outcome) -> None:
    from station.learning.scores import percent

    lines = [f"Learned {outcome.added} newly reviewed slabs, and {outcome.learned} in all."]
    notes = {
        "Learned again with another grade": outcome.regraded,
        "Forgotten, because their review was withdrawn": outcome.removed,
        "Left out, because their picture cannot be read or shows no whole slab": outcome.unreadable,
        "Left out, because too few other pictures are like them": outcome.outlying,
    }
    lines += [f"{words}: {count}" for words, count in notes.items() if count]
    lines += [
        f"The {side} limit of {name} moves from {old:.3g} to {new:.3g}." for name, side, old, new in outcome.moved
    ]
    if outcome.new.slabs:
        lines.append(f"On the {outcome.new.slabs} slabs that neither had learned, nor any look-alike of theirs:")
    else:
        lines.append("No new slab is unlike all the learned ones, so the two models cannot be compared.")
    out.print("\n".join(lines), soft_wrap=True)

    table = figures("", "right lane", "wrong lane", "unsure", "refused", "accuracy")
    shown = {"running model": outcome.old, "new model": outcome.new, "new, old slabs": outcome.earlier}
    for name, one in shown.items():
        if one.slabs:
            table.add_row(name, *map(str, (one.right, one.wrong, one.unsure, one.refused)), percent(one.accuracy))
    out.print(table)
    out.print(f"Wrote model {outcome.model[:12]} to {outcome.out}.", soft_wrap=True)
