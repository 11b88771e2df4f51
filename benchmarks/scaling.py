"""Training and grading on large inputs: python -m benchmarks.scaling DATA [--times 10] [--grade 2000]

It trains the default recipe on DATA, on that many times the pictures, and on 20 grades, and grades many files and a
20-megapixel frame. The extra pictures are random cuts of DATA's own, without groups, so the look-alike search runs.
Last, it starts a line with ten products, each with a model of its own.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from station.grading.bundle import load_bundle
from station.grading.grader import Grader
from station.imaging.pictures import read_picture
from station.imaging.slab_files import read_slab
from station.learning.bench import time_grader
from station.learning.data import read_data
from station.simulator.plant import Setup, open_plant

LARGE = (5472, 3648)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--times", type=int, default=10, help="0 leaves out the long training")
    parser.add_argument("--grade", type=int, default=2000, help="how many files to grade")
    given = parser.parse_args()
    slabs = read_data(given.data).slabs
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model, twenty = folder / "model", folder / "twenty"
        timed("help", "--help")
        timed(f"train, {len(slabs)} pictures", "train", given.data, "--out", model)
        if given.times:
            many = write_cuts(folder / "many", [(slab.path, slab.grade) for slab in slabs] * given.times)
            timed(f"train, {len(slabs) * given.times} pictures", "train", many, "--out", folder / "large")
        few = write_cuts(folder / "few", [(slab.path, f"G{number % 20}") for number, slab in enumerate(slabs[:100])])
        timed("train, 20 grades", "train", few, "--out", twenty)

        (files := folder / "files").mkdir()
        for number in range(given.grade):
            path = slabs[number % len(slabs)].path
            (files / f"{number}{path.suffix}").symlink_to(path.resolve())
        cv2.imwrite(str(large := folder / "large.jpg"), read_slab(slabs[0].path, size=LARGE))
        timed("grade, one file", "grade", slabs[0].path, "--model", model)
        timed(f"grade, {given.grade} files", "grade", files, "--model", model)
        timed("grade, a 20-megapixel file", "grade", large, "--model", model)
        for name, bundle, path in (("20 megapixels", model, large), ("20 grades", twenty, slabs[0].path)):
            bench = time_grader(Grader(load_bundle(bundle), "cpu"), [read_picture(path)], 40)
            stages = ", ".join(f"{stage} {ms.p50:.1f}" for stage, ms in bench.stages_ms.items())
            print(f"frame to decision, {name}: {bench.frame_to_decision_ms.p50:.1f} ms ({stages})")
        many_products(model, folder, 10)


def many_products(model, folder, count):
    products = {}
    for number in range(2, count + 1):
        copy = shutil.copytree(model, folder / f"product-{number}")
        with (copy / "model.toml").open("a") as manifest:
            print(f"# {number}", file=manifest)  # Another hash, so that the line loads it apart.
        lanes = {grade: lane for lane, grade in enumerate(load_bundle(model).grades, 1)}
        products[str(number)] = {"model": str(copy), "lanes": lanes}
    with open_plant(Setup(model, settings={"products": products})) as plant:
        started = time.perf_counter()
        plant.start()
        plant.wait_until_ready()
        plant.weigh()
        print(f"{count} products: ready in {time.perf_counter() - started:.1f} s, {plant.peak_bytes / 1e6:.0f} MB")


def write_cuts(folder, pictures):
    rng = np.random.default_rng(0)
    for number, (path, grade) in enumerate(pictures):
        picture = read_slab(path)
        top, left = rng.integers(0, (112, 224))
        (folder / grade).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / grade / f"{number}.jpg"), picture[top : top + 400, left : left + 800])
    return folder


def timed(name, *arguments):
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as told:
        child = subprocess.Popen([sys.executable, "-m", "station", *map(str, arguments)], stdout=told, stderr=told)
        _, status, used = os.wait4(child.pid, 0)
        if status:
            told.seek(0)
            sys.exit(told.read()[-2000:])
    wall, cpu = time.perf_counter() - started, used.ru_utime + used.ru_stime
    print(f"{name}: {wall:.2f} s, {cpu:.1f} s of CPU, {used.ru_maxrss / 1000:.0f} MB at most", flush=True)


if __name__ == "__main__":
    main()
