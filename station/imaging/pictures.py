"""Picture files to frames. A file that is damaged, half written or too large never becomes a frame."""

import io
import struct
import warnings
from pathlib import Path, PurePath
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, TiffImagePlugin

from station.errors import InputError

type Frame = NDArray[np.uint8]
"""Height x width x 3, in OpenCV's order: blue, green, red."""

SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff")
MAX_PIXELS = 50_000_000
MAX_FILE_BYTES = 200_000_000

_FORMATS = ("BMP", "JPEG", "PNG", "TIFF")

# Pillow warns about the files that are refused below with a better message.
warnings.filterwarnings("ignore", module=r"PIL\.")


def as_frame(pixels: object) -> Frame:
    """Name the type of an OpenCV result, whose own annotations say only that it is an array of numbers."""
    return cast(Frame, pixels)


def is_picture(name: str) -> bool:
    """Whether a file's name is that of a picture. Hidden files, such as macOS's `._` copies, are not."""
    path = PurePath(name)
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def find_pictures(folder: Path) -> list[Path]:
    """The pictures in a folder and its visible subfolders, in name order."""
    return sorted(
        path
        for path in folder.rglob("*")
        if is_picture(path.name)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )


def read_picture(path: Path) -> Frame:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise _too_large(str(path))
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give the path of a picture.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    return decode_picture(data, str(path))


def decode_picture(data: bytes, name: str) -> Frame:
    """Decode with Pillow, because OpenCV fills in the missing part of a short JPEG with grey."""
    if len(data) > MAX_FILE_BYTES:
        raise _too_large(name)
    try:
        stream = io.BytesIO(data)
        with Image.open(stream, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise _too_large(name)
            if not _is_whole(image, data, stream.tell()):
                raise EOFError
            ImageOps.exif_transpose(image, in_place=True)
            return _to_frame(image, name)
    except Image.DecompressionBombError:
        raise _too_large(name) from None
    except OSError, EOFError, SyntaxError, ValueError, TypeError, struct.error:
        raise InputError(
            f"{name} is not a whole JPEG, PNG, BMP or TIFF picture. Copy or save it again, or remove it."
        ) from None


def _is_whole(image: Image.Image, data: bytes, header_end: int) -> bool:
    """Decoders stop at the last pixel, so they would take the zeros of a preallocated file for picture."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        tags = image.tag_v2
        starts = tags.get(TiffImagePlugin.STRIPOFFSETS) or tags.get(TiffImagePlugin.TILEOFFSETS) or ()
        lengths = tags.get(TiffImagePlugin.STRIPBYTECOUNTS) or tags.get(TiffImagePlugin.TILEBYTECOUNTS) or ()
        return all(start + length <= len(data) for start, length in zip(starts, lengths, strict=False))
    if image.format == "BMP":
        return int.from_bytes(data[2:6], "little") <= len(data)
    end_mark = b"IEND\xaeB`\x82" if image.format == "PNG" else b"\xff\xd9"
    return data.rfind(end_mark, header_end) >= 0


def _to_frame(image: Image.Image, name: str) -> Frame:
    if image.mode.startswith("I;16"):
        return as_frame(cv2.cvtColor((np.asarray(image) >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR))
    if image.mode in ("I", "F"):
        raise InputError(f"{name} has signed or 32-bit pixels, whose white is not defined. Save it with 8 or 16 bits.")
    return as_frame(cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR))


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels or {MAX_FILE_BYTES // 10**6} MB. "
        "Save it smaller."
    )
