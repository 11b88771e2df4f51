"""Peak memory of `station train` on many pictures: python -m benchmarks.streaming [--pictures N] [TRAIN OPTIONS]

The pictures are a few drawn slabs, each listed many times. Training takes every row for another picture.
"""

import argparse
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2

from station.simulator.slabs import GRADES, draw_slab

DRAWN = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--pictures", type=int, default=20_000)
    parser.add_argument(
        "--minutes", type=int, help="stop after so many of training's reports, which come once a minute"
    )
    given, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for number in range(DRAWN):
            cv2.imwrite(str(folder / f"{number}.jpg"), cv2.resize(draw_slab(GRADES[number % 3], number), (256, 128)))
        rows = (f"{row % DRAWN}.jpg,{GRADES[row % 3]},{row // 6}" for row in range(given.pictures))
        (folder / "slabs.csv").write_text("\n".join(["path,grade,group", *rows]))
        command = [sys.executable, "-m", "station", "train", folder / "slabs.csv", "--out", folder / "model", *options]
        reports = 0
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as training:
            for line in training.stderr or ():
                print(line, end="", flush=True)
                reports += line.startswith("Training") and line.rstrip().endswith("left")
                if reports == given.minutes:
                    training.send_signal(signal.SIGTERM)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
    ended = "stopped early" if reports == given.minutes else f"exit status {training.returncode}"
    print(f"{given.pictures} pictures, {ended}: peak {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
