"""The grades that people gave. They sit beside the decision log, in a database of their own, and never change it.

A review names its slab by time, epoch and number, and carries a copy of the decision. Row ids would not do:
they start again when a damaged log is set aside.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from station.errors import InputError
from station.records.pictures import find_picture, keep_for_good
from station.records.row import Row
from station.status import Status

FILE = "reviews.sqlite"
FORMAT = 1

_SCHEMA = """
CREATE TABLE IF NOT EXISTS reviews (
    id INTEGER PRIMARY KEY, time REAL NOT NULL, epoch INTEGER NOT NULL, slab INTEGER NOT NULL,
    product INTEGER NOT NULL, lot TEXT, status INTEGER NOT NULL, likeliest TEXT, confidence REAL NOT NULL,
    model TEXT, picture TEXT, grade TEXT, sampled INTEGER NOT NULL, by TEXT NOT NULL, at REAL NOT NULL,
    undone_by TEXT, undone_at REAL
);
CREATE INDEX IF NOT EXISTS reviews_by_slab ON reviews (time, epoch, slab);
CREATE INDEX IF NOT EXISTS reviews_by_lot ON reviews (lot);
CREATE VIEW IF NOT EXISTS standing AS SELECT * FROM reviews AS own WHERE undone_at IS NULL AND NOT EXISTS (
    SELECT 1 FROM reviews WHERE (time, epoch, slab) = (own.time, own.epoch, own.slab) AND id > own.id
    AND undone_at IS NULL
);
"""
_OF_SLAB = "(time, epoch, slab) = (?, ?, ?)"
_FILTERS = {"since": "time >= ?", "until": "time < ?", "lot": "lot = ?", "product": "product = ?", "model": "model = ?"}
# The statuses of the slabs whose lane was up to min_confidence.
_WEIGHED = f"{Status.GRADED:d}, {Status.GRADED_BY_PART:d}, {Status.UNSURE:d}"


@dataclass(frozen=True)
class Review:
    """Of a slab's reviews, the latest that is not undone stands."""

    id: int
    time: float  # The slab's, as in its row. So are the fields from here to `picture`.
    epoch: int
    slab: int
    product: int
    lot: str | None
    status: int
    likeliest: str | None  # The model's best guess, also for a slab that went to the manual lane.
    confidence: float
    model: str | None
    picture: str | None
    grade: str | None  # None: not a usable picture.
    sampled: bool  # Whether the slab was put before a reviewer by chance alone.
    by: str
    at: float
    undone_by: str | None = None
    undone_at: float | None = None


class ReviewedSlab(NamedTuple):
    path: Path  # The whole frame, before the camera's crop.
    grade: str


@dataclass(frozen=True)
class Tally:
    reviewed: int
    agreed: int

    @property
    def share(self) -> float | None:
        return self.agreed / self.reviewed if self.reviewed else None


@dataclass(frozen=True)
class Agreement:
    """Among the slabs that the station graded and a reviewer graded too."""

    sample: Tally  # Unbiased.
    overall: Tally  # Too low, because reviewers are shown the hard slabs first.


class Guess(NamedTuple):
    confidence: float
    right: bool
    sampled: bool


_COLUMNS = ", ".join(column.name for column in fields(Review))


def add_reviews(
    state_dir: Path, rows: Sequence[Row], grade: str | None, by: str, sampled: Iterable[Row] = ()
) -> list[Review]:
    """Give all these slabs one grade, or None for "not a usable picture". Their pictures are kept for good.

    `sampled` are those of them that were offered as the random sample. A slab stays in it when it is corrected.
    """
    by_chance, added = {_key(row) for row in sampled}, []
    with _database(state_dir, writing=True) as db:
        for row in rows:
            if row.picture:
                keep_for_good(state_dir, row.picture)
        db.execute("BEGIN IMMEDIATE")
        for row in rows:
            before = db.execute(f"SELECT 1 FROM reviews WHERE {_OF_SLAB} AND sampled", _key(row)).fetchone()
            review = Review(
                0,
                *_key(row),
                product=row.product,
                lot=row.lot,
                status=row.status,
                likeliest=row.grade or max(row.probabilities, key=row.probabilities.__getitem__, default=None),
                confidence=row.confidence,
                model=row.model,
                picture=row.picture,
                grade=grade,
                sampled=_key(row) in by_chance or before is not None,
                by=by,
                at=time.time(),
            )
            values = astuple(review)[1:]
            written = db.execute(f"INSERT INTO reviews ({_COLUMNS}) VALUES (NULL{', ?' * len(values)})", values)
            added.append(replace(review, id=written.lastrowid or 0))
    return added


def undo_reviews(state_dir: Path, ids: Iterable[int], by: str, only_own: bool = False) -> int:
    """Withdraw reviews, so that whatever was before them stands again. They stay on record. Returns how many."""
    with _database(state_dir, writing=True) as db:
        return db.executemany(
            "UPDATE reviews SET undone_by = ?, undone_at = ? WHERE id = ? AND undone_at IS NULL AND (by = ? OR ?)",
            [(by, time.time(), review, by, not only_own) for review in ids],
        ).rowcount


