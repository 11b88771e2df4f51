"""Stands between the line and pylon's emulator. With no fault it changes nothing."""

import time
from collections import deque

from station.camera.basler import BaslerCamera
from station.camera.source import CameraError, Grab

# Longer than a slab is in view, and shorter than the quiet time, which is the limit for a camera without a clock.
LATE_S = 0.4


class FaultyCamera:
    def __init__(self, camera: BaslerCamera, fault: str) -> None:
        self.fault = fault
        self.has_clock = camera.has_clock
        self.size = camera.size
        self._camera = camera
        self._last: Grab | None = None
        self._delayed: deque[tuple[float, Grab]] = deque()

    def open(self) -> None:
        if self.fault == "unplugged":
            raise CameraError("The camera is not plugged in.")
        self._camera.open()
        self.has_clock, self.size = self._camera.has_clock, self._camera.size

    def clock(self) -> int | None:
        return self._camera.clock()

    def trigger(self) -> None:
        if self.fault == "failed grabs":
            self._camera.device.ForceFailedBufferCount.Value = 1
            self._camera.device.ForceFailedBuffer.Execute()
        if self.fault != "lost frames":
            self._camera.trigger()
        if self.fault == "extra frames":
            self._camera.trigger()

    def grab(self, wait_s: float) -> Grab | None:
        if self.fault == "unplugged" and not self._camera.device.IsCameraDeviceRemoved():
            self._camera.device.FirePnPCallback.Execute()
        if self._delayed and self._delayed[0][0] <= time.monotonic():
            return self._delayed.popleft()[1]
        if (grab := self._camera.grab(wait_s)) is None:
            return None
        if self.fault == "late frames":
            self._delayed.append((time.monotonic() + LATE_S, grab))
            return None
        if not (self.fault == "frozen" and self._last):
            self._last = grab
        return self._last

    def restart(self) -> None:
        self._camera.restart()

    def close(self) -> None:
        self._camera.close()
