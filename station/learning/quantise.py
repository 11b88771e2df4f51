"""INT8 helps some networks and CPUs and hurts others, so it is used only where a trial shows that it helps."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path
from time import process_time

import numpy as np
import onnx
from numpy.typing import NDArray
from onnxruntime import quantization

from station.grading.runtime import Session, open_session
from station.imaging.pictures import Frame
from station.learning.trunks import PICTURE, Trunk, pool

_MIN_SPEED_UP = 1.2
# Heads are fitted on the INT8 features, so these need only follow the fp32 ones from slab to slab.
_MIN_CORRELATION = 0.9
_TIMED_RUNS = 15


class _Batches:
    """Pictures, in the form in which ONNX Runtime's calibration asks for them."""

    def __init__(self, pictures: Sequence[Frame]) -> None:
        self._left = iter(pictures)

    def get_next(self) -> dict[str, NDArray[np.uint8]] | None:
        picture = next(self._left, None)
        return None if picture is None else {PICTURE: picture[None]}


def quantise(trunk: Trunk, pictures: Sequence[Frame]) -> Trunk:
    # The quantiser gives advice through the root logger.
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "trunk.onnx")
            quantization.quantize_static(
                onnx.load_from_string(trunk.model),
                path,
                _Batches(pictures),
                op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
                # Seven-bit weights cannot saturate on a CPU without VNNI, so the bundle grades alike on any station.
                reduce_range=True,
            )
            return Trunk(trunk.entry, path.read_bytes())
    finally:
        logging.disable(logging.NOTSET)


def quicker_of(trunk: Trunk, pictures: Sequence[Frame]) -> Trunk:
    """The trunk in INT8 if that is faithful and clearly quicker on this CPU, or else as it is."""
    small = quantise(trunk, pictures)
    sessions = [open_session(trunk.model), open_session(small.model)]
    exact, rough = (features - features.mean(axis=0) for features in (pool(one, pictures) for one in sessions))
    correlation = (exact * rough).sum() / (np.linalg.norm(exact) * np.linalg.norm(rough) + 1e-12)
    # The least processor time of interleaved runs is the measure that other work on the machine disturbs least.
    slow, quick = np.min([[_seconds(one, pictures[0]) for one in sessions] for _ in range(_TIMED_RUNS)], axis=0)
    return small if correlation >= _MIN_CORRELATION and slow >= _MIN_SPEED_UP * quick else trunk


def _seconds(session: Session, picture: Frame) -> float:
    started = process_time()
    pool(session, [picture])
    return process_time() - started
