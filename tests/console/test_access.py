import re
import socket
import ssl
import subprocess

import pytest
from playwright.sync_api import expect

from station.config import ConsoleSettings
from station.console.app import make_app
from station.console.guessing import FORGET_S, FREE_FOR_A_NAME, FREE_FOR_ALL, LONGEST_WAIT_S, Guessing
from station.errors import InputError

HTML = {"Accept": "text/html"}
FOR_ANYONE = {"/sign-in", "/language", "/healthz"}
NETWORKED = {"names": ["line-2.example"]}


def routes(console):
    """Every route of every part, with 1 for each blank."""
    for path, methods in make_app(console.config).openapi()["paths"].items():
        for method in methods if path not in FOR_ANYONE else ():
            yield method.upper(), re.sub(r"{\w+}", "1", path)


def sign_in(client, name, password, **more):
    return client.post("/sign-in", data={"name": name, "password": password, **more})


def test_person_signs_in_returns_to_their_page_and_signs_out(console, browse):
    page = browse(console)
    page.goto("/changes")
    page.get_by_label("Name").fill("Engineer")
    page.get_by_label("Password").fill("not this one")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_text("Wrong name or password.")).to_be_visible()
    page.get_by_label("Password").fill(console.password)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Record of changes")).to_be_visible()
    [cookie] = page.context.cookies()
    assert cookie["httpOnly"] and cookie["sameSite"] == "Lax"

    page.locator("summary", has_text="engineer").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("link", name="Sign in")).to_be_visible()
    assert console.users.holder(cookie["value"]) is None


def test_language_is_chosen_on_any_page_and_kept(console, browse):
    page = browse(console)
    page.goto("/models")
    page.get_by_label("Language").click()
    page.get_by_role("button", name="Türkçe").click()
    expect(page.get_by_role("heading", name="Modeller")).to_be_visible()
    page.goto("/")
    expect(page.locator("html")).to_have_attribute("lang", "tr")


def test_no_route_changes_anything_for_a_stranger_or_a_viewer(console):
    changing = [(method, path) for method, path in routes(console) if method != "GET" and path != "/sign-out"]
    assert len(changing) > 5
    stranger, viewer = console.client(), console.client("viewer")
    for method, path in changing:
        assert stranger.request(method, path).status_code == 401, path
        assert viewer.request(method, path).status_code == 403, path


def test_operator_may_not_touch_models_or_read_the_record(console):
    operator = console.client("operator")
    for method, path in routes(console):
        if "/changes" in path or ("/models/" in path and method != "GET"):
            assert operator.request(method, path).status_code == 403, path


@pytest.mark.parametrize("settings", [NETWORKED, {"host": "0.0.0.0"}])
def test_off_loopback_viewing_needs_a_sign_in(serve, settings):
    console = serve(console=settings)
    stranger = console.client()
    for method, path in (*routes(console), ("GET", "/history"), ("GET", "/any/later/page")):
        assert stranger.request(method, path).status_code == 401, path
    assert stranger.get("/models?product=1", headers=HTML).headers["location"].startswith("/sign-in?next=%2Fmodels")
    assert "data-feed" not in stranger.get("/sign-in").text
    assert stranger.get("/healthz").json()["ok"] is False
    token = console.users.open_session("viewer", None)
    assert stranger.get("/metrics", headers={"Authorization": f"Bearer {token}"}).status_code == 200


def test_console_is_on_loopback_unless_configured():
    assert ConsoleSettings(port=8080).url == "http://127.0.0.1:8080/"
    assert ConsoleSettings(port=8080).local


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_change_from_another_site_is_refused(console, headers):
    client = console.client("operator")
    assert client.post("/sign-out", headers=headers).status_code == 403
    assert client.post("/sign-out", headers={"Origin": console.url}).status_code == 303


def test_foreign_host_header_is_refused(serve):
    client = serve(console=NETWORKED).client("viewer")
    for host, status in {
        "localhost:80": 200,
        "[::1]:8080": 200,
        "LINE-2.example": 200,
        "elsewhere.example": 421,
        "localhost.elsewhere.example": 421,
        "": 421,
    }.items():
        assert client.get("/metrics", headers={"Host": host}).status_code == status, host


