"""Accuracy against latency: python -m benchmarks.recipes DATA [BUNDLE|RECIPE ...] [--study DIR]

One run times the baseline in ONNX Runtime and in OpenVINO (`pip install -e '.[train,bench]'`), each given bundle or
recipe, and every published recipe at its published size. A recipe is timed with untrained weights, which does not
change its time. A bundle's accuracy is its own out-of-fold figure, and a recipe's is the study's.
"""

import argparse
import csv
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from station.config import CUT
from station.grading.bundle import LEARNED, load_bundle
from station.grading.grader import Grader
from station.grading.manifest import FORMAT, Manifest
from station.grading.runtime import cores, open_session
from station.imaging.prepare import CAMERA_SIZE, fit, prepare
from station.imaging.slab_files import read_slab
from station.learning.bench import Times, time_baseline, time_grader
from station.learning.data import read_data
from station.learning.heads import Head
from station.learning.quantise import quicker_of
from station.learning.recipe import load_recipe
from station.learning.scores import accuracy_interval
from station.learning.trunks import Trunk, attach_head, pool
from station.learning.writing import write_manifest
from station.study import plan
from station.training.baseline import export_baseline
from station.training.classifiers import Features, build
from station.training.export import to_onnx
from station.training.networks import Texture
from station.training.published import dense_head

PUBLISHED = (*plan.ENSEMBLES, *plan.BACKBONES, *plan.TCNNS, plan.FILTERED)
GRADES = ("A", "B", "C")
BASELINE_RUNS, FEWEST_RUNS, MOST_RUNS, SECONDS_EACH = 12, 5, 300, 2


