"""Slabs in picture files. One that the station has cut says so, and is never cropped, corrected or searched again."""

from contextlib import suppress
from pathlib import Path

import cv2

from station.config import AUTO, CUT, Framing
from station.errors import InputError
from station.imaging.pictures import Frame, read_picture
from station.imaging.prepare import SIZE, Size, fit

_WORDS = b"station: cut to the slab"
_COMMENT = b"\xff\xfe" + (len(_WORDS) + 2).to_bytes(2) + _WORDS
# A JPEG's start mark and its JFIF segment, which must come first.
_HEAD = 20


def encode_cut(picture: Frame, quality: int) -> bytes:
    data = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
    return data[:_HEAD] + _COMMENT + data[_HEAD:]


def framing_of(path: Path, otherwise: Framing = AUTO) -> Framing:
    """For a file that `read_picture` has accepted."""
    with suppress(OSError), path.open("rb") as file:
        if file.read(_HEAD + len(_COMMENT)).endswith(_COMMENT):
            return CUT
    return otherwise


def read_slab(path: Path, framing: Framing = AUTO, size: Size = SIZE) -> Frame:
    frame = read_picture(path)
    try:
        return fit(frame, framing_of(path, framing), size)
    except InputError as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}.") from None
