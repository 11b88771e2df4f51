"""What every GenICam camera shares, whichever library reaches it: its settings and its clock."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from station.camera.source import CameraError
from station.config import TriggeredSettings

# The command that latches the clock and the value that it fills, on newer cameras and on older GigE ones.
CLOCKS = (("TimestampLatch", "TimestampLatchValue"), ("GevTimestampControlLatch", "GevTimestampValue"))
BUFFERS = 4


class FeatureCamera(ABC):
    # What the library raises.
    errors: ClassVar[tuple[type[Exception], ...]]
    # Where a person sets what the configuration cannot.
    elsewhere: ClassVar[str]

    def __init__(self, settings: TriggeredSettings) -> None:
        self.has_clock = False
        self.size = (settings.width, settings.height)
        self._settings = settings
        self._clock: tuple[str, str] | None = None

    @abstractmethod
    def writable(self, name: str) -> bool: ...

    @abstractmethod
    def read(self, name: str) -> Any: ...

    @abstractmethod
    def write(self, name: str, value: str | float) -> None: ...

    @abstractmethod
    def execute(self, name: str) -> None: ...

    @abstractmethod
    def choices(self, name: str) -> tuple[str, ...]: ...

    def clock(self) -> int | None:
        if self._clock is None:
            return None
        latch, value = self._clock
        with self._doing("does not tell its clock"):
            self.execute(latch)
            return int(self.read(value))

    def _configure(self, pixel_format: str | None, width: int | None, height: int | None) -> None:
        wanted = self._settings
        with self._doing("cannot be set up"):
            if pixel_format:
                self._set(self._spelled(pixel_format), "PixelFormat")
            self._set(width, "Width")
            self._set(height, "Height")
            for value, automatic, names in (
                (wanted.exposure_us, "ExposureAuto", ("ExposureTime", "ExposureTimeAbs")),
                (wanted.gain_db, "GainAuto", ("Gain", "GainAbs")),
            ):
                if value is not None and self.writable(automatic):
                    self._set("Off", automatic)
                self._set(value, *names)
            self._await_triggers()
            self.size = (self.read("Width"), self.read("Height"))
            self._clock = next((clock for clock in CLOCKS if self.writable(clock[0])), None)
            self.has_clock = self._clock is not None

    def _await_triggers(self) -> None:
        """Whatever the camera was set to before: a frame from one that runs freely could show any slab."""
        if self.writable("TriggerSelector"):
            self._set("FrameStart", "TriggerSelector")
        if not self.writable("TriggerMode"):
            raise CameraError(f"Camera {self._settings.serial} cannot be triggered. Use one that has a TriggerMode.")
        self._set("On", "TriggerMode")
        self._set("Software" if self._settings.trigger == "software" else self._settings.trigger_line, "TriggerSource")

    def _spelled(self, pixel_format: str) -> str:
        """Camera families spell one format with or without "Packed"."""
        bare, offered = pixel_format.removesuffix("Packed"), self.choices("PixelFormat")
        for name in (pixel_format, bare, f"{bare}Packed"):
            if name in offered:
                return name
        raise CameraError(f"The camera has no pixel_format {pixel_format}. It offers {', '.join(offered)}.")

    def _set(self, value: str | float | None, *names: str) -> None:
        """Set the first of these features that the camera has."""
        if value is None:
            return
        with self._doing(f"does not accept {names[0]} = {value}"):
            if (name := next(filter(self.writable, names), None)) is None:
                raise CameraError(f"The camera has no setting {names[0]}. Leave it out, or set it in {self.elsewhere}.")
            self.write(name, value)

    def _choose(self, found: dict[str, Any]) -> Any:
        """Among the cameras by serial number, the configured one."""
        if self._settings.serial not in found:
            raise CameraError(
                f"No camera has serial number {self._settings.serial} (found: {', '.join(found) or 'none'}). "
                "Check its cable, and serial under [camera]."
            )
        return found[self._settings.serial]

    @contextmanager
    def _doing(self, failure: str) -> Iterator[None]:
        try:
            yield
        except self.errors as error:
            # The rest of the message says where in the library's own source the error arose.
            cause = " ".join(re.split(r" : \w+ thrown", str(error))[0].split()).rstrip(".")
            raise CameraError(f"Camera {self._settings.serial} {failure}: {cause}.") from None