def reviews_of(state_dir: Path, row: Row) -> list[Review]:
    """All of a slab's reviews, oldest first, with those that were undone."""
    with _database(state_dir) as db:
        return _reviews(db, f"reviews WHERE {_OF_SLAB} ORDER BY id", _key(row))


def standing_for(state_dir: Path, rows: Iterable[Row]) -> list[Review | None]:
    """The review that stands for each of these slabs."""
    with _database(state_dir) as db:
        return [next(iter(_reviews(db, f"standing WHERE {_OF_SLAB}", _key(row))), None) for row in rows]


def standing_reviews(state_dir: Path, **filters: float | str | None) -> list[Review]:
    """One review a slab, in the slabs' order. Filter by `since`, `until`, `lot`, `product` or `model`."""
    where, values = _where(filters)
    with _database(state_dir) as db:
        return _reviews(db, f"standing WHERE {where} ORDER BY time", values)


def reviewed_times(state_dir: Path, times: Sequence[float]) -> set[float]:
    """Which of the slabs with these times have a review that stands."""
    with _database(state_dir) as db:
        query = f"SELECT time FROM reviews WHERE undone_at IS NULL AND time IN ({', '.join('?' * len(times))})"
        return {found for (found,) in db.execute(query, times)}


def picture_grades(state_dir: Path, product: int) -> dict[str, str | None]:
    """The standing grade of each of a product's reviewed pictures."""
    with _database(state_dir) as db:
        return dict(
            db.execute("SELECT picture, grade FROM standing WHERE product = ? AND picture NOT NULL", (product,))
        )


def withdrawn_pictures(state_dir: Path) -> list[str]:
    """The pictures of slabs whose every review has been undone."""
    with _database(state_dir) as db:
        found = db.execute("SELECT picture FROM reviews GROUP BY time, epoch, slab HAVING count(undone_at) = count(*)")
        return [picture for (picture,) in found if picture]


def count_reviews(state_dir: Path, **filters: float | str | None) -> dict[str | None, int]:
    """How many slabs reviewers gave each grade."""
    where, values = _where(filters)
    with _database(state_dir) as db:
        return dict(db.execute(f"SELECT grade, count(*) FROM standing WHERE {where} GROUP BY grade", values))


def reviewed_slabs(state_dir: Path, product: int, last: int | None = None) -> list[ReviewedSlab]:
    """The product's latest slabs that have a reviewer's grade and a picture, oldest first."""
    found: list[ReviewedSlab] = []
    for review in reversed(standing_reviews(state_dir, product=product)):
        if len(found) == last:
            break
        if review.grade is not None and review.picture and (path := find_picture(state_dir, review.picture)):
            found.append(ReviewedSlab(path, review.grade))
    return found[::-1]


def agreement(state_dir: Path, **filters: float | str | None) -> Agreement:
    """How often reviewers gave the station's grade. `since` and `until` are the slabs' times, not the reviews'."""
    where, values = _where(filters)
    with _database(state_dir) as db:
        counts = db.execute(
            "SELECT total(sampled), total(sampled AND grade = likeliest), count(*), total(grade = likeliest)"
            f" FROM standing WHERE grade NOT NULL AND status <= {Status.GRADED_BY_PART:d} AND {where}",
            values,
        ).fetchone()
    return Agreement(Tally(*map(int, counts[:2])), Tally(*map(int, counts[2:])))


def guesses(state_dir: Path, **filters: float | str | None) -> list[Guess]:
    """For choosing min_confidence: how sure the model was of each reviewed slab, and whether it was right."""
    where, values = _where(filters)
    with _database(state_dir) as db:
        found = db.execute(
            "SELECT confidence, grade IS likeliest, sampled FROM standing"
            f" WHERE grade NOT NULL AND status IN ({_WEIGHED}) AND {where}",
            values,
        )
        return [Guess(confidence, bool(right), bool(sampled)) for confidence, right, sampled in found]


def _key(row: Row) -> tuple[float, int, int]:
    return row.time, row.epoch, row.slab


def _where(filters: dict[str, float | str | None]) -> tuple[str, list[float | str]]:
    given = {_FILTERS[name]: value for name, value in filters.items() if value is not None}
    return " AND ".join(given) or "1", list(given.values())


def _reviews(db: sqlite3.Connection, source: str, values: Sequence[Any]) -> list[Review]:
    reviews = (Review(*columns) for columns in db.execute(f"SELECT {_COLUMNS} FROM {source}", values))
    return [replace(review, sampled=bool(review.sampled)) for review in reviews]


@contextmanager
def _database(state_dir: Path, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction. Reading makes no file, so that a command run with sudo leaves none that is root's."""
    path = state_dir / FILE
    try:
        stored = writing or (path.exists() and path.stat().st_size > 0)
        with closing(sqlite3.connect(path if stored else ":memory:", timeout=10)) as db, db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise InputError(f"{path} has format {version}, from a newer release. Upgrade station.")
            if not version:
                db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} PRAGMA user_version = {FORMAT}; COMMIT;")
            yield db
    except (sqlite3.Error, OSError) as error:
        raise InputError(
            f"Cannot use the reviews in {path}: {error}. Check its permissions and the disk, or restore a backup."
        ) from None
