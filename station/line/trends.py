"""The thread that raises alarms from finished slabs, and from the last backup."""

import queue
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from station.alarms import Alarm
from station.errors import InputError
from station.line.annunciator import Annunciator
from station.line.drift import WINDOW, Drift
from station.line.loop import Loop
from station.records.backup_note import expect_backup
from station.records.decisions import read_rows
from station.records.row import Row
from station.status import Status

FLOOD_WINDOW = 50
FLOOD_CLEARS_AT = 20
BAD_PICTURES_IN_A_ROW = 3
BACKUP_LOOK_S = 2.0


class Trends(Loop):
    def __init__(self, state_dir: Path, alarms: Annunciator, backed_up: bool = False) -> None:
        super().__init__("trends")
        self._state_dir = state_dir
        self._alarms = alarms
        self._rows: queue.Queue[Row] = queue.Queue(1000)
        self._manual: deque[bool] = deque(maxlen=FLOOD_WINDOW)
        self._bad_pictures = 0
        self._backup_due = 0.0 if backed_up else float("inf")
        self._drifts: dict[int, Drift] = {}

    def put(self, row: Row) -> None:
        with suppress(queue.Full):
            self._rows.put_nowait(row)

    def step(self) -> None:
        with suppress(queue.Empty):
            self.see(self._rows.get(timeout=0.2))
        if time.monotonic() > self._backup_due:
            self._backup_due = time.monotonic() + BACKUP_LOOK_S
            self._alarms.follow(Alarm.BACKUP_FAILED, expect_backup(self._state_dir, time.time()))

    def see(self, row: Row) -> None:
        about = f"slab {row.slab}: {row.reason}"
        if row.verdict == "refused":
            self._alarms.event(Alarm.RESULT_REFUSED, f"slab {row.slab} was refused")
        if row.verdict != "not sent" and row.status in (Status.NO_PICTURE, Status.OVER_BUDGET):
            had_frame = row.status == Status.OVER_BUDGET and row.checksum
            self._alarms.event(Alarm.OVER_BUDGET if had_frame else Alarm.FRAME_LOST, about)

        self._bad_pictures = self._bad_pictures + 1 if row.status == Status.BAD_PICTURE else 0
        self._alarms.follow(Alarm.BAD_PICTURES, about if self._bad_pictures >= BAD_PICTURES_IN_A_ROW else None)

        # Slabs that people chose to send to the manual lane are no flood.
        if row.status not in (Status.COLLECTING, Status.HELD):
            self._manual.append(not row.lane or row.verdict != "taken")
        if (manual := sum(self._manual)) > FLOOD_WINDOW / 2:
            self._alarms.start(Alarm.MANUAL_FLOODED, f"{manual} of the last {len(self._manual)} slabs")
        elif manual <= FLOOD_CLEARS_AT:
            self._alarms.clear(Alarm.MANUAL_FLOODED)

        if row.model:
            drift = self._drift(row, row.model)
            drift.add(row)
            for alarm in (Alarm.LIGHT_DRIFT, Alarm.CONFIDENCE_DRIFT, Alarm.GRADE_DRIFT):
                self._alarms.follow(alarm, drift.warnings.get(alarm))

    def _drift(self, row: Row, model: str) -> Drift:
        if row.product not in self._drifts or self._drifts[row.product].model != model:
            # From the log, or each restart would take the drifted light for the right one.
            first_rows = read_rows(self._state_dir, first=5 * WINDOW, model=model, product=row.product)
            try:
                drift = Drift(model, [old for old in first_rows if old.time != row.time])
            except InputError, TypeError, ValueError:  # A damaged row can hold anything, and must not stop the line.
                drift = Drift(model, ())
            self._drifts[row.product] = drift
        return self._drifts[row.product]
