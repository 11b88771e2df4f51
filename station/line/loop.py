"""A thread of the line."""

import threading
import time
from abc import ABC, abstractmethod


class Loop(ABC):
    """Repeats `step`, which must return several times a second, and shows whether it still does."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.stepped_at = time.monotonic()
        self.crash: Exception | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @abstractmethod
    def step(self) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Runs in the thread after its last step."""

    def start(self) -> None:
        self._thread.start()

    def stop(self, wait_s: float = 1.0) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(wait_s)

    def pause(self, seconds: float) -> None:
        self._stopping.wait(seconds)

    def _run(self) -> None:
        try:
            while not self._stopping.is_set():
                self.step()
                self.stepped_at = time.monotonic()
            self.finish()
        except Exception as error:
            self.crash = error
