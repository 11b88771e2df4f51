"""Commands for a real line."""

from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

ConfigFile = Annotated[Path, typer.Option("--config", help="The station's TOML file.")]


@commands.command()
def run(config: ConfigFile) -> None:
    """Grade slabs until SIGTERM or Ctrl-C."""
    from station.config import Config, read_toml

    settings = read_toml(config, Config)
    from station.line.service import serve

    serve(settings, config_file=config.absolute())
