from station.status import Status
from tests.bundles import fixed_member, write_bundle
from tests.lines import answered, ready_line

SURE_OF_FIRST = (0.8, 0.1, 0.1)
# Far longer than the budget on any machine, and cancellable between its steps.
SLOW = fixed_member(SURE_OF_FIRST, work=400)


def product(model, **settings):
    return {"products": {"1": {"model": str(model), "lanes": {"A": 1, "B": 2, "C": 3}, **settings}}}


def test_lanes_follow_grade_names_and_not_the_models_class_order(tmp_path):
    model = write_bundle(tmp_path / "model", [SURE_OF_FIRST] * 3, grades=("C", "A", "B"))
    with ready_line(model=model) as plant:
        (outcome,) = answered(plant)
    assert (outcome.record["grade"], outcome.passage.lane) == ("C", 3)


def test_unsure_slab_goes_to_the_manual_lane(tmp_path):
    with ready_line(model=write_bundle(tmp_path / "model", [(0.45, 0.3, 0.25)] * 3)) as plant:
        (outcome,) = answered(plant)
    assert (outcome.passage.tracked.result.status, outcome.passage.lane) == (Status.UNSURE, 0)


def test_slow_member_is_cancelled_and_the_plc_hears_over_budget(tmp_path):
    model = write_bundle(tmp_path / "model", [SURE_OF_FIRST, SURE_OF_FIRST, SLOW])
    with ready_line(model=model, budget_ms=150, rate=120) as plant:
        outcomes = answered(plant, 3, late_too=True)
        assert 303 in [alarm["code"] for alarm in plant.heard("alarm")]
        assert plant.station.starts == 1
    for outcome in outcomes:
        assert (outcome.passage.tracked.result.status, outcome.passage.lane) == (Status.OVER_BUDGET, 0)


def test_stated_number_of_members_may_decide_and_is_marked(tmp_path):
    model = write_bundle(tmp_path / "model", [SURE_OF_FIRST, SURE_OF_FIRST, SLOW])
    with ready_line(model=model, budget_ms=200, rate=120, settings=product(model, min_members=2)) as plant:
        results = [outcome.passage.tracked.result for outcome in answered(plant, 6, late_too=True)]
    assert (Status.GRADED_BY_PART, 1) in [(result.status, result.grade) for result in results]
    assert {result.status for result in results} <= {Status.GRADED_BY_PART, Status.OVER_BUDGET}
