import re
from pathlib import Path

import pytest

from station.commissioning.manual import with_tables
from tests.lines import station

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@each_page
def test_reference_tables_are_those_of_the_code(page):
    assert with_tables(page.read_text()) == page.read_text(), "run `make docs`"


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in (re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles)


def test_readme_lists_every_page():
    assert [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_example_configuration_is_what_init_writes(tmp_path):
    station("init", "--config", tmp_path / "station.toml", "--plc", "192.168.0.10")
    assert (ROOT / "deploy/station.example.toml").read_text() == (tmp_path / "station.toml").read_text(), (
        "run `make docs`"
    )
