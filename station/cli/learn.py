"""Commands that make, score and time models."""

import typer

commands = typer.Typer()
