"""What only the genicam kind has: the maker's producer, and its own reading of pixels."""

import signal

import cv2
import numpy as np
import pytest
from pypylon import pylon

from station.camera.pixels import unpack
from station.camera.source import CameraError
from station.config import BaslerSettings, GenicamSettings
from tests.camera import viky


def settings(**changed):
    return GenicamSettings(**{"kind": "genicam", "serial": viky.RED, "cti": viky.CTI, **changed})


@pytest.mark.parametrize(("serial", "channel"), [(viky.BLUE, 0), (viky.RED, 2)])
def test_serial_number_chooses_the_camera_and_its_colours_arrive(opened, monkeypatch, tmp_path, serial, channel):
    viky.add_features(monkeypatch, tmp_path)
    camera = opened(settings(serial=serial))
    camera.trigger()
    assert camera.grab(20).frame.sum((0, 1)).argmax() == channel


def test_camera_that_can_only_run_freely_is_refused_and_ctrl_c_is_left_alone(opened):
    on_interrupt = signal.getsignal(signal.SIGINT)
    with pytest.raises(CameraError, match="cannot be triggered"):
        opened(settings())
    assert signal.getsignal(signal.SIGINT) is on_interrupt


@pytest.mark.parametrize("cti", ["absent.cti", __file__])
def test_wrong_producer_is_named_and_nothing_else_is_printed(opened, capfd, cti):
    with pytest.raises(CameraError, match=f"Cannot load .*{cti}.* check cti"):
        opened(settings(cti=cti))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    "pixel_format", ["BGR8Packed", "RGB8Packed", "BayerRG8", "BayerBG8", "BayerGR8", "BayerGB8", "BayerRG12", "Mono12"]
)
def test_raw_buffer_of_another_makers_emulator_is_read_as_the_picture_it_shows(opened, tmp_path, pixel_format):
    picture = np.full((64, 96, 3), 90 if "Mono" in pixel_format else (200, 120, 40), np.uint8)
    cv2.imwrite(path := tmp_path / "slab.bmp", picture)
    camera = opened(
        BaslerSettings(kind="basler", serial="0815-0000", emulator_pictures=path, pixel_format=pixel_format)
    )
    camera.trigger()
    result = camera.device.RetrieveResult(20_000, pylon.TimeoutHandling_ThrowException)
    data = bytes(result.GetBuffer())
    result.Release()
    assert np.array_equal(unpack(data, pixel_format, 96, 64), picture)


def test_padding_after_each_row_is_left_out():
    rows = np.random.default_rng(0).integers(0, 256, (4, 5 * 3 + 1), np.uint8)
    assert np.array_equal(unpack(rows.tobytes(), "BGR8", 5, 4, padding=1), rows[:, :-1].reshape(4, 5, 3))
