"""The station's own copies of bundles, each in a folder named by its hash. Nothing that an engineer copies is here."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from station.errors import InputError
from station.files import flush, replacing
from station.grading.bundle import Bundle, load_bundle

# The layout's format version is in the folder's name.
FOLDER = "models/v1"


class Store:
    """Reading needs no lock. Those who write take turns, and get an OSError while the disk fails."""

    def __init__(self, state_dir: Path) -> None:
        self.state_dir = state_dir
        self.root = state_dir / FOLDER
        self._bundles = self.root / "bundles"

    def folder(self, model: str) -> Path:
        return self._bundles / model

    def open(self, model: str) -> Bundle:
        try:
            if (bundle := load_bundle(self.folder(model))).hash == model:
                return bundle
        except InputError:
            pass
        raise InputError(
            f"The station's copy of model {model[:12]} is gone or damaged. Install it again from its own files."
        )

    def models(self) -> list[str]:
        """Those that were longest out of use come first."""
        return [folder.name for folder in sorted(self._bundles.glob("*/"), key=lambda folder: folder.stat().st_mtime)]

    def create(self) -> None:
        for folder in (self.state_dir, self.root.parent, self.root, self._bundles):
            if not folder.is_dir():
                folder.mkdir(parents=True, exist_ok=True)
                self.hand_over(folder)

    def hand_over(self, path: Path) -> None:
        """What `sudo station model` writes must belong to the station's user, who changes and removes it later."""
        if os.geteuid() == 0:
            owner = self.state_dir.stat()
            os.lchown(path, owner.st_uid, owner.st_gid)

    @contextmanager
    def doorstep(self) -> Iterator[Path]:
        """The place for one bundle that has yet to be admitted. Clears away what a killed change left there."""
        place = self.root / "incoming"
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir()
        self.hand_over(place)
        try:
            yield place / "bundle"
        finally:
            shutil.rmtree(place, ignore_errors=True)

    def admit(self, arrival: Path, model: str) -> None:
        """Move a bundle in from the doorstep. Of two sound copies, the one with more reference pictures stays."""
        folder, paths = self.folder(model), [arrival, *arrival.rglob("*")]
        with suppress(InputError):
            if self.open(model) and len(list(folder.rglob("*"))) >= len(paths):
                return
        for path in paths:
            self.hand_over(path)
            flush(path)
        with suppress(FileNotFoundError):
            folder.rename(arrival.with_name(secrets.token_hex(4)))
        arrival.rename(folder)
        flush(self._bundles)

    def mark_used(self, model: str) -> None:
        with suppress(FileNotFoundError):
            os.utime(self.folder(model))

    def prune(self, most_bytes: int, needed: Collection[str]) -> None:
        """Remove the bundles that were longest out of use, and never a needed one, until the rest fit."""
        sizes = {model: _size(self.folder(model)) for model in self.models()}
        excess = sum(sizes.values()) - most_bytes
        for model, size in sizes.items():
            if excess > 0 and model not in needed:
                shutil.rmtree(self.folder(model))
                excess -= size

    @contextmanager
    def replacing(self, name: str, text: str, durable: bool = True) -> Iterator[None]:
        """Replace a small file beside the bundles, if the block ends well. Durable: it outlasts a power cut."""
        with replacing(self.root / name, durable) as partial:
            with partial.open("x", encoding="utf-8") as file:
                file.write(text)
            self.hand_over(partial)
            if durable:
                flush(partial)  # A full disk must show before the block records the change.
            yield


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
