"""Who may use the console. Passwords, sessions and API tokens are kept only as hashes."""

import hashlib
import secrets
import sqlite3
import time
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from station.errors import InputError
from station.records.people import open_people

Role = Literal["viewer", "operator", "engineer"]
ROLES: tuple[Role, ...] = get_args(Role)  # Each may do all that those before it may.
MAX_NAME = 40
MIN_PASSWORD, MAX_PASSWORD = 8, 200
MOST_SESSIONS = 100  # For each user.

# One lane and 19 MB, since the line needs the other cores.
_hasher = PasswordHasher(time_cost=2, memory_cost=19456, parallelism=1)


@dataclass(frozen=True)
class User:
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def name_key(name: str) -> str:
    """Names that differ only in case are one name, on an English keyboard and on a Turkish one."""
    return unicodedata.normalize("NFKC", name).strip().replace("İ", "i").replace("ı", "i").casefold()


class Users:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir

    def all(self) -> list[User]:
        with open_people(self._state_dir) as db:
            return [User(*found) for found in db.execute("SELECT name, role FROM users ORDER BY key")]

    def add(self, name: str, role: Role, password: str) -> User:
        name = unicodedata.normalize("NFC", name).strip()
        if not (0 < len(name) <= MAX_NAME and name.isprintable()):
            raise InputError(f"A user's name has 1 to {MAX_NAME} printable characters. Choose another.")
        user = (name_key(name), name, role, _hash(password))
        with open_people(self._state_dir) as db:
            if not db.execute("INSERT OR IGNORE INTO users VALUES (?, ?, ?, ?)", user).rowcount:
                raise InputError(f"There is already a user {name}. Choose another name, or remove that user first.")
        return User(name, role)

    def remove(self, name: str) -> None:
        with open_people(self._state_dir) as db:
            db.execute("DELETE FROM users WHERE key = ?", (_known(db, name),))

    def set_password(self, name: str, password: str) -> None:
        """Also ends the user's sessions and API token, since whoever knew the old password may hold one."""
        hashed = _hash(password)
        with open_people(self._state_dir) as db:
            key = _known(db, name)
            db.execute("UPDATE users SET password = ? WHERE key = ?", (hashed, key))
            db.execute("DELETE FROM sessions WHERE user = ?", (key,))

    def check(self, name: str, password: str) -> User | None:
        with open_people(self._state_dir) as db:
            found = db.execute("SELECT name, role, password FROM users WHERE key = ?", (name_key(name),)).fetchone()
        if found is None:
            _hasher.hash(password)  # Takes as long as a wrong password does, so that names cannot be told by the time.
            return None
        try:
            _hasher.verify(found[2], unicodedata.normalize("NFKC", password))
        except VerificationError, InvalidHashError:
            return None
        return User(*found[:2])

    def open_session(self, name: str, lasts_s: float | None) -> str:
        """A new secret that stands for the user. One without an end is their API token, and replaces the last."""
        secret, now = secrets.token_urlsafe(32), time.time()
        with open_people(self._state_dir) as db:
            key = _known(db, name)
            if lasts_s is None:
                db.execute("DELETE FROM sessions WHERE user = ? AND until IS NULL", (key,))
            db.execute(
                "DELETE FROM sessions WHERE until < ? OR digest IN (SELECT digest FROM sessions"
                " WHERE user = ? AND until IS NOT NULL ORDER BY until DESC LIMIT -1 OFFSET ?)",
                (now, key, MOST_SESSIONS - 1),
            )
            until = None if lasts_s is None else now + lasts_s
            db.execute("INSERT INTO sessions VALUES (?, ?, ?)", (_digest(secret), key, until))
        return secret

    def holder(self, secret: str) -> User | None:
        with open_people(self._state_dir) as db:
            found = db.execute(
                "SELECT name, role FROM sessions JOIN users ON key = user"
                " WHERE digest = ? AND (until IS NULL OR until > ?)",
                (_digest(secret), time.time()),
            ).fetchone()
        return User(*found) if found else None

    def close_session(self, secret: str) -> None:
        with open_people(self._state_dir) as db:
            db.execute("DELETE FROM sessions WHERE digest = ?", (_digest(secret),))


def _known(db: sqlite3.Connection, name: str) -> str:
    key = name_key(name)
    if not (key.isprintable() and db.execute("SELECT 1 FROM users WHERE key = ?", (key,)).fetchone()):
        raise InputError(f"There is no user {name!r}. `station user list` shows who there is.")
    return key


def _hash(password: str) -> str:
    if not (MIN_PASSWORD <= len(password) <= MAX_PASSWORD and password.isprintable()):
        raise InputError(f"A password has {MIN_PASSWORD} to {MAX_PASSWORD} printable characters. Choose another.")
    return _hasher.hash(unicodedata.normalize("NFKC", password))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
