import shutil

import cv2
import numpy as np
from playwright.sync_api import expect

from station import SHIPPED
from station.console.claims import LASTS_S, Claims
from station.grading.bundle import load_bundle
from station.grading.store import Store
from station.records.decisions import read_rows, set_aside
from station.records.reviews import reviews_of, standing_for, standing_reviews
from station.status import Status
from tests.review.logs import SAMPLED, drawn, log_slabs

CARDS = "#cards .slab-card"


def look_at(page, row):
    """Wait as a reviewer does: until the slab is there, and for a moment more."""
    expect(page.locator(CARDS).first).to_have_attribute("data-id", str(row.id))
    expect(page.locator(f"{CARDS} img").first).to_have_js_property("complete", True)
    page.wait_for_timeout(300)


def grades(console, rows):
    return [review and (review.grade or "unusable") for review in standing_for(console.state_dir, rows)]


def test_one_tap_or_key_grades_a_slab_and_undo_brings_it_back(console, browse):
    rows = log_slabs(console.state_dir, 6)[::-1]
    page = browse(console, "operator", has_touch=True)
    page.goto("/review")
    look_at(page, rows[0])
    page.get_by_role("button", name="B", exact=True).tap()
    for row, key in zip(rows[1:], ["3", "a", "Delete", "ArrowRight", "1"], strict=True):
        look_at(page, row)
        page.keyboard.press(key)
    expect(page.get_by_text("No slab is waiting for review.")).to_be_visible()
    assert grades(console, rows) == ["B", "C", "A", "unusable", None, "A"]
    page.get_by_role("button", name="Undo").tap()
    look_at(page, rows[5])
    page.keyboard.press("Control+z")
    look_at(page, rows[3])
    expect(page.locator("#count")).to_have_text("3")
    assert grades(console, rows) == ["B", "C", "A", None, None, None]


def test_bouncing_finger_grades_one_slab_only(console, browse):
    rows = log_slabs(console.state_dir, 3)[::-1]
    page = browse(console, "operator")
    page.goto("/review")
    look_at(page, rows[0])
    page.evaluate("""() => {
        const button = document.querySelector("#grades button");
        new MutationObserver(() => button.click()).observe(document.getElementById("count"), { childList: true });
        button.click();
        button.click();
    }""")
    look_at(page, rows[1])
    assert [review.slab for review in standing_reviews(console.state_dir)] == [rows[0].slab]


def test_grid_grades_many_and_two_reviewers_get_different_slabs(console, browse):
    rows = log_slabs(console.state_dir, 18)[::-1]
    one, other = browse(console, "operator"), browse(console, "engineer")
    for page in (one, other):
        page.goto("/review?view=grid")
        expect(page.locator(CARDS)).to_have_count(9)
    for place in (0, 4):
        one.locator(CARDS).nth(place).click()
    one.get_by_role("button", name="C", exact=True).click()
    other.get_by_role("button", name="Select all").click()
    other.keyboard.press("2")
    expect(one.locator("#last")).to_have_text("2 slabs: C")
    expect(other.locator("#last")).to_have_text("9 slabs: B")
    assert grades(console, rows) == ["C", None, None, None, "C", None, None, None, None, *"B" * 9]

    console.client("engineer").post("/api/v1/reviews", json={"slabs": [{"id": rows[1].id}], "grade": "B"})
    one.locator(CARDS).first.click()
    one.keyboard.press("1")
    expect(one.locator("#notice")).to_contain_text(f"engineer had just given slab {rows[1].slab} “B”")
    assert [review.by for review in reviews_of(console.state_dir, rows[1])] == ["engineer", "operator"]


def test_fifty_grades_in_any_script_stay_text_and_have_keys(serve, browse):
    names = [f"<b>Sınıf {number}</b> 级 $& {{slab}}" for number in range(1, 51)]
    console = serve(products={4: {"lanes": {name: lane for lane, name in enumerate(names, 1)}}})
    [row] = log_slabs(console.state_dir, 1, Status.COLLECTING, product=4, lot="<i>lot</i>")
    page = browse(console, "operator", language="tr")
    page.goto("/review")
    look_at(page, row)
    expect(page.locator("#review b, #review i")).to_have_count(0)
    expect(page.locator("#undo")).to_be_in_viewport(ratio=1)
    page.keyboard.type("47")
    expect(page.locator("#last")).to_have_text(f"Plaka {row.slab}: {names[46]}")
    assert grades(console, [row]) == [names[46]]


def test_sample_is_graded_blind_and_a_looked_up_slab_is_no_part_of_it(console, browse):
    first, second = (log_slabs(console.state_dir, 1, Status.GRADED, slab=slab)[0] for slab in SAMPLED[:2])
    page = browse(console, "operator")
    page.goto(f"/slabs/{first.id}")
    page.get_by_role("link", name="Correct the grade").click()
    look_at(page, first)
    page.keyboard.press("2")
    expect(page.locator("#standing")).to_contain_text("B")
    page.goto("/review")
    look_at(page, second)
    expect(page.locator("#cards .grade")).to_have_count(0)
    page.keyboard.press("1")
    expect(page.locator("#count")).to_have_text("1")
    assert [review.sampled for review in standing_reviews(console.state_dir)] == [False, True]
    assert [row.grade for row in read_rows(console.state_dir)] == ["A", "A"]


def test_api_refuses_what_would_put_a_wrong_review_on_record(console):
    log_slabs(console.state_dir, 1)
    operator = console.client("operator")
    [offered] = operator.get("/api/v1/review/queue").json()
    good = {"slabs": [{"id": offered["id"], "time": offered["time"]}], "grade": "A"}
    for client, body, status in [
        (console.client(), good, 401),
        (console.client("viewer"), good, 403),
        (operator, good | {"grade": "D"}, 400),
        (operator, {"slabs": good["slabs"]}, 400),
        (operator, good | {"slabs": good["slabs"] * 201}, 400),
        (operator, good | {"slabs": [*good["slabs"], {"id": 99}]}, 409),
    ]:
        assert client.post("/api/v1/reviews", json=body).status_code == status
    assert not standing_reviews(console.state_dir)
    theirs = console.client("engineer").post("/api/v1/reviews", json=good).json()["reviews"]
    assert operator.post("/api/v1/reviews/undo", json={"reviews": theirs}).status_code == 409
    set_aside(console.state_dir)
    log_slabs(console.state_dir, 1)
    assert operator.post("/api/v1/reviews", json=good).status_code == 409


def test_screen_that_was_left_gives_its_slabs_up():
    claims = Claims()
    claims.claim("panel", [1, 2], now=0)
    assert claims.taken("office", now=1) == {1, 2}
    assert claims.taken("panel", now=1) == claims.taken("office", now=LASTS_S) == set()


def test_heat_map_comes_from_the_model_that_graded_the_slab(console):
    model, frames = load_bundle(SHIPPED / "demo").hash, [drawn(1, 2)[0][0]]
    [row] = log_slabs(console.state_dir, frames, Status.GRADED, model=model, grade="C")
    client = console.client()
    assert "no longer has the model" in client.get(f"/slabs/{row.id}/heat.jpg").json()["error"]
    shutil.copytree(SHIPPED / "demo", Store(console.state_dir).folder(model))
    shown = cv2.imdecode(np.frombuffer(client.get(f"/slabs/{row.id}/heat.jpg").content, np.uint8), cv2.IMREAD_COLOR)
    assert shown.shape == frames[0].shape
    assert 0.02 < (shown[..., 2].astype(int) - shown[..., 0] > 60).mean() < 0.5
