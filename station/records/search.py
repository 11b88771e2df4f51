"""Finds decisions by time, lot, product, grade, status, model and slab number."""

import sqlite3
import time
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from station.errors import InputError
from station.records.dates import read_span
from station.records.decisions import LAST_ID, PAGE, fetch_rows, matching_ids, reading, selection
from station.records.row import Row
from station.records.tallies import EDGE_ROWS, TOUCHING, WHOLE
from station.status import Status

MANUAL = "manual"
MOST_COUNTED = 100_000
# A row is written again with the PLC's verdict, which comes within this time if it comes at all.
VERDICT_S = 3.0
_FAR_S = 1e12


@dataclass(frozen=True)
class Filter:
    since: float | None = None
    until: float | None = None  # The first moment that is left out.
    lot: str | None = None
    product: int | None = None
    grade: str | None = None
    status: int | None = None
    manual: bool | None = None
    model: str | None = None  # A hash, or the start of one.
    slab: int | None = None


class Choices(NamedTuple):
    products: list[int]
    grades: list[str]
    models: list[str]  # The newest first.


class LotSeen(NamedTuple):
    lot: str
    began: float
    ended: float
    slabs: int
    manual: int


def read_filter(
    since: str | None = None,
    until: str | None = None,
    lot: str | None = None,
    product: str | None = None,
    grade: str | None = None,
    status: str | None = None,
    model: str | None = None,
    slab: str | None = None,
) -> Filter:
    """The filter that a person typed. What is blank matches every slab."""
    since, until, lot, product, grade, status, model, slab = (
        text.encode(errors="replace").decode().strip() or None if text else None
        for text in (since, until, lot, product, grade, status, model, slab)
    )
    manual = status is not None and status.lower() == MANUAL
    return Filter(
        *read_span(since, until, time.time()),
        lot=lot,
        product=_number(product, "product"),
        grade=grade and unicodedata.normalize("NFC", grade),
        status=None if manual or status is None else _status(status),
        manual=manual or None,
        model=model,
        slab=_number(slab, "slab"),
    )


class Search:
    """A filter, worked out for one log. Slabs are in the order of sorting, whatever the clock said."""

    def __init__(self, db: sqlite3.Connection, wanted: Filter) -> None:
        self._db = db
        self._equal = vars(wanted) | {"model": _whole_hash(db, wanted.model)}
        self._ranges = _id_ranges(db, wanted.since, wanted.until)

    def ids(self, limit: int, after: int = 0, before: int = LAST_ID, newest_first: bool = False) -> list[int]:
        found: list[int] = []
        for low, high in reversed(self._ranges) if newest_first else self._ranges:
            low, high = max(low, after + 1), min(high, before - 1)
            if low <= high and len(found) < limit:
                found += matching_ids(self._db, self._equal, low, high, limit - len(found), newest_first)
        return found

    def pages(self, after: int = 0, before: int = LAST_ID) -> Iterator[list[int]]:
        while ids := self.ids(PAGE, after, before):
            yield ids
            after = ids[-1]

    def all_but_last(self, slabs: int) -> int:
        """The id behind which the last so many matches lie."""
        before = LAST_ID
        while slabs and (ids := self.ids(min(slabs, PAGE), before=before, newest_first=True)):
            before, slabs = ids[-1], slabs - len(ids)
        return 0 if slabs else before - 1

    def count(self) -> int:
        """How many match, or MOST_COUNTED + 1 if more do."""
        source, values = selection(self._equal)
        total = 0
        for low, high in self._ranges:
            if any(value is not None for value in values):
                query = f"SELECT count(*) FROM (SELECT 1 {source} LIMIT ?)"
                total += self._db.execute(query, (*values, low, high, MOST_COUNTED + 1 - total)).fetchone()[0]
            else:
                # Counting would read whole rows, and ids have no gaps.
                total += high - low + 1
        return min(total, MOST_COUNTED + 1)


