"""The search finds the features that gestures, bearings and words need, unasked."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

from nearsense import InputError, WindowClassifier, export, load, tune, verify
from nearsense.codegen.cost import estimate
from nearsense.learners import feature_ranking, scatter
from nearsense.learners.augmentation import warped
from nearsense.learners.training_set import TrainingSet


def circles(n_cases, seed):
    """Clockwise or not, once or twice: each pair has the same summaries."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_cases) % 4
    turns = np.array([1, -1, 2, -2])[y, None] * np.linspace(0, 1, 60) + rng.random((n_cases, 1))
    X = np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], axis=1)
    return X + rng.normal(0, 0.3, X.shape), np.array(["cw", "ccw", "cw2", "ccw2"])[y]


def bearings(n_cases, seed, n_samples):
    """Noise that swells at one of two rates, as impacts make it. Its own spectrum is flat."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_cases) % 2
    turns = np.array([0.031, 0.043])[y, None] * np.arange(n_samples) + rng.random((n_cases, 1))
    return (1 + 0.25 * np.sin(2 * np.pi * turns)) * rng.normal(0, 900, turns.shape), y


def words(n_cases, seed):
    """Two notes in one order or the other, each at any loudness."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_cases) % 2
    pitches_hz = np.array([[1000, 1500], [1500, 1000]])[y] * rng.uniform(0.9, 1.1, (n_cases, 1))
    notes = np.sin(2 * np.pi * pitches_hz[:, :, None] * np.arange(1200) / 8000)
    X = (rng.uniform(0.3, 1, (n_cases, 2, 1)) * notes).reshape(n_cases, -1)
    X += rng.normal(0, 0.5, X.shape)
    return np.rint(X * 10 ** rng.uniform(1.5, 3.5, (n_cases, 1))), y


def check_on_device(classifier, folder):
    model = classifier.to_model()
    found = verify(export(model, folder))
    assert found.fault is None
    assert found.flash_bytes <= 32_000
    assert found.ram_bytes <= 8000
    assert estimate(model).instructions == pytest.approx(found.instructions, rel=0.12)


@pytest.fixture(scope="module")
def gestures():
    return WindowClassifier(random_state=0).fit(*circles(48, 0))


def test_shapes_tell_a_circle_from_its_mirror_image(gestures, tmp_path):
    X, y = circles(200, 1)
    assert gestures.classifier_.endswith("on shape")
    assert gestures.score(X, y) > 0.97
    stream = X.transpose(0, 2, 1).reshape(-1, 2)
    assert gestures.to_model().predict(stream).tolist() == gestures.predict(X).tolist()
    check_on_device(gestures, tmp_path)


def test_the_estimator_names_what_is_wrong_with_its_input(gestures):
    X, y = circles(8, 1)
    with pytest.raises(InputError, match="2 channels of 60 samples"):
        gestures.predict(X[:, :, :50])
    with pytest.raises(InputError, match="cases, channels, samples"):
        clone(gestures).fit(X[..., None], y)
    with pytest.raises(InputError, match="one class"):
        clone(gestures).fit(X, np.zeros(8, int))


def test_the_envelope_finds_a_bearing_in_a_window_that_is_never_stored(tmp_path):
    classifier = WindowClassifier(random_state=0).fit(*bearings(40, 0, 10_000))
    assert classifier.score(*bearings(100, 1, 10_000)) > 0.95
    assert "envelope_band" in {value.kind for value in classifier.to_model().frames.values}
    check_on_device(classifier, tmp_path)
    assert (tmp_path / "extras/self_test.c").stat().st_size < 20_000


def test_a_faint_swell_is_found_at_any_speed_within_a_few_percent():
    def machine(n_cases, seed):
        rng = np.random.default_rng(seed)
        y = np.arange(n_cases) % 2
        cycles = np.array([45, 66])[y, None] * rng.uniform(0.93, 1.07, (n_cases, 1))
        swell = 1 + 0.09 * np.sin(2 * np.pi * cycles * np.linspace(0, 1, 8000))
        return swell * rng.normal(0, 900, swell.shape), y

    classifier = WindowClassifier(random_state=0).fit(*machine(100, 0))
    assert classifier.classifier_.endswith("on envelope tones")
    assert classifier.score(*machine(100, 1)) > 0.85


def test_a_window_too_long_for_the_ram_is_kept_as_frames():
    rng = np.random.default_rng(0)
    y = np.arange(20) % 2
    X = rng.normal(0, 1 + y[:, None], (20, 1000))
    classifier = WindowClassifier(max_ram=1500, random_state=0).fit(X, y)
    assert classifier.to_model().ram_bytes <= 1500
    assert classifier.score(X[::-1, ::-1], y[::-1]) == 1


