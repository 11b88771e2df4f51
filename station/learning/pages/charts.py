"""Charts, as SVG for an `img`. Their text is left to the browser, which has fonts for any grade's name."""

import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from station.grading.familiarity import Floats
from station.learning.groups import Numbers
from station.learning.pages.parts import embedded
from station.learning.scores import Setting

# Okabe and Ito's colours, which the colour-blind can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
_MARKERS = "os^DvP*X"
_QUIET = "#58636e"


class _Chart:
    def __init__(self, width: float, height: float) -> None:
        self.figure = Figure((width, height), layout="constrained")
        self.axes: Axes = self.figure.subplots()
        self.axes.spines[["top", "right"]].set_visible(False)
        self.axes.set_axisbelow(True)

    def source(self) -> str:
        file = io.BytesIO()
        self.figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
        return embedded("svg+xml", file.getvalue())


@contextmanager
def _chart(width: float, height: float) -> Iterator[_Chart]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        # Names are users' text, so a dollar sign is not the start of a formula.
        matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "station", "text.parse_math": False})
        warnings.filterwarnings("ignore", "Glyph|constrained_layout")
        yield _Chart(width, height)


def manual_lane_chart(settings: Sequence[Setting]) -> str:
    """Accuracy against the share of slabs in the manual lane."""
    points = {(one.manual_share, one.accuracy): one.min_confidence for one in settings if one.accuracy is not None}
    with _chart(6.4, 3.2) as chart:
        axes = chart.axes
        axes.plot(
            [share for share, _ in points], [right for _, right in points], "o-", color=_COLOURS[0], clip_on=False
        )
        labelled = -1.0
        for point, least in points.items():
            if point[0] - labelled > 0.04:
                axes.annotate(f"{least:g}", point, (5, -13), textcoords="offset points", color=_QUIET)
                labelled = point[0]
        lowest = min((right for _, right in points), default=0.0)
        axes.set(xlabel="sent to the manual lane", ylabel="right, of those graded")
        axes.set(xlim=(0, 1), ylim=(max(0.0, lowest - 0.1), 1))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(color="#e6eaee")
        return chart.source()


def interval_chart(rows: Mapping[str, tuple[float, float, float]], chance: float) -> str:
    """Each model's accuracy between the ends of its interval, and a line where guessing would be."""
    with _chart(7.2, 0.9 + 0.27 * len(rows)) as chart:
        axes, places = chart.axes, np.arange(len(rows))
        values, lows, highs = zip(*rows.values(), strict=True)
        axes.hlines(places, lows, highs, color=_COLOURS[4], linewidth=3)
        axes.plot(values, places, "o", color=_COLOURS[0], clip_on=False)
        axes.axvline(chance, color=_QUIET, linestyle=":")
        axes.set_yticks(places, list(rows))
        axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="accuracy and its 95% interval (dotted: guessing)")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.grid(axis="x", color="#e6eaee")
        return chart.source()


def scatter_chart(points: Floats, labels: Numbers, grades: Sequence[str]) -> str:
    with _chart(3.6, 3.0 + 0.2 * (len(grades) // 4)) as chart:
        dots = [
            chart.axes.scatter(
                points[labels == label, 0],
                points[labels == label, 1],
                s=16,
                color=_COLOURS[label % len(_COLOURS)],
                marker=_MARKERS[label % len(_MARKERS)],
            )
            for label in range(len(grades))
        ]
        chart.axes.set_axis_off()
        chart.figure.legend(dots, grades, loc="outside lower center", ncols=4, frameon=False)
        return chart.source()
