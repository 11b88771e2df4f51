"""Basler's driver against pylon's emulator. Every serial number here starts with 0815-, so no network is searched."""

import cv2
import numpy as np
import pytest
from pypylon import pylon

from station.camera import basler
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


def wait_until_held(camera):
    assert camera.device.GetGrabResultWaitObject().Wait(PATIENCE_S * 1000)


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


def test_frame_stays_unchanged_when_its_buffer_is_used_again(emulator, picture):
    picture(STONE, "0.bmp")
    for number in range(1, basler.BUFFERS + 2):
        folder = picture(np.full_like(STONE, number), f"{number}.bmp").parent
    camera = emulator(emulator_pictures=folder, width=1032, height=532)
    frames = [shoot(camera).frame for _ in range(basler.BUFFERS + 2)]
    assert np.array_equal(frames[0], STONE)


def test_one_trigger_gives_one_frame_and_none_comes_unasked(emulator):
    camera = emulator()
    assert camera.grab(0.1) is None
    assert shoot(camera).frame is not None
    assert camera.grab(0.1) is None


def test_restart_loses_the_frames_that_the_camera_holds(emulator):
    camera = emulator()
    camera.trigger()
    wait_until_held(camera)
    camera.restart()
    assert camera.grab(0) is None
    assert shoot(camera).frame is not None


def test_hardware_trigger_listens_to_its_line(emulator):
    camera = emulator(trigger="hardware", trigger_line="Line2")
    device = camera.device
    assert (device.TriggerSelector.Value, device.TriggerMode.Value) == ("FrameStart", "On")
    assert device.TriggerSource.Value == "Line2"
    assert camera.grab(0.1) is None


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


def test_failed_grab_gives_no_frame_and_the_next_is_sound(emulator):
    camera = emulator()
    camera.device.ForceFailedBufferCount.Value = 1
    camera.device.ForceFailedBuffer.Execute()
    failed = shoot(camera)
    assert failed.frame is None
    assert "incomplete" in failed.problem
    assert shoot(camera).frame is not None


def test_emulator_has_no_clock(emulator):
    camera = emulator()
    assert (camera.has_clock, camera.clock(), shoot(camera).exposed) == (False, None, None)


def test_camera_that_can_latch_a_clock_stamps_its_frames(emulator, monkeypatch):
    # The emulator has no latch, so a harmless command and a whole-number setting stand in for it.
    monkeypatch.setattr(basler, "CLOCKS", (*basler.CLOCKS, ("BslCenterX", "GainRaw")))
    camera = emulator()
    assert camera.has_clock
    assert camera.clock() == camera.device.GainRaw.Value
    assert isinstance(shoot(camera).exposed, int)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"serial": "0815-0999"}, r"No camera has serial number 0815-0999 \(found: 0815-0000"),
        ({"exposure_us": 1e12}, "does not accept ExposureTime .* smaller than"),
        ({"gain_db": -5}, "does not accept Gain = -5"),
        ({"width": 19999}, "does not accept Width = 19999: .* 4096"),
        ({"pixel_format": "Colour"}, "no pixel_format Colour. It offers Mono8"),
        ({"trigger": "hardware", "trigger_line": "Line9"}, "does not accept TriggerSource = Line9"),
        ({"pfs": "absent.pfs"}, "cannot load .*absent.pfs"),
        ({"pfs": __file__}, "cannot load .* not a GenApi feature stream"),
        ({"emulator_pictures": "absent", "width": 64, "height": 64}, "emulator_pictures.*absent"),
    ],
)
def test_wrong_setting_is_named_in_one_line(emulator, settings, message):
    with pytest.raises(CameraError, match=message) as caught:
        emulator(**settings)
    assert "\n" not in str(caught.value)
    assert ".cpp" not in str(caught.value)
