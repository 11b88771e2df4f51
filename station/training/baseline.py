"""DeepMarbleVision's E4 ensemble, as a yardstick for speed. Its weights are random, which does not change its time."""

import timm
import torch
from torch import Tensor, nn

from station.grading.member import PROBABILITIES
from station.imaging.prepare import SIZE
from station.training.export import to_onnx
from station.training.networks import Pixels

_DENSE = 4096


class Tcnn(nn.Module):
    """The mean of every channel of the last two stages, then two dense layers."""

    def __init__(self, network: str, features: int, grades: int) -> None:
        super().__init__()
        self.backbone = timm.create_model(network, features_only=True, out_indices=(3, 4))
        self.head = nn.Sequential(
            nn.Linear(features, _DENSE), nn.ReLU(), nn.Linear(_DENSE, _DENSE), nn.ReLU(), nn.Linear(_DENSE, grades)
        )

    def forward(self, pixels: Tensor) -> Tensor:
        energy = [nn.functional.adaptive_avg_pool2d(maps, 1).flatten(1) for maps in self.backbone(pixels)]
        return torch.softmax(self.head(torch.cat(energy, 1)), 1)


class E4(nn.Module):
    """Both members in one graph: as two sessions, each one's spinning threads would unfairly slow the other."""

    def __init__(self, grades: int) -> None:
        super().__init__()
        self.pixels = Pixels()
        self.members = nn.ModuleList([Tcnn("densenet121", 2048, grades), Tcnn("resnet50", 3072, grades)])

    def forward(self, picture: Tensor) -> Tensor:
        pixels = self.pixels(picture)
        return torch.stack([member(pixels) for member in self.members]).mean(0)


def export_baseline(grades: int) -> bytes:
    return to_onnx(E4(grades).eval(), SIZE, PROBABILITIES)
