"""The one path of every model change: copy, check, warm, choose, switch."""

import os
import pwd
import select
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from station.config import Config, Product
from station.control.aside import Aside
from station.control.channel import NotRunningError, ask
from station.control.choices import (
    Change,
    Choice,
    How,
    Shadow,
    Trouble,
    changing,
    choosing,
    read_choices,
    unusable,
)
from station.control.verdict import Finding, Job, Verdict
from station.errors import InputError
from station.grading.store import Store

_MIND_S = 0.1
# The time limit counts the processor's time, as a busy PC is no fault of the model. One that hangs uses none.
_LONGEST_WAIT = 10


class Result(BaseModel):
    outcome: Literal["live", "unchanged", "shadowing", "waiting", "refused"]
    product: int
    model: str | None
    previous: str | None
    """What the product had before, and still has unless the outcome is "live"."""
    running: bool
    """Whether a station is running. If not, the change takes effect when it starts."""
    verdict: Verdict = Verdict()

    @property
    def ok(self) -> bool:
        return self.outcome not in ("waiting", "refused")


class WithdrawnError(Exception):
    """The files changed again while they were checked, or the station is stopping."""


@dataclass(frozen=True)
class Offer:
    product: int
    source: Path
    how: How
    by: str
    yes: bool = False
    fingerprint: str | None = None
    """Given when the station itself has noticed that the configured files changed."""
    stands: Callable[[], bool] = lambda: True
    expected: str | None = None
    """The hash that `by` was shown. The offer and its `yes` are for that model alone."""


@contextmanager
def writing(config: Config) -> Iterator[Store]:
    store = Store(config.line.state_dir)
    try:
        yield store
    except OSError as error:
        raise unusable(store, error) from None


def vet(config: Config, offer: Offer, copy_to: Path, running: Path | None, known: tuple[str, ...] = ()) -> Verdict:
    """Copy the offered files and check the copy, all in another process."""
    limits = config.models
    job = Job(
        source=offer.source.absolute(),
        copy_to=copy_to,
        most_bytes=limits.bundle_bytes,
        number=offer.product,
        product=config.products[offer.product],
        line=config.line,
        framing=config.camera.framing,
        running=running,
        known=known,
        part_of_run=offer.yes,
    )
    give_up = time.monotonic() + _LONGEST_WAIT * limits.check_seconds
    with closing(Aside("station.learning.vetting", job, limits.check_memory_mb)) as aside:
        while not select.select([aside.output], [], [], _MIND_S)[0]:
            if not offer.stands():
                raise WithdrawnError
            if failure := aside.failure():
                break
            if aside.worked_s() > limits.check_seconds or time.monotonic() > give_up:
                failure = f"took more than the {limits.check_seconds:g} s of check_seconds under [models]"
                break
        else:
            if (answer := aside.output.readline()).endswith(b"\n"):
                return Verdict.model_validate_json(answer)
            aside.process.wait()
            failure = aside.failure()
    words = f"The check of {offer.source} {failure}. Export the model again, or use a smaller one."
    return Verdict(findings=[Finding(check="outputs", ok=False, words=words)])


