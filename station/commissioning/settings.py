"""The configuration's keys as the code defines them, for the manual and for a new file."""

import ast
import inspect
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import tomlkit

from station import config
from station.config import Table

CAMERAS: dict[str, type[Table]] = {
    get_args(kind.model_fields["kind"].annotation)[0]: kind for kind in get_args(get_args(config.CameraSettings)[0])
}
TABLES: dict[str, type[Table]] = {
    "[plc]": config.PlcSettings,
    "[line]": config.LineSettings,
    "[products.1]": config.Product,
    "[console]": config.ConsoleSettings,
    "[records]": config.RecordSettings,
    "[backup]": config.BackupSettings,
    "[models]": config.ModelSettings,
    "[[shifts]]": config.Shift,
}


@dataclass(frozen=True)
class Setting:
    key: str
    text: str
    default: str | None  # As TOML.
    required: bool
    allowed: str


def settings_of(table: type[Table]) -> Iterator[Setting]:
    own_first = sorted(table.model_fields.items(), key=lambda item: item[0] not in table.__annotations__)
    for key, field in sorted(own_first, key=lambda item: not item[1].is_required()):
        text = next(texts[key] for parent in table.__mro__ if key in (texts := _docstrings().get(parent.__name__, {})))
        bounds = {name: getattr(rule, name) for rule in field.metadata for name in ("ge", "le") if hasattr(rule, name)}
        allowed = f"{bounds['ge']} to {bounds['le']}" if len(bounds) == 2 else ""
        if get_origin(field.annotation) is Literal:
            allowed = ", ".join(map(_toml, get_args(field.annotation)))
        default = None if field.is_required() or field.default is None else _toml(field.default)
        yield Setting(key, text, default, field.is_required(), allowed)


def commented_file(chosen: Mapping[str, Mapping[str, Any]]) -> str:
    """The chosen values by table, and every other key as a comment."""
    lines = ["# Remove the # before a key to change it, then run `station check`. Paths start from this file's folder."]
    for title, table in ({"[camera]": CAMERAS[chosen["[camera]"]["kind"]]} | TABLES).items():
        values = chosen.get(title, {})
        lines += ["", f"# {title}" if title.startswith("[[") else title]
        for setting in settings_of(table):
            choices = f" One of {setting.allowed}." if "," in setting.allowed else ""
            lines.append(f"## {setting.text.replace('`', '')}{choices}")
            if setting.key in values:
                lines.append(f"{setting.key} = {_toml(values[setting.key])}")
            else:
                lines.append(f"# {setting.key} = {setting.default or ''}".rstrip())
    return "\n".join(lines) + "\n"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table.as_string()
    plain: Any = str(value) if isinstance(value, Path) else value
    return str(tomlkit.item(plain).as_string())


@cache
def _docstrings() -> dict[str, dict[str, str]]:
    """pydantic could read them, but would take a fifth of a second over it at every start."""
    return {
        table.name: {
            ast.unparse(key.target): " ".join(str(ast.literal_eval(text.value)).split())
            for key, text in itertools.pairwise(table.body)
            if isinstance(key, ast.AnnAssign) and isinstance(text, ast.Expr)
        }
        for table in ast.parse(inspect.getsource(config)).body
        if isinstance(table, ast.ClassDef)
    }
