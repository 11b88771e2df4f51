"""The whole loop on real tiles: under a new lamp they are refused, reviewed, learned and then sorted.

    python benchmarks/learning.py BUNDLE DATA

BUNDLE lends its trunks, which must not have been tuned on DATA. Its heads are fitted again on half of DATA's groups
of look-alikes. A quarter is reviewed under the new lamp, with DATA's own grades, and the last quarter is scored.
Then retraining is timed with 1,000 reviewed slabs while the line runs at 200 a minute.
"""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import chain, cycle, islice
from pathlib import Path

import cv2
import numpy as np

from station.grading.bundle import load_bundle
from station.imaging.pictures import find_pictures, read_picture
from station.imaging.prepare import CAMERA_SIZE, fit
from station.learning.data import read_data
from station.learning.ensemble import fit_ensemble
from station.learning.groups import FLIPS, deal_folds
from station.learning.retraining.earlier import take_apart
from station.learning.survey import take_survey
from station.learning.trunks import extract_features
from station.learning.writing import Lesson, write_bundle
from station.records.decisions import read_rows
from station.records.pictures import FOLDER, REVIEWED, picture_name
from station.records.review_queue import waiting_slabs
from station.records.reviews import add_reviews
from station.records.row import Row
from station.simulator.plant import Setup, open_plant
from station.status import Status


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--lamp", type=float, nargs=3, default=(0.4, 0.5, 0.6), metavar=("BLUE", "GREEN", "RED"))
    parser.add_argument("--strangers", type=Path, help="pictures of another stone, which must stay refused")
    parser.add_argument("--slabs", type=int, default=1000, help="how many reviewed slabs to time, or 0")
    parser.add_argument("--budget-ms", type=int, default=250)
    parser.add_argument("--only-timing", action="store_true")
    given = parser.parse_args()
    data = read_data(given.data)
    if not given.only_timing:
        with tempfile.TemporaryDirectory() as folder:
            whole_loop(given, data, Path(folder))
    if given.slabs:
        time_retraining(given, data)


def whole_loop(given, data, folder):
    survey = take_survey(data)
    quarters = deal_folds(survey.labels, survey.groups, 4)
    trained, taught, scored = np.flatnonzero(quarters < 2), np.flatnonzero(quarters == 2), np.flatnonzero(quarters == 3)
    refit(given.bundle, data, survey, trained, folder)
    print(f"{len(trained)} tiles trained, {len(taught)} to review, {len(scored)} to score")

    def tiles(slabs, lamp=(1, 1, 1)):
        return [(lit(data.slabs[slab].path, lamp), data.slabs[slab].grade) for slab in slabs]

    runs = {"old lamp": tiles(scored), "new lamp": tiles(scored, given.lamp)}
    runs["failed lamp"] = tiles(scored[:20], (0.15, 0.15, 0.15))
    if given.strangers:
        runs["other stone"] = [(lit(path, (1, 1, 1)), None) for path in find_pictures(given.strangers)]
    supply = chain(tiles(taught, given.lamp), cycle(chain(*runs.values())))
    with open_plant(Setup(folder, lambda: supply, 200, given.budget_ms)) as plant:
        plant.start()
        plant.wait_until_ready()
        outcomes = feed(plant, len(taught))
        truth = {outcome.passage.picture.checksum: outcome.passage.picture.grade for outcome in outcomes}
        plant.wait(lambda: len(list(read_rows(plant.state_dir))) == len(taught), 10)
        plant.run_for(1)
        offered = waiting_slabs(plant.state_dir, 1, len(taught))
        for waiting in offered:
            add_reviews(plant.state_dir, [waiting.row], truth[waiting.row.checksum], "benchmark")
        print(f"Reviewed {len(offered)} from the queue: {dict(Counter(waiting.why for waiting in offered))}")
        for name, slabs in runs.items():
            show(f"before, {name}", feed(plant, len(slabs)))
        outcome, _ = retrain(plant, "--install")
        print(f"station retrain expected {outcome['new']}, against {outcome['old']}")
        for name, slabs in runs.items():
            show(f"after, {name}", feed(plant, len(slabs)))


def time_retraining(given, data):
    def supply():
        return ((lit(slab.path, (1, 1, 1)), slab.grade) for slab in cycle(data.slabs))

    with open_plant(Setup(given.bundle, supply, 200, given.budget_ms)) as plant:
        chance = np.random.default_rng(0)
        for number, slab in enumerate(islice(cycle(data.slabs), given.slabs)):
            frame = lit(slab.path, np.multiply(given.lamp, chance.uniform(0.9, 1.1)))[FLIPS[number % 4]]
            name = picture_name(number, 0, number, "0")
            path = plant.state_dir / FOLDER / REVIEWED / name
            path.parent.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(path), frame)
            row = Row(number, 0, number, 1, Status.BAD_PICTURE, "too dark", picture=name)
            add_reviews(plant.state_dir, [row], slab.grade, "benchmark")
        plant.start()
        plant.wait_until_ready()
        plant.controller.to_feed = math.inf
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        outcome, seconds = retrain(plant)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        line = plant.finish()
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"Retrained with {outcome['added']} reviewed slabs in {seconds:.1f} s ({processor:.1f} s of processor time, "
        f"{after.ru_maxrss / 1000:.0f} MB). Meanwhile {line['slabs']} slabs passed: {line['late']} late, "
        f"p99 {line['latency_ms']['p99']} ms."
    )


def refit(bundle, data, survey, slabs, folder):
    earlier = take_apart(load_bundle(bundle))
    paths, survey = [data.paths[slab] for slab in slabs], survey.only(slabs)
    features = extract_features(earlier.trunks, paths, earlier.recipe.steps)
    ensemble, decisions = fit_ensemble(features, survey, earlier.recipe, np.arange(len(slabs)))
    trials = dict(enumerate(decisions))
    write_bundle(folder, Lesson(earlier.recipe, paths, survey, earlier.trunks, features, ensemble, trials))


def lit(path, lamp):
    return cv2.transform(fit(read_picture(path), size=CAMERA_SIZE), np.diag(lamp).astype(np.float32))


def feed(plant, slabs):
    before = len(plant.audit.latest())
    plant.controller.to_feed = slabs
    if not plant.wait(lambda: len(plant.audit.latest()) == before + slabs, 60 + 2 * slabs):
        sys.exit("The line stopped.")
    return plant.audit.latest()[before:]


def retrain(plant, *options):
    command = [sys.executable, "-m", "station", "retrain", "--config", str(plant.config), "--json", *options]
    with tempfile.TemporaryFile() as said, subprocess.Popen(command, stdout=said) as process:
        started = time.monotonic()
        plant.wait(lambda: process.poll() is not None, math.inf)
        seconds = time.monotonic() - started
        said.seek(0)
        if process.returncode:
            sys.exit(f"station retrain failed. {said.read().decode()}")
        return json.load(said), seconds


def show(name, outcomes):
    statuses = Counter(Status(each.record["status"]).words if each.record else "no result" for each in outcomes)
    graded = [each for each in outcomes if each.passage.lane]
    right = sum(each.record["grade"] == each.passage.picture.grade for each in graded)
    share = f", {right / len(graded):.0%} of them rightly" if graded else ""
    print(f"{name}: {len(graded)} of {len(outcomes)} sorted{share}; {dict(statuses)}", flush=True)


if __name__ == "__main__":
    main()
