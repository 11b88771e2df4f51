"""`station plc`: commissioning the link to the PLC."""

import itertools
import math
import queue
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.demo import Rate, supply_of
from station.cli.line import ConfigFile
from station.cli.output import Json, err, out, print_json

if TYPE_CHECKING:
    from rich.console import RenderableType

    from station.config import PlcSettings

commands = typer.Typer(help="Commission the link to the PLC.", no_args_is_help=True)

ProductOption = Annotated[int | None, typer.Option(help="The product's number, if there are several.")]
_REFRESH_S = 0.1


@commands.command("map")
def register_map(
    config: Annotated[Path | None, typer.Option(help="Take the addresses from this file, not the defaults.")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV, for a tag list, in place of Markdown.")] = False,
    json: Json = False,
) -> None:
    """Print every register with its 0-based and its 4xxxx address."""
    import sys
    from csv import DictWriter

    from station.commissioning.manual import markdown, registers
    from station.config import Config, PlcSettings, read_toml

    rows = list(registers(read_toml(config, Config).plc if config else PlcSettings(role="server")))
    if json:
        print_json(rows)
    elif csv:
        writer = DictWriter(sys.stdout, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    else:
        print(markdown(rows), end="")


@commands.command()
def watch(
    config: ConfigFile,
    once: Annotated[bool, typer.Option("--once", help="Print the blocks once, and end.")] = False,
    json: Json = False,
) -> None:
    """Show both register blocks live, decoded. It writes nothing."""
    from rich.live import Live

    from station.commissioning.listening import listen, name_words
    from station.config import Config, read_toml
    from station.plc.link import LinkError
    from station.plc.registers import PlcBlock, StationBlock, decode_plc, why_ignored

    settings = read_toml(config, Config)
    # As a server, this has to wait for the PLC's first request.
    patient_until = time.monotonic() + settings.plc.silence_s
    with listen(settings) as read, Live(console=out, auto_refresh=False) as live, suppress(KeyboardInterrupt):
        shown: object = None
        while True:
            try:
                theirs, ours = read()
                trouble = "" if decode_plc(theirs) else "nothing has been read from the PLC yet"
                if trouble and theirs:
                    trouble = why_ignored(theirs, settings.plc.read_address)
            except LinkError as error:
                theirs, ours, trouble = [], [], str(error)
            blocks = {"plc": name_words(theirs, PlcBlock), "station": name_words(ours, StationBlock)}
            values = {side: {name: word for name, word, _ in words} for side, words in blocks.items()}
            news = (trouble, theirs[3:-1], ours[2:-1])  # All but the beats.
            if trouble and time.monotonic() < patient_until:
                pass
            elif out.is_terminal and not json:
                live.update(_blocks_table(settings.plc, blocks, trouble), refresh=True)
                shown = news
            elif news != shown:
                print_json(values | {"trouble": trouble}) if json else out.print(
                    _blocks_table(settings.plc, blocks, trouble)
                )
                shown = news
            if once and shown:
                raise typer.Exit(1 if trouble else 0)
            time.sleep(_REFRESH_S)


def _blocks_table(plc: PlcSettings, blocks: dict[str, list[tuple[str, int, str]]], trouble: str) -> RenderableType:
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, caption=trouble or None, caption_style="red", caption_justify="left")
    for side in ("from the PLC", "from the station"):
        table.add_column("at", justify="right")
        table.add_column(side, no_wrap=True)
        table.add_column("value", justify="right", no_wrap=True)
        table.add_column("")
    sides = zip(blocks.values(), (plc.read_address, plc.write_address), strict=True)
    columns = ([(address, *word) for address, word in enumerate(words, first)] for words, first in sides)
    for left, right in itertools.zip_longest(*columns, fillvalue=("",) * 4):
        table.add_row(*map(str, (*left, *right)))
    return table


@commands.command("test")
def prove_lanes(
    config: ConfigFile,
    grades: Annotated[
        list[str] | None, typer.Argument(metavar="[GRADE]...", help="Grades, or `manual`. Otherwise each lane once.")
    ] = None,
    product: ProductOption = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: Json = False,
) -> None:
    """Give the next slabs chosen grades, to prove the lanes. The gate moves."""
    from station.commissioning.proving import Proof, lanes_for, prove
    from station.config import Config, read_toml
    from station.control.models import pick_product

    settings = read_toml(config, Config)
    number = pick_product(settings, product)
    lanes = lanes_for(settings, number, grades or [])
    plan = ", ".join(f"{grade} (lane {lane})" for grade, lane in lanes)
    err.print(f"Whatever their stone, the next slabs of product {number} get: {plan}.", soft_wrap=True)
    if not yes:
        typer.confirm("The gate will move. Is everyone clear of it?", abort=True, err=True)
    err.print("Waiting for slabs. Ctrl-C stops.")
    proved = 0
    for news in prove(settings, number, lanes):
        if not isinstance(news, Proof):
            err.print(f"Alarm {news.alarm.code}: {news.alarm.cause} {news.detail} {news.alarm.action}", soft_wrap=True)
            continue
        proved += news.verdict == "taken" and (news.grade, news.lane) in lanes
        if json:
            print_json(asdict(news))
        else:
            out.print(f"slab {news.slab}: {news.grade}, lane {news.lane}, {news.verdict}", soft_wrap=True)
    if proved < len(lanes):
        err.print(f"The PLC took only {proved} of the {len(lanes)} grades.")
        raise typer.Exit(1)


@commands.command()
def simulate(
    config: ConfigFile,
    slabs: Annotated[int | None, typer.Option(min=1, help="Stop after so many. Otherwise press Ctrl-C.")] = None,
    rate: Rate = 30,
    product: ProductOption = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DATA", help="For a folder camera: save one of these for each slab.")
    ] = None,
    serial_port: Annotated[str | None, typer.Option(help="For Modbus RTU: the other end of the wire.")] = None,
    json: Json = False,
) -> None:
    """Play the PLC and its belt for a station on this PC."""
    from station.config import Config, read_toml
    from station.control.models import pick_product
    from station.simulator.stand_in import mirrored, stand_in
    from station.status import Status

    settings = read_toml(config, Config)
    number, link = pick_product(settings, product), mirrored(settings.plc, serial_port)
    with (
        stand_in(settings, link, rate, supply_of(images) if images else None) as (plc, gate),
        suppress(KeyboardInterrupt),
    ):
        plc.products = itertools.repeat(number)
        err.print("Waiting for the station to be ready. Ctrl-C stops.")
        done, started, told = 0, False, ""
        while done != slabs:
            if plc.crash:
                raise plc.crash
            if not started and plc.station_ready:
                plc.to_feed, started = slabs or math.inf, True
            if plc.trouble.startswith("cannot serve") and plc.trouble != told:
                err.print(told := plc.trouble, soft_wrap=True)
            with suppress(queue.Empty):
                passage = gate.get(timeout=_REFRESH_S)
                done += 1
                result = passage.tracked.result if passage.tracked else None
                status = Status(result.status) if result else None
                slab = passage.tracked.key.slab if passage.tracked else None
                if json:
                    print_json({"slab": slab, "label": passage.picture.grade, "status": status, "lane": passage.lane})
                else:
                    said = f"{Status(result.status).words} in {result.latency_ms} ms" if result else "no result"
                    out.print(f"slab {slab}: {f'lane {passage.lane}' if passage.lane else 'manual lane'}, {said}")