def find_rows(state_dir: Path, wanted: Filter, last: int | None = None, follow: bool = False) -> Iterator[list[Row]]:
    """The matching rows in pages, oldest first. Following, it yields what is new whenever it is asked, for ever."""
    after: int | None = None
    log: object = None
    while True:
        with reading(state_dir) as db:
            search = Search(db, wanted)
            was, log = log, db.execute("SELECT time FROM decisions WHERE id = 1").fetchone()
            if after is None:
                after = 0 if last is None else search.all_but_last(last)
            elif log and log != was:
                after = 0  # The log was set aside, and the ids have started again.
            before = _first_unsettled(db) if follow else LAST_ID
            for ids in search.pages(after, before):
                yield fetch_rows(db, ids)
                after = ids[-1]
        if not follow:
            return
        yield []


def choices(db: sqlite3.Connection) -> Choices:
    def seen(column: str, order: str) -> sqlite3.Cursor:
        return db.execute(f"SELECT {column} FROM kinds WHERE {column} NOT NULL GROUP BY 1 ORDER BY {order}")

    return Choices(
        [product for (product,) in seen("product", "1")],
        [grade for (grade,) in seen("grade", "1")],
        [model for (model,) in seen("model", "min(kind) DESC")],
    )


def lot_names(db: sqlite3.Connection, limit: int, containing: str = "") -> list[str]:
    """The latest first."""
    wanted = _folded(containing)
    query = "SELECT DISTINCT lot FROM stretches NOT INDEXED WHERE lot NOT NULL ORDER BY first_id DESC"
    with closing(db.execute(query)) as names:
        return list(islice((lot for (lot,) in names if wanted in _folded(lot)), limit))


def latest_lots(db: sqlite3.Connection, limit: int, containing: str = "") -> list[LotSeen]:
    query = "SELECT lot, min(began), max(ended), sum(slabs), sum(manual) FROM stretches WHERE lot = ?"
    return [LotSeen(*db.execute(query, (lot,)).fetchone()) for lot in lot_names(db, limit, containing)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("İ", "i").replace("ı", "i").casefold()


def _first_unsettled(db: sqlite3.Connection) -> int:
    latest = db.execute("SELECT id, time, verdict FROM decisions ORDER BY id DESC LIMIT 50").fetchall()
    waiting = [row_id for row_id, at, verdict in latest if verdict == "unknown" and abs(time.time() - at) < VERDICT_S]
    return int(min(waiting, default=latest[0][0] + 1 if latest else 0))


def _id_ranges(db: sqlite3.Connection, since: float | None, until: float | None) -> list[tuple[int, int]]:
    """The ids of the rows in this time. There is one range, and one more for each jump of the clock."""
    if since is None and until is None:
        low, high = db.execute("SELECT (SELECT min(id) FROM decisions), (SELECT max(id) FROM decisions)").fetchone()
        return [(low, high)] if high else []
    span = {"began": -_FAR_S if since is None else since, "ended": _FAR_S if until is None else until}
    query = f"SELECT first_id, last_id FROM stretches WHERE {TOUCHING} AND {WHOLE} UNION ALL SELECT id, id {EDGE_ROWS}"
    ranges: list[tuple[int, int]] = []
    for low, high in sorted(db.execute(query, span)):
        if ranges and low == ranges[-1][1] + 1:
            low = ranges.pop()[0]
        ranges.append((low, high))
    return ranges


def _whole_hash(db: sqlite3.Connection, start: str | None) -> str | None:
    if start is None:
        return None
    models = [model for model in choices(db).models if model.startswith(start.lower())]
    if len(models) > 1 and start not in models:
        raise InputError(f"Several models begin with '{start}': {', '.join(models[:5])}. Give more of the hash.")
    return models[0] if len(models) == 1 else start


def _number(text: str | None, name: str) -> int | None:
    if text is None:
        return None
    if not (digits := text.removeprefix("#")).isdecimal() or len(digits) > 9:
        raise InputError(f"'{text[:60]}' is not a {name} number. Give digits alone, as the PLC shows them.")
    return int(digits)


def _status(text: str) -> Status:
    for status in Status:
        if text.lower().replace("_", " ").replace("-", " ") in (status.words, str(status.value)):
            return status
    known = ", ".join(status.words for status in Status)
    raise InputError(f"'{text[:60]}' is not a status. Give its number, or one of: {MANUAL}, {known}.")
