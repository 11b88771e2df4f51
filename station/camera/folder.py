"""A folder into which a machine's own software saves a picture of each slab.

The kernel reports each change, so the folder is never listed and its size does not matter. Files are only read.
"""

import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import psutil
from inotify_simple import Event, INotify, flags

from station.camera.source import CameraError, Grab, checksum
from station.config import FolderSettings
from station.errors import InputError
from station.imaging.pictures import Frame, is_picture, read_picture

WATCHED = flags.CREATE | flags.MODIFY | flags.CLOSE_WRITE | flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE
NETWORK_FILESYSTEMS = ("cifs", "smb3", "nfs", "nfs4", "fuse.sshfs")
MOST_REMEMBERED = 1000
# A writer may close a file and open it again to add more. After this long, an unreadable file counts as damaged.
DAMAGED_AFTER_S = 2.0


@dataclass
class _Unfinished:
    begun: int  # The count of arms when its first byte was written.
    is_open: bool = True
    problem: str = ""
    tried_at: float = 0.0


class FolderCamera:
    """Its clock counts arms. That shows a file begun before the arm, but not a picture that was saved late."""

    has_clock = False

    def __init__(self, settings: FolderSettings) -> None:
        self.size = (settings.width, settings.height)
        self._folder = settings.path
        self._inotify: INotify | None = None
        self._identity = (0, 0)
        self._arms = 0
        self._unfinished: dict[str, _Unfinished] = {}
        self._renamed: tuple[int, _Unfinished | None] = (0, None)
        self._closed: deque[str] = deque(maxlen=MOST_REMEMBERED)
        self._delivered: deque[tuple[str, str]] = deque(maxlen=MOST_REMEMBERED)

    def open(self) -> None:
        self._identity = self._identify()
        if (kind := _filesystem(self._folder)) in NETWORK_FILESYSTEMS:
            raise CameraError(
                f"{self._folder} is on another computer ({kind}), which does not report new files. "
                "Share a folder of this PC, and let the machine save into that."
            )
        try:
            self._inotify = INotify()
            self._inotify.add_watch(self._folder, WATCHED | flags.ONLYDIR)
        except OSError as error:
            raise self._unusable(error) from None

    def clock(self) -> int:
        self._note_changes(0)
        self._arms += 1
        return self._arms - 1

    def trigger(self) -> None:
        """The machine takes its pictures by itself."""

    def grab(self, wait_s: float) -> Grab | None:
        if self._identify() != self._identity:
            raise CameraError(f"The picture folder {self._folder} was replaced.")
        self._note_changes(0 if self._closed else wait_s)
        while self._closed:
            name = self._closed.popleft()
            if (file := self._unfinished.get(name)) is None or file.is_open:
                continue
            try:
                frame = read_picture(self._folder / name)
            except InputError as error:
                file.problem, file.tried_at = str(error), time.monotonic()
                continue
            # What was read counts only if nobody has written to the file or renamed it meanwhile.
            self._note_changes(0)
            if self._unfinished.get(name) is file and not file.is_open and name not in self._closed:
                del self._unfinished[name]
                if self._is_new(name, frame):
                    return Grab(frame, file.begun)
        return self._damaged()

    def restart(self) -> None:
        """Nothing can be called back here. Unfinished files stay known as older than any later arm."""

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()
        self._inotify = None
        self._closed.clear()

    def _is_new(self, name: str, frame: Frame) -> bool:
        # A program that adds a tag to an earlier slab's file, or changes its date, has taken no new picture.
        picture = (name, checksum(frame))
        if picture in self._delivered:
            return False
        self._delivered.append(picture)
        return True

    def _damaged(self) -> Grab | None:
        for file in self._unfinished.values():
            if file.problem and not file.is_open and time.monotonic() - file.tried_at > DAMAGED_AFTER_S:
                problem, file.problem = file.problem, ""
                return Grab(None, file.begun, problem)
        return None

    def _note_changes(self, wait_s: float) -> None:
        assert self._inotify is not None
        for event in self._inotify.read(timeout=round(wait_s * 1000)):
            if event.mask & (flags.Q_OVERFLOW | flags.IGNORED):
                raise CameraError(f"{self._folder} was removed, or changed too fast to follow.")
            if not event.mask & flags.ISDIR:
                self._note(event)
        while len(self._unfinished) > MOST_REMEMBERED:
            del self._unfinished[next(iter(self._unfinished))]

    def _note(self, event: Event) -> None:
        name = event.name
        if event.mask & flags.CREATE:
            self._unfinished[name] = _Unfinished(self._arms)
        elif event.mask & flags.MODIFY:
            self._unfinished.setdefault(name, _Unfinished(self._arms)).is_open = True
        elif event.mask & flags.DELETE:
            self._unfinished.pop(name, None)
        elif event.mask & flags.MOVED_FROM:
            self._renamed = (event.cookie, self._unfinished.pop(name, None))
        elif event.mask & flags.MOVED_TO:
            cookie, file = self._renamed
            if cookie != event.cookie:
                file = _Unfinished(self._arms, is_open=False)
            # A finished picture under a new name is no new picture.
            self._unfinished.pop(name, None)
            if file:
                self._unfinished[name] = file
        elif name in self._unfinished:
            self._unfinished[name].is_open = False
        if event.mask & (flags.CLOSE_WRITE | flags.MOVED_TO) and is_picture(name):
            self._closed.append(name)

    def _identify(self) -> tuple[int, int]:
        try:
            found = self._folder.stat()
        except OSError as error:
            raise self._unusable(error) from None
        return found.st_dev, found.st_ino

    def _unusable(self, error: OSError) -> CameraError:
        return CameraError(f"Cannot watch the folder {self._folder}: {error.strerror}. Check path under [camera].")


def _filesystem(folder: Path) -> str:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.resolve().is_relative_to(mount.mountpoint)]
    return max(reversed(mounts), key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
