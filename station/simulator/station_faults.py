"""Faults inside the station's own process. They reach no other program, and neither the PC's clock nor its disk."""

import errno
import os
import resource
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn

import numpy as np

from station.grading.member import Answer, Member
from station.line.service import Service
from station.records.decisions import DecisionLog
from station.records.pictures import PictureStore
from station.simulator.replacing import replaced


def _raising(error: type[Exception], *arguments: object) -> Callable[..., NoReturn]:
    def fail(*_: object) -> NoReturn:
        raise error(*arguments)

    return fail


def _last_member(service: Service) -> Member:
    return service.models[1].grader.members[-1]


def _not_a_number(service: Service) -> AbstractContextManager[None]:
    grades = len(service.config.products[1].lanes)
    return replaced(_last_member(service), "run", lambda *_: Answer(np.full(grades, np.nan, np.float32)))


def _clock_jump(seconds: float) -> AbstractContextManager[None]:
    real = time.time
    return replaced(time, "time", lambda: real() + seconds)


@contextmanager
def _full_disk(_: Service) -> Iterator[None]:
    """The kernel refuses every write to a file."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextmanager
def _stalled_disk(_: Service) -> Iterator[None]:
    ended = threading.Event()

    def held(write: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: ended.wait() and write(*arguments)

    with (
        replaced(DecisionLog, "write", held(DecisionLog.write)),
        replaced(PictureStore, "save", held(PictureStore.save)),
    ):
        try:
            yield
        finally:
            ended.set()


@contextmanager
def _read_only_disk(_: Service) -> Iterator[None]:
    with (
        replaced(DecisionLog, "write", _raising(sqlite3.OperationalError, "attempt to write a readonly database")),
        replaced(PictureStore, "save", _raising(OSError, errno.EROFS, os.strerror(errno.EROFS))),
    ):
        yield


STATION_FAULTS: dict[str, Callable[[Service], AbstractContextManager[None]]] = {
    "member raises": lambda service: replaced(_last_member(service), "run", _raising(RuntimeError, "out of memory")),
    "member gives NaN": _not_a_number,
    "member hangs": lambda service: replaced(_last_member(service), "run", lambda *_: threading.Event().wait()),
    "clock forward": lambda _: _clock_jump(86400),
    "clock back": lambda _: _clock_jump(-86400),
    "full disk": _full_disk,
    "stalled disk": _stalled_disk,
    "read-only disk": _read_only_disk,
}
