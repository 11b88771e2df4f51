"""The register tables of docs/plc.md. `python -m station.plc.tables docs/plc.md` brings the page up to date."""

import re
import sys
from pathlib import Path
from typing import get_type_hints

from station.plc.registers import PlcBlock, StationBlock, encode

BLOCKS: dict[str, PlcBlock | StationBlock] = {"plc-block": PlcBlock(), "station-block": StationBlock()}


def register_table(block: PlcBlock | StationBlock) -> str:
    """The layout of this kind of block, in Markdown."""
    fields = [(name, hint.__metadata__[0]) for name, hint in get_type_hints(type(block), include_extras=True).items()]
    words = [("magic", f"always {encode(block)[0]}"), *fields, ("check", f"check word over words 0 to {len(fields)}")]
    rows = (f"| {number} | `{name}` | {meaning} |\n" for number, (name, meaning) in enumerate(words))
    return "| word | name | meaning |\n| --- | --- | --- |\n" + "".join(rows)


def with_tables(page: str) -> str:
    """The page with a fresh table between each pair of markers."""
    marked = rf"(<!-- table: ({'|'.join(BLOCKS)}) -->\n).*?(<!-- end -->)"
    return re.sub(marked, lambda found: found[1] + register_table(BLOCKS[found[2]]) + found[3], page, flags=re.DOTALL)


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        path.write_text(with_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
