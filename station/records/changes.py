"""The record of what people changed: who, when and what. Entries are only ever added."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

from station.records.people import open_people

USER_ADDED = "Added the user %(name)s as %(role)s"
USER_REMOVED = "Removed the user %(name)s"
PASSWORD_CHANGED = "Changed the password of %(name)s"
TOKEN_MADE = "Made an API token for %(name)s"


@dataclass(frozen=True)
class Change:
    id: int
    time: float
    user: str
    what: str  # An English sentence with %(names)s for the facts, so that it can be shown in any language.
    facts: dict[str, str]


def record_change(state_dir: Path, user: str, what: str, /, **facts: object) -> None:
    named = json.dumps({name: str(value) for name, value in facts.items()})
    with open_people(state_dir) as db:
        db.execute("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?)", (time.time(), user, what, named))


def read_changes(state_dir: Path, limit: int = 100, before: int | None = None) -> list[Change]:
    """The newest first, from below the id `before`."""
    with open_people(state_dir) as db:
        found = db.execute("SELECT * FROM changes WHERE id < ? ORDER BY id DESC LIMIT ?", (before or 2**62, limit))
        return [Change(number, when, user, what, json.loads(facts)) for number, when, user, what, facts in found]
