"""ONNX Runtime, set up for a station: which device, how many threads, and how to stop a run."""

import ctypes
import os
from typing import Any, Literal

import onnxruntime as ort

from station.config import Device
from station.errors import InputError

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# Members are small: more threads than this spend their time waking each other.
_MAX_THREADS = 4
_FATAL_ONLY = 4
NO_CUDA = (
    'The device is "cuda", but the model would run on the CPU. Check the driver with `nvidia-smi` and '
    'install station[cuda], or set the device to "cpu".'
)

Session = Any
"""An `onnxruntime.InferenceSession`, which has no type annotations."""


class Cancel:
    """Stops the grading of one slab, from any thread. It cannot be cleared, so each slab needs its own."""

    def __init__(self) -> None:
        self.options = ort.RunOptions()
        self.options.log_severity_level = _FATAL_ONLY

    def set(self) -> None:
        self.options.terminate = True

    def is_set(self) -> bool:
        return bool(self.options.terminate)


def open_session(model: bytes, device: Device = "cpu") -> Session:
    options = ort.SessionOptions()
    # Errors come back as exceptions; the runtime need not print them as well.
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = min(cores(), _MAX_THREADS)
    # A finished member's spinning threads would take the cores from the next member, and from the PLC's thread.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [_CUDA, _CPU] if device != "cpu" and _load_cuda() else [_CPU]
    session = ort.InferenceSession(model, options, providers=providers)
    # Or a failed run would be tried again on another device, unannounced.
    session.disable_fallback()
    if device == "cuda" and device_of(session) != "cuda":
        raise InputError(NO_CUDA)
    return session


def device_of(session: Session) -> Literal["cpu", "cuda"]:
    """What really runs. The runtime accepts CUDA without a GPU, and only the loaded model tells."""
    return "cuda" if _CUDA in session.get_providers() else "cpu"


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _load_cuda() -> bool:
    """Ask the driver first, since the runtime's own attempt is slow and noisy where there is no GPU."""
    try:
        if _CUDA not in ort.get_available_providers() or ctypes.CDLL("libcuda.so.1").cuInit(0) != 0:
            return False
    except OSError:
        return False
    ort.preload_dlls()
    return True
