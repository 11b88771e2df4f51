"""ONNX Runtime, set up for a station: which device, how many threads, and how to stop a run."""

import ctypes
import os
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal

import onnxruntime as ort
from numpy.typing import NDArray

from station.config import Device
from station.errors import InputError

if TYPE_CHECKING:
    from onnx import ModelProto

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


def open_session(model: bytes, device: Device = "cpu", threads: int | None = None) -> Session:
    options = _quiet_options()
    options.intra_op_num_threads = min(threads or cores(), _MAX_THREADS)
    # A finished member's spinning threads would take the cores from the next member, and from the PLC's thread.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # The planned block would come on top of what the first run took, and is no quicker.
    options.enable_mem_pattern = False
    providers = [_CUDA, _CPU] if tries_cuda(device) else [_CPU]
    try:
        # The runtime's own fallback prints to standard output, and would move a failed run to the CPU unannounced.
        session = ort.InferenceSession(model, options, providers=providers, enable_fallback=False)
    except Exception:  # The runtime's errors share no base class.
        if device != "auto" or _CUDA not in providers:
            raise
        return open_session(model, "cpu", threads)
    if device.startswith("cuda") and device_of(session) != "cuda":
        raise InputError(NO_CUDA)
    return session


class Buffers:
    """A session's input and outputs, bound once to memory on its device. Every batch must have one shape."""

    def __init__(self, session: Session, picture: str, outputs: list[str]) -> None:
        self._session, self._name, self._device = session, picture, device_of(session)
        self._binding = session.io_binding()
        self._picture: Any = None
        # Two callers at once would otherwise get each other's answers.
        self._in_use = threading.Lock()
        for output in outputs:
            self._binding.bind_output(output, self._device)

    def run(self, batch: NDArray[Any], cancel: Cancel) -> list[NDArray[Any]]:
        with self._in_use:
            if self._picture is None:
                picture = ort.OrtValue.ortvalue_from_shape_and_type(batch.shape, batch.dtype.type, self._device)
                self._binding.bind_ortvalue_input(self._name, picture)
                self._picture = picture
            self._picture.update_inplace(batch)
            self._session.run_with_iobinding(self._binding, cancel.options)
            return [output.copy() for output in self._binding.copy_outputs_to_cpu()]


def simplified(model: bytes) -> ModelProto:
    """With its constants worked out and its batch norms folded into convolutions, and still standard ONNX."""
    import onnx

    options = _quiet_options()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with TemporaryDirectory() as scratch:
        options.optimized_model_filepath = str(path := Path(scratch, "model.onnx"))
        ort.InferenceSession(model, options, providers=[_CPU], enable_fallback=False)
        return onnx.load(path)


def _quiet_options() -> Any:
    options = ort.SessionOptions()
    # Errors come back as exceptions; the runtime need not print them as well.
    options.log_severity_level = _FATAL_ONLY
    return options


def tries_cuda(device: Device) -> bool:
    return device != "cpu" and _load_cuda()


def device_of(session: Session) -> Literal["cpu", "cuda"]:
    """What really runs. The runtime accepts CUDA without a GPU, and only the loaded model tells."""
    return "cuda" if _CUDA in session.get_providers() else "cpu"


def cores() -> int:
    """How many cores this process may use."""
    return os.process_cpu_count() or 1


def _load_cuda() -> bool:
    """Ask the driver first, since the runtime's own attempt is slow and noisy where there is no GPU."""
    try:
        if _CUDA not in ort.get_available_providers() or ctypes.CDLL("libcuda.so.1").cuInit(0) != 0:
            return False
    except OSError:
        return False
    ort.preload_dlls()
    return True
