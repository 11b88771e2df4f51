"""What the line needs of a source of frames."""

import zlib
from dataclasses import dataclass
from typing import Protocol

from station.config import CameraSettings
from station.imaging.pictures import Frame


class CameraError(Exception):
    """The source cannot be used. The message names the cause; close the source and open it again."""


@dataclass(frozen=True)
class Grab:
    frame: Frame | None  # None if the grab failed.
    exposed: int | None = None  # By the clock that `Camera.clock` reads.
    problem: str = ""


class Camera(Protocol):
    """One thread uses it. Every method but `close` may raise CameraError."""

    # Whether `exposed` is the true time of exposure, so that any late frame can be told from the next slab's.
    has_clock: bool
    # The width and height that every frame must have, where known.
    size: tuple[int | None, int | None]

    def open(self) -> None:
        """Connect, apply every setting and start the stream."""

    def clock(self) -> int | None: ...

    def trigger(self) -> None: ...

    def grab(self, wait_s: float) -> Grab | None: ...

    def restart(self) -> None:
        """Restart the stream, so that frames on their way are lost."""

    def close(self) -> None: ...


def make_camera(settings: CameraSettings) -> Camera:
    # Imported late, so that each kind needs only its own library.
    if settings.kind == "basler":
        from station.camera.basler import BaslerCamera

        return BaslerCamera(settings)
    if settings.kind == "genicam":
        from station.camera.gentl import GenicamCamera

        return GenicamCamera(settings)
    from station.camera.folder import FolderCamera

    return FolderCamera(settings)


def checksum(frame: Frame) -> str:
    """CRC-32 of the pixels, row by row in BGR order."""
    return f"{zlib.crc32(frame.data if frame.flags.c_contiguous else frame.tobytes()):08x}"
