"""Tables and pictures, as the templates beside this file show them."""

import base64
import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined

from station.imaging.pictures import Frame
from station.imaging.prepare import place
from station.learning.scores import percent
from station.records.spreadsheet import as_text

_THUMBNAIL = (512, 256)
type Row = dict[str, str | float | None]


@dataclass(frozen=True)
class Figure:
    """A slab's picture, with what is said about it."""

    picture: str
    title: str
    name: str


def embedded(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def thumbnail(frame: Frame) -> str:
    picture = place(frame).fitted(_THUMBNAIL)
    return embedded("jpeg", cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes())


def render(template: str, **values: object) -> str:
    pages = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0], "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = percent
    # A file name that is not UTF-8 must not keep the page from being written.
    return pages.get_template(template).render(values).encode(errors="replace").decode()


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    """For Excel: marked as UTF-8, and with no cell that it would run."""
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        table = csv.writer(file)
        table.writerow(rows[0])
        table.writerows(map(_cell, row.values()) for row in rows)


def _cell(value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        return as_text(value)
    return f"{value:.6g}" if isinstance(value, float) else value
