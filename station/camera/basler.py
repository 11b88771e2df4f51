"""A Basler camera, or pylon's emulator of one."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pypylon import genicam, pylon

from station.camera.source import CameraError, Grab
from station.config import BaslerSettings
from station.errors import InputError
from station.imaging.pictures import Frame, find_pictures, read_picture

# The command that latches the clock and the value that it fills, on USB and ace 2 cameras and on older GigE ones.
CLOCKS = (("TimestampLatch", "TimestampLatchValue"), ("GevTimestampControlLatch", "GevTimestampValue"))
TRIGGER_READY_MS = 100
BUFFERS = 4


class BaslerCamera:
    def __init__(self, settings: BaslerSettings) -> None:
        self.has_clock = False
        self.size = (settings.width, settings.height)
        self.device: Any = None
        self._settings = settings
        self._clock: tuple[Any, Any] | None = None
        self._to_bgr = pylon.ImageFormatConverter()
        self._to_bgr.OutputPixelFormat = pylon.PixelType_BGR8packed
        # By default the last row and column of a Bayer frame come out black.
        self._to_bgr.InconvertibleEdgeHandling.Value = "Extend"

    def open(self) -> None:
        with self._doing("cannot be opened"):
            self.device = pylon.InstantCamera(self._find())
            self.device.Open()
        self._configure()
        with self._doing("cannot start its stream"):
            self.size = (self.device.Width.Value, self.device.Height.Value)
            clocks = [(self._node(latch), self._node(value)) for latch, value in CLOCKS]
            self._clock = next((clock for clock in clocks if clock[0].IsWritable()), None)
            self.has_clock = self._clock is not None
            self.device.MaxNumBuffer.Value = BUFFERS
            self.device.StartGrabbing(pylon.GrabStrategy_OneByOne)

    def clock(self) -> int | None:
        if self._clock is None:
            return None
        latch, value = self._clock
        with self._doing("does not tell its clock"):
            latch.Execute()
            return int(value.Value)

    def trigger(self) -> None:
        with self._doing("does not take the trigger"):
            if self.device.CanWaitForFrameTriggerReady():
                self.device.WaitForFrameTriggerReady(TRIGGER_READY_MS, pylon.TimeoutHandling_ThrowException)
            self.device.ExecuteSoftwareTrigger()

    def grab(self, wait_s: float) -> Grab | None:
        with self._doing("stopped sending"):
            # IsGrabbing stays true after the cable is pulled.
            if self.device.IsCameraDeviceRemoved() or not self.device.IsGrabbing():
                raise CameraError(f"Camera {self._settings.serial} was unplugged or lost its power.")
            result = self.device.RetrieveResult(round(wait_s * 1000), pylon.TimeoutHandling_Return)
            if not result.IsValid():
                return None
            try:
                exposed = int(result.TimeStamp) if self.has_clock else None
                # A failed grab still holds a picture, and may have error code 0.
                if not result.GrabSucceeded():
                    return Grab(None, exposed, f"the grab failed: {result.ErrorDescription or 'incomplete frame'}")
                is_bgr = result.PixelType == pylon.PixelType_BGR8packed
                return Grab((result if is_bgr else self._to_bgr.Convert(result)).GetArray(), exposed)
            finally:
                result.Release()

    def restart(self) -> None:
        with self._doing("cannot restart its stream"):
            self.device.StopGrabbing()
            self.device.StartGrabbing(pylon.GrabStrategy_OneByOne)

    def close(self) -> None:
        device, self.device, self._clock = self.device, None, None
        if device is not None:
            with suppress(genicam.GenericException):
                device.DestroyDevice()

    def _find(self) -> Any:
        layer = pylon.TlFactory.GetInstance()
        if self._settings.emulated:
            os.environ.setdefault("PYLON_CAMEMU", "1")
            # The factory's own search would broadcast on the network.
            layer = layer.CreateTl("BaslerCamEmu")
        found = {info.GetSerialNumber(): info for info in layer.EnumerateDevices()}
        if self._settings.serial not in found:
            raise CameraError(
                f"No camera has serial number {self._settings.serial} (found: {', '.join(found) or 'none'}). "
                "Check its cable, and serial under [camera]."
            )
        return layer.CreateDevice(found[self._settings.serial])

    def _configure(self) -> None:
        wanted = self._settings
        if wanted.pfs:
            with self._doing(f"cannot load {wanted.pfs}"):
                pylon.FeaturePersistence.Load(str(wanted.pfs), self.device.GetNodeMap(), True)
        pixel_format, width, height = wanted.pixel_format, wanted.width, wanted.height
        if wanted.emulator_pictures:
            # The emulator would cut pictures to its own frame size, and sends only failed grabs for a wrong path.
            if not (width and height and wanted.emulator_pictures.exists()):
                rows, columns = _first_picture(wanted.emulator_pictures).shape[:2]
                width, height = width or columns, height or rows
            self._set("Off", "TestImageSelector")
            self._set("On", "ImageFileMode")
            self._set(str(wanted.emulator_pictures), "ImageFilename")
            pixel_format = pixel_format or "BGR8Packed"
        if pixel_format:
            # Camera families spell one format with or without "Packed".
            bare = pixel_format.removesuffix("Packed")
            offered = self.device.PixelFormat.Symbolics
            spelled = next((name for name in (pixel_format, bare, f"{bare}Packed") if name in offered), None)
            if spelled is None:
                raise CameraError(f"The camera has no pixel_format {pixel_format}. It offers {', '.join(offered)}.")
            self._set(spelled, "PixelFormat")
        self._set(width, "Width")
        self._set(height, "Height")
        for value, automatic, names in (
            (wanted.exposure_us, "ExposureAuto", ("ExposureTime", "ExposureTimeAbs")),
            (wanted.gain_db, "GainAuto", ("Gain", "GainAbs")),
        ):
            if value is not None and self._node(automatic).IsWritable():
                self._set("Off", automatic)
            self._set(value, *names)
        # Last, because opening resets the trigger, and a .pfs file may have been saved while running freely.
        self._set("FrameStart", "TriggerSelector")
        self._set("On", "TriggerMode")
        self._set("Software" if wanted.trigger == "software" else wanted.trigger_line, "TriggerSource")

    def _node(self, name: str) -> Any:
        return self.device.GetNodeMap().GetNode(name)

    def _set(self, value: str | float | None, *names: str) -> None:
        """Set the first of these features that the camera has."""
        if value is None:
            return
        with self._doing(f"does not accept {names[0]} = {value}"):
            node = next((node for node in map(self._node, names) if node.IsWritable()), None)
            if node is None:
                raise CameraError(f"The camera has no setting {names[0]}. Leave it out, or set it in a .pfs file.")
            node.Value = value

    @contextmanager
    def _doing(self, failure: str) -> Iterator[None]:
        try:
            yield
        except genicam.GenericException as error:
            # The rest of pylon's message says where in its own source the error arose.
            cause = re.split(r" : \w+ thrown", str(error))[0].rstrip(". \n")
            raise CameraError(f"Camera {self._settings.serial} {failure}: {cause}.") from None


def _first_picture(path: Path) -> Frame:
    try:
        return read_picture(next(iter(find_pictures(path)), path))
    except InputError as error:
        raise CameraError(f"The emulator cannot show emulator_pictures. {error}") from None
