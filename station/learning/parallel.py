"""Work on pictures, one on each core. Decoders, OpenCV and ONNX Runtime all let other threads run meanwhile."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from station.grading.runtime import cores

# Each may hold a frame of 50 megapixels, or the maps of a large network.
_MOST_AT_ONCE = 4


def ahead[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[Future[R]]:
    """The work on each item, in order. Only a few are begun ahead of the reader, so memory stays flat."""
    at_once = min(cores(), _MOST_AT_ONCE)
    begun: deque[Future[R]] = deque()
    with ThreadPoolExecutor(at_once) as crew:
        for item in items:
            begun.append(crew.submit(work, item))
            if len(begun) > at_once:
                yield begun.popleft()
        yield from begun