def test_guessing_is_stopped_even_with_the_right_password(console):
    client = console.client()
    assert [sign_in(client, "operator", f"guess {n}").status_code for n in range(FREE_FOR_A_NAME)] == [401] * 5
    refused = sign_in(client, "OPERATOR", console.password)
    assert refused.status_code == 429 and int(refused.headers["retry-after"]) > 0
    assert sign_in(client, "engineer", console.password).status_code == 303


def test_waits_grow_and_are_forgotten():
    guessing, now, waits = Guessing(), 0.0, []
    for _ in range(14):
        guessing.wrong("a", "here", now)
        waits.append(guessing.wait_s("a", "here", now))
        now += waits[-1]
    assert waits[:7] == [0, 0, 0, 0, 15, 30, 60] and waits[-1] == LONGEST_WAIT_S
    assert guessing.wait_s("a", "panel", now - 1) == 0
    guessing.wrong("a", "here", now + FORGET_S)
    assert guessing.wait_s("a", "here", now + FORGET_S) == 0


def test_spreading_guesses_over_names_or_addresses_does_not_help():
    guessing = Guessing()
    for each in map(str, range(FREE_FOR_ALL)):
        guessing.wrong(each, "here", 0)
        guessing.wrong("boss", each, 0)
        guessing.right("own", "here")
    assert guessing.wait_s("new", "here", 1) > 0 and guessing.wait_s("boss", "new", 1) > 0


@pytest.mark.parametrize("target", ["//elsewhere.example", "/\\elsewhere.example", "http://elsewhere.example", "/\t/x"])
def test_sign_in_leads_only_to_the_consoles_own_pages(console, target):
    assert sign_in(console.client(), "viewer", console.password, next=target).headers["location"] == "/"


def test_large_request_is_refused_whether_or_not_it_gives_its_length(console):
    port = console.config.console.port
    head = "POST /sign-in HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-www-form-urlencoded\r\n"
    for rest in ("Content-Length: 1000001\r\n\r\n", f"Transfer-Encoding: chunked\r\n\r\nF4241\r\n{'x' * 1_000_001}"):
        with socket.create_connection(("127.0.0.1", port), 60) as connection:
            connection.sendall((head + rest).encode())
            assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(
    "body",
    [
        "{",
        "[" * 100_000,
        '{"lot": []}',
        '{"lots": "7"}',
        '{"lot": "a\\nb"}',
        '{"lot": "\\ud800"}',
        f'{{"lot": "{"x" * 101}"}}',
    ],
    ids=lambda body: body[:20],
)
def test_bad_json_gets_an_error_in_words(console, body):
    answer = console.client("operator").put("/api/v1/lot", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == 400 and answer.json()["error"]


def test_pages_allow_no_foreign_or_inline_code(console):
    for path in ("/", "/sign-in", "/nowhere"):
        policy = console.client().get(path, headers=HTML).headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_tls_is_served_and_its_cookie_goes_nowhere_else(serve, tmp_path):
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out own.pem -subj /CN=x"
    )
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True)
    console = serve(console={"tls_certificate": "own.pem", "tls_key": "key.pem"})
    client = console.client(verify=ssl.create_default_context(cafile=tmp_path / "own.pem"))
    assert "Secure" in sign_in(client, "operator", console.password).headers["set-cookie"]
    with pytest.raises(InputError, match="PEM certificate"):
        serve(console={"tls_certificate": "key.pem", "tls_key": "missing.pem"})


def test_api_lists_its_routes_and_the_manual_has_them_all(console, pytestconfig):
    paths = console.client().get("/api/v1/openapi.json").json()["paths"]
    manual = re.sub(r"{\w+}", "{}", (pytestconfig.rootpath / "docs/api.md").read_text())
    assert "/api/v1/hold" in paths
    assert [path for path in paths if re.sub(r"{\w+}", "{}", path) not in manual] == []
