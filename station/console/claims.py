"""Which slabs each review screen is showing, so that two reviewers are not given the same ones."""

import threading
from collections.abc import Iterable

# A screen that has been left gives its slabs up.
LASTS_S = 120
MOST_SCREENS = 50


class Claims:
    """Hold `turn` from asking what is taken until the claim is made."""

    def __init__(self) -> None:
        self.turn = threading.Lock()
        self._screens: dict[str, tuple[float, set[int]]] = {}

    def taken(self, by_others_than: str | None, now: float) -> set[int]:
        return {
            row for name, (end, rows) in self._screens.items() if name != by_others_than and end > now for row in rows
        }

    def claim(self, screen: str, rows: Iterable[int], now: float) -> None:
        self._screens.pop(screen, None)
        self._screens = dict(list(self._screens.items())[-MOST_SCREENS:]) | {screen: (now + LASTS_S, set(rows))}