@dataclass(frozen=True)
class Row:
    name: str
    ms: Times
    accuracy: tuple[float, float, float] | None = None
    """With its 95% interval."""
    kind: str = ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", metavar="BUNDLE|RECIPE")
    parser.add_argument("--study", type=Path, help="the folder of `station study`; adds the published recipes")
    parser.add_argument("--plot", type=Path, default=Path("docs/accuracy-latency.png"))
    given = parser.parse_args()
    paths = read_data(given.data).paths
    frames = [read_slab(path, size=CAMERA_SIZE) for path in paths[:: max(1, len(paths) // 16)]]
    studied = read_study(given.study) if given.study else {}

    e4 = export_baseline(len(GRADES))
    baseline = time_baseline(e4, frames, BASELINE_RUNS)
    print(f"{cores()} cores\n{'':40}{'p50 ms':>9}{'p99 ms':>9}{'faster':>9}  accuracy (95% interval)")

    def shown(row: Row) -> Row:
        accuracy = "{:.1%} ({:.1%} to {:.1%})".format(*row.accuracy) if row.accuracy else ""
        print(
            f"{row.name:40}{row.ms.p50:9.1f}{row.ms.p99:9.1f}{baseline.p50 / row.ms.p50:8.1f}x  {accuracy}", flush=True
        )
        return row

    shown(Row("baseline, ONNX Runtime", baseline))
    rows = [shown(time_bundle(Path(name), frames)) for name in given.models if Path(name).is_dir()]
    with tempfile.TemporaryDirectory() as scratch:
        made = cache(lambda member, published: make_member(member, published, frames, Path(scratch)))
        for name in (*(name for name in given.models if not Path(name).is_dir()), *(PUBLISHED if studied else ())):
            recipe = load_recipe(name)
            members = tuple(made(member, bool(recipe.published)) for member in recipe.members)
            write_manifest(Path(scratch), Manifest(format=FORMAT, grades=GRADES, steps=recipe.steps, members=members))
            accuracy = studied.get(recipe.name if recipe.published else plan.RECIPE + recipe.name)
            kind = "published" if recipe.published else "recipe"
            rows.append(shown(Row(recipe.name, time_folder(Path(scratch), frames), accuracy, kind)))
    if find_spec("openvino"):
        for precision, times in time_openvino(e4, frames).items():
            shown(Row(f"baseline, OpenVINO {precision}", times))
    else:
        print("OpenVINO is not installed, so it was not timed.")
    if studied:
        draw([row for row in rows if row.accuracy], baseline.p50, given.plot)
        print(f"Drew {given.plot}.")


def read_study(folder):
    with (folder / "metrics.csv").open(encoding="utf-8-sig", newline="") as file:
        columns = ("accuracy", "accuracy_low", "accuracy_high")
        return {row["model"]: tuple(float(row[column]) for column in columns) for row in csv.DictReader(file)}


def make_member(member, published, frames, folder):
    network = Features(build(member, len(GRADES), imagenet=False)) if published else Texture(member)
    entry = member.entry.model_copy(update={"file": f"{len(list(folder.glob('*.onnx')))}.onnx"})
    trunk = Trunk(entry, to_onnx(network, member.size, "features"))
    pictures = [prepare(frame, framing=CUT).at(member.size, member.steps) for frame in frames]
    trunk = quicker_of(trunk, pictures) if member.int8 else trunk
    if published:
        head = dense_head(network.classifier)
    else:
        width = pool(open_session(trunk.model), pictures[:1]).shape[1]
        head = Head(np.zeros((width, len(GRADES)), np.float32), np.zeros(len(GRADES), np.float32))
    (folder / entry.file).write_bytes(attach_head(trunk, head, ""))
    return entry


def time_folder(folder, frames):
    grader = Grader(load_bundle(folder), "cpu")
    once = time_grader(grader, frames, 2).frame_to_decision_ms.p50
    return time_grader(
        grader, frames, int(np.clip(1000 * SECONDS_EACH / once, FEWEST_RUNS, MOST_RUNS))
    ).frame_to_decision_ms


def time_bundle(folder, frames):
    manifest, ms = load_bundle(folder).manifest, time_folder(folder, frames)
    # An optimised bundle carries its source's figures, and an imported one has none.
    if manifest.optimised_from or not manifest.recipe:
        return Row(folder.name, ms)
    with np.load(folder / LEARNED) as learned:
        unseen = learned["unseen"]
        right = learned["unseen_probabilities"].argmax(axis=1) == learned["labels"][unseen]
        interval = accuracy_interval(right.astype(np.intp), learned["groups"][unseen])
    return Row(manifest.recipe, ms, (right.mean(), *interval), "bundle")


def time_openvino(model, frames):
    """In fp32 like the baseline, and at the precision that it picks itself, which is bf16 where the CPU has that."""
    # Its converter reports usage as soon as it is imported. Without it, the package loads the runtime alone.
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = None
    import openvino

    core, found = openvino.Core(), {}
    for precision in dict.fromkeys(("f32", core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name())):
        hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
        request, ms = core.compile_model(core.read_model(model), "CPU", hints).create_infer_request(), []
        for frame in islice(cycle(frames), 2 + BASELINE_RUNS):
            started = perf_counter()
            request.infer([fit(frame, CUT)[None]])[0].argmax()
            ms.append(1000 * (perf_counter() - started))
        found[precision] = Times.of(ms[2:])
    return found


def draw(rows, baseline_ms, path):
    figure = Figure((9, 5.4), dpi=110, layout="constrained")
    axes = figure.subplots()
    kinds = {
        "bundle": ("#0072b2", "o", "station's recipes: ten grouped folds"),
        "recipe": ("#009e73", "D", "station's recipes: the study's splits"),
        "published": (
            "#d55e00",
            "s",
            "published recipes: accuracy after reduced training in the study, time at the published size",
        ),
    }
    for kind, (colour, marker, label) in kinds.items():
        if own := [row for row in rows if row.kind == kind]:
            ms, (accuracy, low, high) = [row.ms.p50 for row in own], np.transpose([row.accuracy for row in own])
            axes.vlines(ms, low, high, colour, alpha=0.25)
            axes.plot(ms, accuracy, marker, color=colour, label=label)
    axes.axvline(baseline_ms, color="#58636e", linestyle=":", label="baseline: E4 in plain ONNX Runtime")
    axes.set(
        xscale="log", xlabel=f"frame to decision on {cores()} cores, ms (median)", ylabel="accuracy, with 95% interval"
    )
    axes.set_xticks([2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000])
    times = [baseline_ms, *(row.ms.p50 for row in rows)]
    axes.set_xlim(min(times) / 1.5, max(times) * 1.8)
    axes.xaxis.set_major_formatter(ScalarFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", frameon=False)
    figure.draw_without_rendering()
    name_points(axes, rows)
    figure.savefig(path)


def name_points(axes, rows):
    """Each name goes to the first side of its point where it covers no other point or name."""
    points = axes.transData.transform([(row.ms.p50, row.accuracy[0]) for row in rows])
    taken = []
    for row in rows:
        for x, y in ((6, 0), (-6, 0), (4, 10), (-4, 10), (4, -10), (-4, -10), (4, 20)):
            where = {"textcoords": "offset points", "ha": "left" if x > 0 else "right", "va": "center"}
            name = axes.annotate(row.name, (row.ms.p50, row.accuracy[0]), (x, y), fontsize=9, **where)
            box = name.get_window_extent()
            if y == 20 or not (box.count_overlaps(taken) or box.padded(5).count_contains(points)):
                taken.append(box)
                break
            name.remove()


if __name__ == "__main__":
    main()
