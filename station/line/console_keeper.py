"""Runs the console as a process of its own, and starts it again when it dies or freezes."""

import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from station.config import Config
from station.line.logs import Log
from station.line.loop import Loop

# Below the line, but above the idle jobs, so that retraining does not hold up the screen.
NICER_BY = 10
LOOK_S = 0.2
# The console beats every few seconds. Counted in looks, so that a pause of the whole PC is not taken for a freeze.
SILENT_LOOKS = 300
FIRST_RETRY_S, LAST_RETRY_S = 0.5, 30.0
BEAT = b"\0"


class ConsoleKeeper(Loop):
    def __init__(self, config: Config, log: Log) -> None:
        super().__init__("console")
        self._config = config
        self._log = log
        self._retry_s = FIRST_RETRY_S

    def step(self) -> None:
        began = time.monotonic()
        try:
            cause = self._serve()
        except OSError as error:
            cause = f"it cannot be started: {error}"
        if cause:
            if time.monotonic() - began > LAST_RETRY_S:
                self._retry_s = FIRST_RETRY_S
            self._log.error("console stopped", cause=cause, again_in_s=self._retry_s)
            self.pause(self._retry_s)
            self._retry_s = min(2 * self._retry_s, LAST_RETRY_S)

    def _serve(self) -> str | None:
        """Why the console ended, or None if the line is stopping."""
        # It inherits no descriptor but these pipes, so neither the state folder's lock nor a device.
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "station.console"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"NOTIFY_SOCKET": "", "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,
        ) as process:
            assert process.stdin and process.stdout
            try:
                os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + NICER_BY)
                with suppress(OSError):
                    Path(f"/proc/{process.pid}/oom_score_adj").write_text("900")
                process.stdin.write(self._config.model_dump_json().encode() + b"\n")
                return self._listen(process, process.stdout.fileno())
            finally:
                process.kill()

    def _listen(self, process: subprocess.Popen[bytes], output: int) -> str | None:
        silent, ready, refusal = 0, False, ""
        while not self._stopping.is_set():
            code = process.poll()
            said = os.read(output, 65536) if select.select([output], [], [], LOOK_S)[0] else b""
            silent = 0 if BEAT in said else silent + 1
            words = said.replace(BEAT, b"").decode(errors="replace").strip()
            if words and ready:
                self._log.error("console error", said=words)
            elif words:
                refusal = f"{refusal} {words}"[-2000:].strip()
            if code is not None:
                return refusal if refusal and not ready else f"signal {-code}" if code < 0 else f"status {code}"
            if BEAT in said and not ready:
                ready = True
                self._log.info("console ready", url=self._config.console.url, pid=process.pid)
            if silent > SILENT_LOOKS:
                return "it froze"
            self.pause(LOOK_S / 4)  # However much it says, reading it costs the line little.
        return None


@contextmanager
def keeping_console(config: Config, log: Log) -> Iterator[None]:
    keeper = ConsoleKeeper(config, log)
    if config.console.port is not None:
        keeper.start()
    try:
        yield
    finally:
        keeper.stop()
