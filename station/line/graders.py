"""The models that the line has in memory. Loading, warming and freeing one all give way to slabs."""

import ctypes
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import numpy as np

from station.config import Device
from station.errors import InputError
from station.grading.bundle import Bundle
from station.grading.grader import Cancel, Grader, warm_grader
from station.imaging.prepare import SIZE, prepare

WARM_RUNS = 2
MOST_TRIES = 8
# A line that is never idle has its models changed all the same.
LONGEST_WAIT_S = 0.5
# A model that was warmed and then not chosen is let go after this long.
UNCLAIMED_S = 30.0


class Graders:
    """Products with the same model share one. Only `give_way` may be called while another method runs."""

    def __init__(self, device: Device) -> None:
        self.busy: Callable[[], bool] = lambda: False
        self._device = device
        self._loaded: dict[str, Grader] = {}
        self._held_until: dict[str, float] = {}
        self._warming = Cancel()

    def at_start(self, bundle: Bundle) -> Grader:
        if bundle.hash not in self._loaded:
            self._loaded[bundle.hash] = warm_grader(bundle, self._device)
        return self._loaded[bundle.hash]

    def between_slabs(self, bundle: Bundle, hold: bool) -> Grader:
        """`hold` keeps it for a while, although no product has it yet."""
        if bundle.hash not in self._loaded:
            self._await_lull()
            try:
                self._loaded[bundle.hash] = self._warmed(Grader(bundle, self._device))
            except InputError:
                raise
            except Exception as error:  # The runtime's errors share no base class.
                raise InputError(
                    f"Model {bundle.hash[:12]} does not run beside the present one: {error}. Use a smaller model."
                ) from None
        self._held_until[bundle.hash] = time.monotonic() + hold * UNCLAIMED_S
        return self._loaded[bundle.hash]

    def give_way(self) -> None:
        """A slab is about to be graded."""
        self._warming.set()

    def keep_only(self, running: Collection[str]) -> None:
        for model in self._loaded.keys() - running:
            if self._held_until.get(model, 0) <= time.monotonic():
                # Freeing a model holds the interpreter, and so every thread, for some milliseconds.
                self._await_lull()
                del self._loaded[model]
                self._held_until.pop(model, None)
                # Or glibc would keep what each replaced model had.
                with suppress(AttributeError):
                    ctypes.CDLL(None).malloc_trim(0)

    def _warmed(self, grader: Grader) -> Grader:
        """Member by member, since the gap between two slabs may be too short for all."""
        noise = np.random.default_rng(0).integers(96, 160, (SIZE[1], SIZE[0], 3), np.uint8)
        views = prepare(noise, grader.bundle.manifest.steps)
        for member in grader.members:
            runs = 0
            for _ in range(MOST_TRIES):
                self._await_lull()
                self._warming = cancel = Cancel()
                try:
                    member.run(views, cancel)
                except Exception:
                    if not cancel.is_set():
                        raise
                else:
                    if (runs := runs + 1) == WARM_RUNS:
                        break
        return grader

    def _await_lull(self) -> None:
        give_up = time.monotonic() + LONGEST_WAIT_S
        while self.busy() and time.monotonic() < give_up:
            time.sleep(0.005)
