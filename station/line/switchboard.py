"""Lets the line's threads take turns at the handshake, and passes on what it orders."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from station.line.docket import Docket
from station.plc.handshake import Handshake
from station.plc.slab import Do, Slab


class Switchboard:
    """Nothing that can block happens during a turn, so no device holds up another."""

    def __init__(self, handshake: Handshake, lot: Callable[[], str | None]) -> None:
        self.news = threading.Event()  # Wakes the PLC thread.
        self.restart_stream: Callable[[], None] = lambda: None
        self.routes: dict[Do, Callable[[Docket], None]] = {Do.CANCEL: lambda docket: docket.cancel.set()}
        self._handshake = handshake
        self._lot = lot
        self._lock = threading.Lock()
        self._dockets: dict[Slab, Docket] = {}

    @contextmanager
    def turn(self, wake: bool = True) -> Iterator[tuple[Handshake, float]]:
        """The handshake, and the time."""
        with self._lock:
            yield self._handshake, time.monotonic()
            while self._handshake.orders:
                do, slab = self._handshake.orders.popleft()
                if slab is None:
                    self.restart_stream()
                    continue
                self.routes[do](self.docket(slab))
                if do is Do.FINISH:
                    del self._dockets[slab]
        if wake:
            self.news.set()

    def docket(self, slab: Slab) -> Docket:
        """Call it during a turn."""
        if slab not in self._dockets:
            self._dockets[slab] = Docket(slab, self._lot())
        return self._dockets[slab]
