"""The decision log: one SQLite row a slab. Only the line writes it."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from station.errors import InputError
from station.records.row import Row, Verdict

FILE = "decisions.sqlite"
SET_ASIDE = "damaged-*.sqlite"

# The log's format version is the number of these that it has had. Add to the end; never change one.
MIGRATIONS = (
    """
    CREATE TABLE decisions (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, epoch INTEGER NOT NULL, slab INTEGER NOT NULL,
        product INTEGER NOT NULL, status INTEGER NOT NULL, reason TEXT NOT NULL, lot TEXT, grade TEXT,
        lane INTEGER NOT NULL, confidence REAL NOT NULL, probabilities TEXT NOT NULL, members TEXT NOT NULL,
        readings TEXT NOT NULL, model TEXT, checksum TEXT, picture TEXT, latency_ms REAL, timings TEXT NOT NULL,
        verdict TEXT NOT NULL
    );
    CREATE INDEX decisions_by_slab ON decisions (slab);
    CREATE INDEX decisions_by_model ON decisions (model, product);
    """,
)

_COLUMNS = [column.name for column in fields(Row)]
_JSON_COLUMNS = ("probabilities", "members", "readings", "timings")
_WRITE = f"INSERT OR REPLACE INTO decisions ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"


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
                    "PRAGMA journal_size_limit = 16000000;"
                )
                for number, script in enumerate(MIGRATIONS[version:], version + 1):
                    self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {number}; COMMIT;")
            self._inode = self._path.stat().st_ino
        except BaseException:
            self._db.close()
            raise

    def write(self, rows: Sequence[Row]) -> list[int]:
        """Commit the rows, and return their ids. A row that has an id replaces the one before it."""
        # SQLite would go on writing to a deleted file.
        if not self._path.exists() or self._path.stat().st_ino != self._inode:
            raise ReplacedLogError(f"{self._path} was removed or replaced")
        with _telling_damage(), self._db:
            return [self._db.execute(_WRITE, _to_columns(row)).lastrowid or 0 for row in rows]

    def settle(self, epoch: int, slab: int, verdict: Verdict) -> None:
        """Fill in the PLC's answer to a result that an earlier run sent just before it ended."""
        with _telling_damage(), self._db:
            self._db.execute(
                "UPDATE decisions SET verdict = ? WHERE verdict = 'unknown'"
                " AND id = (SELECT max(id) FROM decisions WHERE slab = ? AND epoch = ?)",
                (verdict, slab, epoch),
            )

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


def read_rows(
    folder: Path, *, after: int = 0, first: int | None = None, last: int | None = None, **equal: int | str | None
) -> Iterator[Row]:
    """Rows in the order of writing, from behind id `after`: all, or the `first` or `last` so many.

    Each further argument names a column and the value that it must have, or None for any.
    """
    path = folder / FILE
    wanted = {column: equal[column] for column in _COLUMNS if equal.get(column) is not None}
    where = "".join(f" AND {column} = ?" for column in wanted)
    select = f"SELECT {', '.join(_COLUMNS)} FROM decisions WHERE id > ?{where} ORDER BY id"
    try:
        if not path.exists():
            return
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            if not _version(db, path):
                return
            if last is not None:
                start = db.execute(f"{select} DESC LIMIT 1 OFFSET ?", (after, *wanted.values(), last)).fetchone()
                after = start[_COLUMNS.index("id")] if start else after
            # In pages, because a reader that waits for its consumer would keep the line from tidying the log.
            left = first or last or float("inf")
            while page := db.execute(f"{select} LIMIT ?", (after, *wanted.values(), int(min(left, 1000)))).fetchall():
                yield from map(_from_columns, page)
                after, left = page[-1][_COLUMNS.index("id")], left - len(page)
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}. Check its permissions and the disk.") from None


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
    values = [getattr(row, column) for column in _COLUMNS]
    return [json.dumps(value, separators=(",", ":")) if isinstance(value, dict) else value for value in values]


def _from_columns(values: Sequence[Any]) -> Row:
    named = dict(zip(_COLUMNS, values, strict=True))
    return Row(**named | {column: json.loads(named[column]) for column in _JSON_COLUMNS})
