"""The camera thread: keeps the camera connected, arms it, and hands every frame to the handshake."""

import queue
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from station.alarms import Alarm
from station.camera.source import Camera, CameraError, Grab
from station.imaging.pictures import Frame
from station.line.annunciator import Annunciator
from station.line.docket import Docket
from station.line.logs import Log
from station.line.loop import Loop
from station.line.switchboard import Switchboard
from station.plc.slab import Answer
from station.status import Status

RECONNECT_S = 0.2
# A second frame for a slab must be seen before its grade is sent. Later, only a pulled cable is to be seen.
WARY_S, IDLE_S = 0.01, 0.1
WARY_FOR_S = 1.0
ARMED_S = 0.005
# A camera that runs freely would otherwise never be empty.
MOST_HELD_FRAMES = 16


class Capture(Loop):
    def __init__(
        self,
        camera: Camera,
        software_trigger: bool,
        board: Switchboard,
        alarms: Annunciator,
        log: Log,
        grade: Callable[[Docket], None],
    ) -> None:
        super().__init__("camera")
        self._camera = camera
        self._software_trigger = software_trigger
        self._board = board
        self._alarms = alarms
        self._log = log
        self._grade = grade
        self._orders: queue.SimpleQueue[Docket | None] = queue.SimpleQueue()
        self.is_open = False
        self._expecting = False
        self._last_frame: Frame | None = None
        self._frame_at = 0.0

    def arm(self, docket: Docket) -> None:
        self._orders.put(docket)

    def restart_stream(self) -> None:
        self._orders.put(None)

    def step(self) -> None:
        try:
            if not self.is_open:
                self._open()
            wary = time.monotonic() - self._frame_at < WARY_FOR_S
            self._obey(0 if self._expecting else WARY_S if wary else IDLE_S)
            if grab := self._camera.grab(ARMED_S if self._expecting else 0):
                self._hand_over(grab)
        except CameraError as error:
            self.is_open = self._expecting = False
            self._alarms.start(Alarm.CAMERA_MISSING, str(error))
            with self._board.turn() as (handshake, _):
                handshake.camera_lost()
                self._orders = queue.SimpleQueue()
            self._camera.close()
            self.pause(RECONNECT_S)

    def finish(self) -> None:
        self._camera.close()

    def _open(self) -> None:
        self._camera.open()
        self.is_open = True
        self._alarms.clear(Alarm.CAMERA_MISSING)
        self._log.info("camera open", size=self._camera.size, has_clock=self._camera.has_clock)
        with self._board.turn() as (handshake, now):
            handshake.camera_opened(self._camera.has_clock, now)

    def _obey(self, wait_s: float) -> None:
        with suppress(queue.Empty):
            docket = self._orders.get(timeout=wait_s)
            if docket is None:
                self._expecting = False
                self._camera.restart()
            else:
                self._arm(docket)

    def _arm(self, docket: Docket) -> None:
        clock = self._camera.clock()
        for _ in range(MOST_HELD_FRAMES):
            if (grab := self._camera.grab(0)) is None:
                break
            self._hand_over(grab)
        with self._board.turn() as (handshake, now):
            self._expecting = handshake.armed(docket.slab, clock, now)
        if self._expecting and self._software_trigger:
            self._camera.trigger()

    def _hand_over(self, grab: Grab) -> None:
        with self._board.turn() as (handshake, now):
            slab, self._frame_at = handshake.frame(grab.exposed, now), now
            docket = self._board.docket(slab) if slab and slab.answer is None else None
        if slab:
            self._expecting = False
        else:
            self._alarms.event(Alarm.FRAME_UNASKED, grab.problem)
        last = self._last_frame
        if grab.frame is not None:
            self._last_frame = grab.frame
        if docket is None:
            return
        if grab.frame is None:
            self._refuse(docket, Status.NO_PICTURE, grab.problem)
            return
        docket.frame = grab.frame
        height, width = grab.frame.shape[:2]
        wanted = (self._camera.size[0] or width, self._camera.size[1] or height)
        if (width, height) != wanted:
            reason = f"the frame is {width}x{height}, not {wanted[0]}x{wanted[1]}"
            self._refuse(docket, Status.BAD_PICTURE, reason, Alarm.FRAME_SIZE)
        # A sensor's noise makes any two real exposures differ.
        elif last is not None and np.array_equal(last[0], grab.frame[0]) and np.array_equal(last, grab.frame):
            self._refuse(docket, Status.BAD_PICTURE, "the frame is the same as the one before", Alarm.FRAME_FROZEN)
        else:
            self._grade(docket)
            docket.checksum()  # Now, while the frame is being prepared on one core.

    def _refuse(self, docket: Docket, status: Status, reason: str, alarm: Alarm | None = None) -> None:
        if alarm:
            self._alarms.event(alarm, reason)
        with self._board.turn() as (handshake, now):
            handshake.graded(docket.slab, Answer(status, reason), now)
