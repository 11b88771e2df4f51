"""Reviewed slabs as examples: which are new to the bundle, and what its trunks see in them."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from station.config import Framing
from station.errors import InputError
from station.grading.runtime import cores, open_session
from station.imaging.checks import measure
from station.imaging.prepare import Views
from station.imaging.slab_files import read_slab
from station.learning.groups import FLIPS, vein_pattern
from station.learning.progress import Progress
from station.learning.retraining.backlog import name_of
from station.learning.retraining.earlier import Earlier, Example
from station.learning.trunks import pool
from station.records.pictures import find_picture
from station.records.reviews import Review
from station.status import Status

# Time and memory grow with every slab, and thousands more of one stone teach a head little.
MOST_REVIEWED = 5000
# Flips stand in for slabs while those are few. Many slabs lie every way of their own accord.
_MOST_VIEWS = 1000


def sort_out(
    examples: Sequence[Example], reviews: Sequence[Review], withdrawn: Collection[str], grades: Sequence[str]
) -> tuple[list[Example], list[Review]]:
    """The earlier examples as the reviews now stand, and the reviews that are yet to be learned.

    An example that nobody reviewed at this station stays as it is.
    """
    graded = [review for review in reviews if review.picture and review.grade in grades]
    # Over the limit, the slabs that taught a new stone or lamp are the last to go.
    graded.sort(key=lambda review: (review.status in (Status.UNFAMILIAR, Status.BAD_PICTURE), review.time))
    wanted = {name_of(review.picture or ""): review for review in graded[-MOST_REVIEWED:]}
    dropped = {name_of(picture) for picture in (*withdrawn, *(review.picture or "" for review in reviews))}
    dropped -= {name_of(review.picture or "") for review in graded}
    surplus = {name_of(review.picture or "") for review in graded[:-MOST_REVIEWED]}
    kept = []
    for example in examples:
        if review := wanted.pop(example.name, None):
            kept.append(replace(example, grade=review.grade or example.grade))
        elif example.name not in dropped and not (example.reviewed and example.name in surplus):
            kept.append(example)
    return kept, sorted(wanted.values(), key=lambda review: review.time)


def look_at(
    reviews: Sequence[Review], earlier: Earlier, state_dir: Path, framing: Framing, progress: Progress
) -> list[Example]:
    """An example for each review whose picture can be read, and shows one whole slab."""
    sessions = [open_session(trunk.model) for trunk in earlier.trunks]
    kept = len(earlier.examples[0].features[earlier.trunks[0].entry.name])
    flips = min(kept, next((count for count in (4, 2) if count * len(reviews) <= _MOST_VIEWS), 1))

    def look(review: Review) -> Example | None:
        if (path := find_picture(state_dir, review.picture or "")) is None:
            return None
        try:
            views = Views(read_slab(path, framing), earlier.recipe.steps)
        except InputError:
            return None
        features = {}
        for trunk, session in zip(earlier.trunks, sessions, strict=True):
            picture = views.at(trunk.entry.size, trunk.entry.steps)
            rows = pool(session, [picture[flip] for flip in FLIPS[:flips]])
            features[trunk.entry.name] = np.tile(rows, (kept // flips, 1))
        grade, plain = review.grade or "", views.plain
        return Example(path.name, grade, measure(plain), vein_pattern(plain), features, picture=path, framing=framing)

    workers = ThreadPoolExecutor(min(cores(), 4))
    try:
        looks = [workers.submit(look, review) for review in reviews]
        return [example for done in progress(looks, "Reading reviewed slabs") if (example := done.result())]
    finally:
        workers.shutdown(cancel_futures=True)
