"""What the commands about models show: progress on standard error, and tables of scores."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING

from rich import box
from rich.table import Column, Table

from station.cli.output import err, out

if TYPE_CHECKING:
    from station.learning.progress import Progress
    from station.learning.scores import Scores


# A wider matrix does not fit a terminal.
_MAX_GRADES_SHOWN = 8
_TELL_EVERY_S = 60


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Bars on a terminal, and elsewhere a line for each stage, and one a minute with the time left."""
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    # One step of a large network can take minutes, so the time left is judged from the last hour.
    bars = progress.Progress(
        *columns,
        console=err,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=3600,
        disable=not err.is_terminal,
    )

    def track[T](items: Sequence[T], doing: str, /) -> Iterable[T]:
        if not err.is_terminal:
            err.print(f"{doing} ({len(items)})")
        task = bars.add_task(doing, total=len(items))
        started = told = monotonic()
        for done, item in enumerate(items, 1):
            yield item
            bars.advance(task)
            if not err.is_terminal and monotonic() - told >= _TELL_EVERY_S and done < len(items):
                told = monotonic()
                left = timedelta(seconds=round((told - started) / done * (len(items) - done)))
                err.print(f"{doing}: {done} of {len(items)}, about {left} left")
        bars.remove_task(task)

    with bars:
        yield track


def figures(first: str, *others: str) -> Table:
    """A table with a column of names, and then columns of numbers."""
    return Table(first, *(Column(heading, justify="right") for heading in others), box=box.SIMPLE_HEAD)


def print_scores(scores: Scores) -> None:
    from station.learning.scores import percent

    low, high = scores.accuracy_interval
    out.print(
        f"Accuracy {percent(scores.accuracy)} (95% interval {percent(low)} to {percent(high)}), MCC {scores.mcc:.2f}"
    )
    out.print(f"{scores.pictures} pictures in {scores.groups} groups of look-alikes")
    out.print(f"Expected calibration error {percent(scores.calibration_error)}")
    if off := scores.distance:
        out.print(
            f"In the order {', '.join(off.ordered)}: {off.mean_grades_off:.2f} grades off on average, "
            f"and {percent(off.far_off_share)} of slabs two or more"
        )
    refused = ", ".join(f"{count} {reason}" for reason, count in scores.refused.items())
    out.print(f"Refused by the picture checks: {refused or 'none'}")

    if len(scores.grades) <= _MAX_GRADES_SHOWN:
        grades = figures("true grade", *(f"graded {grade}" for grade in scores.grades))
        for grade, row in zip(scores.grades, scores.confusion, strict=True):
            grades.add_row(grade, *map(str, row))
    else:
        grades = figures("true grade", "pictures", "right")
        for own, row in enumerate(scores.confusion):
            grades.add_row(scores.grades[own], str(sum(row)), str(row[own]))
    settings = figures("min_confidence", "manual lane", "right, of those graded")
    for setting in scores.settings:
        settings.add_row(f"{setting.min_confidence:.1f}", percent(setting.manual_share), percent(setting.accuracy))
    out.print(grades, settings)
