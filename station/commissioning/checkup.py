"""`station check`: each part of the line in turn. It writes nothing to the PLC, so it cannot move a gate."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Literal

from station.alarms import Alarm
from station.commissioning.listening import listen, station_status
from station.commissioning.snapshot import Snapshot, take_snapshot
from station.config import AUTO, Config
from station.control.models import standings
from station.errors import InputError
from station.grading.bundle import load_bundle
from station.grading.decision import Policy
from station.grading.fit import check_fit
from station.grading.grader import Grader, warm_grader
from station.grading.runtime import NO_CUDA, tries_cuda
from station.imaging.calibration import load_calibration
from station.imaging.prepare import place
from station.learning.bench import time_grader
from station.plc.link import LinkError, describe
from station.plc.registers import decode_plc, why_ignored
from station.records.backup_note import read_note
from station.records.pictures import RESERVE_BYTES
from station.simulator.slabs import GRADES, draw_slab
from station.status import Status

Level = Literal["ok", "warning", "failed", "skipped"]
TIMED_RUNS = 20
# Beyond this share of the budget, a busy moment makes slabs late.
COMFORTABLE = 0.6


@dataclass(frozen=True)
class Finding:
    step: str
    level: Level
    says: str  # With the next action, unless all is well.


class Checkup:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._snapshot: Snapshot | None = None
        self._graders: dict[int, Grader] = {}
        self._request_ms = 0.0

    def findings(self) -> Iterator[Finding]:
        for step in (self.camera, self.models, self.picture, self.device, self.plc, self.disk, self.budget):
            try:
                yield from (Finding(step.__name__, level, says) for level, says in step())
            except InputError as error:
                yield Finding(step.__name__, "failed", str(error))

    def camera(self) -> Iterator[tuple[Level, str]]:
        self._snapshot = snapshot = take_snapshot(self._config)
        size = "" if snapshot.frame is None else f", {snapshot.frame.shape[1]}x{snapshot.frame.shape[0]}"
        if self._config.camera.calibration:
            load_calibration(self._config.camera.calibration)
        yield "ok", f"{snapshot.source}{size}"

    def models(self) -> Iterator[tuple[Level, str]]:
        loaded: dict[str, Grader] = {}
        for standing in standings(self._config):
            number = standing.product
            if standing.trouble:
                yield (
                    "failed",
                    f"Product {number}: the files at its model's path are not in use. {standing.trouble.reason}",
                )
            if standing.folder is None:
                yield (
                    "warning",
                    f"Product {number} has no model, so its slabs are collected. Review them, then train one.",
                )
                continue
            try:
                check_fit(bundle := load_bundle(standing.folder), number, self._config.products[number])
                # A missing GPU is for the device's own step to report.
                device = self._config.line.device if tries_cuda(self._config.line.device) else "cpu"
                loaded[bundle.hash] = loaded.get(bundle.hash) or warm_grader(bundle, device)
            except InputError as error:
                yield "failed", f"Product {number}: {error}"
                continue
            self._graders[number] = loaded[bundle.hash]
            yield "ok", f"product {number}: model {bundle.hash[:12]}, grades {', '.join(bundle.grades)}"

    def picture(self) -> Iterator[tuple[Level, str]]:
        if self._snapshot is None or (frame := self._snapshot.frame) is None:
            yield "skipped", "There is no picture yet. Check again once a slab has passed the camera."
            return
        camera, (height, width) = self._config.camera, frame.shape[:2]
        if (camera.width or width, camera.height or height) != (width, height):
            raise InputError(f"The frame is {width}x{height}. {Alarm.FRAME_SIZE.action}")
        if flaw := place(frame, camera.framing).flaw:
            yield "warning", f"Refused: {flaw}. Put a slab in view, and look with `station camera snap`."
            return
        decisions = [grader.grade(frame, Policy(), camera.framing) for grader in self._graders.values()]
        usable = [each for each in decisions if each.status not in (Status.BAD_PICTURE, Status.UNFAMILIAR)]
        if decisions and not usable:
            yield "warning", f"Refused: {decisions[0].reason}. Put a slab in view, and look with `station camera snap`."
        else:
            yield "ok", f"fit to grade: {usable[0].grade or usable[0].reason}" if usable else "it can be prepared"

    def device(self) -> Iterator[tuple[Level, str]]:
        devices = {grader.device for grader in self._graders.values()}
        if self._config.line.device.startswith("cuda") and "cpu" in devices:
            raise InputError(NO_CUDA)
        yield (
            ("ok", f"models run on {' and '.join(sorted(devices))}") if devices else ("skipped", "No model is loaded.")
        )

    def plc(self) -> Iterator[tuple[Level, str]]:
        plc, beats, request_ms = self._config.plc, set[int](), []
        trouble = ""
        with listen(self._config, both=False) as read:
            give_up = time.monotonic() + 2 * plc.silence_s
            while len(beats) < 3 and time.monotonic() < give_up:
                asked = time.perf_counter()
                try:
                    words = read()[0]
                except LinkError as error:
                    trouble = f"{Alarm.PLC_UNREACHABLE.cause[:-1]} as it should: {error}."
                else:
                    request_ms.append(1000 * (time.perf_counter() - asked))
                    if block := decode_plc(words):
                        beats.add(block.beat)
                        trouble = f"{Alarm.PLC_STOPPED.cause} {Alarm.PLC_STOPPED.action}"
                    elif not beats:
                        why = why_ignored(words, plc.read_address) if words else ""
                        trouble = f"{Alarm.PLC_MISADDRESSED.cause[:-1]}: {why}."
                time.sleep(0.02)
        for alarm in (station_status(self._config) or {}).get("alarms", ()):
            if 101 <= alarm["code"] <= 104:
                known = Alarm[alarm["name"]]
                raise InputError(
                    f"{known.cause[:-1]}: {alarm['detail']}." if alarm["detail"] else f"{known.cause} {known.action}"
                )
        if len(beats) < 2:
            raise InputError(trouble)
        self._request_ms = median(request_ms)
        yield "ok", f"{describe(plc)}: its block is valid, and its beat moves"

    def disk(self) -> Iterator[tuple[Level, str]]:
        state_dir, records = self._config.line.state_dir, self._config.records
        there = next(folder for folder in (state_dir, *state_dir.parents) if folder.exists())
        try:
            with tempfile.TemporaryFile(dir=there, buffering=0) as probe:
                probe.write(b"probe")
        except OSError as error:
            raise InputError(
                f"Cannot write in {there}: {error.strerror}. Check state_dir, and who runs this."
            ) from None
        if Path(sys.prefix).is_relative_to("/opt/station") and not state_dir.is_relative_to("/var/lib/station"):
            yield "warning", f"The unit may write {state_dir} only if `systemctl edit` has named it in ReadWritePaths."
        free = shutil.disk_usage(there).free
        if free < RESERVE_BYTES:
            raise InputError(f"Only {free / 1e6:.0f} MB are free in {there}. Make room there.")
        if records.pictures != "none" and shutil.disk_usage(there).total < records.pictures_gb * 1e9:
            yield "warning", "pictures_gb under [records] is more than the whole disk. Lower it."
        yield "ok", f"{free / 1e9:.1f} GB free in {there}"
        if self._config.backup.folder and (trouble := read_note(state_dir).trouble(time.time())):
            yield "warning", f"{Alarm.BACKUP_FAILED.cause[:-1]}: {trouble}. {Alarm.BACKUP_FAILED.action}"

    def budget(self) -> Iterator[tuple[Level, str]]:
        if not self._graders:
            yield "skipped", "No model is loaded."
            return
        config, snapshot = self._config, self._snapshot or Snapshot(None, "")
        frame = draw_slab(GRADES[0], 0) if snapshot.frame is None else snapshot.frame
        framing = AUTO if snapshot.frame is None else config.camera.framing
        timed = (
            time_grader(grader, [frame], TIMED_RUNS, framing=framing).frame_to_decision_ms
            for grader in set(self._graders.values())
        )
        grading_ms = max(times.p50 for times in timed)
        camera_ms = (snapshot.camera_ms or 0) if getattr(config.camera, "trigger", "") == "software" else 0
        # The PLC's echo is awaited beside grading: a write, two scans of 10 ms, a poll and a read.
        plc_ms = max(2 * self._request_ms + 20 + config.plc.poll_ms - grading_ms, 0) + self._request_ms
        needed, budget = camera_ms + grading_ms + plc_ms, config.line.budget_ms
        sum_up = (
            f"about {needed:.0f} of {budget} ms (camera {camera_ms:.0f}, grading {grading_ms:.0f}, PLC {plc_ms:.0f})"
        )
        if needed <= COMFORTABLE * budget:
            yield "ok", sum_up
        else:
            action = "Raise budget_ms if the way to the gate allows it, or use a faster model or PC."
            yield "warning" if needed <= budget else "failed", f"A slab needs {sum_up}. {action}"
