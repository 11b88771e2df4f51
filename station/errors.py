"""The error that a person can put right."""

from pydantic import ValidationError


class InputError(Exception):
    """Wrong input. The message names the cause and the next action; commands print it alone and exit with 2."""


def explain(error: ValidationError) -> str:
    """One line for each wrong key of a TOML file."""
    plain = {"extra_forbidden": "unknown key; check its spelling", "missing": "missing; add it"}
    lines = []
    for fault in error.errors():
        parts = list(fault["loc"])
        if parts[:1] == ["camera"]:
            del parts[1:2]  # pydantic puts the camera's kind there, which is no key of the file.
        key = ".".join(map(str, parts))
        words = plain.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        lines.append(f"  {key}: {words}" if key else f"  {words}")
    return "\n".join(lines)
