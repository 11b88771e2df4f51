"""Pictures for the training loop. They are read as they are needed, and remembered only up to a fixed size."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from station.imaging.pictures import Frame
from station.imaging.prepare import Step, Views
from station.imaging.slab_files import read_slab
from station.learning.groups import Numbers
from station.learning.published import COPIES
from station.learning.recipe import MemberRecipe

MEMORY_BYTES = 400_000_000
type Row = tuple[Tensor, ...]


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def fingerprint(paths: Sequence[Path], labels: Numbers) -> str:
    """Changes when a picture or its grade does, so that kept work is never taken for that of other data."""
    files = [(path.name, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in paths]
    return digest(files, labels.tolist())


class Memory:
    """Rows by kind and number. Once it is full, other kinds make way, and then further rows are not kept."""

    def __init__(self, limit: int = MEMORY_BYTES) -> None:
        self._limit = limit
        self._rows: dict[str, dict[int, Row]] = defaultdict(dict)
        self._bytes: dict[str, int] = defaultdict(int)

    def get(self, kind: str, number: int) -> Row | None:
        return self._rows[kind].get(number)

    def put(self, kind: str, number: int, row: Row) -> None:
        size = sum(part.nbytes for part in row)
        if sum(self._bytes.values()) + size > self._limit:
            self._rows, self._bytes = (
                defaultdict(dict, {kind: self._rows[kind]}),
                defaultdict(int, {kind: self._bytes[kind]}),
            )
        if self._bytes[kind] + size <= self._limit:
            self._rows[kind][number] = row
            self._bytes[kind] += size


@dataclass(frozen=True)
class Examples:
    kind: str
    """Names the rows: examples of one kind are the same, number for number."""
    labels: Numbers
    read: Callable[[int], Frame]
    front: Callable[[Tensor], Row] = lambda pictures: (pictures,)
    """The frozen part of the network, whose output is remembered in place of the picture."""
    memory: Memory = field(default_factory=Memory)

    def batches(self, batches: Iterable[Numbers], device: torch.device) -> Iterator[tuple[Row, Tensor]]:
        """Inputs and labels. The next batch's files are decoded while this one is in use."""
        with ThreadPoolExecutor(torch.get_num_threads()) as readers:

            def ask(numbers: Numbers) -> tuple[Numbers, list[Row | Future[Frame]]]:
                return numbers, [
                    self.memory.get(self.kind, n) or readers.submit(self.read, n) for n in numbers.tolist()
                ]

            for (numbers, asked), _ in pairwise(map(ask, chain(batches, [np.zeros(0, np.intp)]))):
                rows = [self._row(n, one, device) for n, one in zip(numbers.tolist(), asked, strict=True)]
                inputs = tuple(torch.cat(parts).to(device) for parts in zip(*rows, strict=True))
                yield inputs, torch.from_numpy(self.labels[numbers]).to(device)

    def _row(self, number: int, asked: Row | Future[Frame], device: torch.device) -> Row:
        if isinstance(asked, tuple):
            return asked
        with torch.no_grad():
            row = tuple(part.cpu() for part in self.front(torch.from_numpy(asked.result()[None]).to(device)))
        self.memory.put(self.kind, number, row)
        return row


def slab_examples(
    paths: Sequence[Path], labels: Numbers, member: MemberRecipe, steps: Sequence[Step], memory: Memory
) -> Examples:
    """The slabs as a member sees them, in order, followed by their first filtered copies and then their second."""

    def read(number: int) -> Frame:
        copy, slab = divmod(number, len(paths))
        return Views(read_slab(paths[slab]), steps).at(member.size, member.steps + COPIES[copy])

    kind = digest(fingerprint(paths, labels), member.size, member.steps, tuple(steps))
    return Examples(kind, np.tile(labels, len(COPIES)), read, memory=memory)


def with_copies(slabs: Numbers, count: int) -> Numbers:
    """These of `count` slabs, and their filtered copies."""
    return np.concatenate([slabs + copy * count for copy in range(len(COPIES))])
