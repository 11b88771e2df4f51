"""Real consoles on loopback, and a real Chromium.

console = serve()            # On an empty state folder with no line. serve(products={...}) replaces tables.
line                         # The simulated line and its own console; `line.feed(3)` sends slabs.
console.client("operator")   # An HTTP client, signed in if a role is named.
page = browse(console, "engineer", language="tr")   # Fails the test on a script error or a policy violation.
"""

import os
import shutil
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from station import SHIPPED
from station.config import Config, ConsoleSettings, read_toml
from station.console.server import listen, make_server
from station.records.users import ROLES, Users
from station.simulator.plant import Plant, Setup, free_port, open_plant

PASSWORD = "correct horse"
PATIENCE_S = 90
PANEL = {"width": 1280, "height": 800}


@dataclass
class Console:
    """Its users are named after their roles, and all have `password`."""

    config: Config
    plant: Plant | None = None
    password = PASSWORD

    def __post_init__(self):
        self.state_dir = self.config.line.state_dir
        self.url = f"{'https' if self.config.console.tls_key else 'http'}://127.0.0.1:{self.config.console.port}"
        self.users = Users(self.state_dir)
        for role in set(ROLES) - {user.name for user in self.users.all()}:
            self.users.add(role, role, PASSWORD)

    def cookie(self, role):
        return f"station-session-{self.config.console.port}", self.users.open_session(role, 3600)

    def client(self, role=None, **options):
        cookies = dict([self.cookie(role)]) if role else None
        return httpx2.Client(base_url=self.url, cookies=cookies, timeout=PATIENCE_S, trust_env=False, **options)

    def answers(self):
        try:
            return self.client().get("/static/mark.svg").is_success
        except httpx2.TransportError:
            return False

    def feed(self, slabs):
        """Send slabs down the belt, and wait until the last is through the gate."""
        belt = self.plant.controller
        belt.to_feed = slabs
        assert self.plant.wait(lambda: not (belt.to_feed or belt.passages), PATIENCE_S + slabs)


@contextmanager
def _served(config, listener):
    server = make_server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        while not server.started:
            assert thread.is_alive()
            time.sleep(0.01)
        yield
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def _running_line(**setup):
    settings = setup.pop("settings", {})
    settings = settings | {"console": {"port": free_port()} | settings.get("console", {})}
    # A wide budget, so that a loaded machine changes no slab's status.
    with open_plant(Setup(**{"budget_ms": 5000} | setup, settings=settings)) as plant:
        console = Console(read_toml(plant.config, Config), plant)
        plant.start()
        plant.wait_until_ready()
        assert plant.wait(console.answers, PATIENCE_S)
        yield console


@pytest.fixture
def serve(tmp_path):
    def serve(**tables):
        listener = listen(ConsoleSettings())
        smallest = {
            "camera": {"kind": "folder", "path": "incoming"},
            "plc": {"host": "127.0.0.1"},
            "products": {1: {"model": SHIPPED / "demo", "lanes": {"A": 1, "B": 2, "C": 3}}},
        }
        tables["console"] = tables.get("console", {}) | {"port": listener.getsockname()[1]}
        config = Config.model_validate(smallest | tables, context={"folder": tmp_path})
        stack.enter_context(_served(config, stack.enter_context(listener)))
        return Console(config)

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def console(serve):
    return serve()


@pytest.fixture(scope="module")
def line():
    """Shared by a file's tests, so each leaves it as it found it."""
    with _running_line() as console:
        yield console


@pytest.fixture
def start_line():
    """A line of the test's own. It takes the arguments of `Setup`."""
    with ExitStack() as stack:
        yield lambda **setup: stack.enter_context(_running_line(**setup))


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))


@pytest.fixture
def browse(browser):
    faults = []

    def browse(console, role=None, language="en", viewport=PANEL, **options):
        context = browser.new_context(base_url=console.url, viewport=viewport, locale=language, **options)
        stack.callback(context.close)
        context.set_default_timeout(PATIENCE_S * 1000)
        if role:
            name, value = console.cookie(role)
            context.add_cookies([{"name": name, "value": value, "url": console.url}])
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        return page

    with ExitStack() as stack:
        yield browse
    assert not faults
