"""`station user`: who may use the console."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from station.cli.line import ConfigFile
from station.cli.output import Json, err, out, print_json

if TYPE_CHECKING:
    from station.records.users import Users

commands = typer.Typer(help="Add and remove the console's users.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The user's name.")]


@commands.command()
def add(
    name: Name,
    config: ConfigFile,
    role: Annotated[Literal["viewer", "operator", "engineer"], typer.Option(help="What they may do.")] = "operator",
) -> None:
    """Add a user. It asks for the password, or reads it from a pipe."""
    from station.records.changes import USER_ADDED

    with _changing(config, USER_ADDED, name=name, role=role) as users:
        user = users.add(name, role, _new_password())
    out.print(f"Added {user.name} as {role}.")


@commands.command("list")
def list_users(config: ConfigFile, json: Json = False) -> None:
    """List the users and their roles."""
    from station.records.users import Users

    users = Users(_state_dir(config)).all()
    for user in users:
        if json:
            print_json(vars(user))
        else:
            out.print(f"{user.role:9} {user.name}")
    if not users:
        err.print("There is no user yet. Add one with `station user add NAME`.")


@commands.command()
def remove(name: Name, config: ConfigFile) -> None:
    """Remove a user, and sign them out everywhere. Their changes stay on record."""
    from station.records.changes import USER_REMOVED

    with _changing(config, USER_REMOVED, name=name) as users:
        users.remove(name)
    out.print(f"Removed {name}.")


@commands.command()
def password(name: Name, config: ConfigFile) -> None:
    """Change a user's password. That ends their sessions and their API token."""
    from station.records.changes import PASSWORD_CHANGED

    with _changing(config, PASSWORD_CHANGED, name=name) as users:
        users.set_password(name, _new_password())
    out.print(f"Changed the password of {name}.")


@commands.command()
def token(name: Name, config: ConfigFile) -> None:
    """Print a new API token for a user. It replaces their last one."""
    from station.records.changes import TOKEN_MADE

    with _changing(config, TOKEN_MADE, name=name) as users:
        secret = users.open_session(name, None)
    print(secret)


@contextmanager
def _changing(config: Path, what: str, **facts: str) -> Iterator[Users]:
    from station.control.changes import user_name
    from station.records.changes import record_change
    from station.records.users import Users

    state_dir = _state_dir(config)
    yield Users(state_dir)
    record_change(state_dir, f"{os.environ.get('SUDO_USER') or user_name(os.getuid())} (shell)", what, **facts)


def _state_dir(config: Path) -> Path:
    from station.config import Config, read_toml

    return read_toml(config, Config).line.state_dir


def _new_password() -> str:
    """Never an argument, which other users of the PC and the shell's history would see."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.buffer.readline(4096).decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
