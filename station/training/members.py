"""A recipe's members, trained where the recipe says so, and exported."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from torch import nn

from station.learning.groups import Numbers
from station.learning.progress import Progress
from station.learning.quantise import quicker_of
from station.learning.recipe import MemberRecipe, Recipe
from station.learning.survey import Survey
from station.learning.trunks import Trunk
from station.training.classifiers import Features
from station.training.examples import Memory, slab_examples, with_copies
from station.training.export import export_trunk
from station.training.published import dense_head, set_aside, train_member
from station.training.tuning import tune

_SAMPLES = 32
CHECKED = 4
"""On how many pictures an export is compared with its source."""


def make_trunks(
    recipe: Recipe, paths: Sequence[Path], survey: Survey, seen: Numbers, checkpoints: Path, progress: Progress
) -> list[Trunk]:
    """The networks learn from the `seen` slabs alone, validation included."""
    sampled = np.random.default_rng(0).permutation(len(paths))[:_SAMPLES].tolist()
    memory = Memory()

    def make(number: int, member: MemberRecipe) -> Trunk:
        examples = slab_examples(paths, survey.labels, member, recipe.steps, memory)
        network: nn.Module
        if recipe.published:
            learned, validation = set_aside(seen, survey.labels, survey.groups, recipe.published, recipe.seed)
            if recipe.published.filtered_copies:
                learned = with_copies(learned, len(paths))
            whole = train_member(
                recipe, member, len(survey.grades), examples, learned, validation, checkpoints, progress
            ).network
            network, head = Features(whole), dense_head(whole)
        else:
            network, head = (
                tune(member, examples, seen, recipe.epochs, recipe.seed + number, checkpoints, progress),
                None,
            )
        samples = [examples.read(slab) for slab in sampled]
        trunk = export_trunk(network, member.entry, samples[:CHECKED])
        return replace(quicker_of(trunk, samples) if member.int8 else trunk, head=head)

    return [make(number, member) for number, member in enumerate(progress(recipe.members, "Making members"))]
