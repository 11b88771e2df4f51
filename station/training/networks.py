"""The torch side of a member: a backbone cut off after its last tap, and the energy layer that pools the taps."""

import logging
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import timm
import torch
from torch import Tensor, nn

from station.errors import InputError
from station.grading.pixels import SCALINGS
from station.learning.recipe import SCRATCH, MemberRecipe

# The hub advises every download to sign in, and timm warns about the weights of the layers that are cut off.
for _library in ("huggingface_hub", "timm"):
    logging.getLogger(_library).setLevel(logging.ERROR)


class Scratch(nn.Module):
    """A very small network with no pretrained weights. Each stage halves the picture."""

    def __init__(self, taps: Sequence[int]) -> None:
        super().__init__()
        widths = (3, 16, 16, 24, 32, 48)[: taps[-1] + 2]
        self.taps = taps
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU())
            for before, after in pairwise(widths)
        )

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps = [pixels]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return [maps[tap + 1] for tap in self.taps]


class Pixels(nn.Module):
    """The camera's bytes (NHWC, BGR) as ImageNet networks want them (NCHW, RGB, standardised)."""

    mean: Tensor
    gain: Tensor

    def __init__(self) -> None:
        super().__init__()
        mean, spread = (torch.tensor(rgb).view(1, 3, 1, 1) for rgb in SCALINGS["imagenet"])
        self.register_buffer("mean", mean)
        self.register_buffer("gain", 1 / spread)

    def forward(self, picture: Tensor) -> Tensor:
        return (picture.permute(0, 3, 1, 2)[:, [2, 1, 0]].float() - self.mean) * self.gain


class Texture(nn.Module):
    """Picture to features."""

    def __init__(self, member: MemberRecipe) -> None:
        super().__init__()
        self.pixels = Pixels()
        self.backbone = Scratch(member.taps) if member.network == SCRATCH else _pretrained(member)
        self.eval()

    def forward(self, picture: Tensor) -> Tensor:
        return torch.cat([figure for maps in self.backbone(self.pixels(picture)) for figure in _energy(maps)], 1)


def _energy(maps: Tensor) -> list[Tensor]:
    """Each channel's mean, as in a TCNN; its spread and peak, which catch one crack; and its spread from row to row."""
    rows = maps.mean(3)
    mean = rows.mean(2)

    def spread(power: Tensor) -> Tensor:
        return (power - mean * mean).clamp(min=1e-6).sqrt()

    power = nn.functional.adaptive_avg_pool2d(maps * maps, 1).flatten(1)
    return [mean, spread(power), maps.amax((2, 3)), spread((rows * rows).mean(2))]


def _pretrained(member: MemberRecipe) -> nn.Module:
    if not timm.is_model(member.network):
        raise InputError(f"timm has no network {member.network}. Correct the recipe: resnet18.a1_in1k is one.")
    # A transformer is built for one size, and its taps are its blocks.
    sized = getattr(timm.get_pretrained_cfg(member.network.partition(".")[0]), "fixed_input_size", False)
    size = {"img_size": member.size[::-1]} if sized else {}
    return timm_network(member.network, pretrained=True, features_only=True, out_indices=member.taps, **size)


def timm_network(name: str, **options: Any) -> nn.Module:
    try:
        return timm.create_model(name, **options)
    except Exception as error:  # The hub, its HTTP client and timm each raise their own kinds.
        if "out_indices" in options and isinstance(error, IndexError | AssertionError):
            raise InputError(f"{name} has no stage {options['out_indices'][-1]}. Lower the recipe's taps.") from None
        raise InputError(
            f"Cannot load {name}. Its weights are downloaded from huggingface.co once: check the connection, "
            f"and the recipe.\n  {error}"
        ) from None
