"""`station model`: the commands that bring models in and change them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from station.cli.line import ConfigFile
from station.cli.output import Json, err, print_json

if TYPE_CHECKING:
    from station.config import Config
    from station.control.models import Result

commands = typer.Typer(help="Import, check and change models.", no_args_is_help=True)

Source = Annotated[
    Path | None,
    typer.Argument(
        metavar="[BUNDLE]", help="A folder, a zip or a stored model's hash. Otherwise the configured files."
    ),
]
ProductNumber = Annotated[int | None, typer.Option("--product", help="Needed where there are several products.")]
Yes = Annotated[
    bool, typer.Option("--yes", help="Accept part of a training run, or a model that is clearly worse. On record.")
]
# These commands never ask, but scripts give every one of them the same flags.
Unasked = Annotated[bool, typer.Option("--yes", hidden=True)]


@commands.command()
def check(
    config: ConfigFile, bundle: Source = None, product: ProductNumber = None, yes: Yes = False, json: Json = False
) -> None:
    """Run all the checks of a model change, and change nothing."""
    from station.cli.model_output import print_verdict
    from station.control import models

    verdict = models.check(_read(config), product, bundle, yes)
    ok = verdict.ok or (yes and verdict.overridable)
    if json:
        print_json({"ok": ok, "reason": verdict.reason} | verdict.model_dump(mode="json", exclude={"disk_error"}))
    else:
        print_verdict(verdict, conclusion="It would be accepted." if ok else "It would not be accepted.")
    raise typer.Exit(not ok)


@commands.command()
def install(
    config: ConfigFile, bundle: Source = None, product: ProductNumber = None, yes: Yes = False, json: Json = False
) -> None:
    """Check a model, and switch to it between two slabs."""
    from station.control import models

    _conclude(models.install(_read(config), product, bundle, who(), yes), json)


@commands.command()
def rollback(config: ConfigFile, product: ProductNumber = None, yes: Unasked = False, json: Json = False) -> None:
    """Go back to the model before this one, and stay there."""
    from station.control import models

    _conclude(models.roll_back(_read(config), product, who()), json)


@commands.command("list")
def list_(
    config: ConfigFile,
    product: Annotated[int | None, typer.Option(help="Only this product.")] = None,
    yes: Unasked = False,
    json: Json = False,
) -> None:
    """Show what runs now, what ran when, and who changed it."""
    from station.cli.model_output import local_time, print_history, print_standing
    from station.control import models

    settings = _read(config)
    standings = models.standings(settings) if product is None else [models.standing(settings, product)]
    history = models.history(settings, product)
    if json:
        changes = [each.model_dump(mode="json") | {"time": local_time(each.time).isoformat()} for each in history]
        print_json({"products": [each.model_dump(mode="json") for each in standings], "history": changes})
        return
    print_history(history)
    for standing in standings:
        print_standing(standing)


@commands.command()
def shadow(
    config: ConfigFile,
    bundle: Annotated[Path | None, typer.Argument(metavar="[BUNDLE]", help="Without one, show the report.")] = None,
    product: ProductNumber = None,
    slabs: Annotated[int | None, typer.Option(min=1, help="Wait until so many are compared, then stop.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the shadow, and show its report.")] = False,
    promote: Annotated[bool, typer.Option("--promote", help="Install the candidate.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Have a candidate grade live slabs in spare time, and compare it with the running model."""
    from station.cli.model_output import print_report
    from station.control import models
    from station.errors import InputError

    if stop + promote + bool(bundle or slabs) > 1:
        raise InputError("Give --stop or --promote alone, without a bundle or --slabs.")
    settings = _read(config)
    if promote:
        _conclude(models.promote(settings, product, who(), yes), json)
        return
    if slabs and not models.standing(settings, product).live:
        raise InputError("No station is running, so no slab would come. Start it, or leave out --slabs.")
    if bundle:
        result = models.shadow(settings, product, bundle, who(), yes)
        if not (slabs and result.outcome == "shadowing"):
            _conclude(result, json)
            return
    if slabs:
        _await_slabs(settings, product, slabs)
    report = models.stop_shadow(settings, product, who()) if stop or slabs else models.shadow_report(settings, product)
    if report is None:
        raise InputError("No model has been in shadow yet. Give the candidate's folder or zip.")
    active = models.standing(settings, product).shadow is not None
    if json:
        print_json({"active": active} | report.model_dump(mode="json"))
    else:
        print_report(report, active)


def _await_slabs(settings: Config, product: int | None, slabs: int) -> None:
    import time
    from contextlib import suppress

    from station.control import models

    err.print(f"Waiting for {slabs} slabs. Ctrl-C stops sooner.")
    with suppress(KeyboardInterrupt):
        while models.standing(settings, product).shadow and (report := models.shadow_report(settings, product)):
            if report.compared >= slabs or report.problem:
                return
            time.sleep(0.5)


def _read(config: Path) -> Config:
    from station.config import Config, read_toml

    return read_toml(config, Config)


def who() -> str:
    import os

    from station.control.changes import user_name

    return os.environ.get("SUDO_USER") or user_name(os.getuid())


def _conclude(result: Result, json: bool) -> None:
    from station.cli.model_output import print_result

    if json:
        verdict = result.verdict.model_dump(mode="json", exclude={"model", "disk_error"})
        print_json(
            {"ok": result.ok, "reason": result.verdict.reason} | result.model_dump(exclude={"verdict"}) | verdict
        )
    else:
        print_result(result)
    raise typer.Exit(not result.ok)
