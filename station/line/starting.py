"""Which model a product starts with. Starting writes nothing, so a full or read-only disk cannot prevent it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from station.config import Config
from station.control.choices import Change, Choice, Trouble, changing, choosing, read_history
from station.errors import InputError
from station.grading.bundle import Bundle, load_bundle
from station.grading.fit import check_fit, mixed_runs
from station.grading.grader import Grader
from station.grading.store import Store
from station.learning.vetting.intake import copy_bundle
from station.learning.vetting.quality import OVERRIDE
from station.learning.vetting.spot_check import spot_check
from station.line.fingerprint import look_at


@dataclass(frozen=True)
class Start:
    """How a product has started otherwise than was chosen. It goes on record once the line runs."""

    bundle: Bundle | None
    instead_of: str | None
    reason: str = ""
    fingerprint: str | None = None
    """Given when the bundle is the configured folder."""
    lost: bool = False
    """Whether the chosen model is gone, which needs an alarm."""
    refusal: str | None = None
    """Why the configured files were passed over."""


def start_product(
    config: Config, number: int, choice: Choice, warm: Callable[[Bundle], Grader]
) -> tuple[Grader | None, Start | None]:
    """The model that was chosen last, whatever is in the configured folder now. That is checked later, as a change."""
    store, product = Store(config.line.state_dir), config.products[number]
    if product.model is None and choice.configured:
        return None, Start(None, choice.model, "The model was taken out of the configuration.")
    failure, lost = "", False
    if choice.model:
        bundle = None
        try:
            check_fit(bundle := store.open(choice.model), number, product)
        except InputError as error:
            # Otherwise the product's lanes have been changed, and it needs the model that is configured with them.
            failure, lost = str(error), bundle is None or product.model is None
        else:
            return warm(bundle), None

    def configured(folder: Path) -> tuple[Grader, Start]:
        fingerprint, bundle = look_at(folder).fingerprint, load_bundle(folder)
        check_fit(bundle, number, product)
        if mixture := mixed_runs(bundle, (grader := warm(bundle)).members):
            raise InputError(mixture)
        history = _history(store, number)
        if bundle.hash != choice.model and (fault := _quality_fault(grader, history)):
            refusal = (
                f"The model {folder} was refused. {fault} Copy the right files. If you know that the model is good, "
                f"use `station model install --yes --product {number}`, which goes on record."
            )
            for model in dict.fromkeys(each.model for each in reversed(history) if each.outcome == "live"):
                with suppress(InputError):
                    if model and (last := _last_verdict(history, model)) and last.outcome == "live":
                        check_fit(good := store.open(model), number, product)
                        return warm(good), Start(good, choice.model, failure or refusal, lost=lost, refusal=refusal)
            raise InputError(refusal)
        return grader, Start(bundle, choice.model, failure, fingerprint, lost and bundle.hash != choice.model)

    if lost:
        with suppress(InputError):
            if product.model and load_bundle(product.model).hash == choice.model:
                return configured(product.model)
        for model in filter(None, reversed(choice.earlier)):
            with suppress(InputError):
                check_fit(bundle := store.open(model), number, product)
                return warm(bundle), Start(bundle, choice.model, failure, lost=True)
    if product.model is None:
        return None, Start(None, choice.model, failure, lost=True) if lost else None
    grader, start = configured(product.model)
    if lost and choice.trouble and choice.examined == start.fingerprint:
        raise InputError(f"{failure} The configured files were refused: {choice.trouble.reason}")
    return grader, start


def _history(store: Store, number: int) -> list[Change]:
    with suppress(InputError):  # The disk has its own alarm.
        return [each for each in read_history(store) if each.product == number]
    return []


def _last_verdict(history: list[Change], model: str) -> Change | None:
    """When it last went live, or was refused for its quality."""
    verdicts = (each for each in reversed(history) if each.outcome == "live" or "quality" in each.failed)
    return next((each for each in verdicts if each.model == model), None)


def _quality_fault(grader: Grader, history: list[Change]) -> str | None:
    if (last := _last_verdict(history, grader.bundle.hash)) is None:
        return spot_check(grader)
    return None if last.outcome == "live" else last.reason.removesuffix(OVERRIDE).strip()


def put_on_record(config: Config, number: int, start: Start) -> None:
    """Keep a copy of the model, so that it is there when the configured files have been overwritten."""
    store, model = Store(config.line.state_dir), start.bundle.hash if start.bundle else None
    with changing(store), store.doorstep() as arrival:
        if start.bundle:
            try:
                store.open(start.bundle.hash)
            except InputError:
                store.admit(copy_bundle(start.bundle, arrival, config.models.bundle_bytes).folder, start.bundle.hash)
        with choosing(store, number) as (choice, history):
            if choice.model != start.instead_of:
                return
            source = str(start.bundle.folder) if start.bundle else None
            history.append(
                Change(
                    product=number,
                    how="start",
                    by="the station",
                    outcome="live",
                    model=model,
                    source=source,
                    reason=start.reason,
                ),
            )
            if start.fingerprint is not None or not model:
                choice.configured, choice.examined, choice.trouble = model, start.fingerprint, None
            if start.refusal:
                choice.trouble = Trouble(waiting=False, reason=start.refusal)
            if start.lost:
                choice.model, choice.earlier = model, [each for each in choice.earlier if each != model]
            else:
                choice.advance(model, config.products[number])
