"""The manual's reference tables, made from the code. `make docs` writes them between the pages' markers."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import get_type_hints

from station.alarms import Alarm
from station.commissioning.settings import CAMERAS, TABLES, settings_of
from station.config import PlcSettings, Table
from station.plc.registers import PlcBlock, StationBlock, encode

Cells = Mapping[str, object]


def registers(plc: PlcSettings) -> Iterator[Cells]:
    blocks = (("PLC", PlcBlock(), plc.read_address), ("station", StationBlock(), plc.write_address))
    # Five digits end at 49999, and a list that mixed five and six would be misread.
    base = 40001 if max(first + len(encode(block)) for _, block, first in blocks) <= 9999 else 400001
    for writer, block, first in blocks:
        for address, (name, meaning) in enumerate(_words(block), first):
            yield {"address": address, "4xxxx": base + address, "written by": writer, "name": name, "meaning": meaning}


def markdown(rows: Iterable[Cells]) -> str:
    first, *_ = rows = list(rows)
    lines = (first.keys(), ["---"] * len(first), *(row.values() for row in rows))
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def with_tables(page: str) -> str:
    """The page with a fresh table between each `<!-- table: NAME -->` and the next `<!-- end -->`."""
    tables: dict[str, Iterable[Cells]] = {
        "plc-block": _block(PlcBlock()),
        "station-block": _block(StationBlock()),
        "alarms": (
            {
                "code": alarm.code,
                "gravity": alarm.gravity.name.lower(),
                "cause": alarm.cause,
                "next action": alarm.action,
            }
            for alarm in sorted(Alarm, key=lambda alarm: alarm.code)
        ),
        **{name: _keys(table) for name, table in (CAMERAS | TABLES).items()},
    }
    marked = r"(<!-- table: (\S+) -->\n).*?(<!-- end -->)"
    return re.sub(marked, lambda found: found[1] + markdown(tables[found[2]]) + found[3], page, flags=re.DOTALL)


def _words(block: PlcBlock | StationBlock) -> list[tuple[str, str]]:
    fields = [(name, hint.__metadata__[0]) for name, hint in get_type_hints(type(block), include_extras=True).items()]
    return [("magic", f"always {encode(block)[0]}"), *fields, ("check", f"check word over words 0 to {len(fields)}")]


def _block(block: PlcBlock | StationBlock) -> Iterator[Cells]:
    return (
        {"word": word, "name": f"`{name}`", "meaning": meaning} for word, (name, meaning) in enumerate(_words(block))
    )


def _keys(table: type[Table]) -> Iterator[Cells]:
    for setting in settings_of(table):
        default = "required" if setting.required else f"`{setting.default}`" if setting.default else ""
        yield {"key": f"`{setting.key}`", "default": default, "values": setting.allowed, "meaning": setting.text}


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(with_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
