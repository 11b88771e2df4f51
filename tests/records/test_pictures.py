import shutil

import numpy as np
import pytest

from station.records import pictures
from station.records.pictures import PictureStore, find_picture, keep_for_good, oldest_picture, picture_name
from tests.logs import NOON

FRAME = np.random.default_rng(0).integers(0, 255, (32, 64, 3), np.uint8)


def name(slab):
    return picture_name(NOON + 1500 * slab, 1, slab, "0badf00d")


def kept(state_dir):
    return [slab for slab in range(30) if find_picture(state_dir, name(slab))]


@pytest.fixture(scope="module")
def size(tmp_path_factory):
    folder = tmp_path_factory.mktemp("size")
    PictureStore(folder, 10**9).save(name(0), "routine", FRAME)
    return find_picture(folder, name(0)).stat().st_size


def test_oldest_routine_pictures_go_first_and_doubtful_ones_last(tmp_path, size):
    store = PictureStore(tmp_path, 4 * size)
    for slab in range(10):
        store.save(name(slab), "doubtful" if slab in (0, 3) else "routine", FRAME)
    assert kept(tmp_path) == [0, 3, 8, 9]
    assert (oldest_picture(tmp_path, "doubtful"), oldest_picture(tmp_path, "routine")) == (NOON, NOON + 3 * 3600)
    for slab in range(10, 13):
        store.save(name(slab), "doubtful", FRAME)
    assert kept(tmp_path) == [3, 10, 11, 12]
    assert oldest_picture(tmp_path, "routine") is None


def test_cap_holds_across_a_restart_and_when_it_is_lowered(tmp_path, size):
    for slab in range(6):
        PictureStore(tmp_path, 5 * size).save(name(slab), "routine", FRAME)
    assert kept(tmp_path) == [1, 2, 3, 4, 5]
    PictureStore(tmp_path, 2 * size).save(name(6), "routine", FRAME)
    assert kept(tmp_path) == [5, 6]


def test_reviewed_picture_is_never_removed(tmp_path, size):
    store = PictureStore(tmp_path, 2 * size)
    store.save(name(0), "routine", FRAME)
    original = keep_for_good(tmp_path, name(0)).read_bytes()
    for slab in range(1, 20):
        store.save(name(slab), "doubtful", FRAME)
    assert kept(tmp_path) == [0, 18, 19]
    assert find_picture(tmp_path, name(0)).read_bytes() == original
    assert keep_for_good(tmp_path, name(1)) is None


def test_nearly_full_disk_loses_its_routine_pictures_and_then_trades_one_for_one(tmp_path, size, monkeypatch):
    store = PictureStore(tmp_path, 100 * size)
    for slab, shelf in enumerate(["doubtful", "routine", "routine"]):
        store.save(name(slab), shelf, FRAME)
    monkeypatch.setattr(pictures, "RESERVE_BYTES", shutil.disk_usage(tmp_path).total)
    store.save(name(3), "doubtful", FRAME)
    assert kept(tmp_path) == [0, 3]
    store.save(name(4), "doubtful", FRAME)
    with pytest.raises(OSError, match="left to the decision log"):
        store.save(name(5), "routine", FRAME)
    assert kept(tmp_path) == [3, 4]
