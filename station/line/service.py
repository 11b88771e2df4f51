"""Puts the line's threads together, watches them, and stops them."""

import gc
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from station.alarms import Alarm
from station.camera.source import Camera, make_camera
from station.config import Config
from station.line.annunciator import Annunciator
from station.line.archiving import Archiving
from station.line.capture import Capture
from station.line.console_keeper import keeping_console
from station.line.desk import Desk
from station.line.docket import Docket
from station.line.exchange import Exchange
from station.line.judging import Judging
from station.line.lineup import Lineup
from station.line.logs import Log, Logbook
from station.line.loop import Loop
from station.line.recording import Recording
from station.line.state_folder import claim
from station.line.switchboard import Switchboard
from station.line.systemd import notify
from station.line.trends import Trends
from station.line.watching import Watching
from station.plc.handshake import Handshake, Timing
from station.plc.link import describe
from station.plc.slab import Answer, Do, Slab

TICK_S = 0.1
NOTIFY_TICKS = 5
# Cancelling takes milliseconds. Counted in ticks, so that a pause of the whole process is not taken for a hang.
HUNG_TICKS = 15
# A loop may take this long over one step, which covers a camera's search and the longest Modbus time-outs.
STUCK_S = 15.0


class Service:
    def __init__(self, config: Config, camera: Camera, log: Log, config_file: Path | None = None) -> None:
        self.config = config
        self.log = log
        self.alarms = alarms = Annunciator(log)
        self.lineup = lineup = Lineup(config, alarms, log)
        self.watching = Watching(config, config_file, lineup, log)
        self.models = lineup.models
        self.stop_asked = False
        self.slabs = self.manual = 0
        software = config.camera.kind != "folder" and config.camera.trigger == "software"
        timing = Timing(config.line.budget_ms / 1000, software, config.plc.silence_s, config.camera.quiet_s)
        self.desk = desk = Desk(config.line.state_dir, config.products, log)
        desk.commands["status"] = self.status
        desk.commands |= {"warm_model": lineup.warm_model, "follow_choices": lineup.follow_choices}
        self.board = board = Switchboard(Handshake(timing), lambda: desk.steering.lot)
        self.recording = Recording(config.line.state_dir, alarms)
        self.archiving = Archiving(config.line.state_dir, config.records, alarms)
        self.trends = Trends(config.line.state_dir, alarms, backed_up=config.backup.folder is not None)
        self.judging = Judging(self.models, config, desk, board, alarms)
        self.capture = Capture(camera, software, board, alarms, log, self._grade)
        self.exchange = Exchange(config.plc, board, alarms, self.recording.settle)
        desk.commands["registers"] = lambda: self.exchange.words
        # In the order of stopping: each before those that it feeds.
        self._loops: tuple[Loop, ...] = (self.watching, lineup, desk, self.exchange, self.capture, self.judging)
        self._loops += (self.recording, self.archiving, self.trends)
        lineup.graders.busy = lambda: self.judging.current is not None
        board.restart_stream = self.capture.restart_stream
        board.routes |= {Do.ARM: self.capture.arm, Do.RECORD: self._record, Do.FINISH: self._finish}

    def run(self) -> bool:
        """Grade slabs until `stop_asked` is set. False if the process must be started again."""
        self.log.info("starting", camera=self.config.camera.kind, plc=describe(self.config.plc), pid=os.getpid())
        try:
            # The camera's quiet time passes while the models load.
            for loop in self._loops:
                loop.start()
            self.lineup.load()
            # A full collection over the libraries' objects would hold every thread for tens of milliseconds.
            gc.freeze()
            with self.board.turn() as (handshake, _):
                handshake.models_warm = True
            notify("READY=1")
            return self._watch()
        finally:
            self._stop()

    def healthy(self) -> bool:
        """Whether the loops that sort slabs advance. The disk's loops may stall, since a restart would not help."""
        allowed_s = STUCK_S + self.config.line.budget_ms / 1000
        loops = (self.exchange, self.capture, self.judging)
        return all(time.monotonic() - loop.stepped_at < allowed_s for loop in loops)

    def status(self) -> dict[str, Any]:
        with self.board.turn(wake=False) as (handshake, now):
            state, plc_alive, camera = handshake.state(now), handshake.pulse.alive(now), self.capture.is_open
        graders = {number: model.grader for number, model in self.models.copy().items()}
        products = {
            number: {
                "model": graders[number].bundle.hash if number in graders else None,
                "folder": str(graders[number].bundle.folder) if number in graders else None,
                "device": graders[number].device if number in graders else None,
                "min_confidence": self.desk.min_confidence(number),
            }
            for number in self.config.products
        }
        alarms = [
            {"code": active.alarm.code, "name": active.alarm.name, "detail": active.detail, "for_s": now - active.since}
            for active in self.alarms.active()
        ]
        steering = self.desk.steering
        return {
            "state": state.name.lower(),
            "camera": camera,
            "plc": plc_alive,
            "products": products,
            "alarms": alarms,
            "held_by": steering.held_by,
            "lot": steering.lot,
            "slabs": self.slabs,
            "manual": self.manual,
            "rows_lost": self.recording.lost,
            "pictures_lost": self.archiving.lost,
        }

    def _watch(self) -> bool:
        ticks = overdue = 0
        state = None
        while not self.stop_asked:
            for loop in self._loops:
                if loop.crash:
                    self.log.critical("crashed", thread=loop.name, exc_info=loop.crash)
                    return False
            current = self.judging.current
            overdue = overdue + 1 if current and time.monotonic() > current.slab.deadline else 0
            if current and overdue > HUNG_TICKS:
                self.alarms.start(Alarm.MEMBER_HUNG, f"model {current.model} did not stop when it was cancelled")
                return False
            self.alarms.expire()
            self.recording.mind()
            with self.board.turn(wake=False) as (handshake, now):
                was, state = state, handshake.state(now).name.lower()
            if state != was:
                self.log.info("state", state=state)
            if ticks % NOTIFY_TICKS == 0:
                notify(f"STATUS={self._status_line(state)}", *(["WATCHDOG=1"] if self.healthy() else []))
            ticks += 1
            time.sleep(TICK_S)
        return True

    def _status_line(self, state: str) -> str:
        status = f"{state.capitalize()}: {self.slabs} slabs, {self.manual} to the manual lane."
        if active := self.alarms.active():
            alarm, detail, *_ = active[0]
            status += f" Alarm {alarm.code}: {alarm.cause} {detail}"
        return status

    def _stop(self) -> None:
        """Arm no more, answer the slabs in hand, and store what waits."""
        notify("STOPPING=1")
        give_up = time.monotonic() + min(self.config.line.budget_ms / 1000, 5) + 0.2
        while time.monotonic() < give_up:
            with self.board.turn() as (handshake, _):
                handshake.stopping = True
                if not handshake.results.owed:
                    break
            time.sleep(0.01)
        for loop in self._loops:
            loop.stop(0 if loop in (self.judging, self.trends) and not self.stop_asked else 2)
        lost = {"rows_lost": self.recording.unsaved(), "pictures_lost": self.archiving.lost}
        self.log.info("stopped", slabs=self.slabs, manual=self.manual, **lost)

    def _grade(self, docket: Docket) -> None:
        self.lineup.graders.give_way()
        self.judging.submit(docket)

    def _record(self, docket: Docket) -> None:
        if docket.slab.answer:
            self.archiving.keep(docket)
            committed = partial(self._committed, docket.slab, docket.slab.answer)
            self.recording.put(docket.slab.count, docket.row(finished=False), committed)

    def _committed(self, slab: Slab, answer: Answer) -> None:
        with self.board.turn() as (handshake, _):
            handshake.recorded(slab, answer)

    def _finish(self, docket: Docket) -> None:
        self.archiving.keep(docket)
        row = docket.row(finished=True)
        self.slabs += 1
        self.manual += not row.lane or row.verdict != "taken"
        self.recording.put(docket.slab.count, row)
        self.trends.put(row)
        self.desk.show(row, docket.frame)
        self.lineup.show(docket, self.desk.steering.min_confidence)
        self.log.info("slab", **{key: value for key, value in row.as_json().items() if key != "id"})


def serve(
    config: Config,
    camera: Camera | None = None,
    on_start: Callable[[Service], None] | None = None,
    config_file: Path | None = None,
) -> None:
    """Run the line in this process until SIGTERM or Ctrl-C. SIGHUP has it look at the models in `config_file`."""
    # Python's usual 5 ms would let one busy thread hold up each Modbus request several times over.
    sys.setswitchinterval(0.0005)
    with claim(config.line.state_dir), closing(Logbook()) as logbook:
        service = Service(config, camera or make_camera(config.camera), logbook.log, config_file)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(service, "stop_asked", True))
        signal.signal(signal.SIGHUP, lambda *_: setattr(service.watching, "reload_asked", True))
        if on_start:
            on_start(service)
        with keeping_console(config, logbook.log):
            sound = service.run()
    if not sound:
        os._exit(1)  # A normal exit could wait for the thread that hangs.
