"""Which slabs to put before a reviewer next."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import chain, islice
from pathlib import Path
from typing import Literal, get_args

from station.records.decisions import LAST_ID, fetch_columns, fetch_rows, matching_ids, reading
from station.records.pictures import find_picture
from station.records.reviews import reviewed_times
from station.records.row import Row
from station.records.sample import DRAW, IN_SAMPLE, in_sample
from station.status import Status

Why = Literal["collecting", "doubtful", "unfamiliar", "disagreeing", "sample"]
WHYS: tuple[Why, ...] = get_args(Why)

_STATUSES: dict[Why, tuple[Status, ...]] = {
    "collecting": (Status.COLLECTING,),
    "doubtful": (Status.UNSURE,),
    # A new lamp shows as a bad picture, and only a person can tell it from a failed one.
    "unfamiliar": (Status.UNFAMILIAR, Status.BAD_PICTURE),
    "disagreeing": (Status.GRADED, Status.GRADED_BY_PART),
}
# The search goes back so many slabs of each kind, so that its time does not grow with the log.
_DEPTH, _VOTES_DEPTH, _SAMPLE_DEPTH = 10_000, 2_000, 25_000
_PAGE = 250
# Pictures are removed oldest first, so after this many that are gone there is no use in going on.
_MOST_GONE = 200


@dataclass(frozen=True)
class Waiting:
    row: Row
    why: Why


def waiting_slabs(
    state_dir: Path, product: int, limit: int, only: Why | None = None, without: Collection[int] = ()
) -> list[Waiting]:
    """Slabs that have a picture and no review, apart from the rows `without`.

    The kinds take turns, in the order of `WHYS`: a steady flow of doubtful slabs must not hide a new stone.
    """
    with reading(state_dir) as db:
        queues = {
            why: list(islice(_open(db, state_dir, product, why, without), limit)) for why in WHYS if only in (None, why)
        }
        turns = [(ids[turn], why) for turn in range(limit) for why, ids in queues.items() if turn < len(ids)][:limit]
        rows = fetch_rows(db, [row_id for row_id, _ in turns])
    return [Waiting(row, why) for row, (_, why) in zip(rows, turns, strict=True)]


def drawn_by_chance(slab: int, status: int) -> bool:
    """Such a slab is offered only as the sample. Were it also offered as doubtful, the sample would lean that way."""
    return in_sample(slab) and status != Status.COLLECTING


def _open(db: sqlite3.Connection, state_dir: Path, product: int, why: Why, without: Collection[int]) -> Iterator[int]:
    gone = 0
    candidates = _sample(db, product) if why == "sample" else _latest(db, product, why)
    while page := list(islice(candidates, _PAGE)):
        columns = ("id", "time", "slab", "status", "picture", "members" if why == "disagreeing" else "lane")
        slabs = [slab for slab in fetch_columns(db, page, columns) if slab[4] and slab[0] not in without]
        reviewed = reviewed_times(state_dir, [slab[1] for slab in slabs]) if slabs else ()
        for row_id, time, number, status, picture, members in slabs:
            if time in reviewed or drawn_by_chance(number, status) != (why == "sample"):
                continue
            if why == "disagreeing" and not _disagree(members):
                continue
            if find_picture(state_dir, picture):
                yield row_id
            elif (gone := gone + 1) > _MOST_GONE and why != "sample":
                return


def _latest(db: sqlite3.Connection, product: int, why: Why) -> Iterator[int]:
    def of_status(status: Status) -> Iterator[Sequence[int]]:
        high = LAST_ID
        while ids := matching_ids(db, {"product": product, "status": int(status)}, 0, high, _PAGE, newest_first=True):
            yield ids
            high = ids[-1] - 1

    each = (chain.from_iterable(of_status(status)) for status in _STATUSES[why])
    return islice(merge(*each, reverse=True), _VOTES_DEPTH if why == "disagreeing" else _DEPTH)


def _sample(db: sqlite3.Connection, product: int) -> Iterator[int]:
    """In the order of their draws, so that a few reviews speak for the whole shift and not for its last minutes."""
    for last in matching_ids(db, {"product": product}, 0, LAST_ID, 1, newest_first=True):
        query = (
            f"SELECT id FROM decisions NOT INDEXED WHERE id BETWEEN ? AND ? AND {IN_SAMPLE} AND product = ?"
            f" ORDER BY {DRAW}, id DESC"
        )
        yield from (row_id for (row_id,) in db.execute(query, (last - _SAMPLE_DEPTH, last, product)).fetchall())


def _disagree(members: str) -> bool:
    return len({max(vote, key=vote.get) for vote in json.loads(members).values() if vote}) > 1
