import json
import math
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from station.errors import InputError
from station.records import decisions
from station.records.decisions import FILE, DamagedLogError, DecisionLog, ReplacedLogError, read_rows, rows_by_id
from station.records.reports import lot_report
from station.records.schema import MIGRATIONS
from tests.logs import NOON, row, write

SAMPLE = Path(__file__).parents[1] / "formats" / "decisions-1.sqlite"


def test_row_comes_back_as_it_was_written(tmp_path):
    votes = {"Açık": 0.75, "Γκρι": 0.25}
    written = write(tmp_path, [row(lot="Blok 'İ'", probabilities=votes, members={"net": votes}, timings={"arm": 1.5})])
    assert list(read_rows(tmp_path)) == written


def test_second_write_updates_the_row_and_counts_it_once(tmp_path):
    first, other = write(tmp_path, [row(verdict="unknown", latency_ms=None, lot="L"), row(2, lot="L")])
    final = row(status=7, lot="L", latency_ms=247.0, id=first.id)
    assert write(tmp_path, [final]) == [final]
    assert list(read_rows(tmp_path)) == [final, other]
    tally = lot_report(tmp_path, "L", NOON).tally
    assert (tally.grades, tally.reasons, tally.latencies) == ({"A": 1}, {"over budget": 1}, {40: 1, 250: 1})


def test_next_run_fills_in_the_verdict_of_the_latest_such_slab_only(tmp_path):
    write(tmp_path, [row(5, verdict="unknown"), row(5, verdict="unknown"), row(6, verdict="refused")])
    with closing(DecisionLog(tmp_path)) as log:
        log.settle(1, 5, "taken")
        log.settle(1, 6, "taken")
        log.settle(2, 5, "refused")
    assert [each.verdict for each in read_rows(tmp_path)] == ["unknown", "taken", "refused"]


def test_rows_are_read_first_last_after_and_by_column(tmp_path):
    write(tmp_path, (row(slab, product=slab % 2) for slab in range(1, 2501)))

    def slabs(**how):
        return [each.slab for each in read_rows(tmp_path, **how)]

    assert slabs() == list(range(1, 2501))
    assert slabs(first=2, product=0) == [2, 4]
    assert slabs(last=2, product=1) == [2497, 2499]
    assert slabs(after=2498, last=5) == [2499, 2500]
    assert slabs(last=3, product=9) == slabs(last=0) == []
    assert {key: each.slab for key, each in rows_by_id(tmp_path, [7, 9999]).items()} == {7: 7}


def test_reading_a_folder_without_a_log_makes_no_file(tmp_path):
    assert list(read_rows(tmp_path)) == list(tmp_path.iterdir()) == []


def test_odd_file_name_and_odd_reading_lose_no_row(tmp_path):
    write(tmp_path, [row(reason="cannot read b\udcfck.jpg", readings={"strangeness": math.nan})])
    [stored] = read_rows(tmp_path)
    assert stored.reason == "cannot read b?k.jpg"
    assert '"strangeness": null' in json.dumps(stored.as_json(), allow_nan=False)


def test_log_of_format_1_opens_and_takes_more_rows(tmp_path):
    shutil.copy(SAMPLE, tmp_path / FILE)
    old = list(read_rows(tmp_path))
    assert [(each.slab, each.grade, each.lot) for each in old] == [(1, "Açık", "Blok 7"), (2, None, "Blok 7")]
    write(tmp_path, [replace(old[0], id=None, slab=3, time=NOON + 60)])
    report = lot_report(tmp_path, "Blok 7", NOON + 60)
    assert (report.tally.grades, report.tally.reasons, report.downtime.fault_s) == ({"Açık": 2}, {"unsure": 1}, 5)


def test_later_release_migrates_in_one_step_or_not_at_all(tmp_path, monkeypatch):
    shutil.copy(SAMPLE, tmp_path / FILE)
    step = "ALTER TABLE decisions ADD COLUMN note TEXT;"
    monkeypatch.setattr(decisions, "MIGRATIONS", (*MIGRATIONS, f"{step} SELECT nothing_like_it;"))
    with pytest.raises(sqlite3.Error):
        DecisionLog(tmp_path)
    monkeypatch.setattr(decisions, "MIGRATIONS", (*MIGRATIONS, step))
    DecisionLog(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS) + 1,)
        assert db.execute("SELECT slab, note FROM decisions").fetchall() == [(1, None), (2, None)]


@pytest.mark.parametrize("use", [DecisionLog, lambda folder: list(read_rows(folder))])
def test_log_from_a_newer_release_is_refused_and_left_alone(tmp_path, use):
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(InputError, match="format 99, from a newer release"):
        use(tmp_path)
    assert (tmp_path / FILE).read_bytes() == before


def test_log_goes_on_after_somebody_has_deleted_its_rows(tmp_path):
    write(tmp_path, [row(1), row(2)])
    with closing(sqlite3.connect(tmp_path / FILE)) as db, db:
        db.execute("DELETE FROM decisions")
    write(tmp_path, [row(3, NOON + 3600)])
    assert [(each.id, each.slab) for each in read_rows(tmp_path)] == [(3, 3)]


def test_log_that_was_deleted_is_not_written_in_vain(tmp_path):
    with closing(DecisionLog(tmp_path)) as log:
        (tmp_path / FILE).unlink()
        with pytest.raises(ReplacedLogError):
            log.write([row()])


def test_log_found_damaged_at_the_start_keeps_its_side_file(tmp_path):
    (tmp_path / "decisions.sqlite").write_bytes(b"\xff" * 8192)
    (tmp_path / "decisions.sqlite-wal").write_bytes(b"the latest commits")
    with pytest.raises(DamagedLogError):
        DecisionLog(tmp_path)
    assert [path.read_bytes() for path in tmp_path.glob("damaged-*-wal")] == [b"the latest commits"]
