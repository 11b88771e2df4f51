"""The thread that writes the decision log. Sorting goes on whatever the disk does."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from station.alarms import Alarm
from station.errors import InputError
from station.line.annunciator import Annunciator
from station.line.docket import VERDICTS
from station.line.loop import Loop
from station.line.timekeeping import Timekeeper
from station.plc.registers import PlcBlock
from station.records.decisions import SET_ASIDE, DamagedLogError, DecisionLog, ReplacedLogError, set_aside
from station.records.row import Row

# Rows wait in memory while the disk fails: over half an hour of them at 60 slabs a minute.
MOST_WAITING = 2000
RETRY_S = 0.25
STALLED_S = 1.0
CHECKPOINT_S = 5.0
# After `kill -9` or a power cut, the reports know to within this when the station ended.
PERIODS_S = 1.0


@dataclass(frozen=True, eq=False)
class _Entry:
    row: Row
    committed: Callable[[], None] | None  # Only a row that the PLC is waiting for has one; it is written again later.


class Recording(Loop):
    def __init__(self, folder: Path, alarms: Annunciator) -> None:
        super().__init__("records")
        self.lost = 0
        self._folder = folder
        self._alarms = alarms
        self._log: DecisionLog | None = None
        self._changed = threading.Condition()
        self._waiting: dict[int, _Entry] = {}
        self._ids: dict[int, int] = {}
        self._last_ack: PlcBlock | None = None
        self._failure: str | None = None
        self._checkpoint_due: float | None = None
        self._timekeeper = Timekeeper()
        self._periods_due = 0.0

    def put(self, count: int, row: Row, committed: Callable[[], None] | None = None) -> None:
        """Write or rewrite the row of the slab with this count."""
        with self._changed:
            if count in self._waiting or len(self._waiting) < MOST_WAITING:
                self._waiting[count] = _Entry(row, committed)
            elif committed is None:
                self.lost += self._ids.pop(count, None) is None
            self._changed.notify()

    def settle(self, block: PlcBlock) -> None:
        """The first block that this run reads tells what became of the last result of the run before."""
        self._last_ack = block

    def unsaved(self) -> int:
        return self.lost + len(self._waiting)

    def mind(self) -> None:
        """Called from another thread, as this one may be stuck on the disk."""
        stalled = time.monotonic() - self.stepped_at > STALLED_S + RETRY_S
        if cause := "the disk does not answer" if stalled else self._failure:
            self._alarms.start(Alarm.CANNOT_RECORD, f"{cause}; {len(self._waiting)} rows wait, {self.lost} are lost")
        else:
            self._alarms.clear(Alarm.CANNOT_RECORD, rows_lost=self.lost)
        self._keep_time()

    def step(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting, RETRY_S)
        self._store()
        if self._failure:
            self.pause(RETRY_S)

    def finish(self) -> None:
        self._keep_time()
        self._periods_due = 0.0
        self._store()
        self._close()

    def _keep_time(self) -> None:
        self._timekeeper.see((active.alarm.code for active in self._alarms.active()), time.time(), time.monotonic())

    def _store(self) -> None:
        try:
            try:
                self._write()
            except DamagedLogError:
                # Closing first would let SQLite delete the side files.
                set_aside(self._folder)
                self._close()
                self._ids.clear()
                self._write()
            self._failure = None
        except (sqlite3.Error, OSError, InputError, DamagedLogError) as error:
            self._failure = str(error)
            self._close()
            if isinstance(error, ReplacedLogError):
                self._ids.clear()  # They would name other slabs' rows in the next log.

    def _write(self) -> None:
        if self._log is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._log = DecisionLog(self._folder)
            self._mind_set_aside()
        if (block := self._last_ack) and block.ack_verdict:
            self._log.settle(block.epoch, block.ack_slab, VERDICTS[block.ack_verdict])
            self._last_ack = None
        with self._changed:
            batch = self._waiting.copy()
        # A checkpoint, and the first write after it, wait for the disk. So do both when no result waits for its row.
        awaited = any(entry.committed for entry in batch.values())
        if self._checkpoint_due and time.monotonic() > self._checkpoint_due + (CHECKPOINT_S if awaited else 0):
            self._log.checkpoint()
            self._checkpoint_due, self._periods_due = None, 0.0
            self._mind_set_aside()
        periods = self._timekeeper.unsaved() if time.monotonic() >= self._periods_due else []
        if not (batch or periods):
            return
        ids = self._log.write([replace(entry.row, id=self._ids.get(count)) for count, entry in batch.items()], periods)
        if periods:
            self._timekeeper.saved(periods)
            self._periods_due = time.monotonic() + PERIODS_S
        self._checkpoint_due = self._checkpoint_due or time.monotonic() + CHECKPOINT_S
        with self._changed:
            for (count, entry), row_id in zip(batch.items(), ids, strict=True):
                self._ids[count] = row_id
                if self._waiting[count] is entry:
                    del self._waiting[count]
                    if entry.committed is None:
                        del self._ids[count]
        for entry in batch.values():
            if entry.committed:
                entry.committed()

    def _mind_set_aside(self) -> None:
        self._alarms.follow(Alarm.LOG_SET_ASIDE, ", ".join(map(str, self._folder.glob(SET_ASIDE))) or None)

    def _close(self) -> None:
        log, self._log = self._log, None
        if log:
            with suppress(sqlite3.Error):
                log.close()
