"""Commands for setting a station up."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from station.cli.line import ConfigFile
from station.cli.output import Json, out, print_json
from station.cli.plc import ProductOption

commands = typer.Typer()
camera = typer.Typer(help="Set the camera up.", no_args_is_help=True)

_STYLES = {"warning": "yellow", "failed": "red", "skipped": "dim"}


@commands.command()
def init(
    config: ConfigFile = Path("station.toml"),
    camera: Annotated[Literal["basler", "genicam", "folder", "emulator"], typer.Option(help="Its kind.")] = "basler",
    plc: Annotated[
        str, typer.Option(help="The PLC's address. The default is for `station plc simulate`.")
    ] = "127.0.0.1",
    model: Annotated[Path | None, typer.Option(help="A bundle. Without one, slabs are collected for grading.")] = None,
    grades: Annotated[str, typer.Option(help="Without a model: the grades' names, with commas between.")] = "A,B,C",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The console's port.")] = 8080,
    state_dir: Annotated[Path | None, typer.Option(help="The station's own folder.")] = None,
    incoming: Annotated[Path | None, typer.Option(help="For a folder camera: the folder.")] = None,
    backups: Annotated[Path | None, typer.Option(help="The folder for backups.")] = None,
) -> None:
    """Write a configuration in which every key is explained."""
    from station.commissioning.first_file import write_first_file

    settings: dict[str, dict[str, Any]] = {"[console]": {"port": port}}
    if state_dir:
        settings["[line]"] = {"state_dir": state_dir.absolute()}
    if incoming and camera == "folder":
        settings["[camera]"] = {"path": incoming.absolute()}
    if backups:
        settings["[backup]"] = {"folder": backups.absolute()}
    write_first_file(config, camera, plc, model, [name.strip() for name in grades.split(",")], settings)
    out.print(
        f"Wrote {config}. Edit [camera], [plc] and [products.1], then run `station check --config {config}`.",
        soft_wrap=True,
    )


@commands.command()
def check(config: ConfigFile, json: Json = False) -> None:
    """Test the configuration, camera, models, PLC, disk and budget. It never moves a gate."""
    from station.commissioning.checkup import Checkup, Finding
    from station.config import Config, read_toml
    from station.errors import InputError

    findings = []

    def report(finding: Finding) -> None:
        findings.append(finding)
        if not json:
            line = f"{finding.level:<8} {finding.step:<14} {finding.says}"
            out.print(line.replace("\n", "\n" + " " * 24), soft_wrap=True, style=_STYLES.get(finding.level))

    try:
        settings = read_toml(config, Config)
    except InputError as error:
        if json:
            print_json({"ok": False, "steps": [asdict(Finding("configuration", "failed", str(error)))]})
        raise
    report(Finding("configuration", "ok", str(config)))
    for finding in Checkup(settings).findings():
        report(finding)
    failed = sum(finding.level == "failed" for finding in findings)
    if json:
        print_json({"ok": not failed, "steps": [asdict(finding) for finding in findings]})
    else:
        out.print(f"{failed} failed. Put that right, and check again." if failed else "The station can run.")
    if failed:
        raise typer.Exit(1)


@camera.command()
def snap(
    config: ConfigFile,
    folder: Annotated[Path, typer.Option("--out", help="The folder for the pictures.")] = Path("snap"),
    product: ProductOption = None,
    json: Json = False,
) -> None:
    """Save what the camera and the model see, with readings of exposure and sharpness."""
    from station.commissioning.viewing import save_views
    from station.config import Config, read_toml

    view = save_views(read_toml(config, Config), product, folder)
    if json:
        print_json(asdict(view))
        return
    out.print(f"From {view.source}:", *(f"  {file}" for file in view.files), sep="\n", soft_wrap=True)
    out.print(f"{'slab':<12}{view.slab}", soft_wrap=True)
    for name, value in view.readings.items():
        low, high = view.limits.get(name, (None, None))
        limits = " and ".join(
            f"{side} {limit:.3g}" for side, limit in (("above", low), ("below", high)) if limit is not None
        )
        out.print(f"{name:<12}{value:>8.3g}  {limits and f'the model wants it {limits}'}".rstrip())
    out.print(view.verdict, soft_wrap=True)


@camera.command()
def calibrate(
    config: ConfigFile,
    picture: Annotated[Path | None, typer.Option(help="A whole frame of the tile, in place of the camera.")] = None,
    json: Json = False,
) -> None:
    """Even out light and colour, from a plain white tile under the camera."""
    from station.commissioning.calibrating import calibrate as from_white_tile
    from station.config import Config, read_toml

    done = from_white_tile(read_toml(config, Config), picture)
    if json:
        print_json(asdict(done))
        return
    gains = ", ".join(f"{colour} {low:.2f} to {high:.2f}" for colour, (low, high) in done.gains.items())
    out.print(f"From {done.source}, wrote {done.file}.", f"Gains: {gains}.", sep="\n", soft_wrap=True)
    if done.line_to_add:
        out.print(f"To use it, add this under [camera] in {config}:", f"  {done.line_to_add}", sep="\n", soft_wrap=True)
    out.print("Then restart the station. A model that learned under other light needs retraining.", soft_wrap=True)
