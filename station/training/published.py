"""Train one published network: first on textures, then on slabs."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from station.config import CUT
from station.errors import InputError
from station.grading.familiarity import Floats
from station.grading.member import softmax
from station.imaging.prepare import prepare
from station.learning.data import read_data
from station.learning.groups import Numbers, deal_folds
from station.learning.heads import Head
from station.learning.progress import Progress, silently
from station.learning.published import GENERATED, NO_TEXTURES, SMALL_CNN, Published
from station.learning.recipe import MemberRecipe, Recipe
from station.learning.textures import PER_TEXTURE, TEXTURES, draw_texture
from station.training.classifiers import Classifier, Energy, build
from station.training.examples import Examples, Memory, digest, slab_examples
from station.training.loop import Schedule, ask, fit

# One part in so many of the training slabs is for validation.
_PARTS = 6


@dataclass(frozen=True)
class Trained:
    network: Classifier
    examples: Examples
    schedule: Schedule
    checkpoint: Path

    def answers(self, numbers: Numbers) -> tuple[Floats, Floats]:
        """The probabilities and the features of these examples."""
        features = ask(self.network, self.network.features, self.examples, numbers, self.schedule).numpy()
        return softmax(dense_head(self.network.cpu()).logits(features)), features


def dense_head(network: Classifier) -> Head:
    *hidden, last = (
        Head(layer.weight.detach().numpy().T, layer.bias.detach().numpy())
        for layer in network.head
        if isinstance(layer, nn.Linear)
    )
    return replace(last, hidden=tuple(hidden))


def set_aside(slabs: Numbers, labels: Numbers, groups: Numbers, plan: Published, seed: int) -> tuple[Numbers, Numbers]:
    """Divide the training part into slabs to learn from and slabs for validation, keeping each group whole."""
    if plan.keep == "last":
        return slabs, slabs[:0]
    parts = deal_folds(labels[slabs], groups[slabs], _PARTS, seed)
    if not parts.any():
        raise InputError("The slabs to learn from are all one group, which leaves none for validation. Add others.")
    # The last part is the smallest where groups are few.
    return slabs[parts < parts.max()], slabs[parts == parts.max()]


def train_member(
    recipe: Recipe,
    member: MemberRecipe,
    grades: int,
    examples: Examples,
    learned: Numbers,
    validation: Numbers,
    checkpoints: Path,
    progress: Progress = silently,
    repeat: int = 0,
) -> Trained:
    """Each `repeat` has its own random start and order of slabs, but all share one pretraining."""
    plan, seed = recipe.published, recipe.seed + repeat
    assert plan is not None
    backbone, start = None, digest(member.network, plan.imagenet, recipe.seed)
    if member.network != SMALL_CNN and plan.textures != NO_TEXTURES:
        backbone, start = _pretrain(plan, member, recipe, examples.memory, checkpoints, progress)
    torch.manual_seed(seed)
    network = build(member, grades, plan.imagenet)
    if isinstance(network, Energy):
        network.backbone = backbone or network.backbone
        if network.imagenet and plan.freeze:
            network.freeze(plan.freeze)
            examples = replace(examples, kind=digest(examples.kind, start, plan.freeze), front=network.front)
    schedule = Schedule(recipe.epochs, plan.batch, plan.rate, seed, plan.l2, at_once=network.at_once)
    name = digest(examples.kind, start, member.tap, schedule, learned.tolist(), validation.tolist())
    checkpoint = checkpoints / f"{member.name}-{name}.pt"
    fit(network, examples, learned, validation, schedule, checkpoint, progress, f"Training {member.name}")
    return Trained(network, examples, schedule, checkpoint)


def _pretrain(
    plan: Published, member: MemberRecipe, recipe: Recipe, memory: Memory, checkpoints: Path, progress: Progress
) -> tuple[nn.ModuleList, str]:
    """The backbone after it has learned textures, and a name for its weights. Members with one backbone share them."""
    # Only AlexNet's TCNN has other convolutions than its plain form.
    member = member.model_copy(update={"tap": "conv5" if member.network == "alexnet" and member.tap else None})
    examples, count = _textures(plan.textures, member, memory)
    seed, epochs = recipe.seed, plan.epochs_on_textures(recipe.epochs)
    torch.manual_seed(seed)
    network = build(member, int(examples.labels.max()) + 1, plan.imagenet)
    assert isinstance(network, Energy)
    schedule = Schedule(epochs, plan.batch, plan.rate, seed, plan.l2, at_once=network.at_once)
    name = digest(examples.kind, member.network, member.tap, plan.imagenet, schedule)
    pictures = np.arange(count)
    learned, validation = set_aside(pictures, examples.labels, pictures, plan, seed)
    checkpoint = checkpoints / f"textures-{member.network}-{name}.pt"
    fit(network, examples, learned, validation, schedule, checkpoint, progress, f"Teaching {member.network} textures")
    return network.backbone, name


def _textures(source: str, member: MemberRecipe, memory: Memory) -> tuple[Examples, int]:
    if source == GENERATED:
        labels = np.arange(PER_TEXTURE * len(TEXTURES)) % len(TEXTURES)
        kind = digest(GENERATED, member.size, member.steps)
        drawn = Examples(
            kind, labels, lambda n: prepare(draw_texture(n), framing=CUT).at(member.size, member.steps), memory=memory
        )
        return drawn, len(labels)
    data = read_data(Path(source))
    if len(data.grades) < 2:
        raise InputError(f"{source} holds one texture. Pretraining needs a subfolder each for two or more.")
    return slab_examples(data.paths, data.labels, member, (), memory), len(data.slabs)
