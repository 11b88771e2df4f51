"""`station demo`: the whole line on loopback."""

import math
import secrets
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from station.cli.output import Json, err, out, print_json

if TYPE_CHECKING:
    from collections.abc import Callable

    from rich.console import RenderableType

    from station.simulator.audit import Outcome
    from station.simulator.plant import Plant, Setup
    from station.simulator.scene import Supply

commands = typer.Typer()

Model = Annotated[Path | None, typer.Option(help="A bundle's folder, in place of the demo bundle.")]
Images = Annotated[
    Path | None, typer.Option(metavar="DATA", help="Pictures (a folder or a CSV), in place of drawn slabs.")
]
Rate = Annotated[float, typer.Option(min=1, max=1500, help="Slabs a minute.")]
BudgetMs = Annotated[int, typer.Option(min=1, max=30000, help="From the trigger to the PLC.")]

_SHOWN = 12
_CONSOLE_S = 60
_REFRESH_S = 0.25


@commands.command()
def demo(
    model: Model = None,
    images: Images = None,
    slabs: Annotated[int | None, typer.Option(min=1, help="Stop after so many. Otherwise press Ctrl-C.")] = None,
    rate: Rate = 120,
    budget_ms: BudgetMs = 250,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The console's. Otherwise a free one.")] = None,
    json: Json = False,
) -> None:
    """Run the whole line and its console, with an emulated camera and a simulated PLC."""
    from station.simulator.plant import free_port, open_plant

    console = {"port": port or free_port(), "title": "Demo line"}
    setup = replace(simulated_line(model, images, rate, budget_ms), settings={"console": console})
    source = f"Pictures from {images}." if images else "The slabs are synthetic: drawn, not photographed."
    err.print(f"{source} The camera and the PLC are simulated.{'' if slabs else ' Ctrl-C stops.'}", soft_wrap=True)
    if images and not model:
        err.print("The demo bundle knows only drawn slabs, and sends real stone to the manual lane. Give --model.")
    with open_plant(setup) as plant:
        try:
            plant.start()
            plant.wait_until_ready()
            _offer_console(plant)
            plant.controller.to_feed = slabs or math.inf
            _watch(plant, quiet=json)
        except KeyboardInterrupt:
            pass
        summary = plant.finish() | {"synthetic": images is None}
    if json:
        print_json(summary)
    else:
        out.print(_totals(summary), soft_wrap=True)
    if summary["mixed_up"]:
        raise typer.Exit(1)


def simulated_line(model: Path | None, images: Path | None, rate: float, budget_ms: int) -> Setup:
    from station.simulator.plant import Setup

    return Setup(model or Setup.model, supply_of(images) if images else Setup.supply, rate, budget_ms)


def _offer_console(plant: Plant) -> None:
    from station.records.users import Users

    password = "-".join(secrets.token_hex(2) for _ in range(3))
    Users(plant.state_dir).add("demo", "engineer", password)
    plant.wait(lambda: plant.heard("console ready") or plant.heard("console stopped"), _CONSOLE_S)
    if ready := plant.heard("console ready"):
        err.print(f"Console: {ready[0]['url']}", soft_wrap=True)
        err.print(f"To change things, sign in as demo with the password {password} (this run only).", soft_wrap=True)
    else:
        cause = next((event["cause"] for event in plant.heard("console stopped")), "it is slow to start")
        err.print(f"The line runs without its console: {cause}", soft_wrap=True)


def supply_of(images: Path) -> Callable[[], Supply]:
    from station.cli.grade import pictures_in
    from station.imaging.pictures import is_picture
    from station.learning.data import read_data
    from station.simulator.scene import slabs_from_files

    if images.is_dir() or is_picture(images.name):
        files = [(path, None if images in (path, path.parent) else path.parent.name) for path in pictures_in(images)]
    else:
        files = [(slab.path, slab.grade) for slab in read_data(images).slabs]
    return partial(slabs_from_files, files)


def _watch(plant: Plant, quiet: bool) -> None:
    """Until the last slab is through the gate: a live table on a terminal, and a line a slab elsewhere."""
    from rich.live import Live

    printed, done = 0, False
    with ExitStack() as screen:
        live = screen.enter_context(Live(console=out, auto_refresh=False)) if out.is_terminal and not quiet else None
        while not done:
            done = plant.wait(lambda: not (plant.controller.to_feed or plant.controller.passages), _REFRESH_S)
            plant.weigh()
            if live:
                live.update(_table(plant, with_totals=not done), refresh=True)
            elif not quiet:
                for outcome in plant.audit.latest():
                    if outcome.passage.piece.number > printed:
                        printed = outcome.passage.piece.number
                        out.print("  ".join(_cells(plant, outcome)), soft_wrap=True)


def _cells(plant: Plant, outcome: Outcome) -> list[str]:
    passage, record = outcome.passage, outcome.record or {}
    result = passage.tracked.result if passage.tracked else None
    return [
        time.strftime("%X", time.localtime(time.time() - time.monotonic() + passage.entered_at)),
        str(passage.piece.number),
        passage.picture.grade if passage.picture.grade in plant.lanes[1] else "?",
        record.get("grade") or "-",
        f"{result.confidence / 10000:.2f}" if result else "-",
        str(passage.lane or "manual"),
        str(result.latency_ms) if result else "-",
        "MIXED UP" if outcome.mixed_up else outcome.reason,
    ]


def _table(plant: Plant, with_totals: bool) -> RenderableType:
    from rich import box
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in ("time", "slab", "label", "grade", "sure", "lane", "ms"):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("reason", overflow="fold")
    for outcome in plant.audit.latest()[-_SHOWN:]:
        table.add_row(*map(Text, _cells(plant, outcome)), style=None if outcome.passage.lane else "yellow")
    return Group(table, Text(_totals(plant.audit.summary()))) if with_totals else table


def _totals(summary: dict[str, Any]) -> str:
    counts = "{slabs} slabs: {graded} graded, {manual} manual, {late} late, {mixed_up} mixed up.".format(**summary)
    latency = summary["latency_ms"]
    return counts if latency["p50"] is None else f"{counts} Latency p50 {latency['p50']} ms, p99 {latency['p99']} ms."
