import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from station.errors import InputError
from station.learning.metrics import confusion_of, intervals, measures
from station.study.baselines import BASELINES, try_baseline
from station.study.splits import make_splits
from station.study.statistics import embed, paired_test


@pytest.mark.parametrize(("grades", "ever_given"), [(2, 2), (3, 2), (28, 28)])
def test_metrics_agree_with_scikit_learn(grades, ever_given):
    rng = np.random.default_rng(0)
    true = rng.integers(grades, size=600)
    given = np.where(rng.random(600) < 0.6, true, rng.integers(grades, size=600)) % ever_given
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(true, given, average="macro", zero_division=0)

    def against_rest(measure):
        return np.mean([measure(true == grade, given == grade) for grade in range(grades)])

    confusion = confusion_of(true, given, grades)
    assert confusion.tolist() == metrics.confusion_matrix(true, given).tolist()
    assert {name: float(value) for name, value in measures(confusion).items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(true, given),
            "error_rate": metrics.zero_one_loss(true, given),
            "sensitivity": recall,
            "specificity": against_rest(lambda true, given: metrics.recall_score(~true, ~given)),
            "precision": precision,
            "f1": f1,
            "mcc": against_rest(metrics.matthews_corrcoef),
            "accuracy_one_against_rest": against_rest(metrics.accuracy_score),
        }
    )


def test_nine_wrong_in_1200_gives_both_published_accuracies():
    found = measures(np.array([[397, 3, 0], [0, 397, 3], [3, 0, 397]]))
    assert (found["accuracy"], found["accuracy_one_against_rest"]) == pytest.approx((0.9925, 0.995))


def test_intervals_agree_with_scipy_and_do_not_shrink_when_slabs_are_scored_again():
    true = np.arange(300) % 3
    given = np.where(np.arange(300) < 210, true, (true + 1) % 3)
    once = intervals(true, given, np.arange(300), 3)
    assert once["sensitivity"] == pytest.approx(stats.binomtest(210, 300).proportion_ci(method="wilson"), abs=0.01)
    again = intervals(*(np.tile(one, 5) for one in (true, given, np.arange(300))), 3)
    assert np.allclose(list(again.values()), list(once.values()), atol=0.01)


def test_paired_test_agrees_with_scipy_and_its_correction_is_more_cautious():
    first, second = [0.71, 0.69, 0.75, 0.70, 0.73], [0.66, 0.68, 0.69, 0.69, 0.65]
    found, expected = paired_test(first, second, 0.3), stats.ttest_rel(first, second)
    assert (found.mean, found.p) == pytest.approx((0.042, expected.pvalue))
    assert found.corrected_p == pytest.approx(2 * stats.t.sf(expected.statistic / np.sqrt(1 + 5 * 0.3), 4))
    assert paired_test([0.7], [0.6], 0.3).p is paired_test(first, first, 0.3).p is None


def test_silhouette_tells_features_that_part_the_grades_from_those_that_do_not():
    labels, noise = np.arange(90) % 3, np.random.default_rng(0).normal(size=(90, 60))
    points, apart = embed(noise + 10 * labels[:, None], labels)
    assert apart == pytest.approx(metrics.silhouette_score(points, labels))
    assert apart > 0.5 > 0.1 > embed(noise, labels)[1]
    assert embed(np.zeros((90, 60)), labels) is None


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_learns_an_easy_case(name):
    labels = np.arange(48) % 2
    features = np.random.default_rng(0).normal(size=(48, 6)) + 8 * labels[:, None]
    shares = try_baseline(name, features, labels, np.arange(32), np.arange(32, 48), seed=0)
    assert shares.argmax(1).tolist() == labels[32:].tolist()


@pytest.mark.parametrize("together", [1, 3, 25])
def test_splits_are_balanced_repeatable_and_keep_groups_on_one_side(together):
    labels = np.repeat([0, 1, 2], [320, 320, 411])
    groups = np.arange(len(labels)) // together
    splits = make_splits(labels, groups, repeats=5, folds=None, seed=0)
    assert len({tuple(split.scored) for split in splits}) == 5
    assert make_splits(labels, groups, 1, None, 0)[0].scored.tolist() == splits[0].scored.tolist()
    for split in splits:
        assert np.bincount(labels[split.scored]).tolist() == [81] * 3
        assert not set(groups[split.kept]) & set(groups[split.scored])


def test_folds_score_every_slab_once():
    splits = make_splits(np.arange(60) % 3, np.arange(60) // 2, repeats=5, folds=10, seed=0)
    assert (len(splits), sorted(np.concatenate([split.scored for split in splits]))) == (10, list(range(60)))


def test_grade_from_a_single_block_is_refused():
    with pytest.raises(InputError, match="too few groups"):
        make_splits(np.repeat([0, 1], 10), np.array([0] * 10 + list(range(1, 11))), 5, None, 0)
