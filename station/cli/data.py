"""`station data`: the commands about graded pictures."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from station.cli.line import ConfigFile
from station.cli.output import Json, out, print_json
from station.cli.retrain import take_spare_time_only
from station.cli.scores import show_progress

commands = typer.Typer(help="Work with graded pictures.", no_args_is_help=True)


@commands.command()
def export(
    config: ConfigFile,
    folder: Annotated[Path, typer.Option("--out", help="A new or empty folder.")],
    product: Annotated[int | None, typer.Option(help="Needed where there are several.")] = None,
    groups: Annotated[
        Literal["auto", "lots", "look-alikes"],
        typer.Option(help="What stays on one side of a split. auto takes lots where there are ten or more."),
    ] = "auto",
    json: Json = False,
) -> None:
    """Write the reviewed slabs as DATA for `station train`."""
    take_spare_time_only()
    from station.config import Config, read_toml
    from station.control.models import pick_product
    from station.learning.export import export_reviews
    from station.learning.survey import MIN_PER_GRADE

    settings = read_toml(config, Config)
    number = pick_product(settings, product)
    with show_progress() as progress:
        done = export_reviews(settings.line.state_dir, number, folder, settings.camera.framing, groups, progress)
    if json:
        print_json(asdict(done))
        return
    counts = dict.fromkeys(settings.products[number].lanes, 0) | done.grades
    lines = [
        f"Wrote {done.pictures} pictures in {done.groups} groups, by {done.grouped_by}: "
        + ", ".join(f"{count} of {grade}" for grade, count in counts.items())
        + "."
    ]
    if done.unusable or done.unreadable:
        lines.append(f"Left out {done.unusable} marked not usable, and {done.unreadable} with no readable, whole slab.")
    if few := [grade for grade, count in counts.items() if count < MIN_PER_GRADE]:
        lines.append(f"Review more of {', '.join(few)} first: the model needs {MIN_PER_GRADE} of each grade at least.")
    else:
        lines.append(f"Next: station train {done.data} --out FOLDER")
    out.print("\n".join(lines), soft_wrap=True)
