import itertools
import random

import pytest
import structlog

from station.alarms import Alarm
from station.line.annunciator import Annunciator
from station.line.trends import Trends
from station.records.decisions import DecisionLog
from station.records.row import Row
from station.status import Status

CLOCK = itertools.count(1_800_000_000)


def slabs(count, brightness=150, confidence=0.8, grades="ABC", status=Status.GRADED):
    chance = random.Random(next(CLOCK))
    for _ in range(count):
        grade, sure = chance.choice(grades), confidence + chance.uniform(-0.15, 0.15)
        yield Row(
            time=next(CLOCK),
            epoch=1,
            slab=1,
            product=1,
            status=status,
            reason=status.words,
            lane=int(status.graded),
            probabilities=dict.fromkeys("ABC", (1 - sure) / 2) | {grade: sure},
            readings={"brightness": chance.gauss(brightness, 15)},
            model="abc",
            verdict="taken",
        )


@pytest.fixture
def alarms_after(tmp_path):
    alarms = Annunciator(structlog.wrap_logger(structlog.ReturnLogger()))
    trends = Trends(tmp_path, alarms)

    def see(rows):
        for row in rows:
            trends.see(row)
        return {active.alarm for active in alarms.active()}

    return see


def test_steady_line_raises_nothing(alarms_after):
    assert not any(alarms_after([row]) for row in slabs(3000))


@pytest.mark.parametrize(
    ("change", "alarm"),
    [
        ({"brightness": 120}, Alarm.LIGHT_DRIFT),
        ({"confidence": 0.62}, Alarm.CONFIDENCE_DRIFT),
        ({"grades": "ACCCCCCC"}, Alarm.GRADE_DRIFT),
    ],
)
def test_drift_warns_and_clears(alarms_after, change, alarm):
    alarms_after(slabs(300))
    assert alarms_after(slabs(300, **change)) == {alarm}
    assert alarms_after(slabs(300)) == set()


def test_restart_does_not_take_the_drifted_light_for_the_right_one(alarms_after, tmp_path):
    log = DecisionLog(tmp_path)
    log.write(list(slabs(200)))
    log.close()
    assert alarms_after(slabs(200, brightness=120)) == {Alarm.LIGHT_DRIFT}


def test_manual_lane_is_flooded_above_half_of_the_last_50(alarms_after):
    alarms_after(slabs(50))
    assert alarms_after(slabs(25, status=Status.UNSURE)) == set()
    assert alarms_after(slabs(1, status=Status.UNSURE)) == {Alarm.MANUAL_FLOODED}
    assert alarms_after(slabs(50)) == set()


def test_held_slabs_are_no_flood(alarms_after):
    assert alarms_after(slabs(60, status=Status.HELD)) == set()


def test_damaged_old_row_does_not_stop_the_trends(alarms_after, tmp_path):
    log = DecisionLog(tmp_path)
    log.write(list(slabs(50)))
    log.close()
    path = tmp_path / "decisions.sqlite"
    path.write_bytes(path.read_bytes().replace(b'{"brightness"', bytes(13), 1))
    assert alarms_after(slabs(5)) == set()
