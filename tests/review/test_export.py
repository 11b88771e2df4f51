import csv
import json

import numpy as np
import pytest

from station.errors import InputError
from station.imaging.pictures import read_picture
from station.learning.data import read_data
from station.learning.export import export_reviews
from station.records.pictures import find_picture
from station.records.reviews import undo_reviews
from tests.lines import station
from tests.review.logs import GREY, drawn, review, write_config


def test_command_writes_cropped_slabs_as_reviews_now_stand(tmp_path):
    frame = np.zeros((100, 200, 3), np.uint8)
    frame[20:70, 40:140] = 200
    done = review(tmp_path / "state", [(frame, grade) for grade in ("A", "B", "B", None, "A")] + [(GREY, "A")])
    undo_reviews(tmp_path / "state", [done[4].id], "ayşe")
    config = write_config(tmp_path, "lanes = { A = 1, B = 2 }", "crop = { x = 44, y = 24, width = 92, height = 42 }")
    result = station("data", "export", "--config", config, "--out", tmp_path / "out", "--json")
    said = json.loads(result.stdout)
    assert (said["grades"], said["unusable"], said["unreadable"]) == ({"A": 1, "B": 2}, 1, 1)
    assert read_data(tmp_path / "out").counts == read_data(tmp_path / "out/slabs.csv").counts == said["grades"]
    assert all(read_picture(path).min() > 180 for path in read_data(tmp_path / "out").paths)


def test_any_grade_name_stays_inside_the_folder_and_comes_back_whole(tmp_path):
    names = ["../up", "a/b", "..", ".hidden", "Açık Gri", "Λευκό", "一级", "con", "=1+1", "-", 'x,"y"', "ü" * 300]
    review(tmp_path / "state", [(GREY, name) for name in names])
    export_reviews(tmp_path / "state", 1, tmp_path / "deep/out")
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]
    data = read_data(tmp_path / "deep/out/slabs.csv")
    assert [slab.grade for slab in data.slabs] == names
    assert len({path.parent for path in data.paths}) == len(names)
    with (tmp_path / "deep/out/slabs.csv").open(encoding="utf-8-sig") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[0] in "=+-@"]


def test_groups_are_look_alikes_until_there_are_lots_enough(tmp_path):
    def groups(out):
        done = export_reviews(tmp_path / "state", 1, tmp_path / out)
        return done.grouped_by, read_data(tmp_path / out / "slabs.csv").group_names

    slabs = drawn(22, 0)
    review(tmp_path / "state", [slabs[0], (slabs[0][0][::-1], "A"), slabs[1]], lot="first")
    by, (one, twin, other) = groups("few")
    assert by == "look-alikes" and one == twin != other
    for lot in range(1, 11):
        review(tmp_path / "state", slabs[2 * lot : 2 * lot + 2], lot=f"Block {lot}")
    by, names = groups("many")
    assert by == "lots" and len(set(names)) == 11 and names[3::2] == names[4::2]


def test_export_that_cannot_be_made_says_why_and_leaves_nothing(tmp_path):
    state, out = tmp_path / "state", tmp_path / "out"
    with pytest.raises(InputError, match="Review page"):
        export_reviews(state, 1, out)
    [done] = review(state, [(GREY, "A")])
    with pytest.raises(InputError, match="not empty"):
        export_reviews(state, 1, state)
    find_picture(state, done.picture).write_bytes(b"cut")
    with pytest.raises(InputError, match="not a whole JPEG"):
        export_reviews(state, 1, out)
    assert list(tmp_path.iterdir()) == [state]
