import base64
import os
import signal
import time

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from station.console.pace import slabs_a_minute
from station.control.channel import ask
from station.records.changes import read_changes
from tests.bundles import write_bundle

MARKUP = '<img src=x onerror="alert(1)"> Çağ Ω 大理石 %s'


def samples(console):
    families = text_string_to_metric_families(console.client().get("/metrics").text)
    return [sample for family in families for sample in family.samples]


def test_each_decision_appears_with_its_own_picture(line, browse):
    page = browse(line)
    page.goto("/")
    line.feed(13)
    rows = ask(line.state_dir, "latest")
    last = rows[-1]
    expect(page.locator("#latest")).to_have_attribute("data-slab", str(last["slab"]))
    expect(page.locator("#grade")).to_have_text(last["grade"] or "Manual")
    expect(page.locator("#recent small")).to_have_text([str(row["slab"]) for row in rows[::-1]])
    expect(page.locator("#shift .stat strong")).not_to_have_text("0")
    expect(page.locator("#latency strong")).to_contain_text("/ 5,000 ms")
    expect(page.locator("#latest img")).to_have_js_property("naturalWidth", 1024)
    shown = line.client().get(page.locator("#latest img").get_attribute("src")).content
    assert shown == base64.b64decode(ask(line.state_dir, "picture", epoch=last["epoch"], slab=last["slab"]))
    assert page.evaluate("document.documentElement.scrollHeight") == 800


def test_operator_holds_every_slab_and_releases_them(line, browse):
    page = browse(line, "operator")
    page.goto("/")
    page.get_by_role("button", name="Send all to manual").click()
    expect(page.locator("#hold")).to_contain_text("Held by operator")
    line.feed(1)
    expect(page.locator("#grade")).to_have_text("Manual")
    assert line.plant.audit.latest()[-1].passage.lane == 0

    page.get_by_role("button", name="Release").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Release").click()
    assert ask(line.state_dir, "status")["held_by"] == "operator"
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_role("button", name="Send all to manual")).to_be_visible()
    assert ask(line.state_dir, "status")["held_by"] is None
    recorded = [(change.user, change.what) for change in read_changes(line.state_dir, 2)]
    assert recorded == [("operator", "Released the hold"), ("operator", "Sent every slab to the manual lane")]


def test_lot_in_any_script_stays_text_and_goes_with_the_next_slab(line, browse):
    page = browse(line, "engineer")
    page.goto("/")
    page.locator("#lot").click()
    page.locator("[name=lot]").fill(MARKUP)
    page.get_by_role("button", name="Set the lot").click()
    expect(page.locator("#lot strong")).to_have_text(MARKUP)
    page.locator("#lot").click()
    expect(page.locator("[name=lot]")).to_have_value(MARKUP)
    line.feed(1)
    assert ask(line.state_dir, "latest")[-1]["lot"] == MARKUP
    page.goto("/changes")
    expect(page.locator("tbody tr").first).to_contain_text(f"Set the lot to {MARKUP}")
    assert line.client("operator").put("/api/v1/lot", json={"lot": None}).json() == {"lot": None}


def test_hold_without_a_user_leads_to_the_sign_in_and_changes_nothing(line, browse):
    page = browse(line)
    page.goto("/")
    page.get_by_role("button", name="Send all to manual").click()
    expect(page.get_by_label("Password")).to_be_visible()
    assert ask(line.state_dir, "status")["held_by"] is None


def test_alarm_gives_its_next_action_in_turkish_and_fails_the_health_check(line, browse):
    page = browse(line, language="tr")
    page.goto("/")
    assert line.plant.wait(lambda: line.client().get("/healthz").status_code == 200, 60)
    line.plant.station.inject("unplugged")
    try:
        expect(page.locator("#alarm-201")).to_contain_text("Kamera kullanılamıyor.")
        expect(page.locator("#alarm-201")).to_contain_text("kablosunu kontrol edin")
        expect(page.locator("#devices div").first).to_contain_text("Bağlantı yok")
        assert line.client().get("/healthz").status_code == 503
        assert "201" in [each.labels["code"] for each in samples(line) if each.name == "station_alarm" and each.value]
    finally:
        line.plant.station.inject("")
    expect(page.locator("#alarm-201")).to_have_count(0)
    line.plant.wait_until_ready()


def test_metrics_count_every_slab(line):
    line.feed(2)
    slabs = line.client().get("/api/v1/status").json()["slabs"]
    found = samples(line)
    assert sum(each.value for each in found if each.name == "station_slabs_total") == slabs >= 2
    assert 2 <= next(each.value for each in found if each.name == "station_latency_seconds_count") <= slabs


@pytest.mark.parametrize(("whose", "path"), [("console", "/"), ("console", "/models"), ("line", "/")])
def test_page_says_so_when_a_process_freezes_and_recovers_by_itself(line, browse, whose, path):
    page = browse(line)
    page.goto(path)
    expect(page.locator("#lost")).to_be_hidden()
    pid = line.plant.heard("console ready")[-1]["pid"] if whose == "console" else line.plant.station.process.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        expect(page.locator("#lost")).to_be_visible()
        expect(page.locator("#pulse")).to_be_hidden()
    finally:
        os.kill(pid, signal.SIGCONT)
    expect(page.locator("#lost")).to_be_hidden()


def test_grade_names_stay_text(start_line, browse, tmp_path):
    line = start_line(model=write_bundle(tmp_path / "bundle", grades=(MARKUP, "Ekstra", "İkinci")))
    page = browse(line)
    page.goto("/")
    line.feed(1)
    expect(page.locator("#grade")).to_have_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") == 1280


def test_console_without_a_line_never_looks_healthy(console, browse):
    page = browse(console)
    page.goto("/")
    expect(page.locator("#lost")).to_be_visible()
    health = console.client().get("/healthz")
    assert (health.status_code, health.json()) == (503, {"ok": False, "state": "unreachable"})
    assert [(each.name, each.value) for each in samples(console)] == [("station_up", 0)]
    assert console.client("operator").put("/api/v1/hold", json={"on": True}).status_code == 503
    assert not read_changes(console.state_dir)


def test_panel_stays_on_its_page_while_the_console_is_unreachable(console, browse):
    page = browse(console, "operator")
    page.goto("/")
    page.route("**/live/news*", lambda route: route.abort())
    for _ in range(2):
        page.wait_for_event("requestfailed")
    page.get_by_role("link", name="Models").click()
    expect(page.locator("#notice")).to_contain_text("The console does not answer")
    assert page.url == f"{console.url}/"


def test_pace_follows_the_belt_and_falls_to_nothing_when_it_stops():
    now = time.time()
    times = [now - 0.3 * slab for slab in range(12)][::-1]
    assert slabs_a_minute(times, now + 0.2) == pytest.approx(200)
    assert slabs_a_minute(times, now + 20) < 40
    assert slabs_a_minute(times, now + 61) == slabs_a_minute([], now) == 0


def test_change_that_the_line_cannot_save_goes_on_record_with_a_warning(start_line):
    line = start_line()
    (line.state_dir / "steering.json.partial").mkdir()
    for path, body in {"hold": {"on": True}, "lot": {"lot": "7"}, "models/1/min-confidence": {"value": 0.9}}.items():
        assert "a restart would undo it" in line.client("engineer").put(f"/api/v1/{path}", json=body).text
    confidence, lot, hold = read_changes(line.state_dir)[:3]
    assert (confidence.facts["after"], lot.facts["lot"]) == ("0.9", "7")
    assert "manual lane" in hold.what
