"""DeepMarbleVision's E4 ensemble, as a yardstick for speed. Its weights are random, which does not change its time."""

import torch
from torch import Tensor, nn

from station.grading.member import PROBABILITIES
from station.imaging.prepare import SIZE
from station.learning.recipe import load_recipe
from station.training.classifiers import build
from station.training.export import to_onnx


class E4(nn.Module):
    """Both members in one graph: as two sessions, each one's spinning threads would unfairly slow the other."""

    def __init__(self, grades: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(build(member, grades, imagenet=False) for member in load_recipe("e4").members)

    def forward(self, picture: Tensor) -> Tensor:
        return torch.stack([member(picture).softmax(1) for member in self.members]).mean(0)


def export_baseline(grades: int) -> bytes:
    return to_onnx(E4(grades).eval(), SIZE, PROBABILITIES)
