"""Bundles on the CPU and on a GPU: python -m benchmarks.devices DATA BUNDLE... [--tiles 100]

For each device it gives the time from frame to decision, and how far the answers are from those of the first device.
"""

import argparse
from pathlib import Path
from time import perf_counter

import numpy as np
import psutil

from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.grader import Grader
from station.imaging.prepare import CAMERA_SIZE
from station.imaging.slab_files import read_slab
from station.learning.bench import time_grader
from station.learning.data import read_data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("bundles", type=Path, nargs="+")
    parser.add_argument("--tiles", type=int, default=100)
    parser.add_argument("--devices", nargs="+", default=["cpu", "cuda", "cuda-fp16"])
    given = parser.parse_args()
    paths = read_data(given.data).paths
    spread = paths[:: max(1, len(paths) // given.tiles)][: given.tiles]
    frames = [read_slab(path, size=CAMERA_SIZE) for path in spread]
    for bundle in given.bundles:
        first = None
        for device in given.devices:
            started = perf_counter()
            grader = Grader(load_bundle(bundle), device)
            grader.warm()
            warm_s = perf_counter() - started
            shares = np.array([list(grader.grade(frame, Policy()).probabilities.values()) for frame in frames])
            first = shares if first is None else first
            bench = time_grader(grader, frames, len(frames))
            print(
                f"{bundle.name} on {device} ({grader.device}): p50 {bench.frame_to_decision_ms.p50:.1f} ms, "
                f"p99 {bench.frame_to_decision_ms.p99:.1f}, members {bench.stages_ms['members'].p50:.1f}; "
                f"{(shares.argmax(1) == first.argmax(1)).sum()} of {len(frames)} grades the same, "
                f"probabilities within {np.abs(shares - first).max():.4f}; "
                f"warm in {warm_s:.1f} s, {psutil.Process().memory_info().rss / 1e6:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
