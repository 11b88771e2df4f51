"""How the last backup went. The backup writes it, and the line raises its alarm from it."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from station.files import replacing

FILE = "backup.json"
# Two nights, so that a backup which waited for the PC to be switched on is not yet overdue.
OVERDUE_S = 50 * 3600


class BackupNote(BaseModel):
    format: Literal[1] = 1
    tried: float | None = None  # Seconds since 1970. Until the first backup, when the line began to expect one.
    failure: str | None = None

    def trouble(self, now: float) -> str | None:
        overdue = self.tried is not None and now - self.tried > OVERDUE_S
        return self.failure or ("check that the backup's timer is enabled" if overdue else None)


def read_note(state_dir: Path) -> BackupNote:
    try:
        return BackupNote.model_validate_json((state_dir / FILE).read_bytes())
    except FileNotFoundError:
        return BackupNote()
    except OSError, ValidationError:
        return BackupNote(failure=f"{FILE} cannot be read")


def expect_backup(state_dir: Path, now: float) -> str | None:
    """The trouble, if any. The first call starts the wait, so that a backup which never runs falls overdue too."""
    if (note := read_note(state_dir)) == BackupNote():
        with suppress(OSError):
            write_note(state_dir, BackupNote(tried=now))
    return note.trouble(now)


def write_note(state_dir: Path, note: BackupNote) -> None:
    with replacing(state_dir / FILE) as partial:
        partial.write_text(note.model_dump_json())
