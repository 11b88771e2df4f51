"""Members made with torch: trained where the recipe says so, and exported."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from station.errors import InputError
from station.imaging.pictures import Frame
from station.imaging.prepare import resize
from station.learning.groups import Numbers
from station.learning.progress import Progress
from station.learning.recipe import MemberRecipe, Recipe
from station.learning.survey import Survey
from station.learning.trunks import Trunk
from station.training.classifiers import Features
from station.training.examples import Memory, slab_examples, with_copies
from station.training.export import export_trunk
from station.training.networks import Texture
from station.training.published import dense_head, set_aside, train_member
from station.training.tuning import tune


@dataclass(frozen=True)
class Fitting:
    recipe: Recipe
    paths: Sequence[Path]
    survey: Survey
    seen: Numbers
    checkpoints: Path
    progress: Progress
    memory: Memory = field(default_factory=Memory)

    def trunk(self, number: int, member: MemberRecipe, checked_on: Sequence[Frame]) -> Trunk:
        recipe, survey = self.recipe, self.survey
        examples = slab_examples(self.paths, survey.labels, member, recipe.steps, self.memory)
        if recipe.published is None:
            seed = recipe.seed + number
            network = tune(member, examples, self.seen, recipe.epochs, seed, self.checkpoints, self.progress)
            return export_trunk(network, member.entry, checked_on)
        learned, validation = set_aside(self.seen, survey.labels, survey.groups, recipe.published, recipe.seed)
        if recipe.published.filtered_copies:
            learned = with_copies(learned, len(self.paths))
        grades = len(survey.grades)
        whole = train_member(recipe, member, grades, examples, learned, validation, self.checkpoints, self.progress)
        return replace(export_trunk(Features(whole.network), member.entry, checked_on), head=dense_head(whole.network))


def export_backbone(recipe: Recipe, member: MemberRecipe, checked_on: Frame) -> bytes:
    if recipe.epochs:
        raise InputError(f"The recipe {recipe.name} trains its networks, so they cannot be made ahead. Choose another.")
    return export_trunk(Texture(member), member.entry, [resize(checked_on, member.size)]).model
