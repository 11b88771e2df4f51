"""`station backup` and `station restore`."""

from pathlib import Path
from typing import Annotated

import typer

from station.cli.line import ConfigFile
from station.cli.output import Json, err, out, print_json

commands = typer.Typer()


@commands.command()
def backup(
    config: ConfigFile,
    to: Annotated[Path | None, typer.Option(help="A folder, in place of the one under [backup].")] = None,
    json: Json = False,
) -> None:
    """Save all that a spare PC needs in one file. The line may be running."""
    from station.commissioning.backup import back_up
    from station.config import Config, read_toml

    archive = back_up(config, read_toml(config, Config), to)
    size = archive.stat().st_size
    if json:
        print_json({"backup": str(archive), "bytes": size})
    else:
        out.print(f"Wrote {archive} ({size / 1e6:.1f} MB).", soft_wrap=True)


@commands.command()
def restore(
    archive: Annotated[Path, typer.Argument(metavar="BACKUP", help="A file that `station backup` wrote.")],
    config: Annotated[Path | None, typer.Option(help="Where its configuration goes, if not where it was.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: Json = False,
) -> None:
    """Put a backup back. What is in its way is renamed, not deleted."""
    from station.commissioning.restore import unpack

    with unpack(archive, config) as restoration:
        err.print("The backup goes to:", *(f"  {place}" for place in restoration.places), sep="\n", soft_wrap=True)
        if not yes:
            typer.confirm("Restore it?", abort=True, err=True)
        set_aside = restoration.carry_out()
    if json:
        restored = [str(place) for place in restoration.places]
        print_json(
            {"config": str(restoration.config_path), "restored": restored, "set_aside": list(map(str, set_aside))}
        )
        return
    for path in set_aside:
        out.print(f"What was there is now {path}.", soft_wrap=True)
    out.print(f"Restored. Now run `station check --config {restoration.config_path}`.", soft_wrap=True)
