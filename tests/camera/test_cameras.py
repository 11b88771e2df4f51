"""What both drivers promise, against pylon's emulator and the genicam wheel's producer. No network is searched."""

import time

import numpy as np
import pytest
from genicam import gentl

from station.camera import features
from station.camera.source import CameraError
from station.config import BaslerSettings, GenicamSettings
from tests.camera import viky

PATIENCE_S = 20


@pytest.fixture(params=["basler", "genicam"])
def kind(request):
    return request.param


@pytest.fixture
def emulator(kind, opened, monkeypatch, tmp_path):
    if kind == "basler":
        return lambda **settings: opened(BaslerSettings(**{"kind": kind, "serial": "0815-0000", **settings}))
    viky.add_features(monkeypatch, tmp_path)
    return lambda **settings: opened(GenicamSettings(**{"kind": kind, "serial": viky.RED, "cti": viky.CTI, **settings}))


def shoot(camera):
    camera.trigger()
    return camera.grab(PATIENCE_S)


def hold_a_frame(kind, camera):
    camera.trigger()
    if kind == "basler":
        assert camera.device.GetGrabResultWaitObject().Wait(PATIENCE_S * 1000)


def test_mono_frame_has_three_equal_channels_at_the_size_asked_for(emulator):
    camera = emulator(pixel_format="Mono8", width=640, height=320)
    frame = shoot(camera).frame
    assert (camera.size, frame.shape) == ((640, 320), (320, 640, 3))
    assert np.array_equal(frame, frame[..., [0, 0, 0]]) and frame.std() > 0


def test_frame_stays_unchanged_when_its_buffer_is_used_again(emulator):
    camera = emulator()
    first = shoot(camera).frame
    kept = first.copy()
    later = [shoot(camera).frame for _ in range(features.BUFFERS + 1)]
    assert np.array_equal(first, kept)
    assert not np.array_equal(first, later[features.BUFFERS - 1])


def test_one_trigger_gives_one_frame_and_none_comes_unasked(emulator):
    camera = emulator()
    assert camera.grab(0.1) is None
    assert shoot(camera).frame is not None
    assert camera.grab(0.1) is None


def test_held_frame_is_handed_over_without_a_wait(kind, emulator):
    hold_a_frame(kind, camera := emulator())
    assert camera.grab(0).frame is not None


def test_restart_loses_the_frames_that_the_camera_holds(kind, emulator):
    hold_a_frame(kind, camera := emulator())
    camera.restart()
    assert camera.grab(0) is None
    assert shoot(camera).frame is not None


def test_hardware_trigger_listens_to_its_line(emulator):
    camera = emulator(trigger="hardware", trigger_line="Line2")
    assert [camera.read(f"Trigger{name}") for name in ("Selector", "Mode", "Source")] == ["FrameStart", "On", "Line2"]
    assert camera.grab(0.1) is None


def test_unplug_is_noticed_and_every_setting_returns(kind, emulator):
    camera = emulator(exposure_us=3000, gain_db=6, width=640, height=320, pixel_format="Mono8")
    for _ in range(2):
        assert (camera.read("ExposureAuto"), camera.read("ExposureTime")) == ("Off", 3000)
        assert (camera.read("GainAuto"), camera.read("Gain")) == ("Off", pytest.approx(6, abs=0.05))
        assert (camera.read("PixelFormat"), camera.read("TriggerMode")) == ("Mono8", "On")
        assert shoot(camera).frame.shape == (320, 640, 3)

        camera.write("ExposureTime", 9000.0)
        with pytest.MonkeyPatch.context() as patch:
            if kind == "basler":
                camera.execute("FirePnPCallback")
            else:
                viky.pull_cable(patch)
            give_up = time.monotonic() + PATIENCE_S
            with pytest.raises(CameraError, match="unplugged"):
                while time.monotonic() < give_up:
                    camera.grab(0.01)
            camera.close()
        camera.open()


def test_failed_grab_gives_no_frame_and_the_next_is_sound(kind, emulator):
    camera = emulator()
    with pytest.MonkeyPatch.context() as patch:
        if kind == "basler":
            camera.write("ForceFailedBufferCount", 1)
            camera.execute("ForceFailedBuffer")
        camera.trigger()
        patch.setattr(gentl.Buffer, "is_complete", lambda _: False)
        failed = camera.grab(PATIENCE_S)
    assert failed.frame is None
    assert "incomplete" in failed.problem
    assert shoot(camera).frame is not None


def test_emulator_has_no_clock(emulator):
    camera = emulator()
    assert (camera.has_clock, camera.clock(), shoot(camera).exposed) == (False, None, None)


def test_camera_that_can_latch_a_clock_stamps_its_frames(kind, emulator, monkeypatch):
    # Neither emulator has a latch, so a harmless command and a whole-number setting stand in for it.
    latch = ("BslCenterX", "GainRaw") if kind == "basler" else ("FancyBallOperation", "BouncingBallSize")
    monkeypatch.setattr(features, "CLOCKS", (*features.CLOCKS, latch))
    monkeypatch.setattr(gentl.Buffer, "timestamp", 7)
    camera = emulator()
    assert camera.has_clock
    assert camera.clock() == camera.read(latch[1])
    assert isinstance(shoot(camera).exposed, int)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"serial": "0815-0999"}, r"No camera has serial number 0815-0999 \(found: 0"),
        ({"exposure_us": 1e12}, "does not accept ExposureTime .* smaller than"),
        ({"gain_db": -5}, "does not accept Gain = -5"),
        ({"width": 19999}, "does not accept Width = 19999: .* (4096|800)"),
        ({"pixel_format": "Colour"}, "no pixel_format Colour. It offers .*Mono8"),
        ({"trigger": "hardware", "trigger_line": "Line9"}, "does not accept TriggerSource = Line9"),
    ],
)
def test_wrong_setting_is_named_in_one_line(emulator, settings, message):
    with pytest.raises(CameraError, match=message) as caught:
        emulator(**settings)
    assert "\n" not in str(caught.value)
    assert ".cpp" not in str(caught.value)
