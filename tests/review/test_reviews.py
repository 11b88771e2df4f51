import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from station.errors import InputError
from station.records import reviews
from station.records.decisions import read_rows, set_aside
from station.records.pictures import PictureStore
from station.records.reviews import Guess, Tally, add_reviews, reviewed_slabs, reviews_of, standing_for, undo_reviews
from station.status import Status
from tests.review.logs import GREY, log_slabs


def test_correction_sits_beside_the_decision_and_undo_brings_back_the_one_before(tmp_path):
    [row] = log_slabs(tmp_path, 1, Status.GRADED)
    [first] = add_reviews(tmp_path, [row], "B", "ayşe")
    [second] = add_reviews(tmp_path, [row], "C", "νίκος")
    assert standing_for(tmp_path, [row]) == [second]
    assert undo_reviews(tmp_path, [second.id], "ayşe", only_own=True) == 0
    assert undo_reviews(tmp_path, [second.id], "νίκος", only_own=True) == 1
    assert standing_for(tmp_path, [row]) == [first]
    record = [(review.grade, review.by, review.undone_by) for review in reviews_of(tmp_path, row)]
    assert record == [("B", "ayşe", None), ("C", "νίκος", "νίκος")]
    assert list(read_rows(tmp_path)) == [row]


def test_review_does_not_pass_to_the_slab_that_reuses_its_row_id(tmp_path):
    [old] = log_slabs(tmp_path, 1, slab=7)
    add_reviews(tmp_path, [old], "B", "ayşe")
    set_aside(tmp_path)
    [new] = log_slabs(tmp_path, 1, slab=7)
    assert new.id == old.id
    assert reviews_of(tmp_path, new) == []
    assert [slab.grade for slab in reviewed_slabs(tmp_path, 1)] == ["B"]


def test_reviewed_picture_outlives_the_size_cap(tmp_path):
    rows = log_slabs(tmp_path, 3)
    add_reviews(tmp_path, rows[:1], "A", "ayşe")
    store = PictureStore(tmp_path, 1000)
    for number in range(5):
        store.save(f"2030-01-01T00/{number}.jpg", "doubtful", GREY)
    add_reviews(tmp_path, rows[1:], "B", "ayşe")
    [(path, grade)] = reviewed_slabs(tmp_path, 1)
    assert (path.name, grade) == (Path(rows[0].picture).name, "A")


def test_model_checks_get_the_latest_usable_slabs_of_their_product(tmp_path):
    for grade, product in [("A", 1), ("B", 1), ("C", 1), (None, 1), ("A", 2)]:
        add_reviews(tmp_path, log_slabs(tmp_path, 1, product=product), grade, "ayşe")
    assert [slab.grade for slab in reviewed_slabs(tmp_path, 1, 2)] == ["B", "C"]


def test_agreement_counts_graded_slabs_and_keeps_the_sample_apart(tmp_path):
    rows = log_slabs(tmp_path, 5, Status.GRADED, lot="Block 7")
    add_reviews(tmp_path, rows[:2], "A", "ayşe", sampled=rows[:2])
    add_reviews(tmp_path, rows[1:4], "B", "ayşe")
    add_reviews(tmp_path, rows[4:], None, "ayşe", sampled=rows[4:])
    add_reviews(tmp_path, log_slabs(tmp_path, 1, confidence=0.4), "A", "ayşe")
    add_reviews(tmp_path, log_slabs(tmp_path, 1, Status.UNFAMILIAR), "A", "ayşe")
    assert reviews.agreement(tmp_path, lot="Block 7") == reviews.Agreement(Tally(2, 1), Tally(4, 1))
    assert reviews.agreement(tmp_path, since=rows[1].time, until=rows[3].time).overall == Tally(2, 0)
    assert reviews.agreement(tmp_path, lot="other").sample.share is None
    wrong = [Guess(0.9, False, False)] * 2 + [Guess(0.9, False, True)]
    assert sorted(reviews.guesses(tmp_path)) == [Guess(0.4, True, False), *wrong, Guess(0.9, True, True)]


def test_reviewers_at_work_together_lose_nothing(tmp_path):
    rows = log_slabs(tmp_path, 12)
    with ThreadPoolExecutor(4) as reviewers:
        list(reviewers.map(lambda row: add_reviews(tmp_path, [row], "A", "ayşe"), rows))
    assert reviews.count_reviews(tmp_path) == {"A": 12}


def test_reading_makes_no_file(tmp_path):
    assert reviewed_slabs(tmp_path, 1) == []
    assert not list(tmp_path.iterdir())


def test_damaged_or_newer_file_is_named_and_left_alone(tmp_path):
    rows, path = log_slabs(tmp_path, 1), tmp_path / reviews.FILE
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer release"):
        add_reviews(tmp_path, rows, "A", "ayşe")
    path.write_bytes(b"rubbish" * 100)
    with pytest.raises(InputError, match="restore a backup"):
        add_reviews(tmp_path, rows, "A", "ayşe")
    assert path.read_bytes() == b"rubbish" * 100


def test_format_1_opens(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "formats/reviews-1.sqlite", tmp_path / reviews.FILE)
    standing = [(review.grade, review.by, review.sampled) for review in reviews.standing_reviews(tmp_path)]
    assert standing == [("B", "operator", True), (None, "operator", False)]
