"""A model is a folder. This reads one, and names it by a hash of the files that decide a grade."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from io import SEEK_END, BufferedReader
from pathlib import Path

import numpy as np

from station.config import read_toml
from station.errors import InputError
from station.grading.familiarity import Familiarity
from station.grading.manifest import FORMAT, Manifest
from station.grading.onnx_file import HEAD_BYTES, require_content

MANIFEST = "model.toml"
LEARNED = "learned.npz"
MAX_FILE_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    digests: dict[str, str]
    """The SHA-256 of each file that decides a grade, as it was when the bundle was loaded."""

    @property
    def grades(self) -> tuple[str, ...]:
        return self.manifest.grades

    @property
    def hash(self) -> str:
        listing = "".join(f"{digest}  {file}\n" for file, digest in sorted(self.digests.items()))
        return hashlib.sha256(listing.encode()).hexdigest()

    @contextmanager
    def open(self, file: str) -> Iterator[BufferedReader]:
        """One of its files. What was read counts only if the file is then still what `hash` stands for."""
        with _open(self.folder, file) as stream:
            yield stream
            if _digest(stream) != self.digests[file]:
                raise InputError(
                    f"{self.folder / file} changed while it was loaded. Try again when the copy has ended."
                )

    def read(self, file: str) -> bytes:
        with self.open(file) as stream:
            return stream.read()

    def size(self, file: str) -> int:
        with _open(self.folder, file) as stream:
            return stream.seek(0, SEEK_END)

    def familiarity(self) -> dict[str, Familiarity]:
        """What learned stone looks like to each member, by name. A bundle made elsewhere may have none."""
        if LEARNED not in self.digests:
            return {}
        try:
            with self.open(LEARNED) as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as learned:
                if learned["format"] != FORMAT:
                    raise InputError(f"{self.folder / LEARNED} has format {learned['format']}. Upgrade the station.")
                if str(learned["run"]) != self.manifest.run:
                    raise InputError(
                        f"{self.folder / LEARNED} is from another training run than {MANIFEST}. Copy the whole bundle."
                    )
                return {
                    member.name: Familiarity(
                        *(learned[f"members/{member.name}/{part.name}"] for part in fields(Familiarity))
                    )
                    for member in self.manifest.members
                    if f"members/{member.name}/axes" in learned
                }
        except EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error:
            raise InputError(f"{self.folder / LEARNED} is damaged. Copy the whole bundle again.") from None


def load_bundle(folder: Path) -> Bundle:
    try:
        if not (folder / MANIFEST).is_file():
            cause = f"has no {MANIFEST}" if folder.is_dir() else "is not a folder"
            raise InputError(
                f"The model {folder} {cause}. Give the folder that `station train` or `station model import` made."
            )
        digests = {MANIFEST: _file_digest(folder, MANIFEST)}
        manifest = read_toml(folder / MANIFEST, Manifest)
        files = [member.file for member in manifest.members]
        # A trained bundle that has lost this file would otherwise grade any stone without a word.
        if manifest.run is not None or (folder / LEARNED).exists():
            files.append(LEARNED)
    except OSError as error:
        raise InputError(f"Cannot read the model {folder}: {error.strerror}. Check its permissions.") from None
    bundle = Bundle(folder, manifest, digests | {file: _file_digest(folder, file) for file in files})
    # Refuses a manifest that was replaced while the other files were read.
    bundle.read(MANIFEST)
    return bundle


def _file_digest(folder: Path, file: str) -> str:
    with _open(folder, file) as stream:
        require_content(stream.read(HEAD_BYTES), folder / file)
        return _digest(stream)


def _digest(stream: BufferedReader) -> str:
    stream.seek(0)
    return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def _open(folder: Path, file: str) -> Iterator[BufferedReader]:
    path = folder / file
    try:
        if not path.is_file():
            raise InputError(f"{path} is missing. Copy the whole bundle again.")
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"{path} is a link that leads outside the bundle. Put the file itself there.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than 2 GB, which no file of a bundle is. Copy the right file.")
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from None
