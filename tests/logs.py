"""Writes decision logs, and sets the local time zone."""

import os
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from unittest import mock

from station.records.decisions import DecisionLog
from station.records.row import Row

MODEL = "3f9c1a" + "0" * 58


def at(text):
    return datetime.fromisoformat(text).timestamp()


NOON = at("2026-06-10T12:00Z")


def row(slab=1, time=NOON, status=1, **changes):
    graded = {"grade": "A", "lane": 1} if status <= 2 else {}
    usual = {"product": 1, "reason": "graded", "confidence": 0.9, "model": MODEL, "latency_ms": 40.0}
    return Row(time=time, slab=slab, status=status, **usual | {"epoch": 1, "verdict": "taken"} | graded | changes)


def write(state_dir, rows, periods=()):
    """The rows with their ids."""
    rows = list(rows)
    state_dir.mkdir(parents=True, exist_ok=True)
    with closing(DecisionLog(state_dir)) as log:
        return [replace(each, id=row_id) for each, row_id in zip(rows, log.write(rows, periods), strict=True)]


@contextmanager
def zone(name):
    try:
        with mock.patch.dict(os.environ, TZ=name):
            time.tzset()
            yield
    finally:
        time.tzset()
