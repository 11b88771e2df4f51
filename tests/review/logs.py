"""Fills a state folder as the line would, without running one."""

import itertools
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from station.records.decisions import DecisionLog
from station.records.pictures import PictureStore, picture_name
from station.records.reviews import add_reviews
from station.records.row import Row
from station.records.sample import in_sample
from station.simulator.slabs import GRADES, draw_slab
from station.status import Status

GREY = np.full((32, 64, 3), 128, np.uint8)
SURE = {"A": 0.9, "B": 0.06, "C": 0.04}
SAMPLED = [slab for slab in range(1, 3000) if in_sample(slab)]
_times = itertools.count(1_700_000_000)
_numbers = itertools.cycle([slab for slab in range(1, 3000) if not in_sample(slab)])


def log_slabs(state_dir, frames, status=Status.UNSURE, **columns):
    """A row and a picture for each frame, or for so many grey ones. None is in the sample unless `slab` says so."""
    state_dir.mkdir(parents=True, exist_ok=True)
    pictures, rows = PictureStore(state_dir, 10**9), []
    for frame in [GREY] * frames if isinstance(frames, int) else frames:
        time, slab = next(_times) + 0.123456, columns.get("slab") or next(_numbers)
        row = Row(
            time, 1, slab, 1, int(status), status.words, picture=picture_name(time, 1, slab, "0"), verdict="taken"
        )
        if status is not Status.COLLECTING:
            row = replace(row, model="ab" * 32, confidence=0.9, probabilities=SURE, members={"one": SURE, "two": SURE})
        rows.append(replace(row, **{"grade": "A" if status.graded else None} | columns))
        pictures.save(row.picture, "doubtful", frame)
    with closing(DecisionLog(state_dir)) as log:
        return [replace(row, id=row_id) for row, row_id in zip(rows, log.write(rows), strict=True)]


def new_lamp(frame):
    """Dimmer, and more yellow."""
    return cv2.transform(frame, np.diag(np.float32([0.42, 0.52, 0.58])))


def drawn(count, first_seed, alter=lambda frame: frame):
    """Frames and their grades."""
    return [
        (alter(draw_slab(GRADES[seed % 3], seed)), GRADES[seed % 3]) for seed in range(first_seed, first_seed + count)
    ]


def review(state_dir, slabs, status=Status.BAD_PICTURE, **columns):
    """Log these frames, give each its grade, and return the reviews."""
    rows = log_slabs(state_dir, [frame for frame, _ in slabs], status, **columns)
    return [add_reviews(state_dir, [row], grade, "ayşe")[0] for row, (_, grade) in zip(rows, slabs, strict=True)]


def write_config(folder, product, camera=""):
    path = folder / "station.toml"
    path.write_text(
        f'[camera]\nkind = "folder"\npath = "in"\n{camera}\n[plc]\nhost = "127.0.0.1"\n[products.1]\n{product}\n',
        "utf-8",
    )
    return path
