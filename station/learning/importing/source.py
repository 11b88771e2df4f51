"""A foreign ONNX file, and the ways of showing it a picture that its graph allows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from onnx import ModelProto

from station.errors import InputError
from station.grading.familiarity import Floats
from station.grading.manifest import MAX_SIDE, MIN_SIDE, Layout, MemberEntry, Pose
from station.grading.member import PROBABILITIES, Network, are_probabilities, softmax
from station.grading.runtime import Cancel
from station.imaging.prepare import Size, Views
from station.learning.destination import folder_name
from station.learning.importing.flags import CHOICES, Flags, as_flag, written
from station.learning.importing.graph import keep_output, read_whole, with_batch_of_one

USUAL_SIZES = ((224, 224), (256, 256), (299, 299), (128, 128), (64, 64), (512, 256), (256, 128), (128, 64), (64, 32))
"""Tried on a graph that takes any size."""

_ROUNDING = 0.005


@dataclass(frozen=True)
class Source:
    path: Path
    model: ModelProto
    network: Network
    scores: str
    """The output that has a number for each grade."""
    candidates: list[MemberEntry]
    """Their `output` and `order` mean nothing yet: those are read from the answers."""
    signature: str
    """The input as the file declares it."""
    notes: list[str]

    def answers(self, views: Views) -> Floats:
        """The raw output for one slab: candidate x output."""
        try:
            return np.stack([self.network.run(views, entry, [self.scores], Cancel())[0] for entry in self.candidates])
        except Exception as error:  # The runtime's errors share no base class.
            raise InputError(f"{self.path} fails on some pictures. Export it again.\n  {error}") from None


def member_file(path: Path) -> str:
    return f"{folder_name(path.stem)}.onnx"


def open_source(path: Path, flags: Flags, grades: Sequence[str], probe: Views, upright: bool) -> Source:
    """`probe` is any slab. `upright` says that slabs were photographed so, and the network may have learned them so."""
    model, sides = read_whole(path)
    notes = [f"Its weights were in {', '.join(sides)}. They are now inside the member."] if sides else []
    network = Network(model.SerializeToString(), path)
    signature = f"{network.pixel_type} [{', '.join(str(side or 'any') for side in network.shape)}]"
    shapes = list(_shapes(path, network, signature, flags, upright))
    working, outputs = _try_shapes(path, network, shapes, probe)
    scores = _pick_scores(path, outputs, grades, flags.get("scores"))
    if len(outputs) > 1:
        keep_output(model, scores)
        notes.append(f"Of its {len(outputs)} outputs, {scores} is the one that is read.")

    if (batch := network.batch) > 1:
        single = with_batch_of_one(model, batch)
        with suppress(InputError):
            quicker = Network(single.SerializeToString(), path)
            same, given = _try_shapes(path, quicker, working, probe)
            if same == working and _alike(given[scores], outputs[scores]):
                model, network = single, quicker
        notes.append(
            f"It took {batch} pictures at a time. It now takes one, and gives the same answer."
            if network.batch == 1
            else f"It takes {batch} pictures at a time, so each slab costs as much as {batch}. Export it for one."
        )

    scalings = ("0..255",) if network.pixel_type == "uint8" else CHOICES["scaling"]
    if flags.get("scaling", "0..255") not in scalings:
        raise InputError(f"{path} takes whole numbers, so its scaling is 0..255. Leave out --scaling for it.")
    candidates = [
        entry.model_copy(update={"colours": colours, "scaling": scaling})
        for entry, colours, scaling in product(working, CHOICES["colours"], scalings)
    ]
    return Source(path, model, network, scores, candidates, signature, notes)


def open_size(network: Network) -> bool:
    """Whether the graph leaves the width or the height open."""
    return sum((side or 0) >= MIN_SIDE for side in network.shape[1:]) < 2


def _shapes(path: Path, network: Network, signature: str, flags: Flags, upright: bool) -> Iterator[MemberEntry]:
    sides: dict[Layout, tuple[int | None, int | None]] = {}
    # A graph that declares no shape at all may be either.
    if len(shape := network.shape or (None,) * 4) == 4:
        _, first, middle, last = shape
        if first == 3 or (first is None and last != 3):
            sides["NCHW"] = (last, middle)
        if last == 3 or (last is None and first != 3):
            sides["NHWC"] = (middle, first)
    sides = {key: pair for key, pair in sides.items() if all(MIN_SIDE <= (s or MIN_SIDE) <= MAX_SIDE for s in pair)}
    if not sides:
        raise InputError(
            f"{path} takes {signature}, which is not a batch of pictures with three colours and sides from "
            f"{MIN_SIDE} to {MAX_SIDE}. Export the network with such an input."
        )
    wanted = [flags["size"]] if "size" in flags else list(USUAL_SIZES)
    if "size" not in flags and flags.get("pose", "upright" if upright else "lying") == "upright":
        wanted += [size[::-1] for size in USUAL_SIZES]
    allowed = [
        (layout, size)
        for layout, (width, height) in sides.items()
        for size in dict.fromkeys((width or size[0], height or size[1]) for size in wanted)
        if flags.get("layout", layout) == layout and flags.get("size", size) == size
    ]
    if not allowed:
        given = " ".join(as_flag(key, written(key, flags[key])) for key in ("layout", "size") if key in flags)
        raise InputError(f"{path} takes {signature}, which does not fit {given}. Leave that out for this file.")
    for layout, size in allowed:
        for pose in (flags["pose"],) if "pose" in flags else _poses(size, upright):
            yield MemberEntry(
                file=member_file(path),
                size=size,
                layout=layout,
                pose=pose,
                colours="RGB",
                scaling="0..255" if network.pixel_type == "uint8" else "0..1",
                output="logits",
            )


def _poses(size: Size, upright: bool) -> tuple[Pose, ...]:
    if size[0] < size[1]:
        return ("upright",) if upright else ("upright", "lying")
    return ("lying", "upright") if upright and size[0] == size[1] else ("lying",)


def _try_shapes(
    path: Path, network: Network, shapes: list[MemberEntry], probe: Views
) -> tuple[list[MemberEntry], dict[str, Floats]]:
    """The shapes that run, and every output for the last of them."""
    working, outputs, failure = [], [], ""
    for entry in shapes:
        try:
            outputs = network.run(probe, entry, network.outputs, Cancel())
            working.append(entry)
        except Exception as error:  # The runtime's errors share no base class.
            failure = str(error)
    if not working:
        sizes = ", ".join(dict.fromkeys(written("size", entry.size) for entry in shapes))
        advice = "Give the size that it was trained at with --size." if open_size(network) else "Export it again."
        raise InputError(f"{path} does not run on a picture of {sizes}. {advice}\n  {failure}")
    return working, dict(zip(network.outputs, outputs, strict=True))


def _pick_scores(path: Path, outputs: dict[str, Floats], grades: Sequence[str], named: str | None) -> str:
    if named is not None and named not in outputs:
        raise InputError(f"{path} has no output {named}. Give --scores one of {', '.join(outputs)}.")
    fitting = {name: row for name, row in outputs.items() if len(row) == len(grades) and named in (None, name)}
    if not fitting:
        counts = " and ".join(str(len(row)) for name, row in outputs.items() if named in (None, name))
        raise InputError(
            f"{path} gives {counts} outputs, but the pictures have {len(grades)} grades ({', '.join(grades)}). "
            "Give pictures of every grade that it knows, or export it with one output for each grade."
        )
    if PROBABILITIES in fitting:
        return PROBABILITIES
    # Logits beside their own softmax are one answer, but a second head is not.
    first, *others = (row if are_probabilities(row) else softmax(row) for row in fitting.values())
    if not all(_alike(first, other) for other in others):
        raise InputError(
            f"{path} has several outputs that could be grades: {', '.join(fitting)}. Name one with --scores."
        )
    return next(iter(fitting))


def _alike(one: Floats, other: Floats) -> bool:
    return one.shape == other.shape and np.allclose(one, other, _ROUNDING, _ROUNDING)
