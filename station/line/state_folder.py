"""Keeps a second station out of a state folder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from station.errors import InputError


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Locks the folder itself, which works on a full or read-only disk, and ends with the process."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Check state_dir under [line].") from None
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another station is already running on {folder}. Stop it, or give this one its own state_dir."
            ) from None
        yield
    finally:
        os.close(descriptor)
