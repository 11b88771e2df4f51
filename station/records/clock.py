"""Days and shifts in the PC's time zone, as spans of seconds since 1970."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from station.config import Shift

DAY = timedelta(days=1)


@dataclass(frozen=True)
class Window:
    """A day, or one shift of it. A shift belongs to the day on which it starts."""

    day: date
    shift: str | None
    began: float
    ended: float


def local(moment: float) -> datetime:
    return datetime.fromtimestamp(moment, UTC).astimezone()


def iso(moment: float) -> str:
    return local(moment).isoformat(timespec="seconds")


def first_moment(reading: datetime) -> float:
    """When the local clock first shows this or a later time: a clock change may skip the reading, or repeat it."""
    moment = min(reading.timestamp(), reading.replace(fold=1).timestamp())
    while local(moment).replace(tzinfo=None) < reading.replace(microsecond=0):
        moment = moment // 60 * 60 + 60
    return moment


def day_window(day: date) -> Window:
    began, ended = (first_moment(datetime.combine(each, time())) for each in (day, day + DAY))
    return Window(day, None, began, ended)


def shift_windows(shifts: Sequence[Shift], day: date) -> list[Window]:
    starts = [first_moment(datetime.combine(day, shift.start)) for shift in shifts]
    ends = [*starts[1:], first_moment(datetime.combine(day + DAY, shifts[0].start))]
    return [Window(day, shift.name, *span) for shift, *span in zip(shifts, starts, ends, strict=True)]


def shift_at(shifts: Sequence[Shift], moment: float) -> Window:
    today = local(moment).date()
    windows = (window for days in (0, -1, 1, -2) for window in shift_windows(shifts, today + days * DAY))
    return next(window for window in windows if window.began <= moment < window.ended)
