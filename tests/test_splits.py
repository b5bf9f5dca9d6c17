import numpy as np
import pytest
from helpers import sensor_table
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score

from nearsense import Dataset, InputError, load
from nearsense.data.order import unique_inverse
from nearsense.evaluation.folds import assign_folds
from nearsense.evaluation.metrics import Scorer
from nearsense.evaluation.replay import Truth
from nearsense.evaluation.splits import split
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import Validation


def numbered_rows(y, groups=None):
    return Dataset.from_arrays(np.arange(len(y), dtype=float)[:, None], y, groups)


def scorer_of(y, groups=None, metric="accuracy"):
    dataset = numbered_rows(y, groups)
    return Scorer(dataset, [Truth(np.arange(len(y)), dataset.class_index)], metric)


@given(seed=st.integers(0, 999), groups=st.integers(2, 60), classes=st.integers(2, 5))
def test_no_group_is_in_two_splits(seed, groups, classes):
    rng = np.random.default_rng(seed)
    dataset = numbered_rows(rng.integers(classes, size=6000), rng.integers(groups, size=6000))
    found = split(dataset, None, seed)
    training = found.training
    if found.folds is None:
        assert not set(training.groups) & set(found.test.groups)
        assert len(training) + len(found.test) == 6000
    for folds in filter(None, (found.folds, assign_folds(training, seed, 2))):
        pairs = set(zip(training.groups, folds.fold_of_row, strict=True))
        assert len(pairs) == len(set(training.groups))


@pytest.mark.parametrize(
    ("rows", "groups", "method"),
    [(6000, 30, "holdout"), (6000, 8, "cross-validation"), (900, 30, "cross-validation")],
)
def test_too_few_groups_or_rows_are_cross_validated(rows, groups, method):
    index = np.arange(rows)
    found = split(numbered_rows(index % 2, index * groups // rows), None, 0)
    assert found.summary.method == method
    assert (len(found.training) == rows) == (method == "cross-validation")


def test_without_groups_each_class_gives_its_last_block():
    found = split(numbered_rows(np.repeat([0, 1], [1000, 5000])), None, 0)
    assert found.test.X[:, 0].tolist() == [*range(800, 1000), *range(5000, 6000)]
    assert "contiguous blocks" in found.summary.description


def test_a_class_with_one_trial_stays_in_training_and_is_named():
    trial = np.arange(90) // 10
    dataset = numbered_rows(np.array(list("aaaabbbbc"))[trial], trial)
    found = split(dataset, None, 0)
    assert found.summary.untested_classes == ["c"]
    assert "'c'" in found.summary.caveats[0]
    assert set(found.folds.fold_of_row[dataset.y == "c"]) == {-1}


def test_two_subjects_take_turns():
    subjects = np.arange(40) // 20
    found = split(numbered_rows(np.arange(40) % 2, subjects), None, 0)
    assert (found.summary.by, found.summary.folds) == ("groups", 2)
    assert len(set(zip(subjects, found.folds.fold_of_row, strict=True))) == 2


def test_too_few_rows_cannot_give_an_honest_test():
    with pytest.raises(InputError, match="at least 3 rows"):
        split(numbered_rows([0, 0, 0, 1, 1]), None, 0)


def test_thinning_keeps_rare_classes_and_the_balance_of_the_rest():
    dataset = numbered_rows(np.repeat([0, 1, 2], [30_000, 10_000, 50]))
    validation = Validation.of(dataset, assign_folds(dataset, 0, 2), "accuracy", 2000)
    labels = dataset.class_index[validation.all_rows]
    assert len(labels) < 2100
    assert np.sum(labels == 2) == 50
    weights = np.bincount(labels, validation.weights(labels))
    np.testing.assert_allclose(weights, [30_000, 10_000, 50])


def test_the_interval_covers_the_truth_when_subjects_differ():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(8), 200)
    scorer = scorer_of(np.arange(1600) % 2, groups)
    covered = by_row = 0
    for _ in range(400):
        hits = rng.random(1600) < rng.beta(16, 4, 8)[groups]
        low, high = scorer.interval(hits.astype(float))
        covered += low <= 0.8 <= high
        by_row += binomtest(int(hits.sum()), 1600, 0.8).pvalue > 0.05
    assert 0.92 < covered / 400 < 0.99
    assert by_row / 400 < 0.7


def test_balanced_accuracy_is_scikit_learns():
    rng = np.random.default_rng(0)
    y, guess = rng.choice(3, (2, 500), p=[0.8, 0.15, 0.05])
    ours = scorer_of(y, metric="balanced").accuracy((y == guess).astype(float))
    assert ours == pytest.approx(balanced_accuracy_score(y, guess))


@pytest.mark.parametrize("metric", ["accuracy", "balanced"])
def test_one_recording_a_class_gives_a_wide_interval(metric):
    groups = np.repeat(np.arange(6), 400)
    low, high = scorer_of(groups, groups, metric).interval(np.array([1, 1, 1, 0.7, 0, 0])[groups])
    assert high - low > 0.5


def test_a_few_perfect_groups_do_not_prove_perfection():
    scorer = scorer_of(np.arange(2400) % 2, np.repeat(np.arange(6), 400))
    assert 0.9 < scorer.interval(np.ones(2400))[0] < 0.98


@pytest.mark.parametrize("kind", [int, str, object, bool])
def test_a_rare_label_is_indexed_like_any_other(kind):
    values = np.random.default_rng(0).integers(1, 9, 5000)
    values[[1, 4999]] = 0, 9
    found, due = (
        unique_inverse(values.astype(kind)),
        np.unique(values.astype(kind), return_inverse=True),
    )
    assert all(map(np.array_equal, found, due, strict=False))


def test_a_class_with_one_subject_still_counts_in_validation():
    table = sensor_table()
    data = load(table[(table.activity != "run") | (table.subject == "s0")])
    folds = TrainingData.of(data, balanced=False, seed=0).folds
    assert folds.is_scored_class.all()
    assert len(set(folds.fold_of_row[data.y == "run"])) == folds.count
    assert len(set(folds.fold_of_row[(data.y != "run") & (data.groups == "s0")])) == 1
