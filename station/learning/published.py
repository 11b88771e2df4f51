"""What a recipe can say about the published networks. The defaults are DeepMarbleVision's values."""

from typing import Literal

from pydantic import Field

from station.config import Table
from station.imaging.prepare import Step

SMALL_CNN = "small-cnn"
TAPS: dict[str, tuple[str, ...]] = {
    "alexnet": ("conv5", "conv3", "conv4"),
    "resnet50": ("stage4", "stage3"),
    "densenet121": ("block3", "block2", "transition2"),
    SMALL_CNN: (),
}
"""The mid-level maps that each network's TCNN can join to the final one. The first is the published choice."""
WEIGHTS = {"resnet50": "resnet50.tv_in1k", "densenet121": "densenet121.tv_in1k"}
"""The timm names of the networks that have ImageNet weights."""
STAGES = 5
GENERATED, NO_TEXTURES = "generated", "none"
COPIES: tuple[tuple[Step, ...], ...] = ((), ("box-blur", "gaussian-blur"), ("box-blur", "gaussian-blur", "erode"))
"""A picture and its two filtered copies."""


class Published(Table):
    """A recipe with this table trains its members whole, dense heads included, as their papers do."""

    batch: int = Field(32, ge=2, le=1024)
    rate: float = Field(1e-4, gt=0, le=1)
    l2: float = Field(1e-5, ge=0, le=1)
    """The penalty on the squares of the dense layers' kernels and biases."""
    keep: Literal["best", "last"] = "best"
    """`best` sets slabs aside for validation, cuts the rate on a plateau, and keeps the most accurate epoch."""
    imagenet: bool = True
    """Whether a network that has ImageNet weights starts from them."""
    freeze: int = Field(0, ge=0, le=STAGES)
    """How many stages of a network that starts from ImageNet weights do not learn from the slabs."""
    textures: str = Field(GENERATED, min_length=1)
    """What to pretrain on: `generated`, `none`, or a folder with one subfolder a texture."""
    texture_epochs: int | None = Field(None, ge=1, le=1000)
    filtered_copies: bool = False

    def epochs_on_textures(self, epochs: int) -> int:
        """Where not given: ten, but no more than the `epochs` on slabs, so that a quick trial is quick."""
        return self.texture_epochs or min(10, epochs)
