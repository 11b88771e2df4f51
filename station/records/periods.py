"""Periods of the wall clock: when the station ran, and when each alarm was active."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

RUNNING = 0
# A longer period is stored in pieces, so that those which touch a report are found by when they began.
LONGEST_S = 86400


class Period(NamedTuple):
    began: float
    code: int  # An alarm's, or RUNNING.
    ended: float


Span = tuple[float, float]


def joined(spans: Iterable[Span]) -> list[Span]:
    """The same time as spans that are in order and do not touch."""
    result: list[Span] = []
    for began, ended in sorted(spans):
        if result and began <= result[-1][1]:
            result[-1] = (result[-1][0], max(ended, result[-1][1]))
        else:
            result.append((began, ended))
    return result


def shared(these: Sequence[Span], those: Sequence[Span]) -> list[Span]:
    """The time that is in both lists, which are `joined`."""
    result, here, there = [], 0, 0
    while here < len(these) and there < len(those):
        (began, ended), (other_began, other_ended) = these[here], those[there]
        if began < other_ended and other_began < ended:
            result.append((max(began, other_began), min(ended, other_ended)))
        if ended < other_ended:
            here += 1
        else:
            there += 1
    return result


def seconds(spans: Iterable[Span]) -> float:
    return sum(ended - began for began, ended in spans)
