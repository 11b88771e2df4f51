"""Runs the station as a process of its own, and starts it again when it dies, as systemd would."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from station.errors import InputError

Event = dict[str, Any]
RESTART_S = 0.5  # RestartSec of the unit.
STOP_S = 15


class Supervisor:
    def __init__(self, config: Path, on_event: Callable[[Event], None], program: str) -> None:
        self.starts = 0
        self.fault = ""
        self.process: subprocess.Popen[str] | None = None
        self._command = [sys.executable, "-m", program, str(config)]
        self._errors = config.with_name("stderr.txt")
        self._on_event = on_event
        self._lock = threading.Lock()
        self._wanted = False
        self._failure: str | None = None
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._wanted = True
        self._thread = threading.Thread(target=self._keep_running, name="supervisor", daemon=True)
        self._thread.start()

    def inject(self, fault: str) -> None:
        """Name the fault that the station's process has from now on, or none."""
        with self._lock, suppress(OSError, ValueError):
            self.fault = fault
            if self.process and self.process.stdin:
                print(fault, file=self.process.stdin, flush=True)

    def check(self) -> None:
        """Raise what the station said, if it has ended in a way that starting again cannot cure."""
        if self._failure is not None:
            raise InputError(self._failure)

    def stop(self) -> None:
        with self._lock:
            self._wanted = False
            if self.process:
                self.process.terminate()
        if self._thread:
            self._thread.join(STOP_S)
            if self._thread.is_alive() and self.process:
                self.process.kill()
                self._thread.join()

    def _keep_running(self) -> None:
        while process := self._spawn():
            assert process.stdout is not None
            began = False
            with suppress(BrokenPipeError), process:
                for line in process.stdout:
                    if line.startswith("{") and line.endswith("}\n"):
                        began = True
                        self._on_event(json.loads(line))
            if self._wanted and (process.returncode == 2 or (process.returncode > 0 and not began)):
                self._failure = self._errors.read_text(errors="replace").strip()
                return
            if self._wanted:
                time.sleep(RESTART_S)

    def _spawn(self) -> subprocess.Popen[str] | None:
        with self._lock, self._errors.open("a") as errors:
            if not self._wanted:
                return None
            self.starts += 1
            # In a process group of its own, so that Ctrl-C lets the belt run empty before the station stops.
            self.process = subprocess.Popen(
                [*self._command, self.fault],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                process_group=0,
            )
            return self.process
