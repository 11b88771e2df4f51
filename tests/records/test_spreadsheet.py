import csv
import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from station.records.reviews import add_reviews
from station.records.search import Filter
from station.records.spreadsheet import as_text, export_csv
from tests.logs import NOON, row, write, zone


def exported(state_dir, decimal="point"):
    data = b"".join(export_csv(state_dir, Filter(), decimal))
    assert data.startswith(b"\xef\xbb\xbf") and data.endswith(b"\r\n")
    text = io.StringIO(data.decode("utf-8-sig"), newline="")
    return list(csv.DictReader(text, delimiter=";" if decimal == "comma" else ","))


@pytest.mark.parametrize(("decimal", "figures"), [("point", ["0.9000", "40.00"]), ("comma", ["0,9000", "40,00"])])
def test_export_has_local_time_the_readers_decimal_sign_and_the_reviewers_grade(tmp_path, decimal, figures):
    rows = write(tmp_path, [row(1, NOON + 7.9, lot='Blok "Ş"; 7, üst'), row(2, status=3, latency_ms=None)])
    add_reviews(tmp_path, rows[1:], "Açık", "operator")
    with zone("Europe/Istanbul"):
        first, second = exported(tmp_path, decimal)
    assert (first["time"], first["zone"], first["lot"]) == ("2026-06-10 15:00:07", "UTC+03:00", 'Blok "Ş"; 7, üst')
    assert [first["confidence"], first["latency_ms"], first["reviewed_grade"]] == [*figures, ""]
    assert [second[key] for key in ("grade", "status_words", "reviewed_grade")] == ["", "unsure", "Açık"]


def test_no_text_that_people_gave_can_run_as_a_formula(tmp_path):
    rows = write(tmp_path, [row(lot="=1+1", grade="+A", reason="-2", model="@x", picture="\t=1")])
    add_reviews(tmp_path, rows, "=B", "＝me")
    [cells] = exported(tmp_path)
    given = ("lot", "grade", "reason", "model", "picture", "reviewed_grade", "reviewed_by")
    assert [cells[key] for key in given] == ["'=1+1", "'+A", "'-2", "'@x", "'\t'=1", "'=B", "'＝me"]


@given(st.text(' =+-@,;"\t\r\na1'), st.sampled_from(",;"), st.sampled_from(",;\t"))
def test_no_formula_appears_when_excel_expects_another_separator(text, written, expected):
    csv.writer(line := io.StringIO(newline=""), delimiter=written).writerow([1, as_text(text), 2])
    for cells in csv.reader(io.StringIO(line.getvalue(), newline=""), delimiter=expected):
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("text", ["007", "1-2", "3/4", "12E3", "1.10", "5 Jan", "Mart 26", "1234567890123456"])
def test_name_that_excel_would_turn_into_a_number_or_date_stays_text(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize("text", ["(12)", "TRUE", "false", "DOĞRU", "Yanlış", "12 AM", "3:30 ÖS", "$5", "5 ₺", "#N/A"])
def test_name_that_excel_would_take_for_money_a_time_or_a_truth_value_stays_text(text):
    assert as_text(text) == f"'{text}"


@pytest.mark.parametrize(
    "text", ["4711", "A", "12A", "Doğrudan", "A-1", "Blok 7", "E1", "Mars", "unsure: B at 0.412, below 0.5"]
)
def test_other_text_is_left_as_it_is(text):
    assert as_text(text) == text


def test_export_needs_no_more_memory_for_more_rows_and_ends_where_it_began(tmp_path):
    write(tmp_path, (row(slab, NOON + slab) for slab in range(10_000)))

    def peak(last):
        tracemalloc.start()
        try:
            assert sum(page.count(b"\n") for page in export_csv(tmp_path, Filter(), "point", last)) == last + 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10_000) < 1.5 * peak(2000)
    pages = export_csv(tmp_path, Filter(), "point")
    next(pages)
    write(tmp_path, [row()])
    assert sum(page.count(b"\n") for page in pages) == 10_000
