import csv
import io
import time

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from station.records.decisions import read_rows
from station.records.pictures import PictureStore, picture_name
from station.records.reviews import add_reviews, undo_reviews
from tests.logs import NOON, row, write, zone

LOT = "<b>Blok</b> Ş&7"


@pytest.fixture
def logged(console):
    """A slab every 20 minutes from noon. Every tenth is unsure, and those from 101 on have the lot."""
    rows = [
        row(slab, NOON + 1200 * (slab - 1), 3 if slab % 10 == 0 else 1, lot=LOT if slab > 100 else None)
        for slab in range(1, 121)
    ]
    with zone("UTC"):
        yield write(console.state_dir, rows)


def listed(page):
    return page.locator("tbody td a")


def find(page, count):
    page.get_by_role("button", name="Find").click()
    expect(page.locator("#count")).to_have_text(count)


def test_complaint_is_traced_from_the_slabs_number_to_its_picture_votes_and_heat_map(line, browse):
    line.feed(3)
    assert line.plant.wait(lambda: [each.verdict for each in read_rows(line.state_dir)] == ["taken"] * 3, 60)
    slab = next(each for each in read_rows(line.state_dir) if each.members)
    assert line.plant.wait(lambda: line.client().get(f"/slabs/{slab.id}/picture.jpg").is_success, 60)
    page = browse(line)
    page.goto("/history")
    page.get_by_label("Slab number").fill(str(slab.slab))
    find(page, "1 slab")
    page.locator("tbody tr").click()
    expect(page.locator("h1")).to_contain_text(f"Slab {slab.slab}")
    expect(page.locator("#votes tbody th")).to_have_text([*slab.members, "Mean of the votes"])
    expect(page.locator("#plc")).to_contain_text(f"lane {slab.lane}" if slab.lane else "manual lane")
    expect(page.locator("#timings")).to_contain_text("Running the networks")
    expect(page.locator("#picture")).to_have_js_property("naturalWidth", 1032)
    page.get_by_role("button", name="Show heat map").click()
    expect(page.locator("#heat-note")).to_be_visible()
    assert page.locator("#picture").get_attribute("src").startswith("blob:")


def test_filters_combine_and_stay_in_the_form(console, logged, browse):
    page = browse(console)
    page.goto("/history")
    page.locator("[name=since]").fill("2026-06-11")
    page.locator("[name=until]").fill("2026-06-11")
    find(page, "72 slabs")
    page.locator("[name=since-time]").fill("23:00")
    find(page, "3 slabs")
    page.get_by_role("link", name="Clear filters").click()
    page.get_by_label("Lot").fill(LOT)
    find(page, "20 slabs")
    page.get_by_label("Status").select_option(label="Unsure")
    find(page, "2 slabs")
    expect(listed(page)).to_have_text(["120", "110"])
    expect(page.locator("td.lot")).to_have_text([LOT, LOT])
    page.locator("[name=grade]").select_option("A")
    find(page, "0 slabs")


def test_paging_keeps_the_filter_and_skips_no_slab(console, logged, browse):
    graded = [str(each.slab) for each in reversed(logged) if each.grade]
    page = browse(console)
    page.goto("/history?grade=A")
    for button, start in (("Older", 50), ("Older", 100), ("Newer", 50)):
        page.get_by_role("link", name=button).first.click()
        expect(listed(page)).to_have_text(graded[start : start + 50])


def test_export_is_what_the_filter_shows_in_the_readers_kind_of_excel(console, logged, browse):
    page = browse(console, language="tr")
    page.goto("/history?status=manual")
    page.get_by_text("CSV indir").click()
    with page.expect_download() as download:
        page.locator(".export a").first.click()
    lines = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines(), delimiter=";"))
    assert [(int(each["slab"]), each["confidence"]) for each in lines] == [(n, "0,9000") for n in range(10, 121, 10)]


def test_corrections_stand_beside_the_decision(console, browse):
    [slab] = write(console.state_dir, [row(verdict="refused")])
    add_reviews(console.state_dir, [slab], "B", "operator")
    undo_reviews(console.state_dir, [add_reviews(console.state_dir, [slab], "C", "engineer")[0].id], "engineer")
    page = browse(console)
    page.goto("/slabs/1")
    expect(page.locator("#decision .grade")).to_have_text(["A", "B"])
    expect(page.locator("#reviews tbody tr")).to_contain_text(["Undone by engineer", "In force"])
    expect(page.locator("#plc")).to_contain_text("went to the manual lane")
    answer = console.client().get("/api/v1/slabs/1").json()
    assert (answer["grade"], [each["undone_by"] for each in answer["reviews"]]) == ("A", [None, "engineer"])


@pytest.mark.parametrize("language", ["en", "tr"])
def test_slab_of_any_status_has_a_page_however_little_is_known(console, language):
    bare = {"model": None, "latency_ms": None, "confidence": 0.0, "picture": "gone.jpg", "verdict": "not sent"}
    rows = write(console.state_dir, [row(status=status, **bare) for status in range(1, 11)])
    client = console.client(headers={"Accept-Language": language})
    assert {client.get(path).status_code for path in ("/history", *(f"/slabs/{each.id}" for each in rows))} == {200}


def test_picture_is_served_at_a_width_and_its_age_is_shown(console):
    taken = time.time() - 3 * 86400
    name = picture_name(taken, 1, 1, "0badf00d")
    PictureStore(console.state_dir, 10**9).save(name, "routine", np.zeros((200, 400, 3), np.uint8))
    write(console.state_dir, [row(time=taken, picture=name), row(picture="gone.jpg")])
    client = console.client()
    replies = [client.get(f"/slabs/1/picture.jpg{query}") for query in ("", "?width=100", "?width=4000")]
    assert [Image.open(io.BytesIO(each.content)).size for each in replies] == [(400, 200), (100, 50), (400, 200)]
    assert client.get("/slabs/1/picture.jpg", headers={"If-None-Match": replies[0].headers["ETag"]}).status_code == 304
    assert client.get("/slabs/2/picture.jpg").status_code == 404
    assert "Pictures on the disk: 3.0 days" in client.get("/history").text
    assert client.get("/api/v1/pictures").json()["routine"]["days"] == 3


def test_api_pages_back_and_follows(console, logged):
    def ask(**query):
        answer = console.client().get("/api/v1/slabs", params={"status": "unsure", "limit": 5} | query).json()
        return [each["slab"] for each in answer["slabs"]], answer["count"], answer["newer"], answer["older"]

    assert ask() == ([120, 110, 100, 90, 80], 12, None, 80)
    assert ask(before=30) == ([20, 10], 12, 20, None)
    assert ask(after=20) == ([70, 60, 50, 40, 30], 12, 70, 30)


def test_wrong_requests_are_explained(console, logged):
    client = console.client()
    for path, status, words in [
        ("/history?since=03/04/2026", 400, "could be two days"),
        ("/api/v1/slabs?slab=x", 400, "not a slab number"),
        ("/api/v1/slabs?limit=5000", 400, "limit"),
        ("/api/v1/slabs.csv?status=good", 400, "not a status"),
        ("/slabs/999", 404, "no such slab"),
        (f"/slabs/{10**30}", 400, "row_id"),
    ]:
        reply = client.get(path)
        assert (reply.status_code, words in reply.text) == (status, True), path
