"""The decision log: one SQLite row a slab. Only the line writes it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from station.errors import InputError
from station.records.periods import Period
from station.records.row import Row, Verdict
from station.records.schema import MIGRATIONS

FILE = "decisions.sqlite"
SET_ASIDE = "damaged-*.sqlite"

COLUMNS = [column.name for column in fields(Row)]
KIND_COLUMNS = ("product", "model", "grade", "status", "verdict")
PAGE = 1000
LAST_ID = 2**63 - 1

_JSON_COLUMNS = ("probabilities", "members", "readings", "timings")
_REWRITTEN = [column for column in (*COLUMNS, "kind") if column not in ("id", "time", "epoch", "slab", "lot")]
_WRITE = (
    f"INSERT INTO decisions ({', '.join(COLUMNS)}, kind) VALUES ({'?, ' * len(COLUMNS)}?)"
    f" ON CONFLICT DO UPDATE SET {', '.join(f'{column} = excluded.{column}' for column in _REWRITTEN)}"
)
_FIND_KIND = f"SELECT kind FROM kinds WHERE {' AND '.join(f'{column} IS ?' for column in KIND_COLUMNS)}"
_ADD_KIND = f"INSERT INTO kinds ({', '.join(KIND_COLUMNS)}) VALUES ({', '.join('?' * len(KIND_COLUMNS))})"


class DamagedLogError(Exception):
    pass


class ReplacedLogError(OSError):
    pass


class DecisionLog:
    """The writing end. Its methods raise sqlite3.Error or OSError while the disk fails, or DamagedLogError."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._db = sqlite3.connect(self._path, timeout=0.1)
        try:
            with _telling_damage():
                version = _version(self._db, self._path)
                # A commit outlives `kill -9` without waiting for the disk. `checkpoint` does the waiting.
                self._db.executescript(
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;"
                    "PRAGMA journal_size_limit = 16000000; PRAGMA temp_store = MEMORY;"
                )
                for number, script in enumerate(MIGRATIONS[version:], version + 1):
                    self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
            self._inode = self._path.stat().st_ino
        except BaseException as error:
            with closing(self._db):
                if isinstance(error, DamagedLogError):
                    set_aside(folder)  # Closing first would let SQLite delete the side files.
            raise

    def write(self, rows: Sequence[Row], periods: Sequence[Period] = ()) -> list[int]:
        """Commit the rows, and return their ids. A row that has an id brings that slab's row up to date."""
        # SQLite would go on writing to a deleted file.
        if not self._path.exists() or self._path.stat().st_ino != self._inode:
            raise ReplacedLogError(f"{self._path} was removed or replaced")
        with _telling_damage(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO periods VALUES (?, ?, ?)", periods)
            return [self._write(row) for row in rows]

    def _write(self, row: Row) -> int:
        values = [getattr(row, column) for column in KIND_COLUMNS]
        found = self._db.execute(_FIND_KIND, values).fetchone()
        kind = found[0] if found else self._db.execute(_ADD_KIND, values).lastrowid
        added = self._db.execute(_WRITE, (*_to_columns(row), kind)).lastrowid
        return row.id or added or 0

    def settle(self, epoch: int, slab: int, verdict: Verdict) -> None:
        """Fill in the PLC's answer to a result that an earlier run sent just before it ended."""
        with _telling_damage(), self._db:
            latest = matching_ids(self._db, {"epoch": epoch, "slab": slab}, 0, LAST_ID, 1, newest_first=True)
            for row in fetch_rows(self._db, latest):
                if row.verdict == "unknown":
                    self._write(replace(row, verdict=verdict))

    def checkpoint(self) -> None:
        """Put what is committed safely on the disk."""
        with _telling_damage():
            self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
            # This connection's cache would hide damage done to the file.
            with closing(sqlite3.connect(self._path, timeout=0.1)) as fresh:
                fresh.execute("SELECT max(id) FROM decisions").fetchone()

    def close(self) -> None:
        self._db.close()


def set_aside(folder: Path) -> Path:
    """Rename a damaged log, with its side files, so that a new one can begin."""
    target = folder / SET_ASIDE.replace("*", f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
    for suffix in ("-wal", "-shm", ""):
        if (part := folder / f"{FILE}{suffix}").exists():
            part.rename(f"{target}{suffix}")
    return target


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """The log, read-only; an empty one if there is none yet. Whatever goes wrong with it is an InputError.

    Leave no statement open while waiting for a consumer: that would keep the line from tidying the log.
    """
    path = folder / FILE
    try:
        if path.exists():
            # A web server resumes a generator in any of its threads.
            address = f"{path.absolute().as_uri()}?mode=ro"
            with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as db:
                if _version(db, path):
                    yield db
                    return
        with closing(sqlite3.connect(":memory:", check_same_thread=False)) as db:
            db.executescript("".join(MIGRATIONS))
            yield db
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}. Check its permissions and the disk.") from None


def read_rows(
    folder: Path, *, after: int = 0, first: int | None = None, last: int | None = None, **equal: int | str | None
) -> Iterator[Row]:
    """Rows in the order of writing, from behind id `after`: all, or the `first` or `last` so many.

    Each further argument names a column and the value that it must have, or None for any.
    """
    with reading(folder) as db:
        if last is not None:
            latest = matching_ids(db, equal, after + 1, LAST_ID, last, newest_first=True)
            after = latest[-1] - 1 if latest else LAST_ID - 1
        left = first or last or LAST_ID
        while ids := matching_ids(db, equal, after + 1, LAST_ID, min(left, PAGE)):
            yield from fetch_rows(db, ids)
            after, left = ids[-1], left - len(ids)


def rows_by_id(folder: Path, ids: Iterable[int]) -> dict[int, Row]:
    """Those of the rows that exist. Ids start again when a damaged log is set aside, so check a stored one's `time`."""
    with reading(folder) as db:
        return {row.id: row for row in fetch_rows(db, list(ids)) if row.id is not None}


def selection(equal: Mapping[str, int | str | None]) -> tuple[str, list[int | str | None]]:
    """What follows `SELECT id`, and its parameters. Two more are needed: the lowest and the highest id."""
    wanted = [column for column in (*COLUMNS, "manual") if equal.get(column) is not None]
    of_kind = [column for column in wanted if column in (*KIND_COLUMNS, "manual")]
    if "slab" in wanted:
        index, of_kind = "INDEXED BY decisions_by_slab", []
    elif "lot" in wanted:
        index = "INDEXED BY decisions_by_lot"
    else:
        index = "INDEXED BY decisions_by_kind" if of_kind else "NOT INDEXED"
    own = [column for column in wanted if column not in of_kind]
    tests = [f"{column} = ?" for column in own]
    if "slab" not in wanted and (of_kind or "lot" in wanted):
        tests.append(f"kind IN (SELECT kind FROM kinds WHERE 1{''.join(f' AND {column} = ?' for column in of_kind)})")
    where = " AND ".join([*tests, "id BETWEEN ? AND ?"])
    return f"FROM decisions {index} WHERE {where}", [equal[column] for column in (*own, *of_kind)]


def matching_ids(
    db: sqlite3.Connection,
    equal: Mapping[str, int | str | None],
    low: int,
    high: int,
    limit: int,
    newest_first: bool = False,
) -> list[int]:
    source, values = selection(equal)
    # SQLite leaves each kind's part of the index as soon as its ids are past the limit.
    query = f"SELECT id {source} ORDER BY id {'DESC' if newest_first else 'ASC'} LIMIT ?"
    return [row_id for (row_id,) in db.execute(query, (*values, low, high, limit))]


def fetch_columns(db: sqlite3.Connection, ids: Sequence[int], columns: Sequence[str]) -> list[Any]:
    """Some columns of these rows, in the order given."""
    listed = ", ".join(f"decisions.{column}" for column in columns)
    query = f"SELECT {listed} FROM json_each(?) AS given CROSS JOIN decisions ON decisions.id = given.value"
    return db.execute(query, (json.dumps(ids),)).fetchall()


def fetch_rows(db: sqlite3.Connection, ids: Sequence[int]) -> list[Row]:
    return [_from_columns(values) for values in fetch_columns(db, ids, COLUMNS)]


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise InputError(f"{path} has format {version}, from a newer release. Upgrade station, or move the file away.")
    return version


@contextmanager
def _telling_damage() -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise DamagedLogError(str(error)) from None
        raise


def _to_columns(row: Row) -> list[Any]:
    # A reason may quote a file name that is not UTF-8, which SQLite would refuse.
    named = vars(row) | {"reason": row.reason.encode(errors="replace").decode()}
    named |= {column: json.dumps(named[column], separators=(",", ":")) for column in _JSON_COLUMNS}
    return [named[column] for column in COLUMNS]


def _from_columns(values: Sequence[Any]) -> Row:
    named = dict(zip(COLUMNS, values, strict=True))
    try:
        return Row(**named | {column: json.loads(named[column]) for column in _JSON_COLUMNS})
    except ValueError, TypeError:
        # SQLite checks the structure of its pages, but not what a row holds.
        damage = sqlite3.DatabaseError(f"row {named['id']} is damaged")
        damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise damage from None
