"""A member without its head: an ONNX graph from picture to pooled features. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from station.grading.familiarity import Floats
from station.grading.manifest import RUN_KEY, MemberEntry
from station.grading.member import FEATURES, PROBABILITIES
from station.grading.runtime import Session, open_session
from station.imaging.pictures import Frame
from station.imaging.prepare import Step, Views
from station.imaging.slab_files import read_slab
from station.learning.groups import FLIPS
from station.learning.heads import Head
from station.learning.parallel import ahead
from station.learning.progress import Progress, silently

PICTURE = "picture"


@dataclass(frozen=True)
class Trunk:
    entry: MemberEntry
    model: bytes
    head: Head | None = None
    """The head that was trained with it, where that is to be kept."""


def pool(session: Session, pictures: Sequence[Frame]) -> Floats:
    """The features of pictures that already have the member's size: picture x feature."""
    batches = (np.ascontiguousarray(picture[None]) for picture in pictures)
    return np.concatenate([session.run([FEATURES], {PICTURE: batch})[0] for batch in batches], dtype=np.float32)


def extract_features(
    trunks: Sequence[Trunk],
    paths: Sequence[Path],
    steps: Sequence[Step],
    progress: Progress = silently,
    flips: int = len(FLIPS),
) -> dict[str, Floats]:
    """For each member: slab x flip x feature. They come from the very graph that the line will run."""
    sessions = [open_session(trunk.model, threads=1) for trunk in trunks]

    def measure(path: Path) -> list[Floats]:
        views = Views(read_slab(path), steps)
        pictures = [views.at(trunk.entry.size, trunk.entry.steps) for trunk in trunks]
        return [
            pool(session, [picture[flip] for flip in FLIPS[:flips]])
            for session, picture in zip(sessions, pictures, strict=True)
        ]

    features: dict[str, Floats] = {}
    for slab, measured in enumerate(ahead(measure, progress(paths, "Measuring texture"))):
        for trunk, rows in zip(trunks, measured.result(), strict=True):
            if slab == 0:
                features[trunk.entry.name] = np.empty((len(paths), *rows.shape), np.float32)
            features[trunk.entry.name][slab] = rows
    return features


def attach_head(trunk: Trunk, head: Head, run: str) -> bytes:
    """The whole member. Its head is fp32 whatever the trunk is, and its tensors can be replaced by name."""
    model = onnx.load_from_string(trunk.model)
    features = FEATURES
    for number, layer in enumerate(head.hidden):
        weights, bias, sums, active = (f"head.{number}.{part}" for part in ("weights", "bias", "sums", "active"))
        model.graph.initializer.extend(
            [numpy_helper.from_array(layer.weights, weights), numpy_helper.from_array(layer.bias, bias)]
        )
        model.graph.node.extend(
            [
                helper.make_node("Gemm", [features, weights, bias], [sums], name=sums),
                helper.make_node("Relu", [sums], [active], name=active),
            ]
        )
        features = active
    model.graph.initializer.extend(
        [numpy_helper.from_array(head.weights, "head.weights"), numpy_helper.from_array(head.bias, "head.bias")]
    )
    model.graph.node.extend(
        [
            helper.make_node("Gemm", [features, "head.weights", "head.bias"], ["head.logits"], name="head"),
            helper.make_node("Softmax", ["head.logits"], [PROBABILITIES], name="head.softmax"),
        ]
    )
    model.graph.output.insert(0, helper.make_tensor_value_info(PROBABILITIES, TensorProto.FLOAT, [1, len(head.bias)]))
    return stamped(model, run)


def stamped(model: onnx.ModelProto, run: str) -> bytes:
    """A member's file, which names the run that made it."""
    helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | {RUN_KEY: run})
    return bytes(model.SerializeToString())
