"""The settings that a person gives where the pictures cannot decide."""

import csv
import io
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from station.errors import InputError
from station.grading.manifest import Colours, Layout, Output, Pose, Scaling, parse_size
from station.imaging.prepare import Step

Flags = dict[str, Any]
"""One file's given settings, by their key in a member's entry. `scores` names the graph's output to read."""

CHOICES: dict[str, tuple[str, ...]] = {
    "layout": get_args(Layout),
    "pose": get_args(Pose),
    "colours": get_args(Colours),
    "scaling": get_args(Scaling),
    "output": get_args(Output),
}


def read_flags(given: Mapping[str, Sequence[str]], files: Sequence[Path], grades: tuple[str, ...]) -> list[Flags]:
    """A value holds for every file, unless it is written FILE=VALUE, which then counts for more."""
    shared: Flags = {}
    own: dict[Path, Flags] = {file: {} for file in files}
    for setting, texts in given.items():
        for text in texts:
            name, equals, rest = text.partition("=")
            file = next((file for file in files if equals and name in (str(file), file.name, file.stem)), None)
            flags = shared if file is None else own[file]
            try:
                value = _parse(setting, text if file is None else rest, grades)
            except ValueError as error:
                if equals and file is None:
                    raise InputError(f"--{setting} {text}: {name} is not among the files. Correct its name.") from None
                raise InputError(f"--{setting} {text}: {error}.") from None
            if flags.setdefault(setting, value) != value:
                raise InputError(f"--{setting} is given twice. To set it for one file, write --{setting} FILE=VALUE.")
    return [shared | own[file] for file in files]


def read_steps(names: Sequence[str]) -> tuple[Step, ...]:
    known: dict[str, Step] = {step: step for step in get_args(Step)}
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"--step {unknown[0]}: give one of {', '.join(known)}.")
    return tuple(known[name] for name in names)


def written(setting: str, value: Any) -> str:
    """A value as its flag takes it."""
    if setting == "size":
        return f"{value[0]}x{value[1]}"
    if setting == "order":
        row = io.StringIO()
        csv.writer(row, lineterminator="").writerow(value)
        return row.getvalue()
    return str(value)


def as_flag(setting: str, value: str, file: Path | None = None) -> str:
    return f"--{setting} {shlex.quote(value if file is None else f'{file.name}={value}')}"


def _parse(setting: str, text: str, grades: tuple[str, ...]) -> object:
    if setting == "size":
        return parse_size(text)
    if setting == "order":
        order = tuple(
            cell.strip() for row in csv.reader(unicodedata.normalize("NFC", text).splitlines()) for cell in row
        )
        if sorted(order) != sorted(grades):
            raise ValueError(f"list each of {written(setting, grades)} once, in the order of the model's outputs")
        return order
    if setting not in CHOICES:
        return text
    for choice in CHOICES[setting]:
        if choice.casefold() == text.casefold():
            return choice
    raise ValueError(f"give one of {', '.join(CHOICES[setting])}")
