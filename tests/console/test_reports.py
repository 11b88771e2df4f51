import pytest
from playwright.sync_api import expect

from station.alarms import Alarm
from station.records.periods import RUNNING, Period
from station.records.reviews import add_reviews
from tests.logs import at, row, write, zone

LOT = "<i>Sipariş</i> 7/2&3"
# The clocks go back in this night.
EVENING = at("2025-10-25T22:00+02:00")


@pytest.fixture
def night(serve):
    """A slab a minute for ten hours: of every ten, five are A, three B, one unsure and one refused by the PLC."""
    kinds = [{}] * 5 + [{"grade": "B", "lane": 2}] * 3 + [{"status": 3}, {"verdict": "refused", "latency_ms": 180.0}]
    rows = [row(n, EVENING + 60 * n, lot=LOT if n < 100 else "next", **kinds[n % 10]) for n in range(600)]
    periods = [Period(EVENING, RUNNING, EVENING + 7200), Period(EVENING + 7500, RUNNING, EVENING + 40000)]
    periods.append(Period(EVENING + 3600, Alarm.CAMERA_MISSING.code, EVENING + 3690))
    with zone("Europe/Berlin"):
        console = serve(shifts=[{"name": "Day", "start": "06:00"}, {"name": "Gece", "start": "22:00"}])
        rows = write(console.state_dir, rows, periods)
        add_reviews(console.state_dir, rows[:3], "A", "operator", sampled=rows[:3])
        add_reviews(console.state_dir, rows[3:5], "C", "operator", sampled=rows[3:4])
        yield console


def test_night_shift_is_reported_across_midnight_and_the_clock_change(night, browse):
    page = browse(night)
    page.goto("/reports")
    page.get_by_label("Day").fill("2025-10-25")
    page.get_by_label("Shift").select_option("Gece")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("h1")).to_have_text("Shift: Gece · 25 Oct 2025")
    expect(page.locator("#span")).to_contain_text("lasts 9 h.")
    expect(page.locator("#totals strong")).to_have_text(["540", "20.0%", "75%", "180 ms", "1 min 30 s"])
    expect(page.locator("#totals")).to_contain_text("not running: 5 min")
    expect(page.locator("#yield strong")).to_have_text(["50.0%", "30.0%", "0.0%", "20.0%"])
    expect(page.locator("#reasons th")).to_have_count(2)
    expect(page.locator("#faults tbody tr")).to_contain_text([Alarm.CAMERA_MISSING.cause])
    expect(page.locator("#flow .chart .sorted")).to_have_count(36)
    page.locator("#yield").get_by_role("link", name="B").click()
    expect(page.locator("#count")).to_have_text("162 slabs")
    page.go_back()
    page.get_by_label("Later").click()
    expect(page.locator("h1")).to_have_text("Shift: Day · 26 Oct 2025")
    expect(page.locator("#totals strong").first).to_have_text("60")


def test_lot_is_found_by_part_of_its_name_and_prints_without_controls(night, browse):
    page = browse(night)
    page.goto("/reports/lot")
    page.get_by_label("Lot", exact=True).fill("SİPARİŞ")
    page.get_by_role("button", name="Find").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name=LOT).click()
    expect(page.locator("h1")).to_have_text(f"Lot: {LOT}")
    expect(page.locator("#totals strong").first).to_have_text("100")
    page.get_by_text("Export CSV").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Decimal point").click()
    assert download.value.path().read_bytes().count(b"\n") == 101
    page.emulate_media(media="print")
    expect(page.locator(".controls")).to_be_hidden()
    expect(page.locator("#flow .chart")).to_be_visible()


def test_api_gives_the_same_figures(night):
    def ask(kind, **query):
        return night.client().get(f"/api/v1/{kind}", params=query).json()

    shift = ask("reports/shift", day="25.10.2025", shift="Gece")
    assert (shift["began"], shift["ended"]) == ("2025-10-25T22:00:00+02:00", "2025-10-26T06:00:00+01:00")
    assert shift["grades"] == {"A": 270, "B": 162}
    assert shift["manual_reasons"] == {"unsure": 54, "refused by the PLC": 54}
    assert shift["latency_ms"] == {"p50": 40, "p99": 180, "max": 180}
    assert (shift["fault_s"], shift["not_running_s"], shift["agreement"]["overall"]["share"]) == (90, 300, 0.6)
    assert [ask("reports/day", day=day)["slabs"] for day in ("2025-10-25", "2025-10-26")] == [120, 480]
    assert ask("reports/lot", lot=LOT)["slabs"] == 100
    assert [(each["lot"], each["slabs"]) for each in ask("lots")["lots"]] == [("next", 500), (LOT, 100)]
    assert "Day, Gece" in ask("reports/shift", shift="Noon")["error"]
    assert "Check its spelling" in ask("reports/lot", lot="none")["error"]
    assert "is not a day" in ask("reports/day", day="soon")["error"]


@pytest.mark.parametrize("language", ["en", "tr"])
def test_every_report_opens_on_a_new_station_and_with_one_slab(console, language):
    client = console.client(headers={"Accept-Language": language})
    paths = ["/history", "/reports", "/reports/day", "/reports/lot", "/reports/lot?lot=L", "/reports/day?day=10.6.2026"]
    assert [client.get(path).status_code for path in paths] == [200] * len(paths)
    write(console.state_dir, [row(status=6, lot="L", latency_ms=None, model=None, product=99)])
    assert [client.get(path).status_code for path in paths] == [200] * len(paths)
