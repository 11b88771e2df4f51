"""The database of users, their sessions and their changes. The line never opens it."""

import os
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from station.errors import InputError

FILE = "users.sqlite"
FORMAT = 1
_TABLES = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS users (
        key TEXT PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL, password TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS sessions (
        digest TEXT PRIMARY KEY, user TEXT NOT NULL REFERENCES users ON DELETE CASCADE, until REAL
    );
    CREATE TABLE IF NOT EXISTS changes (
        id INTEGER PRIMARY KEY, time REAL NOT NULL, user TEXT NOT NULL, what TEXT NOT NULL, facts TEXT NOT NULL
    );
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


@contextmanager
def open_people(state_dir: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. The file is made if there is none."""
    path = state_dir / FILE
    try:
        if not path.exists():
            _create(path)
        with closing(sqlite3.connect(path, timeout=5)) as db:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise InputError(f"{path} has format {version}, from a newer release. Upgrade station.")
            if not version:
                db.executescript(_TABLES)
            db.execute("PRAGMA foreign_keys = ON")
            with db:
                yield db
    except (sqlite3.Error, OSError) as error:
        raise InputError(f"Cannot use {path}: {error}. Check its permissions and the disk.") from None


def _create(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    # The station must be able to use a file made under sudo, or by a member of the group that may write the folder.
    folder = path.parent.stat()
    with suppress(PermissionError):
        path.chmod(0o660 if folder.st_mode & stat.S_IWGRP else 0o600)
        os.chown(path, -1, folder.st_gid)
        os.chown(path, folder.st_uid, folder.st_gid)
