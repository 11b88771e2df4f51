"""A flat field and white balance in one: the gains that make a white tile come out even and neutral."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import cv2
import numpy as np
from numpy.typing import NDArray

from station.errors import InputError
from station.files import replacing
from station.imaging.pictures import Frame, as_frame

FORMAT = 1
MOST_GAIN = 4.0
_MOST_BYTES = 1_000_000


@dataclass
class Calibration:
    size: tuple[int, int]
    """The width and height of the frames that it is for."""
    gains: NDArray[np.float32]
    """A coarse grid over the whole frame, by colour. None is below 1, so that glare stays burnt out."""
    _spread: Frame | None = field(default=None, repr=False)

    def spread(self) -> Frame:
        """A gain for every pixel, in 255ths of the greatest: bytes multiply twice as fast as floats."""
        if self._spread is None:
            steps = cv2.resize(self.gains * (255 / self.gains.max()), self.size).astype(np.float32, copy=False)
            # Dithered, or the steps would show as contours.
            steps += np.random.default_rng(0).random((*steps.shape[:2], 1), np.float32)
            self._spread = np.minimum(steps, 255).astype(np.uint8)
        return self._spread

    def correct(self, frame: Frame, part: tuple[slice, slice]) -> Frame:
        """That part of the frame, under even white light."""
        if frame.shape[1::-1] != self.size:
            raise InputError(
                f"The calibration is for frames of {self.size[0]}x{self.size[1]}, not "
                f"{frame.shape[1]}x{frame.shape[0]}. Run `station camera calibrate` again."
            )
        return as_frame(cv2.multiply(frame[part], self.spread()[part], scale=float(self.gains.max()) / 255))


@cache
def load_calibration(path: Path) -> Calibration:
    """Read once in a process, so that the line's pictures never change under a running model."""
    again = "Run `station camera calibrate`, or remove calibration under [camera]."
    try:
        with ZipFile(path) as zipped:
            if sum(part.file_size for part in zipped.infolist()) > _MOST_BYTES:
                raise ValueError
        with np.load(path, allow_pickle=False) as stored:
            if (version := int(stored["format"])) != FORMAT:
                raise InputError(f"{path} has format {version}, and this release reads {FORMAT}. {again}")
            (width, height), gains = map(int, stored["size"]), stored["gains"].astype(np.float32)
        sound = gains.ndim == 3 and gains.shape[2] == 3 and 1 <= gains.min() <= gains.max() <= MOST_GAIN
        if not (sound and 0 < min(width, height) <= max(width, height) <= 20000):
            raise ValueError
    except OSError as error:
        raise InputError(f"Cannot read the calibration {path}: {error.strerror}. {again}") from None
    except BadZipFile, EOFError, KeyError, MemoryError, TypeError, ValueError:
        raise InputError(f"{path} is not a whole calibration. {again}") from None
    calibration = Calibration((width, height), gains)
    calibration.spread()
    return calibration


def save_calibration(calibration: Calibration, path: Path) -> None:
    """Whole or not at all. The file that was there is kept beside it, as `.previous`."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, format=FORMAT, size=calibration.size, gains=calibration.gains)
            if path.exists():
                path.with_name(f"{path.name}.previous").write_bytes(path.read_bytes())
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Under [camera], set calibration to a file in state_dir."
        ) from None
    load_calibration.cache_clear()
