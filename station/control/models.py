"""Model changes, for commands and the console. All work whether or not the station is running.

A model that fails its checks gives a result that says why. InputError is for a request that cannot be tried at all.
`check`, `install`, `shadow` and `promote` take seconds, and do their heavy work in a process at idle priority.
"""

import tempfile
from pathlib import Path

from pydantic import BaseModel

from station.config import Config
from station.control.changes import Offer, Result, change, follow, vet, warm, writing
from station.control.channel import NotRunningError, ask
from station.control.choices import Change, Choice, Shadow, Trouble, choosing, read_choices, read_history
from station.control.shadow_report import ShadowReport, read_report
from station.control.verdict import Verdict
from station.errors import InputError
from station.grading.fit import check_fit
from station.grading.store import Store

__all__ = ["Change", "Result", "ShadowReport", "Standing", "Verdict"]


class Standing(BaseModel):
    """A product's model now."""

    product: int
    model: str | None
    """None in collecting mode, and before the station's first start."""
    folder: Path | None
    """Where that model's files are, or else the configured ones."""
    live: bool
    """Whether a running station grades this product as `model` says."""
    can_roll_back: bool
    previous: str | None
    trouble: Trouble | None
    shadow: Shadow | None


def standings(config: Config) -> list[Standing]:
    store = Store(config.line.state_dir)
    choices = read_choices(store)
    try:
        running = ask(store.state_dir, "status")["products"]
    except NotRunningError:
        running = {}
    found = []
    for number, product in config.products.items():
        choice = choices.get(number, Choice())
        model, folder = choice.model, store.folder(choice.model) if choice.model else product.model
        if (live := running.get(str(number))) and live["model"] and live["model"] != model:
            model, folder = live["model"], Path(live["folder"])
        found.append(
            Standing(
                product=number,
                model=model,
                folder=folder,
                live=bool(live) and live["model"] == model,
                can_roll_back=bool(choice.earlier),
                previous=choice.earlier[-1] if choice.earlier else None,
                trouble=choice.trouble,
                shadow=choice.shadow,
            )
        )
    return found


def standing(config: Config, product: int | None = None) -> Standing:
    number = pick_product(config, product)
    return next(each for each in standings(config) if each.product == number)


def history(config: Config, product: int | None = None) -> list[Change]:
    """What ran when, what was refused, and who did it. Oldest first."""
    return [each for each in read_history(Store(config.line.state_dir)) if product in (None, each.product)]


def pick_product(config: Config, product: int | None) -> int:
    """The product may be left out where there is only one."""
    if product is None and len(config.products) == 1:
        return next(iter(config.products))
    if product is None or product not in config.products:
        cause = "There are several products" if product is None else f"Product {product} is not in the configuration"
        raise InputError(f"{cause}. Give --product with one of {', '.join(map(str, config.products))}.")
    return product


def check(config: Config, product: int | None, source: Path | None = None, yes: bool = False) -> Verdict:
    """What `install` would find. It changes nothing."""
    number = pick_product(config, product)
    offer = Offer(number, _find(config, number, source), "install", "", yes)
    with tempfile.TemporaryDirectory(prefix="station-check-") as folder:
        verdict = vet(config, offer, Path(folder, "bundle"), standing(config, number).folder)
    if verdict.disk_error:
        raise InputError(f"Cannot copy the model to {folder}. Free some space there, or set TMPDIR to another folder.")
    return verdict


def install(
    config: Config, product: int | None, source: Path | None, by: str, yes: bool = False, expected: str | None = None
) -> Result:
    """Check a folder or zip, and have it grade from the next slab on. None stands for the configured files.

    `yes` accepts part of a training run, and a model that is clearly worse. That goes on record.
    With `expected`, a model of any other hash is refused.
    """
    number = pick_product(config, product)
    return _offer(config, Offer(number, _find(config, number, source), "install", by, yes, expected=expected))


def shadow(
    config: Config, product: int | None, source: Path, by: str, yes: bool = False, expected: str | None = None
) -> Result:
    """Have a candidate grade live slabs in spare time, in place of the last one, until it is stopped or promoted."""
    number = pick_product(config, product)
    return _offer(config, Offer(number, _find(config, number, source), "shadow", by, yes, expected=expected))


def shadow_report(config: Config, product: int | None) -> ShadowReport | None:
    """Of the present shadow, or else of the last one."""
    number, store = pick_product(config, product), Store(config.line.state_dir)
    return read_report(store, number, _choice(config, number).shadow)


def stop_shadow(config: Config, product: int | None, by: str) -> ShadowReport | None:
    number = pick_product(config, product)
    candidate = _candidate(config, number)
    with writing(config) as store, choosing(store, number) as (choice, changes):
        changes.append(Change(product=number, how="shadow", by=by, outcome="stopped", model=candidate.model))
        choice.shadow = None
    follow(config)
    return read_report(store, number, candidate)


def promote(config: Config, product: int | None, by: str, yes: bool = False, expected: str | None = None) -> Result:
    """Install the candidate that is in shadow, with all the checks."""
    number = pick_product(config, product)
    folder = Store(config.line.state_dir).folder(_candidate(config, number).model)
    return change(config, Offer(number, folder, "promote", by, yes, expected=expected))


def roll_back(config: Config, product: int | None, by: str) -> Result:
    """Go back to the model before this one. Again, and it goes back further."""
    number = pick_product(config, product)
    if not (before := _choice(config, number)).earlier:
        raise InputError(f"Product {number} has had no earlier model. Use `station model install` to bring one in.")
    with writing(config) as store:
        if model := before.earlier[-1]:
            check_fit(store.open(model), number, config.products[number])
        warm(config, number, model)
        with choosing(store, number) as (choice, changes):
            if (choice.model, choice.earlier) != (before.model, before.earlier):
                raise InputError("The model was changed a moment ago. Look at `station model list`, and try again.")
            changes.append(Change(product=number, how="rollback", by=by, outcome="live", model=model))
            choice.model, choice.trouble = choice.earlier.pop(), None
            if choice.shadow and choice.shadow.model == model:
                choice.shadow = None
    follow(config)
    return Result(
        outcome="live", product=number, model=model, previous=before.model, running=standing(config, number).live
    )


def _offer(config: Config, offer: Offer) -> Result:
    configured = config.products[offer.product].model
    # The station has yet to start. Take in the configured model first, to compare with and to go back to.
    if configured and configured != offer.source.absolute() and _choice(config, offer.product) == Choice():
        change(config, Offer(offer.product, configured, "start", offer.by))
    return change(config, offer)


def _choice(config: Config, number: int) -> Choice:
    return read_choices(Store(config.line.state_dir)).get(number, Choice())


def _candidate(config: Config, number: int) -> Shadow:
    if (candidate := _choice(config, number).shadow) is None:
        raise InputError(f"Product {number} has no model in shadow. Start one with `station model shadow FOLDER`.")
    return candidate


def _find(config: Config, number: int, source: Path | None) -> Path:
    """A folder, a zip, or a stored model by the start of its hash."""
    if (source := source or config.products[number].model) is None:
        raise InputError(f"Product {number} has no model in the configuration. Give a bundle's folder or zip.")
    store = Store(config.line.state_dir)
    try:
        source.stat()
    except OSError as error:
        stored = [model for model in store.models() if len(str(source)) >= 6 and model.startswith(str(source))]
        if len(stored) == 1:
            return store.folder(stored[0])
        raise InputError(f"Cannot read {source}: {error.strerror}. Give a bundle's folder or zip.") from None
    return source
