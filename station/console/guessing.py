"""Slows the guessing of passwords. It is given the time, and touches nothing."""

from collections import OrderedDict

FREE_FOR_A_NAME = 5  # Wrong tries at one name from one address,
FREE_FOR_ALL = 20  # and at any names from one address, or at one name from any.
FIRST_WAIT_S = 15.0
LONGEST_WAIT_S = 900.0
FORGET_S = 3600.0
MOST_KEPT = 10_000

_Key = tuple[str | None, str | None]


class Guessing:
    """After the free tries, each wrong one doubles the wait."""

    def __init__(self) -> None:
        self._wrong: OrderedDict[_Key, tuple[int, float]] = OrderedDict()  # How many, and when the last was.

    def wait_s(self, name: str, address: str, now: float) -> float:
        waits = [0.0]
        for key, free in _allowances(name, address).items():
            count, last = self._count(key, now)
            if count >= free:
                waits.append(last + min(FIRST_WAIT_S * 2 ** min(count - free, 20), LONGEST_WAIT_S) - now)
        return max(waits)

    def wrong(self, name: str, address: str, now: float) -> None:
        for key in _allowances(name, address):
            self._wrong[key] = (self._count(key, now)[0] + 1, now)
            self._wrong.move_to_end(key)
        while len(self._wrong) > MOST_KEPT:
            self._wrong.popitem(last=False)

    def right(self, name: str, address: str) -> None:
        """Forgives the slips at this name alone, so that knowing one password buys no tries at another."""
        slips, _last = self._wrong.pop((name, address), (0, 0.0))
        for key in ((name, None), (None, address)):
            if key in self._wrong:
                count, last = self._wrong[key]
                self._wrong[key] = (max(0, count - slips), last)

    def _count(self, key: _Key, now: float) -> tuple[int, float]:
        count, last = self._wrong.get(key, (0, now))
        return (count, last) if now - last < FORGET_S else (0, now)


def _allowances(name: str, address: str) -> dict[_Key, int]:
    return {(name, address): FREE_FOR_A_NAME, (name, None): FREE_FOR_ALL, (None, address): FREE_FOR_ALL}
