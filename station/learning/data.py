"""DATA: graded pictures, as a folder with one subfolder a grade or as a CSV."""

import csv
import io
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from station.errors import InputError
from station.imaging.pictures import SUFFIXES, find_pictures
from station.learning.groups import Numbers

MAX_CSV_BYTES = 100_000_000
_MAX_DEPTH = 100
_SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Slab:
    path: Path
    grade: str
    columns: dict[str, str] = field(default_factory=dict)
    """Its row of the CSV, by lower-case heading."""


@dataclass(frozen=True)
class Data:
    source: Path
    slabs: tuple[Slab, ...]

    @property
    def grades(self) -> tuple[str, ...]:
        return tuple(sorted({slab.grade for slab in self.slabs}))

    @property
    def labels(self) -> Numbers:
        """Each slab's place in `grades`."""
        places = {grade: place for place, grade in enumerate(self.grades)}
        return np.array([places[slab.grade] for slab in self.slabs], np.intp)

    @property
    def counts(self) -> Counter[str]:
        return Counter(slab.grade for slab in self.slabs)

    @property
    def paths(self) -> list[Path]:
        return [slab.path for slab in self.slabs]

    @property
    def group_names(self) -> list[str]:
        """Empty for a slab whose group is not given."""
        return [slab.columns.get("group", "") for slab in self.slabs]

    def column(self, heading: str) -> list[str]:
        """A column that must be filled in for every slab."""
        key, headings = _heading(heading), self.slabs[0].columns
        if key not in headings:
            found = f"Its columns are {', '.join(headings)}." if headings else "Give a CSV that has one."
            raise InputError(f"{self.source} has no column {heading}. {found}")
        for slab in self.slabs:
            if not slab.columns[key]:
                raise InputError(f"{self.source} has no {heading} for {slab.path.name}. Fill it in.")
        return [slab.columns[key] for slab in self.slabs]


def read_data(path: Path) -> Data:
    """List the slabs. The pictures must exist, but are not opened."""
    try:
        slabs = tuple(_from_folder(path) if path.is_dir() else _from_csv(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if not slabs:
        raise InputError(
            f"{path} has no graded pictures. Give a folder with one subfolder of pictures ({', '.join(SUFFIXES)}) "
            "for each grade, or a CSV with the columns path and grade."
        )
    data = Data(path, slabs)
    spellings: dict[str, str] = {}
    for grade in data.grades:
        if (other := spellings.setdefault(grade.casefold(), grade)) != grade:
            raise InputError(f'{path} has both "{other}" and "{grade}" as grades. Spell each grade in one way.')
    return data


def _from_folder(folder: Path) -> Iterator[Slab]:
    for subfolder in sorted(folder.iterdir()):
        if subfolder.is_dir() and not subfolder.name.startswith("."):
            yield from (Slab(picture, _composed(subfolder.name)) for picture in find_pictures(subfolder))


def _from_csv(path: Path) -> Iterator[Slab]:
    listings: dict[Path, dict[str, list[Path]]] = {}
    for line, columns in _rows(path):
        for heading in ("path", "grade"):
            if not columns[heading]:
                raise InputError(f"{path}, line {line}: the {heading} is empty. Fill it in, or delete the row.")
        picture = _as_spelt_on_disk(path.parent / columns["path"].replace("\\", "/"), listings)
        if not picture.is_file():
            raise InputError(
                f"{path}, line {line}: there is no file {picture}. Correct the path; it starts from the CSV's folder."
            )
        yield Slab(picture, _composed(columns["grade"]), columns)


def _as_spelt_on_disk(path: Path, listings: dict[Path, dict[str, list[Path]]]) -> Path:
    """Windows ignores case, and macOS stores an accent apart from its letter, so their lists differ from the files."""
    if os.path.lexists(path) or len(path.parts) > _MAX_DEPTH:
        return path
    folder = _as_spelt_on_disk(path.parent, listings)
    if folder not in listings:
        listings[folder] = defaultdict(list)
        for entry in folder.iterdir() if folder.is_dir() else ():
            listings[folder][_composed(entry.name).casefold()].append(entry)
    alike = listings[folder].get(_composed(path.name).casefold(), [])
    return alike[0] if len(alike) == 1 else folder / path.name


def _rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Line number and cells of each filled row. The header is the first line that names `path` and `grade`."""
    if path.stat().st_size > MAX_CSV_BYTES:
        raise InputError(
            f"{path} is larger than {MAX_CSV_BYTES // 10**6} MB, which no list of slabs is. Check the path."
        )
    try:
        lines = io.StringIO(path.read_text(encoding="utf-8-sig"))
        above, separator, headings = _find_header(path, lines)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        for row in reader:
            cells = [cell.strip() for cell in row] + [""] * len(headings)
            if any(cells[len(headings) :]):
                raise InputError(
                    f"{path}, line {above + reader.line_num}: there are more cells than headings. "
                    f"Put quotes around a value that holds {separator!r}."
                )
            if any(cells):
                yield above + reader.line_num, {name: cell for name, cell in zip(headings, cells, strict=False) if name}
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. In Excel, save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise InputError(f"{path} is not a valid CSV: {error}. Check its quotation marks.") from None


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            headings = [_heading(cell) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
            if "path" in headings and "grade" in headings:
                if twice := [name for name, count in Counter(headings).items() if name and count > 1]:
                    raise InputError(f"{path}, line {number}: two columns are named {twice[0]}. Rename one.")
                return number, separator, headings
    raise InputError(f"{path} has no header with the columns path and grade. Add one above the rows.")


def _heading(cell: str) -> str:
    return cell.strip().casefold()


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
