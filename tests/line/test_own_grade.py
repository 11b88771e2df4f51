from pathlib import Path

import pytest

from station.status import Status
from tests.lines import answered, feed, ready_line


@pytest.fixture
def line_with(monkeypatch):
    def line(camera):
        monkeypatch.setenv("CAMERA", camera)
        monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
        return ready_line(program="tests.line.scripted_rig")

    return line


def test_station_that_is_one_slab_behind_is_caught(line_with):
    with line_with("one behind") as plant:
        outcomes = feed(plant, 8)
        assert plant.finish()["mixed_up"] >= 3
    assert all(outcome.mixed_up for outcome in outcomes[2:] if outcome.passage.lane)


def test_frame_exposed_before_the_arm_is_never_graded(line_with):
    with line_with("clocked") as plant:
        outcomes = feed(plant, 9)
        summary = plant.finish()
    assert summary["mixed_up"] == 0
    assert summary["graded"] >= 3
    assert any(outcome.record["status"] == Status.NO_PICTURE for outcome in outcomes)


def test_without_the_timestamp_rule_the_same_camera_mixes_slabs_up(line_with):
    with line_with("clock ignored") as plant:
        feed(plant, 9)
        assert plant.finish()["mixed_up"] > 0


def test_row_holds_what_the_plc_took_and_every_members_vote():
    with ready_line() as plant:
        outcomes = answered(plant, 4)
    for outcome in outcomes:
        record, result = outcome.record, outcome.passage.tracked.result
        assert record["checksum"] == outcome.passage.picture.checksum
        assert record["grade"] == outcome.passage.picture.grade
        assert (record["status"], record["lane"], record["verdict"]) == (result.status, result.grade, "taken")
        assert len(record["members"]) == 3
        for grade, mean in record["probabilities"].items():
            assert mean == pytest.approx(sum(vote[grade] for vote in record["members"].values()) / 3, abs=1e-4)
        assert {"arm", "camera", "prepare", "members", "confirm", "send"} <= record["timings"].keys()
