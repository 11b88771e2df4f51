"""A bundle's `report.html`: one page that needs nothing else to be read."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from station.grading.manifest import Manifest
from station.learning.scores import Scores, percent


def render_report(manifest: Manifest, scores: Scores, pictures: int) -> str:
    pages = Environment(
        loader=PackageLoader("station.learning", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    pages.filters["percent"] = percent
    return pages.get_template("report.html").render(manifest=manifest, scores=scores, pictures=pictures)
