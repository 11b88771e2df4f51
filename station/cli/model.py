"""`station model`: the commands that bring models in and change them."""

import typer

commands = typer.Typer(help="Import, check and change models.", no_args_is_help=True)
