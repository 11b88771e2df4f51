"""A recipe says which members to make. It is a TOML file; the shipped ones are in `models/recipes`."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from station import SHIPPED
from station.config import Table, read_toml
from station.errors import InputError
from station.grading.manifest import MemberEntry, WrittenSize, parse_size
from station.imaging.prepare import SIZE, Step

SCRATCH = "scratch"
"""The network that has no pretrained weights."""
MAX_EPOCHS = 1000


class MemberRecipe(Table):
    name: str = Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,59}$")
    network: str = Field(pattern=r"^[\w.-]+$")
    """A timm name, or `scratch`."""
    taps: tuple[int, ...] = Field(min_length=1)
    """The stages whose feature maps are pooled. The network is cut off after the last."""
    size: WrittenSize
    steps: tuple[Step, ...] = ()
    int8: bool = False
    """Whether INT8 may be used, where it proves faithful and quicker."""

    @model_validator(mode="after")
    def _taps_in_order(self) -> Self:
        if list(self.taps) != sorted(set(self.taps) & set(range(5))):
            raise ValueError("taps must be stages from 0 to 4, in rising order")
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
    epochs: int = Field(0, ge=0, le=MAX_EPOCHS)
    """With none, the networks stay as pretrained and only their heads are fitted."""
    ridge: float = Field(1.0, ge=0.001)
    unfamiliar_share: float = Field(0.01, ge=0, le=0.5)
    """The share of good, unseen slabs that lies beyond the edge of familiar stone."""
    unfamiliar_margin: float = Field(1.0, ge=1)
    """How many times further out than that edge a slab is refused."""
    reference_size: WrittenSize = SIZE
    members: tuple[MemberRecipe, ...] = Field(min_length=1, max_length=32)

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        if len({member.name for member in self.members}) < len(self.members):
            raise ValueError("members: two have the same name")
        return self


def load_recipe(name: str, size: str | None = None, epochs: int | None = None) -> Recipe:
    """A shipped recipe by name, or a file. `size` and `epochs` come from the command line and override it."""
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
    recipe = recipe.model_copy(update=changes)
    if recipe.epochs == 0 and any(member.network == SCRATCH for member in recipe.members):
        raise InputError(f"The recipe {name} has a network that starts from scratch. Give it at least one epoch.")
    return recipe
