"""How the last backup went. The backup writes it, and the line raises its alarm from it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from station.files import replacing

FILE = "backup.json"
# Two nights, so that a backup which waited for the PC to be switched on is not yet overdue.
OVERDUE_S = 50 * 3600


class BackupNote(BaseModel):
    format: Literal[1] = 1
    tried: float | None = None  # Seconds since 1970.
    failure: str | None = None

    def trouble(self, now: float) -> str | None:
        overdue = self.tried is not None and now - self.tried > OVERDUE_S
        return self.failure or ("check that the backup's timer is enabled" if overdue else None)


def read_note(state_dir: Path) -> BackupNote:
    try:
        return BackupNote.model_validate_json((state_dir / FILE).read_bytes())
    except FileNotFoundError:
        return BackupNote()
    except (OSError, ValidationError):
        return BackupNote(failure=f"{FILE} cannot be read")


def write_note(state_dir: Path, note: BackupNote) -> None:
    with replacing(state_dir / FILE) as partial:
        partial.write_text(note.model_dump_json())
