"""Train a network's own weights, for recipes with epochs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from station.imaging.pictures import Frame
from station.learning.groups import FLIPS, Numbers
from station.learning.progress import Progress
from station.learning.recipe import SCRATCH, MemberRecipe
from station.training.networks import Texture

_BATCH = 16
_SCRATCH_RATE, _PRETRAINED_RATE = 1e-2, 3e-4


def tune(
    network: Texture, member: MemberRecipe, pictures: Sequence[Frame], labels: Numbers, epochs: int, progress: Progress
) -> None:
    """Train in place, under a head that is then thrown away: the bundle's head is fitted on the exported features."""
    rng = np.random.default_rng(0)
    with torch.no_grad():
        width = network(torch.from_numpy(pictures[0][None])).shape[1]
    whole = nn.Sequential(network, nn.LayerNorm(width), nn.Linear(width, int(labels.max()) + 1))
    # Small batches would spoil a pretrained network's batch statistics, so those stay as they are.
    network.train(member.network == SCRATCH)
    rate = _SCRATCH_RATE if member.network == SCRATCH else _PRETRAINED_RATE
    batches = -(-len(pictures) // _BATCH)
    optimiser = torch.optim.AdamW(whole.parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * batches)
    for _ in progress(range(epochs), f"Training {member.name}"):
        for slabs in np.array_split(rng.permutation(len(pictures)), batches):
            batch = np.stack([pictures[slab][FLIPS[rng.integers(len(FLIPS))]] for slab in slabs])
            logits = whole(torch.from_numpy(batch))
            loss = nn.functional.cross_entropy(logits, torch.from_numpy(labels[slabs]), label_smoothing=0.05)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
    network.eval()
