import math

import pytest

from station.grading.decision import Policy, Vote, decide
from station.status import Status


def votes(*shares_of_a):
    return [Vote(f"member-{number}", {"A": share, "B": 1 - share}, 1.0) for number, share in enumerate(shares_of_a)]


def test_mean_of_the_probabilities_decides_not_the_majority():
    decision = decide(votes(0.55, 0.55, 0.1), Policy(), 3)
    assert (decision.status, decision.grade, decision.refusal) == (Status.GRADED, "B", None)
    assert decision.probabilities == pytest.approx({"A": 0.4, "B": 0.6})


def test_slab_at_min_confidence_is_graded_and_one_below_it_is_not():
    assert decide(votes(0.75), Policy(0.75), 1).grade == "A"
    unsure = decide(votes(0.74), Policy(0.75), 1)
    assert (unsure.status, unsure.grade, unsure.confidence, unsure.refusal) == (Status.UNSURE, None, 0.74, "unsure")


@pytest.mark.parametrize(
    ("finished", "min_members", "status"),
    [
        (2, None, Status.NO_MODEL),
        (2, 2, Status.GRADED_BY_PART),
        (1, 2, Status.NO_MODEL),
        (0, 0, Status.NO_MODEL),
        (3, 2, Status.GRADED),
        (3, 9, Status.GRADED),
    ],
)
def test_grade_needs_every_member_unless_the_policy_says_fewer(finished, min_members, status):
    assert decide(votes(*[0.9] * finished), Policy(min_members=min_members), 3).status is status


@pytest.mark.parametrize(
    ("trouble", "status"),
    [
        ({"strangeness": 1.01}, Status.UNFAMILIAR),
        ({"strangeness": math.nan}, Status.UNFAMILIAR),
        ({"strangeness": 2, "flaw": "glare"}, Status.BAD_PICTURE),
        ({"flaw": "glare", "cancelled": True}, Status.OVER_BUDGET),
    ],
)
def test_no_confidence_overrides_a_refusal(trouble, status):
    decision = decide(votes(1.0), Policy(), 1, **trouble)
    assert (decision.status, decision.grade, decision.probabilities["A"]) == (status, None, 1.0)
