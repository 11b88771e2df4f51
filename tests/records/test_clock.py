from datetime import date, time
from itertools import pairwise

import pytest
from pydantic import TypeAdapter, ValidationError

from station.alarms import Alarm
from station.config import THREE_SHIFTS, Shifts
from station.errors import InputError
from station.records.clock import DAY, day_window, iso, shift_at, shift_windows
from station.records.dates import read_span
from station.records.periods import RUNNING, Period
from station.records.reports import lot_report, window_report
from station.records.tallies import shift_summary
from tests.logs import NOON, at, row, write, zone

ZONES = ["Europe/Berlin", "Europe/Istanbul", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]


def shifts(*starts):
    return TypeAdapter(Shifts).validate_python([{"name": name, "start": start} for name, start in enumerate(starts)])


@pytest.mark.parametrize("name", ZONES)
def test_every_moment_of_a_year_has_one_shift_and_one_day(name):
    awkward, days = shifts("00:00", "02:15", "03:00", "23:30"), [date(2026, 1, 1) + n * DAY for n in range(365)]
    with zone(name):
        for windows in ([each for day in days for each in shift_windows(awkward, day)], list(map(day_window, days))):
            assert all(one.began <= one.ended == other.began for one, other in pairwise(windows))
        for window in (each for day in days for each in shift_windows(awkward, day) if each.ended > each.began):
            assert shift_at(awkward, window.began) == shift_at(awkward, window.ended - 0.001) == window


@pytest.mark.parametrize(
    ("name", "evening", "hours"),
    [
        ("Europe/Berlin", date(2026, 3, 28), 7),
        ("Europe/Berlin", date(2026, 10, 24), 9),
        ("Europe/Istanbul", date(2026, 10, 24), 8),
        ("America/Santiago", date(2026, 9, 5), 7),
        ("America/Santiago", date(2026, 4, 4), 9),
        ("Australia/Lord_Howe", date(2026, 4, 4), 8.5),
    ],
)
def test_night_shift_has_every_slab_across_midnight_and_a_clock_change(tmp_path, name, evening, hours):
    with zone(name):
        night = shift_windows(THREE_SHIFTS, evening)[-1]
        write(tmp_path, (row(time=night.began + 60 * minute) for minute in range(-90, 700)))
        report = window_report(tmp_path, night, night.ended)
        window, tally = shift_summary(tmp_path, THREE_SHIFTS, night.ended - 1)
        assert (iso(night.began)[11:16], iso(night.ended)[11:16]) == ("22:00", "06:00")
    assert report.tally.slabs == sum(step.slabs for step in report.steps) == 60 * hours
    assert (window, tally) == (night, report.tally)


def test_shift_starts_when_the_clock_first_reaches_its_time():
    with zone("Europe/Berlin"):
        assert iso(shift_windows(shifts("02:30"), date(2026, 3, 29))[0].began) == "2026-03-29T03:00:00+02:00"
        assert iso(shift_windows(shifts("02:30"), date(2026, 10, 25))[0].began) == "2026-10-25T02:30:00+02:00"


def test_shifts_are_put_in_order_however_their_times_are_written():
    assert [each.start for each in shifts("22:00", "6:10", time(14))] == [time(6, 10), time(14), time(22)]


@pytest.mark.parametrize("starts", [(), (6,), ("24:00",), ("06:00:30",), ("06:00Z",), ("06:00", "6:00")])
def test_shifts_that_make_no_sense_are_refused(starts):
    with pytest.raises(ValidationError):
        shifts(*starts)


