"""`tune --method best` and learned sensing, as users call them."""

import numpy as np
import pytest
from helpers import blobs
from sklearn.datasets import load_digits, load_wine
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearsense import (
    CompressiveClassifier,
    Dataset,
    Front,
    InputError,
    NoiseTunedClassifier,
    compress,
    tune,
)

X, Y = load_digits(return_X_y=True)
TRAIN, TEST = Dataset.from_arrays(X[::2], Y[::2]), Dataset.from_arrays(X[1::2], Y[1::2])


def crossed(rows, channels=6, seed=0):
    """The class is whether two channels have one sign, which no channel shows alone."""
    signals = np.random.default_rng(seed).uniform(-1, 1, (rows, channels))
    return Dataset.from_arrays(signals, signals[:, 1] * signals[:, 4] > 0)


@pytest.fixture(scope="module")
def front():
    return tune(TRAIN, test=TEST, budgets=[1e-5, 0.001])


@parametrize_with_checks(
    [NoiseTunedClassifier(max_flash=4000), NoiseTunedClassifier(head="tables")]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_the_default_halves_the_papers_errors(front, tmp_path):
    paper = tune(TRAIN, test=TEST, budgets=0.001, method="paper").recommended
    front.save(tmp_path)
    point = Front.load(tmp_path).best(max_power=0.001)
    assert (point.classifier, point.data_bytes <= 32_000) == ("hidden layers", True)
    assert 1 - point.test_accuracy < (1 - paper.test_accuracy) / 2
    assert paper.test_accuracy in [each.test_accuracy for each in front.baselines["paper"]]


def test_a_points_figure_holds_under_an_outside_simulation(front):
    low, span = TRAIN.X.min(axis=0), np.ptp(TRAIN.X, axis=0)
    for point in front.points:
        levels = np.array([level or np.inf for level in point.levels])
        assert point.power == pytest.approx(np.mean((0.004 / levels) ** 2))
        noise = np.nan_to_num(levels, posinf=0) * np.random.default_rng(1).normal(
            size=(5, *TEST.X.shape)
        )
        bins = np.clip(((TEST.X - low) / np.maximum(span, 1) + noise) * 32 // 1, 0, 31)
        read = (low + (bins + 0.5) * span / 32).reshape(-1, 64)
        accuracy = np.mean(point.predict(read) == np.tile(TEST.y, 5))
        assert accuracy == pytest.approx(point.test_accuracy, abs=0.025)


def test_jobs_do_not_change_the_front(front):
    assert tune(TRAIN, test=TEST, budgets=[1e-5, 0.001], jobs=1).model_dump() == front.model_dump()


def test_power_goes_to_channels_that_only_tell_together():
    point = tune(crossed(2000), test=crossed(1000, seed=1), budgets=0.003).recommended
    assert point.test_accuracy > 0.85
    levels = np.array([level or np.inf for level in point.levels])
    assert sorted(np.argsort(levels)[:2]) == [1, 4]


def test_the_smaller_model_wins_a_tie():
    signals, labels = blobs(1500, spread=20)
    point = tune(Dataset.from_arrays(signals, labels), budgets=0.1).recommended
    assert (point.test_accuracy > 0.999, point.data_bytes < 1000) == (True, True)


@pytest.mark.parametrize(("flash", "ram", "least"), [("8kB", None, 0.95), (2500, 200, 0.8)])
def test_limits_on_memory_hold_for_every_point(flash, ram, least):
    front = tune(TRAIN, test=TEST, budgets=[1e-4, 0.01], max_flash=flash, max_ram=ram)
    assert max(point.data_bytes for point in front.points) <= front.options["max_flash"] <= 8000
    assert max(point.ram_bytes for point in front.points) <= (ram or 1000)
    assert front.best().test_accuracy > least


@pytest.mark.parametrize("head", ["mlp", "tables"])
def test_the_integer_model_follows_the_float_one(head):
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.02, np.nan, 1e6 + X / 7)
    classifier = NoiseTunedClassifier(0.003, head=head, random_state=0).fit(gappy[::2], Y[::2])
    assert classifier.power_ <= 0.003
    assert classifier.score(gappy[1::2], Y[1::2]) > 0.92
    assert np.mean(classifier.to_model().predict(gappy) == classifier.predict(gappy)) > 0.995


def test_thousands_of_channels_are_cut_down_to_fit():
    signals = np.random.default_rng(0).normal(size=(600, 2000))
    labels = signals[:, 1500] > 0
    classifier = NoiseTunedClassifier(1e-5, random_state=0).fit(signals[:400], labels[:400])
    assert classifier.levels_[1500] == min(filter(None, classifier.levels_))
    assert classifier.to_model().data_bytes <= 32_000


def test_balanced_training_minds_the_rare_class():
    rng = np.random.default_rng(0)
    labels = rng.random(3000) < 0.04
    signals = rng.normal(size=(3000, 2)) + labels[:, None]
    plain, balanced = (
        NoiseTunedClassifier(head="tables", balanced=way, random_state=0).fit(signals, labels)
        for way in (False, True)
    )
    assert (
        balanced.predict(signals[labels]).mean() > 0.6 > 0.3 > plain.predict(signals[labels]).mean()
    )


@pytest.mark.parametrize("head", ["mlp", "softmax", "lda", "svm"])
def test_learned_patterns_beat_random_ones(head):
    learned, random = (
        compress(TRAIN, test=TEST, measurements=6, head=head, sensing=sensing).recommended
        for sensing in (None, "rademacher")
    )
    assert set(learned.model.projection.matrix.flat) == {-1, 0, 1}
    assert learned.test_accuracy > max(random.test_accuracy + 0.1, 0.87)
    assert learned.data_bytes <= 32_000


# At 3 dB the gain is a point, which is no more than the luck of one seed.
@pytest.mark.parametrize("fault", [{"snr_db": -3}, {"bits": 1}, {"flip_rate": 0.1}])
def test_patterns_that_expect_a_fault_bear_it_better(fault):
    blind = CompressiveClassifier(12, head="softmax", random_state=0).fit(TRAIN.X, TRAIN.y)
    aware, fixed = (
        compress(TRAIN, test=TEST, measurements=12, head="softmax", **how, **fault).recommended
        for how in ({}, {"sensing": blind.sensing_matrix_})
    )
    assert aware.test_accuracy > fixed.test_accuracy


def test_learned_sensing_in_mixed_units_lowers_faithfully():
    signals, labels = load_wine(return_X_y=True)
    classifier = CompressiveClassifier(3, random_state=0).fit(signals[::2], labels[::2])
    exact = classifier.predict(signals[1::2])
    assert np.mean(exact == labels[1::2]) > 0.88
    assert np.mean(classifier.to_model().predict(signals[1::2]) == exact) > 0.97
    measured = classifier.predict_measurements(signals[1::2] @ classifier.sensing_matrix_.T)
    np.testing.assert_array_equal(measured, exact)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: tune(TRAIN, max_flash=32), "does not fit 32 bytes"),
        (lambda: tune(TRAIN, max_flash="lots"), "such as 32kB"),
        (lambda: compress(TRAIN, sensing="learned", approach="r"), "approach r cannot"),
        (lambda: compress(TRAIN, head="mlp", approach="b"), "approach b cannot"),
        (lambda: compress(TRAIN, test=TEST, measurements=8, max_flash=100), "does not fit"),
        (lambda: NoiseTunedClassifier(1e-9).fit(X, Y), "Raise it"),
    ],
)
def test_misuse_is_named(act, message):
    with pytest.raises(InputError, match=message):
        act()


@pytest.mark.parametrize("seed", range(4))
def test_learned_sensing_keeps_a_large_channel_and_a_tiny_one(seed):
    rng = np.random.default_rng(0)
    y = rng.integers(4, size=800)
    X = (4 * np.c_[y % 2, y // 2, 0 * y, 0 * y] + rng.normal(size=(800, 4))) * [100, 0.01, 1, 5]
    classifier = CompressiveClassifier(2, bits=4, max_flash="2kB", random_state=seed)
    assert classifier.fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.9
