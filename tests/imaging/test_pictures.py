import io
import os
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile

from station.errors import InputError
from station.imaging import pictures
from station.imaging.pictures import decode_picture, find_pictures, read_picture

FORMATS = ("BMP", "JPEG", "PNG", "TIFF")
GRAIN = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8))


def encoded(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png_claiming(width, height):
    """A few dozen bytes whose header promises this many pixels."""
    data = bytearray(encoded(Image.new("L", (1, 1))))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_gives_blue_green_red(kind):
    frame = decode_picture(encoded(Image.new("RGB", (40, 20), (200, 100, 50)), kind), "slab")
    assert frame.shape == (20, 40, 3)
    assert frame[10, 20].tolist() == pytest.approx([50, 100, 200], abs=2)


@pytest.mark.parametrize(("mode", "colour"), [("L", 90), ("LA", (90, 255)), ("RGBA", (90,) * 4), ("I;16", 90 * 257)])
def test_grey_transparent_and_16_bit_pictures_become_8_bit_colour(mode, colour):
    frame = decode_picture(encoded(Image.new(mode, (8, 4), colour)), "slab")
    assert (frame.shape, frame.dtype, set(frame.flat)) == ((4, 8, 3), np.uint8, {90})


def test_picture_is_turned_as_its_exif_says():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert decode_picture(encoded(GRAIN, "JPEG", exif=exif), "slab").shape == (80, 60, 3)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_half_written_file_is_refused(kind, share):
    data = encoded(GRAIN, kind)
    with pytest.raises(InputError, match="slab is not a whole"):
        decode_picture(data[: int(share * len(data))], "slab")


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_preallocated_file_is_refused_until_it_is_filled(kind):
    data = encoded(GRAIN, kind)
    with pytest.raises(InputError, match="not a whole"):
        decode_picture(data[: len(data) // 2].ljust(len(data), b"\0"), "slab")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [7_100, 12_000, 60_000])
def test_tiny_file_that_decodes_to_gigabytes_is_refused_before_it_is_decoded(side, monkeypatch):
    bomb = png_claiming(side, side)
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda image: pytest.fail("it was decoded"))
    with pytest.raises(InputError, match="over the limit of 50 megapixels"):
        decode_picture(bomb, "bomb.png")


def test_huge_file_is_refused(tmp_path):
    (tmp_path / "huge.bmp").touch()
    os.truncate(tmp_path / "huge.bmp", pictures.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="200 MB"):
        read_picture(tmp_path / "huge.bmp")


def test_other_formats_are_not_decoded_whatever_their_name():
    with pytest.raises(InputError, match="JPEG, PNG, BMP or TIFF"):
        decode_picture(encoded(GRAIN, "GIF"), "slab.png")


def test_floating_point_pixels_are_refused():
    with pytest.raises(InputError, match="Save it with 8 or 16 bits"):
        decode_picture(encoded(Image.new("F", (8, 4)), "TIFF"), "slab.tif")


def test_missing_file_and_pipe_are_named(tmp_path):
    os.mkfifo(tmp_path / "pipe.png")
    with pytest.raises(InputError, match=r"pipe\.png is not a file"):
        read_picture(tmp_path / "pipe.png")
    with pytest.raises(InputError, match=r"Cannot read .*gone\.png"):
        read_picture(tmp_path / "gone.png")


def test_hidden_and_other_files_are_not_pictures(tmp_path):
    for name in ("b.JPG", "a/ş.png", "._b.JPG", "Thumbs.db", ".trash/c.png", "d.png/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_pictures(tmp_path) == [tmp_path / "a/ş.png", tmp_path / "b.JPG"]
