"""Train a network's own weights, for recipes that have epochs but are not published ones."""

from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from station.imaging.prepare import SIZE
from station.learning.groups import Numbers
from station.learning.progress import Progress
from station.learning.recipe import SCRATCH, MemberRecipe
from station.training.examples import Examples, digest
from station.training.loop import Schedule, fit
from station.training.networks import Texture

_BATCH = 16
_SCRATCH_RATE, _PRETRAINED_RATE = 1e-2, 3e-4


class _UnderHead(nn.Module):
    """The head is thrown away: the bundle's own is fitted on the exported features."""

    def __init__(self, network: Texture, width: int, grades: int, pretrained: bool) -> None:
        super().__init__()
        self.network, self.pretrained = network, pretrained
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, grades))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Small batches would spoil a pretrained network's batch statistics, so those stay as they are.
        self.network.train(mode and not self.pretrained)
        return self

    def forward(self, pictures: Tensor) -> Tensor:
        logits: Tensor = self.head(self.network(pictures))
        return logits


def tune(
    member: MemberRecipe, examples: Examples, slabs: Numbers, epochs: int, seed: int, folder: Path, progress: Progress
) -> Texture:
    """`folder` is for checkpoints."""
    torch.manual_seed(seed)
    network, pretrained = Texture(member), member.network != SCRATCH
    if not epochs:
        return network
    with torch.no_grad():
        width = network(torch.from_numpy(examples.read(0)[None])).shape[1]
    schedule = Schedule(
        epochs,
        _BATCH,
        _PRETRAINED_RATE if pretrained else _SCRATCH_RATE,
        seed,
        cosine=True,
        smoothing=0.05,
        flips=True,
        at_once=max(1, SIZE[0] * SIZE[1] // (member.size[0] * member.size[1])) if pretrained else _BATCH,
    )
    whole = _UnderHead(network, width, int(examples.labels.max()) + 1, pretrained)
    checkpoint = folder / f"{member.name}-{digest(examples.kind, member, schedule, slabs.tolist())}.pt"
    fit(whole, examples, slabs, slabs[:0], schedule, checkpoint, progress, f"Training {member.name}")
    return network
