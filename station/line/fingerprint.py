"""Tells when anything in a bundle's folder has changed, without reading its files."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from station.learning.vetting.intake import MOST_FILES


@dataclass(frozen=True)
class Look:
    fingerprint: str
    owner: int | None
    """Of the file that changed last."""


def look_at(folder: Path) -> Look:
    seen = sorted(islice(_files(str(folder)), MOST_FILES))
    marks = [(path, about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns) for path, about in seen]
    newest = max((about for _, about in seen), key=lambda about: about.st_ctime_ns, default=None)
    return Look(hashlib.sha256(ascii((folder, marks)).encode()).hexdigest(), newest.st_uid if newest else None)


def _files(folder: str) -> Iterator[tuple[str, os.stat_result]]:
    # Hidden files count: rsync writes each file under a hidden name first, and the copy is not over until it ends.
    for place, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                yield (path := f"{place}/{name}"), os.stat(path)  # noqa: PTH116
