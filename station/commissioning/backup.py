"""One zip file with all that a spare PC needs. It can be made while the line runs.

It holds `station-backup.json`, `station.toml`, the state folder as `state/`, and under `files/KEY` whatever the
configuration's key of that name points to.
"""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from zipfile import ZIP_DEFLATED, ZipFile

from pydantic import BaseModel

from station.config import Config
from station.errors import InputError
from station.records import pictures
from station.records.backup_note import BackupNote, write_note

CONTENTS, CONFIG, STATE, FILES = "station-backup.json", "station.toml", "state", "files"
# Folders that belong to the machine, to a driver or to this PC, and not to the station.
NOT_OURS = ("camera.path", "camera.cti", "line.state_dir", "backup.folder")
_PASSING = (".sqlite-wal", ".sqlite-shm", ".sqlite-journal", "partial")


class Contents(BaseModel):
    format: Literal[1] = 1
    config: Path  # Where the configuration was.


def named_files(config: BaseModel, prefix: str = "") -> Iterator[tuple[str, Path]]:
    """Every file or folder of the station's that the configuration names, with its dotted key."""
    for name, value in config:
        if isinstance(value, Path) and f"{prefix}{name}" not in NOT_OURS:
            yield f"{prefix}{name}", value
        elif isinstance(value, BaseModel):
            yield from named_files(value, f"{prefix}{name}.")
        elif isinstance(value, dict):
            for key, table in value.items():
                if isinstance(table, BaseModel):
                    yield from named_files(table, f"{prefix}{name}.{key}.")


def back_up(path: Path, config: Config, to: Path | None = None) -> Path:
    """Write a backup. One into the configured folder tidies that folder, and tells the line how it went."""
    if (folder := to or config.backup.folder) is None:
        raise InputError("Say where the backup goes: give --to, or set folder under [backup].")
    failure: str | None = "it was interrupted"
    try:
        archive, gaps = _write(path, config, folder)
        # Older backups may have what this one lacks, so they all stay.
        if gaps:
            failure = "; ".join(gaps)
            raise InputError(f"{archive} is not a whole backup: {failure}. Put that right, and back up again.")
        if to is None:
            # Never by name alone: after the clock has jumped back, the new one would sort first.
            older = sorted(set(folder.glob(f"{path.stem}-{'[0-9]' * 8}T*Z.zip")) - {archive}, reverse=True)
            for old in older[config.backup.keep - 1 :]:
                old.unlink()
        failure = None
        return archive
    except (OSError, sqlite3.Error) as error:
        failure = str(error)
        raise InputError(f"The backup to {folder} failed: {error}. Check that disk and its permissions.") from None
    finally:
        if to is None:
            with suppress(OSError):
                write_note(config.line.state_dir, BackupNote(tried=time.time(), failure=failure))


def _write(path: Path, config: Config, folder: Path) -> tuple[Path, list[str]]:
    """The backup, and what is missing from it or damaged."""
    # Not its parents: they would be missing because the backup disk is not mounted.
    folder.mkdir(exist_ok=True)
    archive = folder / f"{path.stem}-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.zip"
    state_dir = config.line.state_dir
    left_out = {
        folder.resolve(),
        *((state_dir / pictures.FOLDER / shelf).resolve() for shelf in pictures.REMOVAL_ORDER),
    }
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        partial = Path(scratch, "backup.zip")
        partial.touch(0o600)  # It holds password hashes and the TLS key.
        with partial.open("wb") as file:
            # Pictures and models do not shrink, and the quickest level takes most of the air out of a database.
            with ZipFile(file, "w", compresslevel=1, strict_timestamps=False) as zipped:
                zipped.writestr(CONTENTS, Contents(config=path.absolute()).model_dump_json())
                zipped.write(path, CONFIG)
                parts = [(named, Path(FILES, key)) for key, named in named_files(config)] + [(state_dir, Path(STATE))]
                gaps = [f"{source} is missing" for source, _ in parts if not source.exists()]
                for source, name in parts:
                    gaps += _add(zipped, source, name, left_out, Path(scratch))
            file.flush()
            os.fsync(file.fileno())
        return partial.rename(archive), gaps


def _add(zipped: ZipFile, source: Path, name: Path, left_out: set[Path], scratch: Path) -> Iterator[str]:
    damaged = source.name.startswith("damaged-")
    # The line removes files meanwhile.
    with suppress(FileNotFoundError):
        if source.is_dir() and source.resolve() not in left_out:
            zipped.write(source, name)
            for child in sorted(source.iterdir()):
                yield from _add(zipped, child, name / child.name, left_out, scratch)
        elif source.is_file() and (damaged or not source.name.endswith(_PASSING)):
            is_live = source.suffix == ".sqlite" and not damaged
            # The backup may share the log's disk, and a database is there twice for a moment.
            if shutil.disk_usage(scratch).free < pictures.RESERVE_BYTES + source.stat().st_size * (1 + is_live):
                raise OSError(f"there is no room for {source}")
            if not is_live:
                zipped.write(source, name)
            elif not _add_database(zipped, source, name, scratch / "copy.sqlite"):
                zipped.write(source, name)
                yield f"{source} is damaged"


def _add_database(zipped: ZipFile, source: Path, name: Path, copy: Path) -> bool:
    """A plain copy of a database that is being written is a damaged database. False if this one is damaged already."""
    try:
        with (
            closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as original,
            closing(sqlite3.connect(copy)) as copied,
        ):
            original.backup(copied)
        shutil.copymode(source, copy)
        zipped.write(copy, name, ZIP_DEFLATED)
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        return False
    finally:
        copy.unlink(missing_ok=True)
    return True
