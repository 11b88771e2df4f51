"""Decisions as CSV that Excel opens rightly, and in which no cell can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from station.records.clock import local
from station.records.decisions import fetch_columns, reading
from station.records.periods import joined
from station.records.reviews import standing_reviews
from station.records.schema import QUARTER_S
from station.records.search import Filter, Search
from station.status import Status

# Where the decimal sign is a comma, Excel separates cells by semicolons.
Decimal = Literal["point", "comma"]
Cell = str | float | None

HEADER = (
    *("id", "time", "zone", "epoch", "slab", "product", "lot", "grade", "lane", "status", "status_words", "reason"),
    *("confidence", "latency_ms", "verdict", "model", "picture", "reviewed_grade", "reviewed_by"),
)
UNUSABLE = "(unusable picture)"
_WORDS = {status.value: status.words for status in Status}
_STORED = (
    *("id", "time", "epoch", "slab", "product", "lot", "grade", "lane", "status", "reason"),
    *("confidence", "latency_ms", "verdict", "model", "picture"),
)
# Also behind a separator or a line break, since an Excel that expects the other separator starts a cell there.
_FORMULA = re.compile(r'(^|[,;\t\r\n])(?=[\s"\x00-\x1f]*[=+\-@＝＋－＠])')
# What Excel would turn into a number, date, time, truth value or error, and so change: 007, 1-2, (12), $5, 12 AM, TRUE.
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|oca|şub|nis|haz|tem|ağu|eyl|eki|kas|ara"
_PART = rf"[\d\s.,:/%()$€£¥₺-]|(?<=\d)e[+-]?(?=\d)|({_MONTH})[^\W\d]{{0,6}}+|[ap]m|ö[ös]|tl|(?<=\d\s)[ap]\b"
_CHANGED = re.compile(
    rf"(?![1-9]\d{{0,10}}$|0$)(?=.*\d)({_PART})++$|\s*(true|false|doğru|yanliş|#n/a|#yok|#[\w/]+[!?])\s*$",
    re.IGNORECASE,
)


def export_csv(state_dir: Path, wanted: Filter, decimal: Decimal, last: int | None = None) -> Iterator[bytes]:
    """The matching rows as they were when the export began, oldest first, a page at a time."""
    with reading(state_dir) as db:
        search = Search(db, wanted)
        # Without the mark, Excel reads UTF-8 as the PC's old code page.
        yield "\ufeff".encode() + _lines([HEADER], decimal)
        for ids in search.pages(0 if last is None else search.all_but_last(last)):
            yield _lines(_cells(state_dir, fetch_columns(db, ids, _STORED), decimal), decimal)


@lru_cache(maxsize=1024)
def as_text(text: str | None) -> str | None:
    """With an apostrophe wherever Excel would otherwise run or change it."""
    if not text:
        return text
    text = _FORMULA.sub(r"\1'", text)
    return f"'{text}" if _CHANGED.match(text) else text


def _cells(state_dir: Path, page: Sequence[Any], decimal: Decimal) -> Iterator[Sequence[Cell]]:
    # By quarter of an hour, or a jump of the clock within the page would fetch every review in between.
    reviews = {
        (review.time, review.epoch, review.slab): (as_text(review.grade or UNUSABLE), as_text(review.by))
        for since, until in joined((row[1] // QUARTER_S * QUARTER_S, row[1] + QUARTER_S) for row in page)
        for review in standing_reviews(state_dir, since=since, until=until)
    }
    sign = "," if decimal == "comma" else "."
    for row_id, time, epoch, slab, product, lot, grade, lane, status, reason, sure, ms, verdict, model, picture in page:
        minute, zone = _minute(time // 60)
        yield (
            *(row_id, f"{minute}:{int(time % 60):02}", zone, epoch, slab, product, as_text(lot), as_text(grade), lane),
            *(status, _WORDS[status], as_text(reason), f"{sure:.4f}".replace(".", sign)),
            *(None if ms is None else f"{ms:.2f}".replace(".", sign), verdict, as_text(model), as_text(picture)),
            *reviews.get((time, epoch, slab), (None, None)),
        )


@lru_cache(maxsize=16)
def _minute(minutes: float) -> tuple[str, str]:
    """Excel takes a time with a zone for text, and hides the date of one with milliseconds."""
    stamp = local(minutes * 60).isoformat(" ", "minutes")
    return stamp[:16], f"UTC{stamp[16:]}"


def _lines(rows: Iterable[Sequence[Cell]], decimal: Decimal) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=";" if decimal == "comma" else ",").writerows(rows)
    return text.getvalue().encode()
