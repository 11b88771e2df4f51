import shutil
from pathlib import Path

import onnx
import pytest
from playwright.sync_api import expect

from station import SHIPPED
from station.console.trade_off import ENOUGH, evidence, weigh
from station.control.channel import ask
from station.grading.bundle import load_bundle
from station.records.changes import read_changes
from station.records.reviews import Guess, add_reviews
from station.records.row import Row
from tests.bundles import write_bundle

LANES = {"A": 1, "B": 2, "C": 3}
CHECK_MS = 300_000  # Checks run at idle priority.


def zipped(folder):
    return Path(shutil.make_archive(folder, "zip", folder))


def running(line):
    return ask(line.state_dir, "status")["products"]["1"]


def offer(page, archive, button, outcome):
    page.locator("[type=file]").set_input_files(archive)
    page.get_by_role("button", name=button).click()
    expect(page.locator("#work")).to_have_attribute("data-outcome", outcome, timeout=CHECK_MS)


def test_engineer_uploads_shadows_promotes_and_rolls_back(start_line, browse, tmp_path):
    line = start_line(model=write_bundle(tmp_path / "first"))
    first, second = running(line)["model"], write_bundle(tmp_path / "<i>yeni Ω", members=[(0.1, 0.8, 0.1)])
    page = browse(line, "engineer")
    page.goto("/models")
    expect(page.locator("#running .hash")).to_have_text(first[:12])

    offer(page, zipped(second), "Try in shadow", "shadowing")
    line.plant.controller.to_feed = 1000
    expect(page.locator("#shadow tbody tr").first).to_be_visible(timeout=CHECK_MS)
    line.feed(0)
    assert running(line)["model"] == first

    page.get_by_role("button", name="Promote to the line").click()
    page.get_by_role("button", name="Yes").click()
    expect(page.locator("#work")).to_have_attribute("data-outcome", "live", timeout=CHECK_MS)
    promoted = running(line)["model"]
    assert promoted == load_bundle(second).hash

    page.locator("#roll-back").click()
    page.get_by_role("button", name="Yes").click()
    expect(page.locator("#running .hash")).to_have_text(first[:12])
    assert running(line)["model"] == first
    assert line.client("engineer").post("/api/v1/models/1/rollback", params={"expected": promoted}).status_code == 409

    page.goto("/changes")
    expect(page.locator("tbody tr")).to_contain_text(
        ["Rolled product 1 back", "Put model", "in shadow", "<i>yeni Ω.zip"]
    )
    assert not list((line.state_dir / "uploads").iterdir())


def test_wrong_model_is_refused_with_its_reason(serve, browse, tmp_path):
    page = browse(serve(products={1: {"lanes": LANES}}), "engineer")
    page.goto("/models")
    offer(page, zipped(write_bundle(tmp_path / "other", grades=("X", "Y", "Z"))), "Try in shadow", "refused")
    expect(page.locator("#work")).to_contain_text("has the grades X, Y, Z")
    expect(page.locator("#overrule")).to_have_count(0)
    expect(page.locator("#running")).to_contain_text("This product has no model yet")


def test_part_of_a_training_run_goes_live_only_when_overruled_on_record(serve, browse, tmp_path):
    console = serve(products={1: {"lanes": LANES}}, line={"budget_ms": 30000})
    mixed = shutil.copytree(SHIPPED / "demo", tmp_path / "mixed", ignore=shutil.ignore_patterns("reference"))
    member = onnx.load(mixed / "fine.onnx")
    for entry in member.metadata_props:
        entry.value = entry.value.replace(load_bundle(mixed).manifest.run, "a later run")
    onnx.save(member, mixed / "fine.onnx")
    page = browse(console, "engineer")
    page.goto("/models")
    page.locator("[type=file]").set_input_files(zipped(mixed))
    for button, outcome in (("Put on the line", "waiting"), ("Use it all the same", "live")):
        page.get_by_role("button", name=button).click()
        page.get_by_role("button", name="Yes").click()
        expect(page.locator("#work")).to_have_attribute("data-outcome", outcome, timeout=CHECK_MS)
    assert "although it failed a check" in read_changes(console.state_dir)[0].what


def test_upload_beyond_the_stores_room_is_refused(serve):
    console = serve(models={"store_gb": 0.000003})
    assert console.client("engineer").post("/api/v1/models/1/upload", content=bytes(1001)).status_code == 413
    assert console.client("engineer").post("/api/v1/models/2/upload", content=b"zip").status_code == 404


def test_slider_shows_what_a_value_would_have_done_and_sets_it(start_line, browse):
    line = start_line()
    page = browse(line, "engineer")
    page.goto("/models")
    [curve] = line.client().get("/api/v1/models/1/min-confidence").json()["evidence"]
    assert curve["source"] == "training"
    page.get_by_role("slider").fill("0.98")
    page.get_by_label("Higher").click()
    expect(page.locator("#setting")).to_have_text("99%")
    expect(page.locator("#manual")).to_have_text(f"{curve['points'][99]['manual']:.1%}")
    assert running(line)["min_confidence"] == 0.5

    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#confidence")).to_contain_text("In force: 99%")
    assert running(line)["min_confidence"] == 0.99
    assert read_changes(line.state_dir)[0].facts == {"product": "1", "before": "0.5", "after": "0.99"}
    page.get_by_role("button", name="Back to the configured 50%").click()
    expect(page.locator("#confidence")).to_contain_text("In force: 50%")


def test_slab_exactly_at_the_minimum_keeps_its_grade():
    points = weigh([Guess(0.4, False, True), Guess(0.6, False, True), Guess(0.7, True, True), Guess(0.9, True, True)])
    assert (points[60].manual, points[60].accuracy, points[60].wrong) == (0.25, pytest.approx(2 / 3), 1)
    assert (points[61].manual, points[61].accuracy) == (0.5, 1)
    assert (points[100].manual, points[100].accuracy) == (1, None)


def test_random_sample_takes_over_from_training_once_there_is_enough(tmp_path):
    rows = [Row(slab, 1, slab, 1, 1, "graded", grade="A", confidence=0.9, model="m") for slab in range(ENOUGH + 1)]
    add_reviews(tmp_path, rows[2:], "A", "operator", sampled=rows)
    assert list(evidence(tmp_path, 1, "m", SHIPPED / "demo")) == ["training"]
    add_reviews(tmp_path, rows[:2], "B", "operator", sampled=rows[:1])
    assert list(evidence(tmp_path, 1, "m", SHIPPED / "demo")) == ["sample", "training", "reviewed"]
    assert evidence(tmp_path, 1, "another", tmp_path) == {}


def test_bundles_report_runs_no_script(serve, browse, tmp_path):
    bundle = write_bundle(tmp_path / "bundle")
    (bundle / "report.html").write_text("<p>As written</p><script>document.body.textContent = 'Ran'</script>")
    page = browse(serve(products={1: {"model": bundle, "lanes": LANES}}))
    page.goto("/models")
    page.get_by_role("link", name="Training report").click()
    expect(page.locator("body")).to_have_text("As written")
