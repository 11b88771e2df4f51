"""Model changes on a running line: 200 slabs a minute, with a budget of 250 ms.

    python benchmarks/swaps.py [BUNDLE DATA]

DATA is what BUNDLE was trained on. Without them it takes the demo bundle and drawn slabs.
Ten bundles are retrained, each on its own four fifths of the groups, and copied over the configured one in turn.
Then come spoiled members, which must be refused, and a copy with a long pause between its files.
"""

import argparse
import math
import shutil
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from station import SHIPPED
from station.control.channel import ask
from station.grading.bundle import load_bundle
from station.imaging.pictures import read_picture
from station.learning.data import read_data
from station.learning.ensemble import fit_ensemble
from station.learning.heads import Head
from station.learning.retraining.earlier import take_apart
from station.learning.survey import Survey
from station.learning.trunks import attach_head
from station.learning.writing import Lesson, write_bundle
from station.records.decisions import read_rows
from station.simulator.plant import Setup, open_plant
from station.simulator.scene import drawn_slabs, slabs_from_files
from station.status import Status

PATIENCE_S = 300


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path, nargs="?", default=SHIPPED / "demo")
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--swaps", type=int, default=100)
    parser.add_argument("--pause", type=float, default=30, help="seconds between the files of the slow copy, or 0")
    options = parser.parse_args()
    slabs = read_data(options.data).slabs if options.data else []
    supply = partial(slabs_from_files, [(slab.path, slab.grade) for slab in slabs]) if slabs else drawn_slabs
    with tempfile.TemporaryDirectory(prefix="swaps-") as temporary:
        folder = Path(temporary)
        earlier = take_apart(load_bundle(options.bundle))
        paths = {(slab.grade, slab.path.name): slab.path for slab in slabs}
        with threadpool_limits(1):
            bundles = [retrained(earlier, paths, folder / str(seed), seed) for seed in range(10)]
        configured = shutil.copytree(options.bundle, folder / "configured")
        with open_plant(Setup(configured, supply, rate=200, budget_ms=250)) as plant:
            plant.start()
            plant.wait_until_ready()
            plant.controller.to_feed = math.inf
            line = Line(plant, configured)
            sound = swap(line, bundles, options.swaps) & spoil(line)
            if options.pause:
                sound &= copy_slowly(line, next(each for each in bundles if each.hash != line.model), options.pause)
            sound &= sum_up(plant)
    sys.exit(not sound)


class Line:
    def __init__(self, plant, configured):
        self.plant = plant
        self.configured = configured

    @property
    def model(self):
        return ask(self.plant.state_dir, "status")["products"]["1"]["model"]

    @property
    def mb(self):
        return psutil.Process(self.plant.station.process.pid).memory_info().rss / 1e6

    def after(self, copy):
        """What the station makes of a copy, and the seconds from the copy's end."""
        self.plant.events.clear()
        copy()
        ended = time.monotonic()
        if not self.plant.wait(lambda: self.plant.heard("model files checked"), PATIENCE_S):
            sys.exit("The station did not notice the copy.")
        return self.plant.heard("model files checked")[-1], time.monotonic() - ended


def retrained(earlier, paths, folder, seed):
    """New heads, limits and reference pictures. Without DATA, only the old reference slabs have pictures to give."""
    names = sorted({example.group for example in earlier.examples})
    groups = np.random.default_rng(seed).permutation(names)[: round(0.8 * len(names))].tolist()
    examples = [example for example in earlier.examples if example.group in groups]
    grades = earlier.ensemble.grades
    survey = Survey(
        grades,
        np.array([grades.index(example.grade) for example in examples]),
        np.array([groups.index(example.group) for example in examples]),
        [example.readings for example in examples],
        np.stack([example.pattern for example in examples]),
    )
    features = {
        name: np.stack([example.features[name] for example in examples], dtype=np.float32)
        for name in earlier.ensemble.heads
    }
    unseen = np.flatnonzero([example.unseen for example in examples]).tolist()
    ensemble, decisions = fit_ensemble(features, survey, earlier.recipe, np.array(unseen))
    files = [paths.get((example.grade, example.name), Path(example.name)) for example in examples]
    pictures = (
        {} if paths else {slab: read_picture(examples[slab].picture) for slab in unseen if examples[slab].picture}
    )
    trials = dict(zip(unseen, decisions, strict=True))
    folder.mkdir()
    write_bundle(folder, Lesson(earlier.recipe, files, survey, earlier.trunks, features, ensemble, trials, pictures))
    return load_bundle(folder)


