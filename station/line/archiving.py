"""The thread that stores pictures. It has its own queue, so that a slow JPEG never holds up a row."""

import os
import queue
import threading
from contextlib import suppress
from pathlib import Path

from station.alarms import Alarm
from station.config import RecordSettings
from station.imaging.pictures import Frame
from station.line.annunciator import Annunciator
from station.line.docket import Docket
from station.line.loop import Loop
from station.records.pictures import PictureStore, Shelf, picture_name
from station.records.sample import in_sample
from station.status import Status

MOST_WAITING_BYTES = 64_000_000


class Archiving(Loop):
    def __init__(self, state_dir: Path, settings: RecordSettings, alarms: Annunciator) -> None:
        super().__init__("pictures")
        self.lost = 0
        self._state_dir = state_dir
        self._settings = settings
        self._alarms = alarms
        self._store: PictureStore | None = None
        self._waiting: queue.SimpleQueue[tuple[str, Shelf, Frame]] = queue.SimpleQueue()

    def keep(self, docket: Docket) -> None:
        """Queue the picture of a slab that has its answer, if the settings want it, and name it on the docket."""
        frame, answer, checksum = docket.frame, docket.slab.answer, docket.checksum()
        if frame is None or checksum is None or answer is None or docket.picture:
            return
        routine = answer.status is Status.GRADED and answer.confidence >= self._settings.doubtful_below
        # Were the sample's easy slabs the first to lose their pictures, reviewers would see only its hard ones.
        routine = routine and not in_sample(docket.slab.key.slab)
        wanted = {"all": True, "doubtful": not routine, "none": answer.status is Status.COLLECTING}
        if not wanted[self._settings.pictures]:
            return
        docket.picture = picture_name(docket.time, *docket.slab.key, checksum)
        # A share of the queue is left to the pictures that matter most.
        if self._waiting.qsize() * frame.nbytes > MOST_WAITING_BYTES * (0.75 if routine else 1):
            self._lose("the disk is too slow")
        else:
            self._waiting.put((docket.picture, "routine" if routine else "doubtful", frame))

    def step(self) -> None:
        with suppress(queue.Empty):
            self._save(*self._waiting.get(timeout=0.2))

    def finish(self) -> None:
        while not self._waiting.empty():
            self._save(*self._waiting.get())

    def _save(self, name: str, shelf: Shelf, frame: Frame) -> None:
        try:
            if self._store is None:
                with suppress(OSError):  # On Linux, this lowers the priority of this thread alone.
                    os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 5)
                self._store = PictureStore(self._state_dir, round(self._settings.pictures_gb * 1e9))
            self._store.save(name, shelf, frame)
        except OSError as error:
            self._lose(error.strerror or str(error))
            if isinstance(error, FileNotFoundError):
                self._store = None  # Somebody has removed pictures, so count them again.

    def _lose(self, cause: str) -> None:
        self.lost += 1
        self._alarms.event(Alarm.CANNOT_KEEP_PICTURES, f"{cause}; {self.lost} pictures are lost")
