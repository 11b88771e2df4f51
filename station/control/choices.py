"""Which model each product is to run, and how that came about. The line follows this, now and after a restart."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from station.config import Product
from station.control.verdict import Check
from station.errors import InputError
from station.files import flush
from station.grading.store import Store

CHOICES = "choices.json"
HISTORY = "history.jsonl"
MOST_STEPS_BACK = 20

How = Literal["start", "copy", "reload", "install", "promote", "rollback", "shadow"]
Outcome = Literal["live", "refused", "waiting", "shadowing", "stopped", "skipped"]


class Change(BaseModel):
    """One line of the history. Nothing is ever taken out of it."""

    format: Literal[1] = 1
    time: float = Field(default_factory=lambda: time.time())
    product: int
    how: How
    by: str
    outcome: Outcome
    model: str | None
    """None for collecting mode, and for files that are too broken to have a hash."""
    source: str | None = None
    reason: str = ""
    overridden: tuple[str, ...] = ()
    """What the checks found, where `by` had the model go live all the same."""
    failed: tuple[Check, ...] = ()
    """The checks for which it did not go live."""


class Trouble(BaseModel):
    """Why the configured files are not running."""

    waiting: bool
    reason: str


class Shadow(BaseModel):
    model: str
    by: str
    since: float


class Choice(BaseModel):
    model: str | None = None
    """None in collecting mode."""
    earlier: list[str | None] = Field(default_factory=list)
    """Where rollbacks lead, the next one last."""
    configured: str | None = None
    """The hash that the configured files had when they were last taken in. Only other files are a change."""
    examined: str | None = None
    """A fingerprint of the configured files, as they were when they were last looked at."""
    trouble: Trouble | None = None
    shadow: Shadow | None = None

    def advance(self, model: str | None, product: Product) -> None:
        if model != self.model:
            # A product that is configured with a model has no collecting mode to go back to.
            if self.model or not product.model:
                self.earlier = [*self.earlier, self.model][-MOST_STEPS_BACK:]
            self.model = model
        if self.shadow and self.shadow.model == model:
            self.shadow = None

    def needs(self) -> set[str]:
        """The bundles that the store must keep for this product."""
        return {model for model in (self.model, *self.earlier[-1:], self.shadow and self.shadow.model) if model}


class _Choices(BaseModel):
    format: Literal[1] = 1
    products: dict[int, Choice]


def read_choices(store: Store) -> dict[int, Choice]:
    path = store.root / CHOICES
    try:
        return _Choices.model_validate_json(path.read_bytes()).products
    except FileNotFoundError, NotADirectoryError:
        return {}
    except OSError as error:
        raise unusable(store, error) from None
    except ValidationError:
        raise InputError(
            f"{path} is damaged, or was written by a newer station. Remove it, and the configured models count again."
        ) from None


@contextmanager
def choosing(store: Store, product: int) -> Iterator[tuple[Choice, list[Change]]]:
    """A product's choice, and a list for new lines of history. If the block ends well, both are saved or neither."""
    with _locked(store.root):
        choices = read_choices(store)
        choice = choices.setdefault(product, Choice())
        before = choice.model_copy(deep=True)
        changes: list[Change] = []
        yield choice, changes
        if changes or choice != before:
            with store.replacing(CHOICES, _Choices(products=choices).model_dump_json(indent=1)):
                for change in changes:
                    record(store, change)
            for model in choice.needs():
                store.mark_used(model)


@contextmanager
def changing(store: Store) -> Iterator[None]:
    """The turn to bring a bundle in. It lasts as long as a check, so a rollback does not wait for it."""
    store.create()
    with _locked(store.root.parent):
        yield


def record(store: Store, change: Change) -> None:
    path = store.root / HISTORY
    with os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o644), "a+b") as file:
        # A power cut or a full disk may have left half a line.
        torn = (size := file.tell()) and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write((b"\n" if torn else b"") + change.model_dump_json().encode() + b"\n")
    store.hand_over(path)
    flush(path)


def read_history(store: Store) -> list[Change]:
    """Oldest first."""
    changes = []
    try:
        with (store.root / HISTORY).open("rb") as lines:
            for line in lines:
                with suppress(ValidationError):
                    changes.append(Change.model_validate_json(line))
    except FileNotFoundError:
        pass
    except OSError as error:
        raise unusable(store, error) from None
    return changes


def unusable(store: Store, error: OSError) -> InputError:
    action = "Free space on that disk, or repair it."
    if isinstance(error, PermissionError):
        action = "The folder must belong to the station's user, and commands need that user or sudo."
    return InputError(f"Cannot use {store.root}: {error.strerror}. {action}")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