def test_cases_may_be_very_short_and_differ_in_length():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    slopes = [(2 * label - 1) * np.linspace(-1, 1, 3 + n % 3)[None] for n, label in enumerate(y)]
    cases = [slope + rng.normal(0, 0.2, slope.shape) for slope in slopes]
    classifier = WindowClassifier(random_state=0).fit(cases[:40], y[:40])
    assert (classifier.decision_function(cases[40:]) > 0).tolist() == y[40:].astype(bool).tolist()


def test_mel_bands_follow_a_pitch_at_any_loudness(tmp_path):
    classifier = WindowClassifier(rate_hz=8000, random_state=0).fit(*words(60, 0))
    assert classifier.classifier_.endswith("on mel bands")
    assert classifier.score(*words(200, 1)) > 0.97
    check_on_device(classifier, tmp_path)


def swaying(period_s, n_subjects, seed):
    """Slow swaying or none, under much noise. Only a window that holds its period shows which."""
    rng = np.random.default_rng(seed)
    times_s = np.arange(1000) / 12.5
    parts = []
    for subject in range(n_subjects):
        for size, label in [(0, "still"), (150, "swaying")]:
            acc = rng.normal([0, 0, 1000], 100, (len(times_s), 3))
            acc[:, 0] += size * np.sin(2 * np.pi * times_s / period_s)
            part = pd.DataFrame(acc, columns=[f"acc_{axis}[mg]" for axis in "xyz"])
            parts.append(part.assign(subject=10 * seed + subject, label=label))
    return load(pd.concat(parts), label="label", group="subject", rate_hz=12.5)


def test_a_real_part_without_a_window_tries_a_few(tmp_path):
    front = tune(swaying(5, 3, 0), test=swaying(5, 1, 1), hardware="lis2dw12", budgets=[3])
    point = front.point()
    assert front.options["window_s"] == point.model.framing.window_s >= 4
    assert point.test_accuracy > 0.9
    replayed = verify(point.export(tmp_path), replay=swaying(5, 1, 2))
    assert (replayed.fault, replayed.mismatches) == (None, 0)
    assert replayed.power == pytest.approx(point.power, rel=0.05)


def correlated_features(n_features):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 3
    mixed = (rng.normal(size=(600, 30)) + 0.4 * rng.normal(size=(3, 30))[y]) @ rng.normal(
        size=(30, n_features)
    )
    X = np.rint(50 * mixed).astype(np.float32)
    return TrainingSet(X=X, class_index=y, n_classes=3).subset(np.arange(450))


def test_a_folds_discriminant_is_that_of_scikit_learn(monkeypatch):
    monkeypatch.setattr(scatter, "SHRINKAGE", 0)
    training = correlated_features(8)
    bins = scatter.clipped_binning(training).clean_bins(training).T.astype(float)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(bins[:450], training.class_index[:450])
    ours = scatter.Scatter.of(training).discriminant(balanced=False)(bins)
    expected = np.diff(peer.decision_function(bins))
    np.testing.assert_allclose(np.diff(ours), expected, atol=0.02)


def test_ranking_equals_forward_selection_by_brute_force():
    training = correlated_features(20)
    bins = scatter.clipped_binning(training).clean_bins(training).T[:450].astype(float)
    Z = (bins - bins.mean(axis=0)) / bins.std(axis=0)
    Y = np.eye(3)[training.class_index[:450]]
    alpha = 450 * feature_ranking.RIDGE

    def loss(features):
        ridge = Ridge(alpha).fit(Z[:, features], Y)
        return np.sum((ridge.predict(Z[:, features]) - Y) ** 2) + alpha * np.sum(ridge.coef_**2)

    # The first ten features each need a signal of their own, and there is RAM for two.
    expected = []
    for _ in range(8):
        is_full = sum(feature < 10 for feature in expected) == 2
        left = sorted(set(range(10 * is_full, 20)) - set(expected))
        expected.append(min(left, key=lambda feature: loss([*expected, feature])))
    shared = feature_ranking.SharedCosts(
        own=np.ones(20), needs=np.eye(10, 20), costs=np.zeros(10), ram_bytes=np.full(10, 100.0)
    )
    ranked = feature_ranking.ranked_features(scatter.Scatter.of(training), shared, 8, 250)
    assert ranked.tolist() == expected


def test_a_warped_copy_moves_a_peak_a_little_and_leaves_gravity_alone():
    window = np.c_[np.full(101, 1000), 3000 * np.exp(-(((np.arange(101) - 50) / 5) ** 2))]
    values = np.tile(window.astype(np.int32).reshape(-1, 1), 500)
    copies = warped(values, 101, np.random.default_rng(0)).reshape(101, 2, 500)
    assert np.all(copies[:, 0] == 1000)
    assert 3 < copies[:, 1].argmax(axis=0).std() < 10
    assert 0.05 < np.log(copies[:, 1].max(axis=0)).std() < 0.2