def test_overlapping_faults_count_once_and_neither_warnings_nor_the_future_count(tmp_path):
    alarms = [(100, Alarm.PLC_UNREACHABLE, 200), (150, Alarm.CAMERA_MISSING, 260), (0, Alarm.LIGHT_DRIFT, 500)]
    periods = [Period(NOON + began, alarm.code, NOON + ended) for began, alarm, ended in alarms]
    write(tmp_path, [], [*periods, Period(NOON, RUNNING, NOON + 500), Period(NOON + 540, RUNNING, NOON + 999)])
    with zone("UTC"):
        down = window_report(tmp_path, day_window(date(2026, 6, 10)), NOON + 1000).downtime
    assert (down.fault_s, down.not_running_s, down.availability) == (160, 40, 0.8)
    assert (down.lost_within(NOON + 250, NOON + 510), down.lost_within(NOON + 600, NOON + 9000)) == (20, 0)
    assert [each.alarm.code for each in down.alarms] == [201, 101, 502]


def test_lot_is_not_charged_with_a_fault_of_the_lot_in_between(tmp_path):
    slabs = {0: "L", 1000: "L", 1100: "other", 1900: "other", 2000: "L", 2100: "L"}
    periods = [Period(NOON, RUNNING, NOON + 3000), Period(NOON + 990, 101, NOON + 2005)]
    write(tmp_path, (row(time=NOON + second, lot=lot) for second, lot in slabs.items()), periods)
    report = lot_report(tmp_path, "L", NOON + 3000)
    assert (report.tally.slabs, report.downtime.fault_s, report.downtime.not_running_s) == (4, 15, 0)


@pytest.mark.parametrize("length_s", [0, 100, 50_000, 400_000, 5_000_000, 1_700_000_000])
def test_lot_of_any_length_has_all_its_slabs_in_its_chart(tmp_path, length_s):
    write(tmp_path, (row(time=NOON - length_s * part / 4, lot="L") for part in range(5)))
    with zone("Asia/Kathmandu"):
        steps = lot_report(tmp_path, "L", NOON).steps
    assert len(steps) <= 51
    assert sum(step.slabs for step in steps) == 5
    assert steps[0].slabs and steps[-1].slabs


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *[(day, "2026-01-31T00:00") for day in ("2026-01-31", "2026/1/31", "20260131", "31.01.2026", "31/01/2026")],
        *[(day, "2026-01-31T00:00") for day in ("1/31/2026", "31 Jan 2026", "January 31, 2026", "31 Ocak", "31-jan")],
        ("5 NİSAN 2026", "2026-04-05T00:00"),
        ("5 ARALIK", "2025-12-05T00:00"),
        ("3.4.2026 14.30", "2026-04-03T14:30"),
        ("2026-04-03T14:30:15", "2026-04-03T14:30:15"),
        ("2026-04-03T11:30Z", "2026-04-03T14:30"),
        ("2026-04-03 13:30:00+02:00", "2026-04-03T14:30"),
        ("yesterday 2:30 PM", "2026-06-09T14:30"),
        (" Today ", "2026-06-10T00:00"),
        ("6:00", "2026-06-10T06:00"),
        ("22:00", "2026-06-09T22:00"),
        ("2h", "2026-06-10T13:00"),
        ("90 minutes ago", "2026-06-10T13:30"),
    ],
)
def test_dates_are_read_as_people_type_them(typed, meant):
    with zone("Europe/Istanbul"):
        assert read_span(typed, None, NOON) == (at(f"{meant}+03:00"), None)


def test_until_includes_a_whole_day_and_follows_since_over_midnight():
    with zone("UTC"):
        assert read_span("1.6.2026", "1.6.2026", NOON) == (at("2026-06-01T00:00Z"), at("2026-06-02T00:00Z"))
        assert read_span("22:00", "06:00", NOON) == (at("2026-06-09T22:00Z"), at("2026-06-10T06:00Z"))
        with pytest.raises(InputError, match="not later"):
            read_span("today", "1.6.2026", NOON)


@pytest.mark.parametrize("typed", ["03/04/2026", "31.02.2026", "25:00", "soon", "0001-01-01", "12", "1.2.26", "202611"])
def test_date_that_is_wrong_or_could_be_two_is_refused(typed):
    with pytest.raises(InputError, match="Write"):
        read_span(typed, None, NOON)
