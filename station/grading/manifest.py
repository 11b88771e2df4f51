"""A bundle's `model.toml`."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from station.config import GradeName, Table
from station.imaging.checks import Measure, Range
from station.imaging.prepare import Size, Step

FORMAT = 1
MIN_GRADES, MAX_GRADES = 2, 50
MIN_SIDE, MAX_SIDE = 32, 2048
RUN_KEY = "station.run"
"""The ONNX metadata key under which a member names the training run that made it."""

Scaling = Literal["0..255", "0..1", "-1..1", "imagenet", "caffe"]


def parse_size(text: object) -> Size:
    if isinstance(text, tuple):
        text = f"{text[0]}x{text[1]}"
    match = re.fullmatch(r"\s*(\d{1,5})\s*[xX×]\s*(\d{1,5})\s*", str(text))
    if not match or not all(MIN_SIDE <= int(side) <= MAX_SIDE for side in match.groups()):
        raise ValueError(f'write width and height like "512x256", each from {MIN_SIDE} to {MAX_SIDE}')
    return int(match[1]), int(match[2])


WrittenSize = Annotated[Size, BeforeValidator(parse_size), PlainSerializer(lambda size: f"{size[0]}x{size[1]}")]


def _inside_bundle(file: str) -> str:
    path = PurePosixPath(file)
    if path.is_absolute() or ".." in path.parts or "\\" in file or "\0" in file or not path.name:
        raise ValueError("leads outside the bundle; put the file in the bundle's folder and give its name")
    return file


class MemberEntry(Table):
    """One ONNX file, and the picture that it wants."""

    file: Annotated[str, AfterValidator(_inside_bundle)]
    size: WrittenSize
    layout: Literal["NCHW", "NHWC"]
    colours: Literal["RGB", "BGR"]
    scaling: Scaling
    output: Literal["probabilities", "logits"]
    steps: tuple[Step, ...] = ()

    @property
    def name(self) -> str:
        return PurePosixPath(self.file).stem


class Manifest(Table):
    format: int
    run: str | None = None
    recipe: str | None = None
    grades: tuple[GradeName, ...] = Field(min_length=MIN_GRADES, max_length=MAX_GRADES)
    """In the order of every member's outputs."""
    steps: tuple[Step, ...] = ()
    limits: dict[Measure, Range] = Field(default_factory=dict)
    members: tuple[MemberEntry, ...] = Field(min_length=1, max_length=32)

    @model_validator(mode="before")
    @classmethod
    def _known_format(cls, table: object) -> object:
        # Checked first: a newer file has keys that would otherwise be reported as misspelt.
        if isinstance(table, dict) and table.get("format", FORMAT) != FORMAT:
            raise ValueError(f"it has format {table['format']!r}, and this station reads {FORMAT}; upgrade the station")
        return table

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len(set(self.grades)) < len(self.grades):
            raise ValueError("grades: a name is listed twice")
        if len({member.name for member in self.members}) < len(self.members):
            raise ValueError("members: two files have the same name")
        return self
