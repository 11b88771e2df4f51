"""An imported bundle's `report.html`: the usual tables, under the evidence for each member's settings."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from station.grading.manifest import Manifest
from station.learning.importing.findings import Findings
from station.learning.pages.parts import Figure
from station.learning.report import render_report
from station.learning.scores import Scores, percent


def render_import_report(
    manifest: Manifest, scores: Scores, members: Sequence[Findings], mistakes: Sequence[Figure]
) -> str:
    pages = Environment(
        loader=PackageLoader(__name__.rpartition(".")[0], "."), autoescape=True, undefined=StrictUndefined
    )
    opening = pages.get_template("opening.html").render(
        run=manifest.run, scores=scores, members=members, percent=percent
    )
    page = render_report(manifest, scores, scores.pictures, mistakes)
    # The usual opening promises a score on unseen slabs, which nobody can for a network trained elsewhere.
    return page[: page.index("<h1")] + opening + page[page.index("<h2") :]
