import time

import pytest
import structlog

from station.alarms import Alarm
from station.line.annunciator import Annunciator
from station.line.recording import MOST_WAITING, Recording
from station.line.timekeeping import Timekeeper
from station.records.decisions import FILE, SET_ASIDE, read_rows, reading
from station.records.downtime import downtime
from station.records.periods import LONGEST_S, RUNNING, Period, joined
from tests.lines import PATIENCE_S, ready_line
from tests.logs import NOON, row, write

GARBAGE = b"not a database" * 1000


@pytest.fixture
def alarms():
    return Annunciator(structlog.wrap_logger(structlog.ReturnLogger()).bind())


def active(alarms):
    return [each.alarm for each in alarms.active()]


def periods(state_dir):
    with reading(state_dir) as db:
        return [Period(*each) for each in db.execute("SELECT * FROM periods")]


def test_result_is_released_only_when_its_row_can_be_read(tmp_path, alarms):
    recording, seen = Recording(tmp_path, alarms), []
    recording.put(1, row(verdict="unknown"), lambda: seen.extend(read_rows(tmp_path)))
    recording.step()
    recording.put(1, row())
    recording.finish()
    assert seen == [row(verdict="unknown", id=1)]
    assert list(read_rows(tmp_path)) == [row(id=1)]


def test_damaged_log_is_set_aside_whole_and_a_new_one_begun(tmp_path, alarms):
    (tmp_path / FILE).write_bytes(GARBAGE)
    recording = Recording(tmp_path, alarms)
    recording.put(1, row(77))
    recording.finish()
    assert [path.read_bytes() for path in tmp_path.glob(SET_ASIDE)] == [GARBAGE]
    assert list(read_rows(tmp_path)) == [row(77, id=1)]
    assert active(alarms) == [Alarm.LOG_SET_ASIDE]


def test_slab_in_hand_overwrites_no_other_when_ids_start_again(tmp_path, alarms):
    recording = Recording(tmp_path, alarms)
    recording.put(1, row(1, verdict="unknown"), lambda: None)
    recording.step()
    for path in tmp_path.glob(f"{FILE}*"):
        path.unlink()
    recording.put(2, row(2))
    recording.step()
    recording.step()
    recording.put(1, row(1))
    recording.finish()
    assert [(each.slab, each.verdict) for each in read_rows(tmp_path)] == [(2, "taken"), (1, "taken")]


def test_rows_wait_for_a_failing_disk_and_the_rest_are_counted(tmp_path, alarms):
    (folder := tmp_path / "state").write_text("a file is in the way")
    recording = Recording(folder, alarms)
    for count in range(MOST_WAITING + 3):
        recording.put(count, row(count))
    recording.step()
    recording.mind()
    assert (active(alarms), recording.lost) == ([Alarm.CANNOT_RECORD], 3)
    folder.unlink()
    recording.finish()
    assert len(list(read_rows(folder))) == MOST_WAITING
    assert {each.code for each in periods(folder)} == {RUNNING, Alarm.CANNOT_RECORD.code}


def test_alarm_has_a_period_for_each_time_that_it_was_active():
    keeper = Timekeeper()
    for second, codes in enumerate([[], [101], [101], [], [101], [101]]):
        keeper.see(codes, NOON + second, second)
    assert sorted(keeper.unsaved()) == [(NOON, 0, NOON + 5), (NOON + 1, 101, NOON + 3), (NOON + 4, 101, NOON + 5)]
    keeper.saved(keeper.unsaved())
    assert len(keeper.unsaved()) == 2


@pytest.mark.parametrize("jump", [86400, -86400])
def test_jump_of_the_clock_does_not_lengthen_a_fault(jump):
    keeper = Timekeeper()
    for second in range(10):
        keeper.see([101], NOON + second + jump * (second >= 5), second)
    assert [each.ended - each.began for each in keeper.unsaved() if each.code] == [4, 4]


def test_fault_of_days_counts_once_and_is_found_on_its_last_day(tmp_path):
    keeper = Timekeeper()
    for second in range(0, 3 * LONGEST_S + 1, 600):
        keeper.see([201], NOON + second, second)
    write(tmp_path, [], keeper.unsaved())
    end = NOON + 3 * LONGEST_S
    with reading(tmp_path) as db:
        assert downtime(db, [(end - 3600, end)], end).fault_s == 3600
        assert downtime(db, [(NOON, end)], end).alarms == [(Alarm.CAMERA_MISSING, 1, 3 * LONGEST_S)]


def test_time_after_a_kill_is_reported_as_not_running():
    with ready_line() as plant:
        ready = time.time()
        assert plant.wait(lambda: any(each.ended > ready for each in periods(plant.state_dir)), PATIENCE_S)
        plant.station.process.kill()
        killed = time.time()
        plant.station.stop()
        [(began, ended), *_] = joined((each.began, each.ended) for each in periods(plant.state_dir) if not each.code)
        with reading(plant.state_dir) as db:
            down = downtime(db, [(began, killed + 3600)], killed + 3600)
    assert began < ready < ended <= killed
    assert down.not_running_s > 3590
