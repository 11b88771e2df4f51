"""Reads a Job as one line of JSON, and writes its Verdict as another."""

import os
import sys
import threading

from station.control.verdict import Job
from station.learning.vetting.checks import vet


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    job = Job.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    # A library that prints must not spoil the answer.
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as answer:
        os.dup2(2, 1)
        print(vet(job).model_dump_json(), file=answer)
