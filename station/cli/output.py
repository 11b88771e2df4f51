"""What all commands share: the `--json` option and the two consoles."""

import json
from typing import Annotated

import typer
from rich.console import Console

Json = Annotated[bool, typer.Option("--json", help="Print JSON alone on standard output.")]

# Grade and file names are users' text, so brackets and colons in them must not be read as markup.
out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False), flush=True)
