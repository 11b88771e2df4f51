"""The published networks whole: DeepMarbleVision's six, and Karaali and Eminagaoglu's small CNN."""

from typing import Self

import torch
from torch import Tensor, nn

from station.imaging.prepare import SIZE
from station.learning.published import SMALL_CNN, STAGES, WEIGHTS
from station.learning.recipe import MemberRecipe
from station.training import backbones
from station.training.backbones import Part, as_keras_starts
from station.training.networks import Pixels

CROP = 300
_DENSE = 4096


class Classifier(nn.Module):
    """Pictures to logits. What is frozen is kept apart, in `front`, so that it need run only once a picture."""

    width: int
    """How many features reach the dense layers."""
    head: nn.Sequential
    at_once: int
    """How many pictures one pass can hold in about 1.5 GB. A larger batch adds up the gradients of several."""
    frozen = 0
    """How many parts `front` runs."""

    def front(self, pictures: Tensor) -> tuple[Tensor, ...]:
        return (pictures,)

    def features(self, *front: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, *front: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(*front))
        return logits


class Energy(Classifier):
    """The mean of every channel of the final map and, in a TCNN, of a mid-level one, under two dense layers."""

    def __init__(self, member: MemberRecipe, parts: list[Part], grades: int, imagenet: bool) -> None:
        super().__init__()
        self.pixels = Pixels()
        self.backbone = nn.ModuleList(part.layers for part in parts)
        self.imagenet = imagenet
        self.stages = [part.stage for part in parts]
        self.tapped = [at for at, part in enumerate(parts) if part.name == member.tap or part is parts[-1]]
        self.width = sum(parts[at].channels for at in self.tapped)
        full_pictures = 1 if member.network in WEIGHTS else 8
        self.at_once = max(1, full_pictures * SIZE[0] * SIZE[1] // (member.size[0] * member.size[1]))
        self.head = nn.Sequential(
            *(nn.Linear(self.width, _DENSE), nn.ReLU(), nn.Dropout(0.5)),
            *(nn.Linear(_DENSE, _DENSE), nn.ReLU(), nn.Dropout(0.5)),
            nn.Linear(_DENSE, grades),
        )
        as_keras_starts(self.head)

    def freeze(self, stages: int) -> None:
        self.frozen = sum(stage <= stages for stage in self.stages)
        self.backbone[: self.frozen].requires_grad_(False)
        if stages == STAGES:
            self.at_once = 1024

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # ImageNet's batch statistics stay, so that a batch gives the same gradient in one pass or in many.
        self.backbone.train(mode and not self.imagenet)
        return self

    def front(self, pictures: Tensor) -> tuple[Tensor, ...]:
        """What the first unfrozen part takes, and then the energy of each frozen one."""
        if not self.frozen:
            return (pictures,)
        maps, energies = self._run(self.pixels(pictures), range(self.frozen))
        return (maps if self.frozen < len(self.backbone) else energies[-1], *energies)

    def features(self, *front: Tensor) -> Tensor:
        maps, *energies = front
        energies += self._run(maps if self.frozen else self.pixels(maps), range(self.frozen, len(self.backbone)))[1]
        return torch.cat([energies[at] for at in self.tapped], 1)

    def _run(self, maps: Tensor, parts: range) -> tuple[Tensor, list[Tensor]]:
        energies = []
        for at in parts:
            maps = self.backbone[at](maps)
            energies.append(nn.functional.adaptive_avg_pool2d(maps, 1).flatten(1))
        return maps, energies


class SmallCnn(Classifier):
    """It sees the middle 300x300 pixels of the picture, or the largest square of a smaller one."""

    def __init__(self, member: MemberRecipe, grades: int) -> None:
        super().__init__()
        side = min(CROP, *member.size)
        self.columns, self.rows = (slice((whole - side) // 2, (whole + side) // 2) for whole in member.size)
        self.width = 128 * (side // 9) ** 2
        self.at_once = 64
        self.pixels = Pixels()
        self.layers = nn.Sequential(
            nn.BatchNorm2d(3),
            *(nn.Conv2d(3, 64, 3, 3), nn.ReLU()),
            *(nn.Conv2d(64, 128, 3, 3), nn.ReLU(), nn.Dropout(0.2)),
            *(nn.Flatten(), nn.Linear(self.width, 512), nn.ReLU()),
        )
        self.head = nn.Sequential(nn.Dropout(0.5), nn.Linear(512, grades))
        as_keras_starts(self)

    def features(self, *front: Tensor) -> Tensor:
        """The dense layer's 512 outputs: the flattened maps are too many to keep for every slab."""
        features: Tensor = self.layers(self.pixels(front[0][:, self.rows, self.columns]))
        return features


class Features(nn.Module):
    """A classifier without its head, from picture to features: what a bundle's trunk is exported from."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier
        self.eval()

    def forward(self, picture: Tensor) -> Tensor:
        return self.classifier.features(*self.classifier.front(picture))


def build(member: MemberRecipe, grades: int, imagenet: bool) -> Classifier:
    if member.network == SMALL_CNN:
        return SmallCnn(member, grades)
    if member.network == "alexnet":
        return Energy(member, backbones.alexnet(tcnn=member.tap is not None), grades, imagenet=False)
    parts = backbones.resnet50(imagenet) if member.network == "resnet50" else backbones.densenet121(imagenet)
    return Energy(member, parts, grades, imagenet)
