"""The slabs' pictures, as JPEG files under a size cap."""

import os
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import cv2

from station.imaging.pictures import Frame

# The layout's format version is in the folder's name.
FOLDER = "pictures/v1"
Shelf = Literal["routine", "doubtful"]
REMOVAL_ORDER: tuple[Shelf, ...] = ("routine", "doubtful")
REVIEWED = "reviewed"
JPEG_QUALITY = 90
# Pictures never take the room that the decision log needs.
RESERVE_BYTES = 200_000_000


def picture_name(time: float, epoch: int, slab: int, checksum: str) -> str:
    """A folder for each hour of UTC keeps folders small, and names sort by age."""
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%dT%H/%M%S.%f}-{epoch}-{slab}-{checksum}.jpg"


def find_picture(state_dir: Path, name: str) -> Path | None:
    paths = (state_dir / FOLDER / shelf / name for shelf in (REVIEWED, *REMOVAL_ORDER))
    return next((path for path in paths if path.is_file()), None)


def keep_for_good(state_dir: Path, name: str) -> Path | None:
    """Put a picture that a person has graded where nothing removes it. None if it is gone already."""
    target = state_dir / FOLDER / REVIEWED / name
    if found := find_picture(state_dir, name):
        target.parent.mkdir(parents=True, exist_ok=True)
        # A link and not a move, so that the line's count of its shelves stays true.
        with suppress(FileExistsError, FileNotFoundError):
            target.hardlink_to(found)
    return target if target.exists() else None


def oldest_picture(state_dir: Path, shelf: Shelf) -> float | None:
    """The start of the earliest hour of which the shelf has a picture."""
    for hour in sorted((state_dir / FOLDER / shelf).glob("*")):
        with suppress(OSError, ValueError), os.scandir(hour) as files:
            if next(files, None):
                return datetime.strptime(hour.name, "%Y-%m-%dT%H").replace(tzinfo=UTC).timestamp()
    return None


class PictureStore:
    """The writing end. Its methods raise OSError while the disk fails."""

    def __init__(self, state_dir: Path, cap_bytes: int) -> None:
        self._root = state_dir / FOLDER
        self._cap = cap_bytes
        self._root.mkdir(parents=True, exist_ok=True)
        self._used = sum(file.stat().st_size for shelf in REMOVAL_ORDER for hour in self._hours(shelf) for file in hour)
        self._oldest: dict[Shelf, deque[os.DirEntry[str]]] = {shelf: deque() for shelf in REMOVAL_ORDER}

    def save(self, name: str, shelf: Shelf, frame: Frame) -> None:
        data = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        self._make_room(len(data), shelf)
        path, partial = self._root / shelf / name, self._root / "partial"
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(data.data)
        partial.replace(path)
        self._used += len(data)

    def _make_room(self, size: int, shelf: Shelf) -> None:
        # A routine picture may push out a doubtful one only for the cap's sake, or pictures of routine slabs would
        # stop for good once doubtful ones had filled the store.
        while self._used + size > self._cap:
            if not any(self._remove_oldest(old) for old in REMOVAL_ORDER):
                raise OSError("pictures_gb is smaller than one picture")
        # Something else filled the disk. Routine pictures give the log its room back, and others only trade places.
        if (short := RESERVE_BYTES + size - shutil.disk_usage(self._root).free) > 0:
            goal, whole_goal = self._used - size, self._used - short
            while self._used > whole_goal and self._remove_oldest("routine"):
                pass
            while self._used > goal:
                if not (self._remove_oldest("routine") or self._remove_oldest(shelf)):
                    raise OSError("less than 200 MB are free, which are left to the decision log")

    def _remove_oldest(self, shelf: Shelf) -> bool:
        oldest = self._oldest[shelf]
        if not oldest:
            oldest.extend(next((hour for hour in self._hours(shelf) if hour), ()))
        if not oldest:
            return False
        file = oldest.popleft()
        self._used -= file.stat().st_size
        Path(file).unlink(missing_ok=True)
        if not oldest:
            with suppress(OSError):  # The present hour has had more pictures since it was listed.
                Path(file).parent.rmdir()
        return True

    def _hours(self, shelf: Shelf) -> Iterator[list[os.DirEntry[str]]]:
        for hour in sorted((self._root / shelf).glob("*/")):
            with os.scandir(hour) as files:
                yield sorted((file for file in files if file.name.endswith(".jpg")), key=lambda file: file.name)
