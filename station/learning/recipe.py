"""A recipe says which members to make. It is a TOML file; the shipped ones are in `models/recipes`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from station import SHIPPED
from station.config import GradeName, Table, read_toml
from station.errors import InputError
from station.grading.manifest import MemberEntry, WrittenSize, parse_size
from station.imaging.prepare import SIZE, Step
from station.learning.published import GENERATED, NO_TEXTURES, TAPS, Published

SCRATCH = "scratch"
"""The network that has no pretrained weights."""
MAX_EPOCHS = 1000
MAX_SEED = 2**31 - 1


def _file_stem(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", name):
        raise ValueError("it names a file, so use up to 60 of a-z, 0-9, - and _, beginning with a letter or digit")
    return name


class MemberRecipe(Table):
    name: Annotated[str, AfterValidator(_file_stem)]
    network: str = Field(pattern=r"^[\w.-]+$")
    """A timm name or `scratch`; in a published recipe, one of the published networks."""
    taps: tuple[int, ...] = ()
    """The stages whose feature maps are pooled. The network is cut off after the last."""
    tap: str | None = None
    """In a published recipe, the mid-level map that makes the network a TCNN."""
    size: WrittenSize
    steps: tuple[Step, ...] = ()
    int8: bool = False
    """Whether INT8 may be used, where it proves faithful and quicker."""

    @model_validator(mode="after")
    def _taps_in_order(self) -> Self:
        last = 4 if self.network == SCRATCH else 47
        if list(self.taps) != sorted(set(self.taps) & set(range(last + 1))):
            raise ValueError(f"taps must be stages from 0 to {last}, in rising order")
        return self

    @property
    def entry(self) -> MemberEntry:
        """Our members take the frame's own bytes: scaling inside the graph is far quicker than in numpy."""
        return MemberEntry(
            file=f"{self.name}.onnx",
            size=self.size,
            layout="NHWC",
            colours="BGR",
            scaling="0..255",
            output="probabilities",
            steps=self.steps,
        )


class Recipe(Table):
    name: str = ""
    steps: tuple[Step, ...] = ()
    ordered: tuple[GradeName, ...] | None = None
    """The grades from best to worst, where a mistake costs more the further off it is."""
    epochs: int = Field(0, ge=0, le=MAX_EPOCHS)
    """With none, the networks stay as pretrained and only their heads are fitted."""
    seed: int = Field(0, ge=0, le=MAX_SEED)
    published: Published | None = None
    ridge: float = Field(1.0, ge=0.001)
    unfamiliar_share: float = Field(0.01, ge=0, le=0.5)
    """The share of good, unseen slabs that lies beyond the edge of familiar stone."""
    unfamiliar_margin: float = Field(1.0, ge=1)
    """How many times further out than that edge a slab is refused."""
    reference_size: WrittenSize = SIZE
    members: tuple[MemberRecipe, ...] = Field(min_length=1, max_length=32)

    def for_grades(self, grades: Sequence[str], ordered: str | None = None) -> Self:
        """Refuse an order that is not of these grades. `ordered` comes from the command line and overrides it."""
        order = self.ordered if ordered is None else tuple(grade.strip() for grade in ordered.split(","))
        if order is not None and sorted(order) != sorted(grades):
            raise InputError(
                f"The order {','.join(order)} does not fit the pictures. List each of {', '.join(grades)} once, "
                "from best to worst."
            )
        return self.model_copy(update={"ordered": order})

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len({member.name for member in self.members}) < len(self.members):
            raise ValueError("members: two have the same name")
        return self

    @model_validator(mode="after")
    def _members_of_one_kind(self) -> Self:
        for member in self.members:
            if self.published is None:
                if member.tap or not member.taps:
                    raise ValueError(f"members: {member.name} needs taps; tap goes with a [published] table")
            elif member.network not in TAPS:
                raise ValueError(f"members: {member.network} is not a published network; give {', '.join(TAPS)}")
            elif member.taps or member.tap not in (None, *TAPS[member.network]):
                choice = " or ".join(f'tap = "{tap}"' for tap in TAPS[member.network]) or "no tap"
                raise ValueError(f"members: {member.network} takes {choice}")
        return self


def load_recipe(
    name: str,
    size: str | None = None,
    epochs: int | None = None,
    *,
    seed: int | None = None,
    freeze: int | None = None,
    textures: str | None = None,
    texture_epochs: int | None = None,
    filtered_copies: bool | None = None,
) -> Recipe:
    """A shipped recipe by name, or a file. The other arguments come from the command line and override it."""
    shipped = {path.stem: path for path in sorted((SHIPPED / "recipes").glob("*.toml"))}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"There is no recipe {name}. Give one of {', '.join(shipped)}, or the path of a TOML file.")
    recipe = read_toml(path, Recipe)
    changes: dict[str, object] = {"name": recipe.name or path.stem}
    if size is not None:
        try:
            changes["members"] = tuple(one.model_copy(update={"size": parse_size(size)}) for one in recipe.members)
        except ValueError as error:
            raise InputError(f"--size {size} is not a size: {error}.") from None
    if epochs is not None:
        if not 0 <= epochs <= MAX_EPOCHS:
            raise InputError(f"--epochs {epochs} is out of range. Give a number from 0 to {MAX_EPOCHS}.")
        changes["epochs"] = epochs
    if seed is not None:
        if not 0 <= seed <= MAX_SEED:
            raise InputError(f"--seed {seed} is out of range. Give a number from 0 to {MAX_SEED}.")
        changes["seed"] = seed
    changes["published"] = _overridden(
        recipe, path, freeze=freeze, textures=textures, texture_epochs=texture_epochs, filtered_copies=filtered_copies
    )
    recipe = recipe.model_copy(update=changes)
    if recipe.epochs == 0 and recipe.published:
        raise InputError(f"The recipe {name} trains its networks' dense layers. Give it at least one epoch.")
    if recipe.epochs == 0 and any(member.network == SCRATCH for member in recipe.members):
        raise InputError(f"The recipe {name} has a network that starts from scratch. Give it at least one epoch.")
    return recipe


def _overridden(recipe: Recipe, path: Path, **options: object) -> Published | None:
    given = {key: value for key, value in options.items() if value is not None}
    if recipe.published is None:
        if given:
            raise InputError(f"{_option(next(iter(given)))} goes with a published recipe, such as e4. Leave it out.")
        return None
    table = recipe.published.model_dump()
    if table["textures"] not in (GENERATED, NO_TEXTURES):
        table["textures"] = str(path.parent / table["textures"])
    try:
        return Published.model_validate(table | given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{_option(str(fault['loc'][0]))} {fault['input']} is refused. {fault['msg']}.") from None


def _option(key: str) -> str:
    return f"--{key.replace('_', '-')}"
