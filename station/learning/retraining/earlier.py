"""Take a trained bundle apart again: its trunks, its heads, and the slabs that it learned."""

import zipfile
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from station.config import AUTO, Framing
from station.errors import InputError
from station.grading.bundle import LEARNED, Bundle
from station.grading.familiarity import Floats
from station.grading.manifest import MemberEntry
from station.grading.member import PROBABILITIES
from station.grading.onnx_file import stays_inside
from station.learning.ensemble import Ensemble
from station.learning.heads import Head
from station.learning.recipe import Recipe
from station.learning.retraining.backlog import can_retrain
from station.learning.trunks import Trunk

_HEAD = "head"


@dataclass(frozen=True, eq=False)
class Example:
    """All that learning needs of one slab."""

    name: str
    """Its picture's file name, which for a slab from the line holds its time, number and checksum."""
    grade: str
    readings: dict[str, float]
    pattern: Floats
    features: dict[str, Floats]
    """For each member: flip x feature."""
    group: str = ""
    """Empty for a slab that is new to the bundle."""
    reviewed: bool = True
    unseen: bool = True
    """Whether the trunks were trained without it."""
    picture: Path | None = None
    framing: Framing = AUTO


@dataclass(frozen=True)
class Earlier:
    recipe: Recipe
    trunks: list[Trunk]
    ensemble: Ensemble
    examples: list[Example]


def take_apart(bundle: Bundle) -> Earlier:
    if not can_retrain(bundle.folder):
        raise InputError(
            f"Model {bundle.hash[:12]} was imported, so the station does not have the slabs that it learned and cannot "
            "retrain it. Write the reviewed slabs with `station data export`, and make a model with `station train`."
        )
    try:
        with bundle.open(LEARNED) as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as learned:
            recipe, examples = Recipe.model_validate_json(str(learned["recipe"])), _examples(bundle, learned)
        parts = {entry.name: _behead(entry, bundle.read(entry.file)) for entry in bundle.manifest.members}
    except (KeyError, IndexError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Model {bundle.hash[:12]} lacks what retraining needs ({error}). Make it again with `station train`."
        ) from None
    heads = {name: head for name, (_, head) in parts.items()}
    ensemble = Ensemble(bundle.grades, heads, bundle.familiarity(), bundle.manifest.limits, bundle.manifest.ordered)
    # The manifest has the last word on preparation, as it has on the line.
    recipe = recipe.model_copy(update={"steps": bundle.manifest.steps, "ordered": bundle.manifest.ordered})
    return Earlier(recipe, [trunk for trunk, _ in parts.values()], ensemble, examples)


def _examples(bundle: Bundle, learned: np.lib.npyio.NpzFile) -> list[Example]:
    readings = {key.removeprefix("readings/"): learned[key] for key in learned if key.startswith("readings/")}
    features = {entry.name: learned[f"members/{entry.name}/features"] for entry in bundle.manifest.members}
    labels, groups, patterns = learned["labels"], learned["groups"], learned["patterns"]
    reviewed, unseen = set(learned["reviewed"].tolist()), set(learned["unseen"].tolist())
    pictures = {
        slab: bundle.folder / file
        for slab, file in zip(learned["reference/slabs"].tolist(), learned["reference/files"].tolist(), strict=True)
        if stays_inside(file) and (bundle.folder / file).is_file()
    }
    return [
        Example(
            name,
            bundle.grades[labels[slab]],
            {measure: float(values[slab]) for measure, values in readings.items()},
            patterns[slab].astype(np.float32),
            {member: rows[slab] for member, rows in features.items()},
            group=str(groups[slab]),
            reviewed=slab in reviewed,
            unseen=slab in unseen,
            picture=pictures.get(slab),
        )
        for slab, name in enumerate(learned["names"].tolist())
    ]


def _behead(entry: MemberEntry, member: bytes) -> tuple[Trunk, Head]:
    """The reverse of `attach_head`."""
    model = onnx.load_from_string(member)
    graph = model.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}

    def layer(name: str, hidden: tuple[Head, ...] = ()) -> Head:
        weights, bias = (numpy_helper.to_array(tensors[f"{name}.{part}"]) for part in ("weights", "bias"))
        return Head(weights, bias, hidden)

    dense = takewhile(lambda name: f"{name}.bias" in tensors, (f"{_HEAD}.{number}" for number in count()))
    head = layer(_HEAD, tuple(map(layer, dense)))
    for parts in (graph.node, graph.initializer, graph.output):
        for index in reversed(range(len(parts))):
            if parts[index].name.partition(".")[0] in (_HEAD, PROBABILITIES):
                del parts[index]
    return Trunk(entry, model.SerializeToString()), head
