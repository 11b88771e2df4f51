import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

from station.errors import InputError
from station.records.decisions import FILE, LAST_ID, reading, selection
from station.records.search import Filter, Search, find_rows, latest_lots, read_filter
from station.records.tallies import quarters_between, tally_between, tally_of_lot
from tests.logs import MODEL, NOON, row, write

MODELS = (MODEL, "3f00" + "1" * 60)
WANTED = {"since": NOON + 1234, "until": NOON + 7000, "lot": "L1", "product": 2, "grade": "B", "status": 1}
WANTED |= {"model": MODEL, "slab": 3, "manual": True}
FILTERS = [dict(pick) for size in range(len(WANTED) + 1) for pick in itertools.combinations(WANTED.items(), size)]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Its clock jumps both ways, neighbours are out of order, and each row is written twice."""
    folder, chance, now, lot, rows = tmp_path_factory.mktemp("log"), random.Random(5), NOON, None, []
    for count in range(3000):
        now += chance.uniform(-2, 12) + {700: -86400, 800: 86400, 1500: -5000, 2200: -7000}.get(count, 0)
        lot = chance.choice([None, "L1", "L2"]) if chance.random() < 0.02 else lot
        status = chance.choice([1, 1, 1, 2, 3, 7])
        changes = {"lot": lot, "product": chance.choice([1, 2]), "model": chance.choice(MODELS)}
        changes |= {"verdict": chance.choice(["taken"] * 4 + ["refused"]), "latency_ms": chance.randint(1, 99)}
        rows.append(row(count % 5, now, status, grade=chance.choice("AB") if status <= 2 else None, **changes))
    first = write(folder, (replace(each, verdict="unknown", latency_ms=None) for each in rows))
    return folder, write(folder, (replace(each, id=early.id) for each, early in zip(rows, first, strict=True)))


def is_manual(each):
    return not each.lane or each.verdict != "taken"


def matches(each, since=0, until=float("inf"), manual=None, **equal):
    same = all(getattr(each, column) == value for column, value in equal.items())
    return same and since <= each.time < until and (not manual or is_manual(each))


def test_every_combination_of_filters_finds_exactly_its_slabs(log):
    folder, rows = log
    with reading(folder) as db:
        for wanted in FILTERS:
            search, right = Search(db, Filter(**wanted)), [each.id for each in rows if matches(each, **wanted)]
            assert list(itertools.chain(*search.pages())) == right, wanted
            assert search.ids(7, before=2000, newest_first=True) == [n for n in right[::-1] if n < 2000][:7], wanted
            assert search.count() == len(right), wanted


def test_no_combination_of_filters_scans_the_rows(log):
    with reading(log[0]) as db:
        for wanted in FILTERS:
            source, values = selection(wanted)
            plan = db.execute(f"EXPLAIN QUERY PLAN SELECT id {source}", (*values, 0, LAST_ID)).fetchone()[-1]
            assert not values or "COVERING INDEX" in plan or "(slab=?" in plan, (wanted, plan)


def test_roll_ups_agree_with_the_rows_over_any_time_and_lot(log):
    folder, rows = log
    chance = random.Random(1)
    with reading(folder) as db:
        cases = [(tally_of_lot(db, "L2"), [each for each in rows if each.lot == "L2"])]
        for _ in range(30):
            since, until = sorted(chance.choice(rows).time for _ in range(2))
            within = [each for each in rows if since <= each.time < until]
            cases.append((tally_between(db, since, until), within))
            assert sum(each.manual for each in quarters_between(db, since, until)) == sum(map(is_manual, within))
    for tally, within in cases:
        assert tally.slabs == len(within)
        assert tally.grades == Counter(each.grade for each in within if not is_manual(each))
        assert tally.latencies == Counter(each.latency_ms for each in within)


def test_model_is_found_by_the_start_of_its_hash_unless_two_share_it(log):
    folder, rows = log
    with reading(folder) as db:
        assert Search(db, Filter(model="3F9")).count() == sum(each.model == MODEL for each in rows)
        with pytest.raises(InputError, match="Several models begin with '3f'"):
            Search(db, Filter(model="3f"))


def test_lots_are_found_by_a_part_of_their_name_in_either_case(tmp_path):
    write(tmp_path, [row(lot=lot) for lot in ("Elazığ 1", "İzmir", "ELAZIĞ 2", "Elazığ 1", None)])
    with reading(tmp_path) as db:
        assert [(each.lot, each.slabs) for each in latest_lots(db, 9, "elazığ")] == [("Elazığ 1", 2), ("ELAZIĞ 2", 1)]
        assert [each.lot for each in latest_lots(db, 9, "izm")] == ["İzmir"]


def test_filter_is_read_as_people_type_it():
    typed = read_filter(lot=" L1 ", grade="Ac\u0327", status="Over-Budget", slab="#12", product="", model=" ")
    assert typed == Filter(lot="L1", grade="Aç", status=7, slab=12)
    assert read_filter(status="manual") == Filter(manual=True)


@pytest.mark.parametrize("typed", [{"slab": "12a"}, {"slab": "9" * 30}, {"product": "-1"}, {"status": "11"}])
def test_filter_that_can_match_nothing_is_refused(typed):
    with pytest.raises(InputError, match="is not a"):
        read_filter(**typed)


def test_following_gives_each_slab_once_with_its_verdict_and_goes_on_in_a_new_log(tmp_path, monkeypatch):
    monkeypatch.setattr("station.records.search.VERDICT_S", float("inf"))
    pages = find_rows(tmp_path, Filter(), last=1, follow=True)

    def new():
        return [(each.slab, each.verdict) for page in itertools.takewhile(bool, pages) for each in page]

    write(tmp_path, [row(1), row(2)])
    assert new() == [(2, "taken")]
    [sent] = write(tmp_path, [row(3, verdict="unknown")])
    assert new() == []
    write(tmp_path, [replace(sent, verdict="refused")])
    assert (new(), new()) == ([(3, "refused")], [])
    for path in tmp_path.glob(f"{FILE}*"):
        path.unlink()
    write(tmp_path, [row(4, NOON + 9)])
    assert new() == [(4, "taken")]
