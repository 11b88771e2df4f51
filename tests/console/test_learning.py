import itertools

from playwright.sync_api import expect

from station.records.changes import read_changes
from station.records.decisions import read_rows
from station.status import Status
from tests.bundles import write_bundle
from tests.review.logs import GREY, drawn, new_lamp, review

TAUGHT, TRIED = 18, 9


def test_slabs_under_a_new_lamp_are_refused_reviewed_learned_and_then_sorted(start_line, browse):
    slabs = drawn(TAUGHT + TRIED, 0, new_lamp) + drawn(3, 100)
    line = start_line(supply=lambda: itertools.cycle(slabs), rate=300)

    def passed(count):
        before = len(line.plant.audit.latest())
        line.feed(count)
        assert line.plant.wait(lambda: len(line.plant.audit.latest()) == before + count, 60)
        return [outcome for outcome in line.plant.audit.latest()[before:] if outcome.record["checksum"]]

    refused = passed(TAUGHT)
    assert {(outcome.passage.lane, outcome.record["status"]) for outcome in refused} == {(0, Status.BAD_PICTURE)}

    truth = {outcome.passage.picture.checksum: outcome.passage.picture.grade for outcome in refused}
    assert line.plant.wait(lambda: len(line.client().get("/api/v1/review/queue?limit=99").json()) == len(truth), 60)
    ids = {row.id: truth[row.checksum] for row in read_rows(line.state_dir) if row.checksum}
    page = browse(line, "engineer")
    page.goto("/review?view=grid")
    left = len(ids)
    while left:
        cards = page.locator(".slab-card")
        expect(cards).to_have_count(min(left, 9))
        shown = [ids[int(card.get_attribute("data-id"))] for card in cards.all()]
        for place in (place for place, grade in enumerate(shown) if grade == shown[0]):
            cards.nth(place).click()
        page.get_by_role("button", name=shown[0], exact=True).click()
        left -= shown.count(shown[0])
        expect(page.locator("#count")).to_have_text(str(len(ids) - left))

    page.get_by_role("link", name="Learning").click()
    expect(page.locator("#retrain .stat strong")).to_have_text(str(len(ids)))
    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#outcome tbody tr").first.locator("td")).to_have_text(
        ["0%", "0%", "0%", "100%"], timeout=600_000
    )
    page.get_by_role("button", name="Check it and put it on the line").click(timeout=600_000)
    expect(page.locator("#retrain .stat strong")).to_have_text("0")
    expect(page.get_by_role("button", name="Retrain")).to_be_disabled()

    after = passed(TRIED + 3)
    right = [outcome for outcome in after if outcome.passage.lane == line.plant.lanes[1][outcome.passage.picture.grade]]
    assert len(right) >= len(after) - 2
    assert after[-1].record["model"] != refused[0].record["model"]
    assert any("Installed the retrained model" in change.what for change in read_changes(line.state_dir))


def test_product_that_cannot_be_retrained_is_shown_the_way_to_a_model(serve, browse, tmp_path):
    lanes = {"A": 1, "B": 2, "C": 3}
    console = serve(products={1: {"lanes": lanes}, 2: {"lanes": lanes, "model": write_bundle(tmp_path / "imported")}})
    review(console.state_dir, [(GREY, "B"), (GREY, "B"), (GREY, None)], Status.COLLECTING)
    page = browse(console, "engineer")
    page.goto("/learning")
    expect(page.locator("#course")).to_contain_text("This product has no model yet")
    expect(page.locator("#reviewed .num")).to_have_text(["0", "2", "0"])
    page.get_by_label("Product").select_option("2")
    expect(page.locator("#course")).to_contain_text("It was imported")
    expect(page.locator("#course")).to_contain_text("station data export --config station.toml --product 2")


def test_only_an_engineer_retrains_and_only_the_result_shown_is_installed(console):
    path = "/api/v1/retraining/1"
    engineer = console.client("engineer")
    assert console.client("operator").post(path).status_code == 403
    assert engineer.post("/api/v1/retraining/9").status_code == 404
    assert engineer.post(f"{path}/offer", json={"model": "ab" * 32, "how": "install"}).status_code == 409
    assert console.client().get(path).json()["running"] is False
