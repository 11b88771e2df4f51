from pathlib import Path

import numpy as np

from station import SHIPPED
from station.grading.bundle import load_bundle
from station.grading.decision import Policy, Vote, decide
from station.learning.report import render_report, worst_mistakes
from station.learning.scores import score
from station.learning.survey import Survey
from tests.slabs import small_slab


def test_report_names_the_confused_grades_and_shows_the_surest_mistake_first():
    manifest, grades, labels = load_bundle(SHIPPED / "demo").manifest, ("A", "B"), np.array([0, 0, 0, 1, 1])
    decisions = [
        decide([Vote(one.name, {"A": share, "B": 1 - share}, 0) for one in manifest.members], Policy(0), 3)
        for share in (0.9, 0.4, 0.1, 0.2, 0.3)
    ]
    survey = Survey(grades, labels, np.arange(5), [], np.zeros(0))
    paths = [Path(f"{slab}.jpg") for slab in range(5)]
    mistakes = worst_mistakes(dict(enumerate(decisions)), survey, paths, lambda slab: small_slab(0, slab))
    assert [figure.name for figure in mistakes] == ["2.jpg", "1.jpg"]
    page = " ".join(render_report(manifest, score(decisions, grades, labels, survey.groups), 5, mistakes).split())
    assert "2 of the 3 slabs of grade <strong>A</strong> were taken for <strong>B</strong>" in page
    assert "Labelled A, taken for B with confidence 0.90" in page
    assert "do not show that the model beats guessing" in page
    assert (page.count("data:image/jpeg"), page.count("data:image/svg")) == (2, 1)
