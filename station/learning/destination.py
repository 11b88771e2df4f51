"""Where a new bundle goes. It appears whole or not at all, and replaces nothing but another bundle."""

import hashlib
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from station.config import read_toml
from station.errors import InputError
from station.grading.bundle import LEARNED, MANIFEST
from station.grading.manifest import Manifest

REFERENCE = "reference"
REPORT = "report.html"


def folder_name(grade: str) -> str:
    """The grade's name where any file system takes it; otherwise its plain part and a hash that keeps it distinct."""
    plain = re.sub(r"[^\w -]", "_", grade).strip()[:40]
    if plain == grade and not re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", grade, re.IGNORECASE):
        return grade
    return f"{plain}~{hashlib.sha256(grade.encode()).hexdigest()[:8]}"


@contextmanager
def new_bundle(out: Path) -> Iterator[Path]:
    """An empty folder to fill, which becomes `out` if the block ends well."""
    out = out.resolve()
    workshop = out.parent / f".{out.name}.{secrets.token_hex(4)}"
    new, old = workshop / "new", workshop / "old"
    try:
        _require_replaceable(out)
        new.mkdir(parents=True)
        yield new
        # Again, because training takes minutes.
        _require_replaceable(out)
        try:
            if out.exists():
                out.rename(old)
            new.rename(out)
        finally:
            if old.exists() and not out.exists():
                old.rename(out)
    except OSError as error:
        raise InputError(f"Cannot write the bundle {out}: {error.strerror}. Give another --out.") from None
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


def _require_replaceable(out: Path) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        members = {member.file for member in read_toml(out / MANIFEST, Manifest).members}
    except InputError:
        raise InputError(f"{out} exists and is not a bundle, so it is left alone. Give another --out.") from None
    if others := sorted({path.name for path in out.iterdir()} - members - {MANIFEST, LEARNED, REFERENCE, REPORT}):
        raise InputError(f"{out} holds {others[0]}, which is no part of a bundle. Move that, or give another --out.")
