"""When pictures count as evidence."""

import numpy as np

from station.grading.member import softmax
from station.learning.importing.evidence import blind_fit, clearly_better, judge, same_answers

LABELS = np.arange(48) % 3
SEPARATE = np.arange(48)


def trial(wrong=0, sureness=4.0):
    given = np.where(np.arange(48) < wrong, (LABELS + 1) % 3, LABELS)
    return judge(softmax(sureness * np.eye(3)[given]), LABELS)[0, 1, 2]


def test_a_few_more_right_answers_decide_nothing():
    assert not clearly_better(trial().fit, trial(wrong=2).fit, SEPARATE)
    assert clearly_better(trial().fit, trial(wrong=10).fit, SEPARATE)


def test_look_alikes_count_once():
    assert not clearly_better(trial().fit, trial(wrong=10).fit, SEPARATE // 10)


def test_being_surer_is_neither_better_nor_the_same():
    sure, shy = trial(sureness=12), trial(sureness=1)
    assert not clearly_better(sure.fit, shy.fit, SEPARATE)
    assert not same_answers(sure, shy)


def test_best_order_of_random_outputs_does_not_beat_chance():
    rng = np.random.default_rng(0)
    bests = (max(judge(softmax(rng.normal(size=(48, 3))), LABELS).values(), key=lambda t: t.merit) for _ in range(200))
    assert not any(clearly_better(best.fit, blind_fit(LABELS), SEPARATE) for best in bests)


def test_order_of_many_grades_is_found():
    rng = np.random.default_rng(0)
    order, labels = rng.permutation(12), np.arange(120) % 12
    trials = judge(softmax(4 * np.eye(12)[labels][:, order] + rng.normal(size=(120, 12))), labels)
    assert max(trials, key=lambda tried: trials[tried].merit) == tuple(order)
