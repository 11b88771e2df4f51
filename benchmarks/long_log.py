"""Builds a decision log of months, with reviews and alarms, in minutes."""

import hashlib
import random
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from station.alarms import Alarm
from station.records.decisions import COLUMNS, FILE, DecisionLog, rows_by_id
from station.records.periods import RUNNING, Period
from station.records.reviews import add_reviews
from station.records.row import Row
from station.status import Status

GRADES = ("A", "B", "C")
MODELS = [hashlib.sha256(bytes([number])).hexdigest() for number in range(20)]
BIG_LOT = "Order 4711"
BLOCK = 5000
REVIEWED_A_BLOCK = 20
_STATUSES = {Status.GRADED: 900, Status.UNSURE: 60, Status.UNFAMILIAR: 25, Status.BAD_PICTURE: 10, Status.HELD: 4}
_STATUSES |= {Status.OVER_BUDGET: 1}


def build(folder: Path, slabs: int) -> None:
    """Up to now: 60 slabs a minute, and 200 for the last 400,000. The older half is one lot, and the clock jumps.

    The first block is written as the line writes it. The others are copies made in SQL, through the same triggers.
    """
    chance, blocks = random.Random(1), slabs // BLOCK
    paces = [0.3 if blocks - block <= 80 else 1.0 for block in range(blocks)]
    began = start = time.time() - BLOCK * sum(paces)
    with closing(DecisionLog(folder)) as log:
        log.write([_row(chance, began + slab * paces[0], slab) for slab in range(BLOCK)])
        log.write([], _periods(chance, began, time.time()))
    with closing(sqlite3.connect(folder / FILE)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY")
        db.execute("CREATE TEMP TABLE pattern AS SELECT * FROM decisions")
        db.execute("CREATE TEMP TABLE first_kinds AS SELECT * FROM kinds")
        changed = {
            "id": "NULL",
            "time": ":start + (id - 1) * :pace",
            "slab": "(:block * 5000 + id - 1) % 32767 + 1",
            "epoch": ":block / 100 + 1",
            "lot": ":lot",
            "product": ":product",
            "model": ":model",
            "kind": "kind + :kinds",
        }
        columns = [*COLUMNS, "kind"]
        copy = f"INSERT INTO decisions ({', '.join(columns)}) SELECT "
        copy += f"{', '.join(changed.get(column, column) for column in columns)} FROM pattern"
        offsets = {(1, MODELS[0]): 0}
        for block in range(1, blocks):
            start += BLOCK * paces[block - 1]
            product, model = block % 4 + 1, MODELS[block * len(MODELS) // blocks]
            if (product, model) not in offsets:
                offsets[product, model] = db.execute("SELECT max(kind) FROM kinds").fetchone()[0]
                db.execute(
                    "INSERT INTO kinds SELECT kind + ?, ?, ?, grade, status, verdict FROM first_kinds",
                    (offsets[product, model], product, model),
                )
            values = {"block": block, "product": product, "model": model, "kinds": offsets[product, model]}
            values |= {"start": start - 30 * 86400 * (block % 300 == 250), "pace": paces[block]}
            db.execute(copy, values | {"lot": BIG_LOT if block < blocks / 2 else f"Block {block}"})
            db.commit()
            if block % 50 == 0:
                print(f"{block * BLOCK:,} rows", file=sys.stderr, flush=True)
        db.execute("PRAGMA journal_mode = WAL")
    reviewed = list(rows_by_id(folder, range(1, slabs, BLOCK // REVIEWED_A_BLOCK - 1)).values())
    given = [row.grade if row.grade and chance.random() < 0.85 else chance.choice(GRADES) for row in reviewed]
    for grade in GRADES:
        rows = [row for row, own in zip(reviewed, given, strict=True) if own == grade]
        add_reviews(folder, rows, grade, "benchmark", sampled=rows[::3])


def _row(chance: random.Random, at: float, slab: int) -> Row:
    [status] = chance.choices(list(_STATUSES), list(_STATUSES.values()))
    [best] = chance.choices(GRADES, (5, 3, 2))
    sure = round(chance.uniform(0.5, 1) if status.graded else chance.uniform(0.34, 0.5), 4)
    votes = {grade: sure if grade == best else round((1 - sure) / 2, 5) for grade in GRADES}
    members = ("resnet18", "mobilenetv3", "efficientnet")
    timings = {"arm": 0.4, "camera": 11.2, "queue": 0.1, "confirm": 9.8, "send": 0.6, "prepare": 2.1, "checks": 1.4}
    return Row(
        *(at, 1, slab + 1, 1, status, status.words, BIG_LOT),
        grade=best if status.graded else None,
        lane=GRADES.index(best) + 1 if status.graded else 0,
        confidence=sure,
        probabilities=votes,
        members=dict.fromkeys(members, votes),
        readings={"brightness": 0.5312, "sharpness": 0.0421, "glare": 0.0123, "strangeness": 0.6134},
        model=MODELS[0],
        checksum=f"{chance.getrandbits(32):08x}",
        picture=f"2027-01-05T10/0000.000000-1-{slab}-00000000.jpg",
        latency_ms=247.0 if status is Status.OVER_BUDGET else round(45 + chance.lognormvariate(2.7, 0.5), 2),
        timings=timings | {"members": 41.3} | {f"member {member}": 13.7 for member in members},
        verdict="taken" if chance.random() < 0.999 else "refused",
    )


def _periods(chance: random.Random, began: float, ended: float) -> list[Period]:
    """A restart every ten hours, and an alarm every ten minutes."""
    runs = [Period(at, RUNNING, at + 36000 - 240) for at in range(int(began), int(ended), 36000)]
    codes = [alarm.code for alarm in Alarm]
    starts = range(int(began), int(ended) - 600, 600)
    return runs + [Period(at, chance.choice(codes), at + chance.uniform(10, 90)) for at in starts]
