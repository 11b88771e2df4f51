"""`station log`: lists, follows and exports decisions."""

import locale
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.line import ConfigFile
from station.cli.output import Json, err, print_json

if TYPE_CHECKING:
    from station.records.row import Row
    from station.records.search import Filter

commands = typer.Typer()

LATEST = 20
FOLLOW_S = 0.2
# Each column's title and least width. Numbers, with a negative width, are set to the right.
_COLUMNS = {"time": 19, "slab": -5, "product": -7, "lot": 3, "grade": 5, "lane": -6, "sure": -4, "ms": -4}
_COLUMNS |= {"PLC": 7, "model": 6, "reason": 0}


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


@commands.command()
def log(
    config: ConfigFile,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="As 2027-01-31, 31.01.2027 14:30, yesterday, 06:00 or 2h.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="A day alone includes all of it.")] = None,
    lot: Annotated[str | None, typer.Option(metavar="NAME", help="A quarry block or an order.")] = None,
    product: Annotated[str | None, typer.Option(metavar="N", help="The PLC's product number.")] = None,
    grade: Annotated[str | None, typer.Option(metavar="NAME", help="The grade that the station gave.")] = None,
    status: Annotated[str | None, typer.Option(metavar="WORDS", help="As graded, unsure, 7, or manual.")] = None,
    model: Annotated[str | None, typer.Option(metavar="HASH", help="A model's hash, or its start.")] = None,
    slab: Annotated[str | None, typer.Option(metavar="N", help="The PLC's slab number.")] = None,
    last: Annotated[
        int | None,
        typer.Option("--last", "-n", min=0, metavar="N", help=f"Only the latest N. A table's default is {LATEST}."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every slab that matches, however many.")] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on with new slabs until Ctrl-C.")] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", allow_dash=True, help="Write CSV for Excel; - is standard output.")
    ] = None,
    decimal: Annotated[
        Decimal | None, typer.Option(help="The CSV's decimal sign; comma separates by semicolons. Default: this PC's.")
    ] = None,
    json: Json = False,
) -> None:
    """List, follow or export decisions, oldest first."""
    from station.config import Config, read_toml
    from station.errors import InputError
    from station.records.search import Filter, find_rows, read_filter

    if csv and (json or follow):
        raise InputError("--csv goes with neither --json nor --follow. Leave one out.")
    if decimal and not csv:
        raise InputError("--decimal is for an export. Add --csv FILE.")
    state_dir = read_toml(config, Config).line.state_dir
    wanted = read_filter(since, until, lot, product, grade, status, model, slab)
    if csv:
        _export(state_dir, wanted, last, csv, decimal or _local_decimal())
        return
    bounded = everything or since or (not follow and (json or lot or slab))
    if cut := last is None and not bounded:
        last = LATEST
    table, shown = _Table(), 0
    with suppress(KeyboardInterrupt), _until_pipe_closes():
        for rows in find_rows(state_dir, wanted, last, follow):
            shown += len(rows)
            if not rows:
                time.sleep(FOLLOW_S)
            elif json:
                for row in rows:
                    print_json(row.as_json())
            else:
                table.print(rows)
        if cut and shown == LATEST:
            err.print(f"These are the latest {LATEST}. --last N, --since WHEN or --all gives more.", soft_wrap=True)
        elif not shown and last != 0:
            err.print(f"No slab {'is logged' if wanted == Filter() else 'matches'} in {state_dir}.", soft_wrap=True)


@contextmanager
def _until_pipe_closes() -> Iterator[None]:
    """It is no error when `head` has had enough."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _local_decimal() -> Decimal:
    with suppress(locale.Error):
        locale.setlocale(locale.LC_NUMERIC, "")
    return Decimal.comma if locale.localeconv()["decimal_point"] == "," else Decimal.point


def _export(state_dir: Path, wanted: Filter, last: int | None, path: Path, decimal: Decimal) -> None:
    from station.errors import InputError
    from station.records.spreadsheet import export_csv

    pages = export_csv(state_dir, wanted, "comma" if decimal is Decimal.comma else "point", last)
    if str(path) == "-":
        with _until_pipe_closes():
            sys.stdout.buffer.writelines(pages)
        return
    # A slip of the shell's completion must not overwrite the configuration or the log.
    if path.is_file() and path.suffix.lower() != ".csv":
        raise InputError(f"{path} exists and is not a CSV file. Choose another name.")
    header = next(pages)
    try:
        with path.open("wb") as file:
            file.write(header)
            file.writelines(pages)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Check the folder and its disk.") from None
    err.print(f"Wrote {path}.", soft_wrap=True)


class _Table:
    """Printed as the rows come, so a column widens when it must and the titles are then repeated."""

    def __init__(self) -> None:
        self._widths: list[int] = []

    def print(self, rows: Iterable[Row]) -> None:
        from rich.cells import cell_len

        lines = [_cells(row) for row in rows]
        least = self._widths or [abs(width) for width in _COLUMNS.values()][:-1]
        widths = [max(width, *(cell_len(line[column]) for line in lines)) for column, width in enumerate(least)]
        if widths != self._widths:
            self._widths = widths
            lines.insert(0, list(_COLUMNS))
        for *cells, reason in lines:
            gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
            sides = zip(cells, gaps, _COLUMNS.values(), strict=False)
            print(*(gap + cell if side < 0 else cell + gap for cell, gap, side in sides), reason, sep="  ")
        sys.stdout.flush()


def _cells(row: Row) -> list[str]:
    cells = [
        time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(row.time)),
        str(row.slab),
        str(row.product),
        row.lot or "-",
        row.grade or "-",
        str(row.lane or "manual"),
        f"{row.confidence:.2f}" if row.probabilities or row.confidence else "-",
        "-" if row.latency_ms is None else f"{row.latency_ms:.0f}",
        row.verdict,
        (row.model or "-")[:12],
        row.reason,
    ]
    # A lot's name must not be able to steer the terminal.
    return [cell if cell.isprintable() else repr(cell)[1:-1] for cell in cells]
