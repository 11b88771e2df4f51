"""A bundle's `model.toml`."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, model_validator

from station.config import GradeName, Table
from station.grading.onnx_file import stays_inside
from station.imaging.checks import Measure, Range
from station.imaging.prepare import Size, Step

FORMAT = 1
MIN_GRADES, MAX_GRADES = 2, 50
MIN_SIDE, MAX_SIDE = 32, 2048
RUN_KEY = "station.run"
"""The ONNX metadata key under which a member names the training run that made it."""

Layout = Literal["NCHW", "NHWC"]
Colours = Literal["RGB", "BGR"]
Scaling = Literal["0..255", "0..1", "-1..1", "imagenet", "caffe"]
Output = Literal["probabilities", "logits"]
Pose = Literal["lying", "upright"]


def parse_size(text: object) -> Size:
    if isinstance(text, tuple):
        text = f"{text[0]}x{text[1]}"
    match = re.fullmatch(r"\s*(\d{1,5})\s*[xX×]\s*(\d{1,5})\s*", str(text))
    if not match or not all(MIN_SIDE <= int(side) <= MAX_SIDE for side in match.groups()):
        raise ValueError(f'write width and height like "512x256", each from {MIN_SIDE} to {MAX_SIDE}')
    return int(match[1]), int(match[2])


WrittenSize = Annotated[Size, BeforeValidator(parse_size), PlainSerializer(lambda size: f"{size[0]}x{size[1]}")]


def _inside_bundle(file: str) -> str:
    if not stays_inside(file):
        raise ValueError("leads outside the bundle; put the file in the bundle's folder and give its name")
    return file


class MemberEntry(Table):
    """One ONNX file, and the picture that it wants."""

    file: Annotated[str, AfterValidator(_inside_bundle)]
    size: WrittenSize
    layout: Layout
    colours: Colours
    scaling: Scaling
    output: Output
    steps: tuple[Step, ...] = ()
    pose: Pose | None = None
    """How the slab is shown to it. Lying, as preparation leaves it, where this is not given."""
    order: tuple[GradeName, ...] | None = None
    """The grades in the order of its outputs, where that is not the bundle's order."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.file).stem


class Manifest(Table):
    format: int
    run: str | None = None
    recipe: str | None = None
    optimised_from: str | None = None
    """The hash of the model that `station model optimise` made this one from."""
    grades: tuple[GradeName, ...] = Field(min_length=MIN_GRADES, max_length=MAX_GRADES)
    """In the order of the outputs of every member that has no `order` of its own."""
    ordered: tuple[GradeName, ...] | None = None
    """The grades from best to worst, where a mistake costs more the further off it is."""
    steps: tuple[Step, ...] = ()
    limits: dict[Measure, Range] = Field(default_factory=dict)
    members: tuple[MemberEntry, ...] = Field(min_length=1, max_length=32)

    @model_validator(mode="before")
    @classmethod
    def _known_format(cls, table: object) -> object:
        # Checked first: a newer file has keys that would otherwise be reported as misspelt.
        given = table.get("format", FORMAT) if isinstance(table, dict) else FORMAT
        if isinstance(given, int) and given > FORMAT:
            raise ValueError(
                f"it has format {given}, newer than the {FORMAT} that this station reads; upgrade the station"
            )
        if given != FORMAT:
            raise ValueError(f"format: no station writes {given!r}; set it to {FORMAT}")
        return table

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len(set(self.grades)) < len(self.grades):
            raise ValueError("grades: a name is listed twice")
        if len({member.name for member in self.members}) < len(self.members):
            raise ValueError("members: two files have the same name")
        if self.ordered is not None and sorted(self.ordered) != sorted(self.grades):
            raise ValueError(f"ordered: list each of {', '.join(self.grades)} once")
        for member in self.members:
            if member.order is not None and sorted(member.order) != sorted(self.grades):
                raise ValueError(f"members: the order of {member.file} must list each of {', '.join(self.grades)} once")
        return self
