"""Dates and times as people type them."""

import re
from datetime import date, datetime, time, timedelta

from babel.dates import get_month_names

from station.errors import InputError
from station.records.clock import DAY, first_moment, local

YEARS = range(1970, 3000)
_UNITS = {"s(ec(ond)?s?)?": 1, "m(in(ute)?s?)?": 60, "h(ours?)?": 3600, "d(ays?)?": 86400, "w(eeks?)?": 604800}
_DAYS_AGO = {"today": 0, "yesterday": 1, "bugün": 0, "dün": 1}
_CLOCK = re.compile(r"(?:^|[ ,]+|(?<=\d)t)(\d\d?)[:.](\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?$")
_EXAMPLES = "2027-01-31, 31.01.2027, 31 Jan 2027, yesterday, any of these with a time, 14:30, or 2h for two hours ago"


def read_span(since: str | None, until: str | None, now: float) -> tuple[float | None, float | None]:
    """A day alone means all of it. A time alone is the last such time for `since`, and the next one for `until`."""
    began = ended = None
    if since:
        began = _moment(since, local(now).date(), now, end=False)
        if began > now:
            began = _moment(since, local(now).date() - DAY, now, end=False)
    if until:
        day = local(now if began is None else began).date()
        ended = _moment(until, day, now, end=True)
        if began is not None and ended <= began and (ended := _moment(until, day + DAY, now, end=True)) <= began:
            raise InputError(f"'{until}' is not later than '{since}'. Swap the two, or correct one.")
    return began, ended


def read_day(text: str, now: float) -> date:
    try:
        return _day(_plain(text), local(now).date())
    except ValueError:
        raise InputError(f"'{text[:60]}' is not a day. Write it as 2027-01-31, 31.01.2027 or yesterday.") from None


def _moment(text: str, day: date, now: float, end: bool) -> float:
    words = _plain(text)
    if words == "now":
        return now
    for unit, seconds in _UNITS.items():
        if ago := re.fullmatch(rf"-?(\d{{1,4}}(\.\d+)?) ?{unit}( ago)?", words):
            return max(0, now - float(ago[1]) * seconds)
    try:
        if re.search(r":\d\d(\.\d+)? ?(z|[+-]\d\d(:?\d\d)?)$", words):
            exact = datetime.fromisoformat(words.upper())
            _day(exact.date().isoformat(), day)
            return exact.timestamp()
        clock = _CLOCK.search(words)
        if not clock or clock.start():
            day = _day(words[: clock.start()] if clock else words, local(now).date())
        return first_moment(datetime.combine(day, time()) + (_since_midnight(clock) if clock else end * DAY))
    except ValueError:
        raise InputError(f"'{text[:60]}' is not a date or a time. Write it as {_EXAMPLES}.") from None


def _plain(text: str) -> str:
    # Turkish has an i with a dot and one without, in both cases, and people type either.
    return " ".join(text.replace("İ", "i").replace("ı", "i").lower().split())


def _since_midnight(clock: re.Match[str]) -> timedelta:
    hour, minute, second = int(clock[1]), int(clock[2]), float(clock[3] or 0)
    result = timedelta(hours=hour % 12 + 12 * (clock[4] == "pm") if clock[4] else hour, minutes=minute, seconds=second)
    if minute > 59 or second >= 60 or result > DAY or (clock[4] and hour > 12):
        raise ValueError
    return result


def _day(words: str, today: date) -> date:
    if words in _DAYS_AGO:
        return today - _DAYS_AGO[words] * DAY
    if parts := re.fullmatch(r"(\d{4})([-/.]?)(\d\d?)\2(\d\d?)", words):
        if not parts[2] and len(words) < 8:
            raise ValueError
        year, month, day = int(parts[1]), int(parts[3]), int(parts[4])
    elif parts := re.fullmatch(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})", words):
        year, month, day = int(parts[4]), int(parts[3]), int(parts[1])
        # Everyone who writes dots puts the day first.
        if parts[2] != "." and day <= 12 and day != month:
            if month <= 12:
                raise InputError(
                    f"'{words}' could be two days. Write {year}-{month:02}-{day:02} or {year}-{day:02}-{month:02}."
                )
            day, month = month, day
    elif parts := (
        re.fullmatch(r"(?P<day>\d\d?)\.?[ -](?P<month>[^\W\d]{3,})\.?(,?[ -](?P<year>\d{4}))?", words)
        or re.fullmatch(r"(?P<month>[^\W\d]{3,})\.? (?P<day>\d\d?)(,? (?P<year>\d{4}))?", words)
    ):
        month, day = _month(parts["month"]), int(parts["day"])
        year = int(parts["year"] or today.year - ((month, day) > (today.month, today.day)))
    else:
        raise ValueError
    if year not in YEARS:
        raise ValueError
    return date(year, month, day)


def _month(word: str) -> int:
    for language in ("en", "tr"):
        for number, name in get_month_names(locale=language).items():
            if _plain(name).startswith(word):
                return int(number)
    raise ValueError
