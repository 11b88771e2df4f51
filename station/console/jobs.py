"""Heavy work, each piece in a process of its own at idle priority, which ends with the console."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from station.console.language import _
from station.errors import InputError

MOST_RUNNING = 3
MOST_KEPT = 100

_to_console: BinaryIO | None = None


@dataclass
class Job:
    progress: Any = None  # What the function last gave to `report`.
    result: Any = None
    error: str | None = None
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def running(self) -> bool:
        return not self.done.is_set()


class Jobs:
    """The function must be importable. Its arguments and its result are pickled, and its InputError is the error."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[str, Job] = {}

    def get(self, name: str) -> Job | None:
        """The last job of this name, running or done."""
        return self._jobs.get(name)

    def forget(self, name: str) -> None:
        """Drop the result of a job that is done."""
        with self._lock:
            if (job := self._jobs.get(name)) and not job.running:
                del self._jobs[name]

    def start(self, name: str, function: Callable[..., Any], *arguments: Any, limit_s: float = 1800) -> Job:
        """Start a job, or join the one of this name that is running."""
        with self._lock:
            if (job := self._jobs.get(name)) and job.running:
                return job
            if sum(job.running for job in self._jobs.values()) >= MOST_RUNNING:
                raise InputError(_("The station is busy with other work. Try again in a minute."))
            order = pickle.dumps((function, arguments))
            self._jobs.pop(name, None)
            for old in [name for name, job in self._jobs.items() if not job.running][:-MOST_KEPT]:
                del self._jobs[old]
            job = self._jobs[name] = Job()
        cut = _("The work stopped before it was done. Try again, and look at the station's log.")
        threading.Thread(target=_follow, args=(job, order, limit_s, cut), daemon=True).start()
        return job

    def run[T](self, name: str, function: Callable[..., T], *arguments: Any, limit_s: float = 120) -> T:
        """Start or join a job, and wait for its result."""
        job = self.start(name, function, *arguments, limit_s=limit_s)
        job.done.wait()
        if job.error is not None:
            raise InputError(job.error)
        result: T = job.result
        return result


def report(progress: object) -> None:
    """Called inside a job, to tell the console how far it is."""
    _send("progress", progress)


def _follow(job: Job, order: bytes, limit_s: float, cut: str) -> None:
    command = [sys.executable, "-P", "-c", _CHILD]
    kind = None
    with (
        suppress(OSError, EOFError, pickle.UnpicklingError),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child,
    ):
        assert child.stdin and child.stdout
        timer = threading.Timer(limit_s, child.kill)
        timer.daemon = True
        timer.start()
        try:
            child.stdin.write(order)
            child.stdin.flush()
            while kind in (None, "progress"):
                kind, value = pickle.load(child.stdout)
                setattr(job, kind, value)
        finally:
            timer.cancel()
    if kind in (None, "progress"):
        job.error = cut
    job.done.set()


# The priority falls before the first import, which is much of a short job's work.
_CHILD = f"import os; os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0)); import {__name__} as j; j._work()"


def _work() -> None:
    global _to_console
    _to_console = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not land among the pickles.
    function, arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        _send("result", function(*arguments))
    except InputError as error:
        _send("error", str(error))


def end_with_parent() -> None:
    """The parent holds the other end of standard input, and the kernel closes that however the parent ends."""
    while os.read(0, 4096):
        pass
    os._exit(0)


def _send(kind: str, value: object) -> None:
    if _to_console:
        pickle.dump((kind, value), _to_console)
        _to_console.flush()