def change(config: Config, offer: Offer) -> Result:
    """A model that is refused is a result. Only a state folder that cannot be used is an error."""
    with writing(config) as store, changing(store), store.doorstep() as arrival:
        before = read_choices(store).get(offer.product, Choice())
        # Files that were taken in once are no news, or they would undo every later install or rollback.
        taken = (before.model, before.configured if offer.fingerprint else None)
        known = () if offer.how == "shadow" else tuple(filter(None, taken))
        verdict = vet(config, offer, arrival, store.folder(before.model) if before.model else None, known)
        if verdict.disk_error:
            raise OSError(verdict.disk_error, os.strerror(verdict.disk_error))
        if not offer.stands():
            raise WithdrawnError
        meant = offer.expected in (None, verdict.model)
        if verdict.ok and not meant:
            words = "This is not the model that was shown, as another has taken its place. Look again."
            verdict.findings.append(Finding(check="files", ok=False, words=words))
        result = Result(
            outcome="waiting" if verdict.waiting else "refused",
            product=offer.product,
            model=verdict.model,
            previous=before.model,
            running=is_running(config),
            verdict=verdict,
        )
        # A shadow decides nothing, and is the way to find out whether a model that looks worse really is.
        excused = meant and verdict.overridable and (offer.yes or _mere_doubt(offer, verdict))
        if verdict.model and (verdict.ok or excused):
            store.admit(arrival, verdict.model)
            if verdict.model in known:
                result.outcome = "unchanged"
            elif offer.how == "shadow":
                result.outcome = "shadowing"
            else:
                try:
                    warm(config, offer.product, verdict.model)
                    result.outcome = "live"
                except InputError as error:
                    verdict.findings.append(Finding(check="outputs", ok=False, words=str(error)))
                    result.outcome = "refused"
        with choosing(store, offer.product) as (choice, history):
            _note(offer, result, choice, history, config.products[offer.product])
        follow(config, refusal=None if result.ok or offer.fingerprint else verdict.reason)
        with suppress(OSError):  # The change is made, and the next one tries again.
            needed = set().union(*(choice.needs() for choice in read_choices(store).values()))
            store.prune(round(config.models.store_gb * 1e9), needed)
        return result


def is_running(config: Config) -> bool:
    try:
        ask(config.line.state_dir, "status")
    except NotRunningError:
        return False
    return True


def warm(config: Config, product: int, model: str | None) -> None:
    """Have a running line load the model before it is chosen, so that one that fails there is never chosen."""
    if model and is_running(config):
        ask(config.line.state_dir, "warm_model", config.models.check_seconds, product=product, model=model)


def follow(config: Config, refusal: str | None = None) -> None:
    """Return once a running line has switched. It would also notice by itself, a moment later."""
    with suppress(NotRunningError):
        ask(config.line.state_dir, "follow_choices", config.models.check_seconds, refusal=refusal and refusal[:4000])


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"user {uid}"


def _mere_doubt(offer: Offer, verdict: Verdict) -> bool:
    return offer.how == "shadow" and not verdict.waiting


def _note(offer: Offer, result: Result, choice: Choice, history: list[Change], product: Product) -> None:
    verdict = result.verdict
    trouble = None if result.ok else Trouble(waiting=result.outcome == "waiting", reason=verdict.reason)
    repeated = offer.fingerprint and trouble and trouble == choice.trouble
    if result.outcome != "unchanged" and not repeated:
        entry = Change(
            product=offer.product,
            how=offer.how,
            by=offer.by,
            outcome=result.outcome,
            model=result.model,
            source=str(offer.source.absolute()),
            reason=verdict.reason if trouble else "",
            overridden=tuple(fault.words for fault in verdict.faults if result.outcome == "live"),
            failed=tuple(fault.check for fault in verdict.faults if trouble),
        )
        history.append(entry)
    elif result.ok and result.model != choice.model and offer.fingerprint not in (None, choice.examined):
        stays = f"Model {choice.model[:12]} goes on running" if choice.model else "The product goes on collecting"
        entry = Change(
            product=offer.product,
            how=offer.how,
            by=offer.by,
            outcome="skipped",
            model=result.model,
            source=str(offer.source.absolute()),
            reason=f"{stays}: that was chosen after these same files. To run them, use `station model install`.",
        )
        history.append(entry)
    if offer.fingerprint:
        choice.examined, choice.trouble = offer.fingerprint, trouble
    if result.outcome == "shadowing":
        assert result.model
        choice.shadow = Shadow(model=result.model, by=offer.by, since=time.time())
    elif result.ok and offer.how != "shadow":
        choice.trouble = None
        if offer.source.absolute() == product.model:
            choice.configured = result.model
        if result.outcome == "live":
            choice.advance(result.model, product)
