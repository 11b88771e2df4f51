"""Runs an untried model in a process of its own, where it gets only spare time and cannot take the line's memory."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from pydantic import BaseModel


class Aside:
    """`python -m module`, which reads `order` as its first line and must end when its input does."""

    def __init__(self, module: str, order: BaseModel, most_mb: int) -> None:
        self._most_mb = most_mb
        self.process = process = subprocess.Popen(
            # -P: the folder in which an engineer runs the command holds files from elsewhere.
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            # The line's systemd is not this process's to talk to, and BLAS's threads would only spin.
            env=os.environ | {"NOTIFY_SOCKET": "", "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,
        )
        assert process.stdin and process.stdout
        self.input, self.output = process.stdin, process.stdout
        # The process has no other thread yet, and those that it starts inherit this.
        with suppress(OSError):
            os.sched_setscheduler(process.pid, os.SCHED_IDLE, os.sched_param(0))
        with suppress(OSError):
            Path(f"/proc/{process.pid}/oom_score_adj").write_text("1000")
        with suppress(BrokenPipeError):
            self.input.write(order.model_dump_json().encode() + b"\n")
            self.input.flush()

    def failure(self) -> str | None:
        """How it has crashed or grown too large, if it has."""
        if code := self.process.poll():
            return f"crashed with {f'signal {-code}' if code < 0 else f'status {code}'}"
        with suppress(psutil.Error):
            if psutil.Process(self.process.pid).memory_info().rss > self._most_mb * 1e6:
                return f"took more than the {self._most_mb} MB of check_memory_mb under [models]"
        return None

    def worked_s(self) -> float:
        with suppress(psutil.Error):
            times = psutil.Process(self.process.pid).cpu_times()
            return times.user + times.system
        return 0

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.output.close()
        with suppress(BrokenPipeError):
            self.input.close()
