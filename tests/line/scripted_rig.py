"""The station's process, with a camera that behaves as the environment variable CAMERA says."""

import os
import time
from collections import deque

from station.camera.basler import BaslerCamera
from station.camera.source import Grab
from station.plc.handshake import Handshake
from station.simulator import rig


class OneBehind(BaslerCamera):
    """Answers each trigger with the frame of the trigger before."""

    last = None

    def grab(self, wait_s):
        if grab := super().grab(wait_s):
            grab, self.last = self.last or grab, grab
        return grab


class Clocked(BaslerCamera):
    """Has a clock. Every third frame stays on its way until the next slab has been armed."""

    def open(self):
        super().open()
        self.has_clock, self.triggers, self.on_the_way, self.arrived = True, 0, [], deque()

    def clock(self):
        return time.monotonic_ns()

    def trigger(self):
        self.triggers += 1
        self.arrived.extend(self.on_the_way)
        self.on_the_way.clear()
        exposed = time.monotonic_ns()
        super().trigger()
        (self.arrived if self.triggers % 3 else self.on_the_way).append(Grab(super().grab(5).frame, exposed))

    def grab(self, wait_s):
        time.sleep(0 if self.arrived else wait_s)
        return self.arrived.popleft() if self.arrived else None


if __name__ == "__main__":
    if os.environ["CAMERA"] == "clock ignored":
        Handshake._exposed_after_arm = lambda *_: True
    rig.main(OneBehind if os.environ["CAMERA"] == "one behind" else Clocked)
