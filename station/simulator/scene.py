"""What the simulated camera sees: the picture of the slab in view, or the empty belt."""

import itertools
import queue
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from station.camera.source import checksum
from station.errors import InputError
from station.imaging.pictures import Frame, read_picture
from station.imaging.prepare import CAMERA_SIZE, place
from station.simulator.slabs import GRADES, draw_slab, spoil

# A frame, and its true grade if that is known.
Supply = Iterator[tuple[Frame, str | None]]
# Far above those of `station draw`, from which the demo bundle learned.
_FIRST_SEED = 1_000_000_000
_READY = 6


def drawn_slabs() -> Supply:
    rng = np.random.default_rng(0)
    for seed in itertools.count(_FIRST_SEED):
        grade = GRADES[rng.integers(len(GRADES))]
        yield draw_slab(grade, seed), grade


def slabs_from_files(files: Sequence[tuple[Path, str | None]]) -> Supply:
    """The pictures as a camera would take them, shuffled, round and round."""
    rng = np.random.default_rng(0)
    while True:
        for index in rng.permutation(len(files)).tolist():
            path, grade = files[index]
            yield place(read_picture(path)).fitted(CAMERA_SIZE), grade


@dataclass(frozen=True)
class Picture:
    path: Path
    checksum: str
    grade: str | None
    altered: bool


class Scenery:
    """What the belt tells the camera's side. By itself it does nothing, for a camera that is real."""

    def next_picture(self) -> Picture | None:
        """None if it is not ready yet."""
        return Picture(Path(), "", None, False)

    def show(self, picture: Picture | None) -> None:
        """This is now in view."""

    def shoot(self, picture: Picture) -> None:
        """The PLC fires the hardware trigger."""

    def discard(self, picture: Picture) -> None:
        """Its slab is through the gate."""


class Scene(Scenery):
    """For pylon's emulator. A thread gets pictures ready ahead of the belt."""

    def __init__(self, folder: Path, supply: Supply) -> None:
        self.view = folder / "view"
        self.alter: Callable[[Frame], Frame] | None = None
        self._folder = folder
        self._ready: queue.Queue[Picture | InputError] = queue.Queue(_READY)
        self._closed = False
        self.view.mkdir(parents=True)
        self._belt = self._write("belt", spoil(draw_slab(GRADES[0], 0), "empty belt"))
        self.show(None)
        self._thread = threading.Thread(target=self._prepare, args=(supply,), name="scene", daemon=True)
        self._thread.start()

    def next_picture(self) -> Picture | None:
        with suppress(queue.Empty):
            if isinstance(picture := self._ready.get_nowait(), InputError):
                raise picture
            return picture
        return None

    def show(self, picture: Picture | None) -> None:
        # The emulator takes a folder's files in turn, and would never read a lone file again.
        for name in ("0.bmp", "1.bmp"):
            link = self._folder / "link"
            link.symlink_to(picture.path if picture else self._belt)
            link.replace(self.view / name)

    def discard(self, picture: Picture) -> None:
        picture.path.unlink()

    def close(self) -> None:
        self._closed = True
        with suppress(queue.Empty):
            self._ready.get_nowait()
        self._thread.join()

    def _prepare(self, supply: Supply) -> None:
        try:
            for number, (plain, grade) in enumerate(supply):
                if self._closed:
                    return
                alter = self.alter
                frame = _stamped(alter(plain) if alter else plain, number)
                self._ready.put(Picture(self._write(str(number), frame), checksum(frame), grade, alter is not None))
        except InputError as error:
            self._ready.put(error)

    def _write(self, name: str, frame: Frame) -> Path:
        path = self._folder / f"{name}.bmp"
        if not cv2.imwrite(str(path), frame):
            raise InputError(f"Cannot write {path}. Free some space there, or set TMPDIR to another folder.")
        return path


class SavingScene(Scene):
    """A machine that saves a picture into a folder at each trigger. It takes its own pictures away again."""

    def __init__(self, folder: Path, supply: Supply, saved_to: Path) -> None:
        super().__init__(folder, supply)
        self._saved_to = saved_to

    def shoot(self, picture: Picture) -> None:
        try:
            shutil.copyfile(picture.path, self._saved(picture))
        except OSError as error:
            raise InputError(f"Cannot save a picture in {self._saved_to}: {error.strerror}. Check the path.") from None

    def discard(self, picture: Picture) -> None:
        super().discard(picture)
        self._saved(picture).unlink(missing_ok=True)

    def _saved(self, picture: Picture) -> Path:
        return self._saved_to / f"simulated-{picture.checksum}.bmp"


def _stamped(frame: Frame, number: int) -> Frame:
    """Hide the number in the lowest bits of 32 pixels, so that two slabs with one picture differ in their checksum."""
    stamped = np.array(frame, order="C")
    stamped[0, :32, 0] = stamped[0, :32, 0] & 0xFE | (number >> np.arange(32)) & 1
    return stamped
