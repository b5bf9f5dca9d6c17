import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

from nearsense import Dataset, InputError
from nearsense.data.order import indexed
from nearsense.evaluation.metrics import Scorer
from nearsense.evaluation.splits import plan_splits
from nearsense.evaluation.validation import Validation


def numbered_rows(y, groups=None):
    return Dataset.from_arrays(np.arange(len(y), dtype=float)[:, None], y, groups)


@given(seed=st.integers(0, 999), groups=st.integers(3, 60), classes=st.integers(2, 5))
def test_no_group_is_in_two_splits(seed, groups, classes):
    rng = np.random.default_rng(seed)
    dataset = numbered_rows(rng.integers(classes, size=6000), rng.integers(groups, size=6000))
    plan = plan_splits(dataset, None, seed)
    validation = Validation.of(plan.training, "accuracy", seed, 10_000)
    if plan.fold_of_row is None:
        assert not set(plan.training.groups) & set(plan.test.groups)
        assert len(plan.training) + len(plan.test) == 6000
    for fold in (plan.fold_of_row, validation.fold_of_row):
        if fold is not None:
            pairs = set(zip(plan.training.groups, fold, strict=True))
            assert len(pairs) == len(set(plan.training.groups))


@pytest.mark.parametrize(
    ("rows", "groups", "method"),
    [(6000, 30, "holdout"), (6000, 8, "cross-validation"), (900, 30, "cross-validation")],
)
def test_too_few_groups_or_rows_are_cross_validated(rows, groups, method):
    index = np.arange(rows)
    plan = plan_splits(numbered_rows(index % 2, index * groups // rows), None, 0)
    assert plan.split.method == method
    assert (len(plan.training) == rows) == (method == "cross-validation")


def test_without_groups_each_class_gives_its_last_block():
    plan = plan_splits(numbered_rows(np.repeat([0, 1], [1000, 5000])), None, 0)
    assert plan.test.X[:, 0].tolist() == [*range(800, 1000), *range(5000, 6000)]
    assert "contiguous blocks" in plan.split.description


def test_a_class_with_two_trials_stays_in_training_and_is_named():
    trial = np.arange(100) // 10
    dataset = numbered_rows(np.array(list("aaaabbbbcc"))[trial], trial)
    plan = plan_splits(dataset, None, 0)
    assert plan.split.untested_classes == ["c"]
    assert set(plan.fold_of_row[dataset.y == "c"]) == {-1}
    assert set(plan.test.y) == {"a", "b"}


def test_two_subjects_cannot_give_an_honest_test():
    with pytest.raises(InputError, match="at least 3 groups"):
        plan_splits(numbered_rows(np.arange(40) % 2, np.arange(40) // 20), None, 0)


def test_a_test_set_may_not_share_a_subject():
    dataset = numbered_rows(np.arange(40) % 2, np.arange(40) // 10)
    with pytest.raises(InputError, match="'3' is in the training data"):
        plan_splits(dataset, dataset.rows(slice(30, None)), 0)


def test_thinning_keeps_rare_classes_and_the_balance_of_the_rest():
    dataset = numbered_rows(np.repeat([0, 1, 2], [30_000, 10_000, 50]))
    validation = Validation.of(dataset, "accuracy", 0, 2000)
    labels = dataset.class_index[validation.rows]
    assert len(labels) < 2100
    assert np.sum(labels == 2) == 50
    np.testing.assert_allclose(np.bincount(labels, validation.weights), [30_000, 10_000, 50])


def test_the_interval_covers_the_truth_when_subjects_differ():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(8), 200)
    scorer = Scorer(numbered_rows(np.arange(1600) % 2, groups), "accuracy")
    covered = by_row = 0
    for _ in range(400):
        hits = rng.random(1600) < rng.beta(16, 4, 8)[groups]
        low, high = scorer.score(hits.astype(float))[1]
        covered += low <= 0.8 <= high
        by_row += binomtest(int(hits.sum()), 1600, 0.8).pvalue > 0.05
    assert 0.92 < covered / 400 < 0.99
    assert by_row / 400 < 0.7


def test_balanced_accuracy_is_scikit_learns():
    rng = np.random.default_rng(0)
    y, guess = rng.choice(3, (2, 500), p=[0.8, 0.15, 0.05])
    ours = Scorer(numbered_rows(y), "balanced").score((y == guess).astype(float))[0]
    assert ours == pytest.approx(balanced_accuracy_score(y, guess))


@pytest.mark.parametrize("metric", ["accuracy", "balanced"])
def test_one_recording_a_class_gives_a_wide_interval(metric):
    groups = np.repeat(np.arange(6), 400)
    hits = np.array([1, 1, 1, 0.7, 0, 0])[groups]
    low, high = Scorer(numbered_rows(groups, groups), metric).score(hits)[1]
    assert high - low > 0.5


def test_a_few_perfect_groups_do_not_prove_perfection():
    groups = np.repeat(np.arange(6), 400)
    scorer = Scorer(numbered_rows(np.arange(2400) % 2, groups), "accuracy")
    assert 0.9 < scorer.score(np.ones(2400))[1][0] < 0.98


@pytest.mark.parametrize("kind", [int, str, object, bool])
def test_a_rare_label_is_indexed_like_any_other(kind):
    values = np.random.default_rng(0).integers(1, 9, 5000)
    values[[1, 4999]] = 0, 9
    found, due = indexed(values.astype(kind)), np.unique(values.astype(kind), return_inverse=True)
    assert all(map(np.array_equal, found, due, strict=False))
