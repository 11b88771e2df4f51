"""A Basler camera, or pylon's emulator of one."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pypylon import genicam, pylon

from station.camera.features import BUFFERS, FeatureCamera
from station.camera.source import CameraError, Grab
from station.config import BaslerSettings
from station.errors import InputError
from station.imaging.pictures import Frame, find_pictures, read_picture

TRIGGER_READY_MS = 100


class BaslerCamera(FeatureCamera):
    errors = (genicam.GenericException,)
    elsewhere = "a .pfs file"
    _settings: BaslerSettings

    def __init__(self, settings: BaslerSettings) -> None:
        super().__init__(settings)
        self.device: Any = None
        self._to_bgr = pylon.ImageFormatConverter()
        self._to_bgr.OutputPixelFormat = pylon.PixelType_BGR8packed
        # By default the last row and column of a Bayer frame come out black.
        self._to_bgr.InconvertibleEdgeHandling.Value = "Extend"

    def open(self) -> None:
        with self._doing("cannot be opened"):
            self.device = pylon.InstantCamera(self._find())
            self.device.Open()
        self._set_up()
        with self._doing("cannot start its stream"):
            self.device.MaxNumBuffer.Value = BUFFERS
            self.device.StartGrabbing(pylon.GrabStrategy_OneByOne)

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

    def writable(self, name: str) -> bool:
        return bool(self.node(name).IsWritable())

    def read(self, name: str) -> Any:
        return self.node(name).Value

    def write(self, name: str, value: str | float) -> None:
        self.node(name).Value = value

    def execute(self, name: str) -> None:
        self.node(name).Execute()

    def choices(self, name: str) -> tuple[str, ...]:
        return tuple(self.node(name).Symbolics)

    def node(self, name: str) -> Any:
        return self.device.GetNodeMap().GetNode(name)

    def _find(self) -> Any:
        layer = pylon.TlFactory.GetInstance()
        if self._settings.emulated:
            os.environ.setdefault("PYLON_CAMEMU", "1")
            # The factory's own search would broadcast on the network.
            layer = layer.CreateTl("BaslerCamEmu")
        return layer.CreateDevice(self._choose({info.GetSerialNumber(): info for info in layer.EnumerateDevices()}))

    def _set_up(self) -> None:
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
        self._configure(pixel_format, width, height)


def _first_picture(path: Path) -> Frame:
    try:
        return read_picture(next(iter(find_pictures(path)), path))
    except InputError as error:
        raise CameraError(f"The emulator cannot show emulator_pictures. {error}") from None
