"""A camera's raw buffer to a frame."""

import cv2
import numpy as np

from station.imaging.pictures import Frame, as_frame

_ONE_CHANNEL = {
    "Mono": cv2.COLOR_GRAY2BGR,
    # OpenCV's two-letter names would swap red and blue.
    "BayerRG": cv2.COLOR_BayerRGGB2BGR,
    "BayerBG": cv2.COLOR_BayerBGGR2BGR,
    "BayerGR": cv2.COLOR_BayerGRBG2BGR,
    "BayerGB": cv2.COLOR_BayerGBRG2BGR,
}
# By GenICam's name: channels, bits, and the conversion to BGR.
FORMATS: dict[str, tuple[int, int, int]] = {
    "BGR8": (3, 8, cv2.COLOR_BGRA2BGR),
    "RGB8": (3, 8, cv2.COLOR_RGB2BGR),
    "BGRa8": (4, 8, cv2.COLOR_BGRA2BGR),
    "RGBa8": (4, 8, cv2.COLOR_RGBA2BGR),
} | {f"{name}{bits}": (1, bits, code) for name, code in _ONE_CHANNEL.items() for bits in (8, 10, 12, 14, 16)}
FORMATS |= {f"{name}Packed": FORMATS[name] for name in ("BGR8", "RGB8")}


def unpack(data: bytes | memoryview, pixel_format: str, width: int, height: int, padding: int = 0) -> Frame:
    """A copy, so the buffer can be used again. `padding` bytes follow each row. A short buffer is a ValueError."""
    channels, bits, conversion = FORMATS[pixel_format]
    row = width * channels * (1 if bits == 8 else 2)
    pixels = np.frombuffer(data, np.uint8, height * (row + padding)).reshape(height, -1)[:, :row]
    if bits > 8:
        pixels = (pixels.view("<u2") >> (bits - 8)).astype(np.uint8)
    return as_frame(cv2.cvtColor(pixels.reshape(height, width, channels), conversion))
