"""How large and how slow a recipe's members are. Neither depends on what they have learned."""

from collections.abc import Sequence
from pathlib import Path
from time import process_time

from torch import nn

from station.grading.runtime import open_session
from station.imaging.prepare import Views
from station.imaging.slab_files import read_slab
from station.learning.quantise import quicker_of
from station.learning.recipe import Recipe
from station.learning.trunks import PICTURE, Trunk, attach_head
from station.study.runs import Cost
from station.training.classifiers import Features, build
from station.training.export import export_trunk
from station.training.networks import Texture
from station.training.published import dense_head

_SAMPLES, _RUNS = 16, 10


def measure_cost(recipe: Recipe, grades: int, paths: Sequence[Path]) -> Cost:
    slabs = [Views(read_slab(path), recipe.steps) for path in paths[:: max(1, len(paths) // _SAMPLES)]]
    parameters, ms = 0, 0.0
    for member in recipe.members:
        pictures = [slab.at(member.size, member.steps) for slab in slabs]
        network: nn.Module = Features(build(member, grades, imagenet=False)) if recipe.published else Texture(member)
        trunk: Trunk = export_trunk(network, member.entry, pictures[:1])
        trunk = quicker_of(trunk, pictures) if member.int8 else trunk
        model = attach_head(trunk, dense_head(network.classifier), "") if isinstance(network, Features) else trunk.model
        session, seconds = open_session(model), []
        for _ in range(_RUNS):
            started = process_time()
            session.run(None, {PICTURE: pictures[0][None]})
            seconds.append(process_time() - started)
        parameters += sum(weights.numel() for weights in network.parameters())
        ms += 1000 * min(seconds)
    return Cost(parameters, ms)