def swap(line, bundles, swaps):
    seconds, memory, passed = [], [], Counter()
    for number in range(swaps):
        bundle = bundles[number % len(bundles)]
        event, took = line.after(partial(shutil.copytree, bundle.folder, line.configured, dirs_exist_ok=True))
        if line.model == bundle.hash:
            passed[bundle.hash] += 1
            seconds.append(took)
        else:
            print(f"Swap {number + 1} was {event['outcome']}: {event['detail']}", flush=True)
        # The model that was replaced is freed a moment later.
        line.plant.run_for(0.6)
        memory.append(line.mb)
    tenth = max(1, swaps // 10)
    levels = ", ".join(f"{np.median(memory[start : start + tenth]):.0f}" for start in range(0, swaps, tenth))
    print(f"Retrained bundles that passed: {len(passed)} of {min(swaps, len(bundles))}")
    print(f"Swaps that went live: {passed.total()} of {swaps}")
    print(f"From the copy's end to live: median {np.median(seconds):.1f} s, longest {max(seconds):.1f} s")
    print(f"The line's memory in each tenth of the swaps: {levels} MB", flush=True)
    return passed.total() == swaps


def spoil(line):
    """Each member in turn, with two classes exchanged, with all moved on by one, and with a random head."""
    running, bundle = line.model, load_bundle(line.configured)
    earlier, rng, refused = take_apart(bundle), np.random.default_rng(0), Counter()
    places = np.arange(len(bundle.grades))
    for trunk in earlier.trunks:
        head, path = earlier.ensemble.heads[trunk.entry.name], line.configured / trunk.entry.file
        orders = {"two classes exchanged": [1, 0, *places[2:]], "classes rotated": np.roll(places, 1)}
        heads = {fault: Head(head.weights[:, order], head.bias[order]) for fault, order in orders.items()}
        heads["random weights"] = Head(rng.permuted(head.weights, axis=0), head.bias)
        good = path.read_bytes()
        for fault, spoiled in heads.items():
            event, _ = line.after(partial(path.write_bytes, attach_head(trunk, spoiled, bundle.manifest.run)))
            refused[fault] += event["outcome"] == "refused" and line.model == running
        line.after(partial(path.write_bytes, good))
    for fault, count in refused.items():
        print(f"Members refused with {fault}: {count} of {len(earlier.trunks)}", flush=True)
    return refused.total() == 3 * len(earlier.trunks)


def copy_slowly(line, bundle, pause_s):
    """The members come first, which is when the files would load as a mixture."""
    running, early = line.model, 0
    *firsts, last = sorted(bundle.digests, key=lambda file: not file.endswith(".onnx"))
    for file in firsts:
        due = time.monotonic() + pause_s
        event, _ = line.after(partial(shutil.copy, bundle.folder / file, line.configured / file))
        line.plant.run_for(due - time.monotonic())
        early += event["outcome"] != "waiting" or line.model != running
    _, took = line.after(partial(shutil.copy, bundle.folder / last, line.configured / last))
    live = line.model == bundle.hash
    print(f"With {pause_s:g} s between files, it waited after {len(firsts) - early} of {len(firsts)}", end=", ")
    print(f"and was {'live' if live else 'NOT live'} {took:.1f} s after the last", flush=True)
    return live and not early


def sum_up(plant):
    summary = plant.finish()
    rows = list(read_rows(plant.state_dir))
    statuses = Counter(Status(row.status).words for row in rows)
    stretches = sum(1 for _ in groupby(row.model for row in rows if row.model))
    print("{slabs} slabs: {late} late, {mixed_up} mixed up, latency {latency_ms} ms".format(**summary))
    print(f"By status: {dict(statuses)}")
    print(f"Stretches of slabs with one model: {stretches}. Starts of the station: {plant.station.starts}")
    return not (summary["late"] or summary["mixed_up"] or statuses["no model"]) and plant.station.starts == 1


if __name__ == "__main__":
    main()
