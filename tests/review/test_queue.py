import pytest

from station.records.pictures import find_picture
from station.records.review_queue import WHYS, waiting_slabs
from station.records.reviews import add_reviews, undo_reviews
from station.records.sample import SHARE, in_sample
from station.status import Status
from tests.review.logs import SAMPLED, SURE, log_slabs

SPLIT = {"one": SURE, "two": {"A": 0.4, "B": 0.6, "C": 0.0}}


def offered(state_dir, limit=50, only=None, product=1):
    return [each.row for each in waiting_slabs(state_dir, product, limit, only)]


def test_kinds_take_turns_so_that_many_doubtful_slabs_hide_no_other(tmp_path):
    log_slabs(tmp_path, 1, Status.GRADED, slab=SAMPLED[0])
    log_slabs(tmp_path, 1, Status.GRADED, members=SPLIT)
    log_slabs(tmp_path, 1, Status.BAD_PICTURE)
    log_slabs(tmp_path, 1, Status.COLLECTING)
    log_slabs(tmp_path, 5, Status.GRADED)
    doubtful = log_slabs(tmp_path, 20)
    waiting = waiting_slabs(tmp_path, 1, 7)
    assert [each.why for each in waiting] == [*WHYS, "doubtful", "doubtful"]
    assert waiting[1].row == doubtful[-1]


def test_slab_leaves_the_queue_with_its_review_and_returns_on_undo(tmp_path):
    rows = log_slabs(tmp_path, 300)
    done = add_reviews(tmp_path, rows[1:], "A", "ayşe")
    assert offered(tmp_path) == rows[:1]
    undo_reviews(tmp_path, [done[-1].id], "ayşe")
    assert offered(tmp_path) == [rows[-1], rows[0]]


def test_only_the_products_slabs_that_have_a_picture_are_offered(tmp_path):
    kept, gone = log_slabs(tmp_path, 2)
    find_picture(tmp_path, gone.picture).unlink()
    log_slabs(tmp_path, 1, picture=None)
    other = log_slabs(tmp_path, 1, product=2)
    assert offered(tmp_path) == [kept]
    assert offered(tmp_path, product=2) == other
    assert offered(tmp_path / "never run") == []


def test_sample_and_its_order_do_not_depend_on_the_decisions(tmp_path):
    statuses = [Status.GRADED, Status.UNSURE, Status.UNFAMILIAR, Status.HELD]
    for shift in (0, 1):
        for place, slab in enumerate(SAMPLED[:8]):
            log_slabs(tmp_path / str(shift), 1, statuses[(place + shift) % 4], slab=slab)
    one, other = ([row.slab for row in offered(tmp_path / str(shift), only="sample")] for shift in (0, 1))
    assert one == other and sorted(one) == SAMPLED[:8]
    assert offered(tmp_path / "0", only="doubtful") == []


@pytest.mark.parametrize("period", [1, 2, 5, 12])
def test_sample_takes_its_share_of_every_place_in_a_repeating_order(period):
    slabs = range(period, 32768, period)
    assert sum(map(in_sample, slabs)) / len(slabs) == pytest.approx(SHARE, rel=0.15)
