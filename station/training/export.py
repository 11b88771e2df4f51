"""Torch networks to ONNX, with proof that the file computes what the network does."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from station.errors import InputError
from station.grading.manifest import MemberEntry
from station.grading.member import FEATURES
from station.grading.runtime import open_session
from station.imaging.pictures import Frame
from station.imaging.prepare import Size
from station.learning.trunks import PICTURE, Trunk, pool

_TOLERANCE = 1e-3


def to_onnx(network: nn.Module, size: Size, output: str) -> bytes:
    """A graph for one uint8 picture of this size."""
    example = torch.zeros((1, size[1], size[0], 3), dtype=torch.uint8)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is several times quicker than its successor, and writes no source paths into the file.
        torch.onnx.export(
            network,
            (example,),
            file,  # type: ignore[arg-type]
            input_names=[PICTURE],
            output_names=[output],
            opset_version=18,
            dynamo=False,
        )
    return file.getvalue()


def export_trunk(network: nn.Module, entry: MemberEntry, pictures: Sequence[Frame]) -> Trunk:
    trunk = Trunk(entry, to_onnx(network, entry.size, FEATURES))
    require_agreement(network, trunk, pictures)
    return trunk


def require_agreement(network: nn.Module, trunk: Trunk, pictures: Sequence[Frame]) -> None:
    with torch.no_grad():
        expected = network(torch.from_numpy(np.stack(pictures))).numpy()
    gap = np.linalg.norm(pool(open_session(trunk.model), pictures) - expected) / (np.linalg.norm(expected) + 1e-9)
    if not gap <= _TOLERANCE:
        raise InputError(
            f"The exported {trunk.entry.file} differs from its network by {gap:.2%}, so no bundle was written. "
            "Choose another network in the recipe."
        )
