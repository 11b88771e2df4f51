"""The line's vocabulary, in an operator's words and the request's language."""

from datetime import UTC, datetime

from babel.dates import format_date
from babel.numbers import format_decimal, format_percent

from station.console.language import N_, _, gettext, language
from station.records.row import Row
from station.status import Status

NOTHING = "\N{EN DASH}"
STATUS_WORDS = {
    Status.GRADED: N_("Graded"),
    Status.GRADED_BY_PART: N_("Graded by part"),
    Status.UNSURE: N_("Unsure"),
    Status.UNFAMILIAR: N_("Unfamiliar"),
    Status.BAD_PICTURE: N_("Bad picture"),
    Status.NO_PICTURE: N_("No picture"),
    Status.OVER_BUDGET: N_("Over budget"),
    Status.NO_MODEL: N_("No model"),
    Status.COLLECTING: N_("Collecting"),
    Status.HELD: N_("Held"),
}
_REASONS = {
    Status.GRADED: N_("Graded by the whole model."),
    Status.GRADED_BY_PART: N_("Graded by only some of the model's networks."),
    Status.UNSURE: N_("The model is not sure enough."),
    Status.UNFAMILIAR: N_("Unlike the stone that the model learned."),
    Status.NO_PICTURE: N_("No picture of this slab arrived."),
    Status.OVER_BUDGET: N_("It could not be graded in time."),
    Status.NO_MODEL: N_("No model could grade it."),
    Status.COLLECTING: N_("This product has no model yet. The picture is kept."),
    Status.HELD: N_("Every slab is held for the manual lane."),
}


def status_words(status: int) -> str:
    return _(STATUS_WORDS[Status(status)])


def reason_words(row: Row) -> str:
    """Why the slab went where it did, without the figures of `row.reason`."""
    if row.verdict == "refused":
        return _("The PLC refused the result.")
    if row.grade is not None and row.verdict != "taken":
        return _("The PLC did not acknowledge the result.")
    if row.status == Status.BAD_PICTURE:
        flaw = gettext(row.reason.partition(" (")[0])
        return f"{flaw[:1].upper()}{flaw[1:]}."
    return _(_REASONS[Status(row.status)])


def number(value: float | None, digits: int = 0) -> str:
    return NOTHING if value is None else format_decimal(value, _pattern(digits), locale=language.get())


def percent(share: float | None, digits: int = 0) -> str:
    if share is None:
        return NOTHING
    # The locale knows on which side the sign goes.
    return format_percent(0, locale=language.get()).replace("0", number(100 * share, digits))


def clock(time: float | datetime) -> str:
    return f"{_local(time):%H:%M:%S}"


def day(time: float | datetime) -> str:
    return format_date(_local(time), "d MMM y", locale=language.get())


def when(time: float | datetime) -> str:
    return f"{day(time)} {clock(time)}"


def _local(time: float | datetime) -> datetime:
    return time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC).astimezone()


def _pattern(digits: int) -> str:
    return f"#,##0.{'0' * digits}".rstrip(".")
