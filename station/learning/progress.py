"""How long work says where it has got to, without knowing what shows it."""

from collections.abc import Iterable, Sequence
from typing import Protocol


class Progress(Protocol):
    def __call__[T](self, items: Sequence[T], doing: str, /) -> Iterable[T]:
        """Yield the items, showing how many have been done."""


def silently[T](items: Sequence[T], doing: str, /) -> Iterable[T]:
    return items
