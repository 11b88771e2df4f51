import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import confusion_matrix, matthews_corrcoef

from station.grading.decision import Policy, Vote, decide
from station.learning.ensemble import fit_ensemble
from station.learning.heads import fit_head, standardise
from station.learning.recipe import load_recipe
from station.learning.scores import score
from station.learning.survey import Survey
from station.status import Status

GRADES = ("A", "B", "C")
READING = {"brightness": 180, "glare": 0, "contrast": 0.02, "sharpness": 0.5, "shadow": 0.2}


def slabs(count, signal, width=20, seed=0):
    """Labels, and features of which the first three tell the grade."""
    labels = np.arange(count) % 3
    features = np.random.default_rng(seed).standard_normal((count, 1, width), np.float32)
    features[np.arange(count), 0, labels] += signal
    return labels, features


def learn(labels, features, groups):
    survey = Survey(GRADES, labels, groups, [READING] * len(labels), np.zeros((len(labels), 40, 72), np.float32))
    ensemble, trials = fit_ensemble({"one": features}, survey, load_recipe("default"), np.arange(len(labels)))
    return ensemble, score(trials, GRADES, labels, groups)


def decisions(given):
    return [decide([Vote("one", dict(zip(GRADES, np.eye(3)[one], strict=True)), 0)], Policy(0), 1) for one in given]


@pytest.mark.parametrize("width", [10, 200])
def test_head_is_a_ridge_regression_with_few_features_or_many(width):
    labels, features = slabs(60, 1, width)
    rows = standardise(features)[0]
    expected = Ridge(alpha=2).fit(rows, np.eye(3)[labels]).predict(rows)
    assert fit_head(features, labels, 3, 2).logits(features[:, 0]) == pytest.approx(expected, abs=1e-4)


def test_what_training_promises_holds_on_new_slabs():
    ensemble, promised = learn(*slabs(600, 1.3), np.arange(600))
    labels, features = slabs(1500, 1.3, seed=1)
    found = score([ensemble.decide({"one": rows[0]}, READING) for rows in features], GRADES, labels, np.arange(1500))
    assert promised.accuracy_interval[0] < found.accuracy < promised.accuracy_interval[1]
    assert found.settings[0].mean_confidence == pytest.approx(found.accuracy, abs=0.05)
    assert found.refused.get("unfamiliar", 0) < 0.03 * 1500


def test_look_alikes_do_not_inflate_the_score():
    labels, features = (np.repeat(part, 3, axis=0) for part in slabs(60, 0, width=150))
    assert learn(labels, features, np.arange(180))[1].accuracy > 0.9
    assert learn(labels, features, np.arange(180) // 3)[1].accuracy < 0.5


def test_stone_unlike_any_learned_is_refused_however_sure_the_head_is():
    labels, features = slabs(90, 3)
    decision = learn(labels, features, np.arange(90))[0].decide({"one": 4 * features[0, 0]}, READING)
    assert decision.confidence > 0.9
    assert decision.status is Status.UNFAMILIAR


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=200)
    given = np.where(rng.random(200) < 0.6, labels, rng.integers(2, size=200))
    scores = score(decisions(given), GRADES, labels, np.arange(200))
    assert scores.mcc == pytest.approx(matthews_corrcoef(labels, given))
    assert scores.confusion == confusion_matrix(labels, given).tolist()


def test_interval_is_wider_when_slabs_come_in_groups():
    labels, given = np.zeros(200, np.intp), decisions(np.arange(200) // 100)
    alone, grouped = (np.ptp(score(given, GRADES, labels, np.arange(200) // n).accuracy_interval) for n in (1, 20))
    assert grouped > 3 * alone


def test_a_few_slabs_all_right_are_no_proof_of_certainty():
    labels = np.arange(9) % 3
    assert score(decisions(labels), GRADES, labels, np.arange(9)).accuracy_interval[0] < 0.75
