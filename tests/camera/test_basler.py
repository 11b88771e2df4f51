"""What only Basler's driver has. Every serial number here starts with 0815-, so no network is searched."""

import cv2
import numpy as np
import pytest
from pypylon import pylon

from station.camera.source import CameraError, checksum
from station.config import BaslerSettings

PATIENCE_S = 20
BLUISH = (200, 120, 40)
STONE = np.random.default_rng(0).integers(0, 256, (532, 1032, 3), dtype=np.uint8)


@pytest.fixture
def emulator(opened):
    return lambda **settings: opened(BaslerSettings(**{"kind": "basler", "serial": "0815-0000", **settings}))


@pytest.fixture
def picture(tmp_path):
    def saved(frame, name="slab.bmp"):
        cv2.imwrite(str(tmp_path / name), frame)
        return tmp_path / name

    return saved


def shoot(camera):
    camera.trigger()
    return camera.grab(PATIENCE_S)


@pytest.mark.parametrize("pixel_format", [None, "BGR8", "BGR8Packed", "RGB8"])
def test_colour_frame_arrives_bit_for_bit(emulator, picture, pixel_format):
    camera = emulator(emulator_pictures=picture(STONE), width=1032, height=532, pixel_format=pixel_format)
    assert checksum(shoot(camera).frame) == checksum(STONE)


@pytest.mark.parametrize("pixel_format", ["BayerRG8", "BayerBG8", "BayerGR8", "BayerGB8", "BayerRG12"])
def test_bayer_frame_keeps_its_colours_up_to_the_edge(emulator, picture, pixel_format):
    plain = np.full_like(STONE, BLUISH)
    camera = emulator(emulator_pictures=picture(plain), width=1032, height=532, pixel_format=pixel_format)
    assert np.array_equal(shoot(camera).frame, plain)


@pytest.mark.parametrize("pixel_format", ["Mono8", "Mono12"])
def test_mono_frame_becomes_three_equal_channels(emulator, picture, pixel_format):
    grey = STONE[..., [0, 0, 0]]
    camera = emulator(emulator_pictures=picture(grey), width=1032, height=532, pixel_format=pixel_format)
    assert np.array_equal(shoot(camera).frame, grey)


def test_emulator_takes_its_frame_size_from_its_pictures(emulator, picture):
    camera = emulator(emulator_pictures=picture(STONE).parent)
    assert camera.size == (1032, 532)
    assert np.array_equal(shoot(camera).frame, STONE)


@pytest.fixture
def pfs(emulator, tmp_path):
    """A file saved from a camera that ran freely, with automatic exposure and gain."""
    camera = emulator()
    camera.device.StopGrabbing()
    for name, value in {"Gamma": 0.5, "TriggerMode": "Off", "ExposureAuto": "Continuous", "GainAuto": "Once"}.items():
        camera.device.GetNodeMap().GetNode(name).Value = value
    pylon.FeaturePersistence.Save(str(tmp_path / "camera.pfs"), camera.device.GetNodeMap())
    camera.close()
    return tmp_path / "camera.pfs"


def test_configuration_overrules_the_pfs_file_and_both_return_after_an_unplug(emulator, pfs):
    camera = emulator(pfs=pfs, exposure_us=3000, gain_db=6, width=640, height=320, pixel_format="BayerRG8")
    for _ in range(2):
        device = camera.device
        assert device.Gamma.Value == 0.5
        assert (device.ExposureAuto.Value, device.ExposureTime.Value) == ("Off", 3000)
        assert (device.GainAuto.Value, device.Gain.Value) == ("Off", pytest.approx(6, abs=0.05))
        assert (device.PixelFormat.Value, device.TriggerMode.Value) == ("BayerRG8", "On")
        assert shoot(camera).frame.shape == (320, 640, 3)

        device.Gamma.Value, device.ExposureTime.Value = 1.0, 9000.0
        device.FirePnPCallback.Execute()
        with pytest.raises(CameraError, match="unplugged"):
            for _ in range(PATIENCE_S * 100):
                camera.grab(0.01)
        camera.close()
        camera.open()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pfs": "absent.pfs"}, "cannot load .*absent.pfs"),
        ({"pfs": __file__}, "cannot load .* not a GenApi feature stream"),
        ({"emulator_pictures": "absent", "width": 64, "height": 64}, "emulator_pictures.*absent"),
    ],
)
def test_wrong_file_is_named_in_one_line(emulator, settings, message):
    with pytest.raises(CameraError, match=message) as caught:
        emulator(**settings)
    assert "\n" not in str(caught.value)
    assert ".cpp" not in str(caught.value)
