"""The compressive classifiers against scikit-learn, SciPy and the paper's equations."""

import numpy as np
import pytest
from helpers import blobs
from scipy.linalg import eigh
from scipy.optimize import minimize
from sklearn.datasets import load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearsense import CompressiveClassifier, InputError
from nearsense.hardware.sensing import RANDOM
from nearsense.learners.moments import shrunk_covariance
from nearsense.learners.newton import fit_squared_hinge
from nearsense.learners.signal_domain import MIN_SHRINKAGE

X, Y = load_digits(return_X_y=True)
TRAIN, TEST = (X[::2], Y[::2]), (X[1::2], Y[1::2])
AFFINE = [
    ("lda", "a"),
    ("lda", "b"),
    ("lda", "c"),
    ("lda", "r"),
    ("svm", "a"),
    ("svm", "b"),
    ("svm", "r"),
]


def fitted(count=24, data=TRAIN, **parameters):
    defaults = {"sensing": "rademacher", "head": "lda", "random_state": 0}
    return CompressiveClassifier(count, **defaults | parameters).fit(*data)


@parametrize_with_checks(
    [CompressiveClassifier()]
    + [
        CompressiveClassifier(sensing="lfsr", head=head, approach=approach)
        for head, approach in [("lda", "a"), ("svm", "a"), ("svm", "r"), ("lda", "c")]
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("rows", "size"), [(60, 100), (150, 60), (400, 8), (5000, 12)])
def test_newton_finds_liblinears_optimum(rows, size):
    signals, labels = blobs(rows, size, spread=0.5)
    peer = LinearSVC(C=0.5, fit_intercept=False, tol=1e-9, max_iter=10**5).fit(signals, labels)
    np.testing.assert_allclose(fit_squared_hinge(signals, labels, 3, 0.5), peer.coef_, atol=2e-3)


@pytest.mark.parametrize(
    ("head", "loss"), [("lda", "squared_hinge"), ("svm", "squared_hinge"), ("svm", "hinge")]
)
def test_approach_a_is_as_accurate_as_scikit_learn(head, loss):
    signals, labels = blobs(8000, 40, classes=5, spread=0.3)
    ours = fitted(12, (signals[:4000], labels[:4000]), head=head, loss=loss)
    measurements = signals @ ours.sensing_matrix_.T
    peer = LinearDiscriminantAnalysis() if head == "lda" else LinearSVC()
    peer.fit(measurements[:4000], labels[:4000])
    accuracy = np.mean(ours.predict_measurements(measurements[4000:]) == labels[4000:])
    assert accuracy == pytest.approx(
        peer.score(measurements[4000:], labels[4000:]), abs=0.03 if loss == "hinge" else 0.005
    )


def test_channels_in_very_different_units_do_not_hide_each_other():
    signals, labels = load_wine(return_X_y=True)
    for head in ("lda", "svm"):
        classifier = fitted(10, (signals[::2], labels[::2]), head=head)
        assert classifier.score(signals[1::2], labels[1::2]) > 0.9
        assert np.mean(classifier.to_model().predict(signals[1::2]) == labels[1::2]) > 0.9


def papers_terms(classifier):
    """`D`, `δ`, the scaled matrix, the class means and centred test measurements."""
    model, matrix = classifier.signal_model_, classifier.sensing_matrix_ / np.sqrt(24)
    measurements = (TEST[0][:60] - model.signals.mean) @ matrix.T
    return (
        model.projection.weights,
        model.projection.bias,
        matrix,
        model.moments.means,
        measurements,
    )


def test_the_signal_domain_lda_solves_equation_1():
    model = fitted(approach="b").signal_model_
    within = shrunk_covariance(model.moments, np.eye(64), MIN_SHRINKAGE)
    between, D = np.cov(model.moments.means.T), model.projection.weights
    np.testing.assert_allclose(D @ within @ D.T, np.eye(9), atol=1e-8)
    np.testing.assert_allclose(np.diag(D @ between @ D.T), eigh(between, within)[0][:-10:-1])


@pytest.mark.parametrize("head", ["lda", "svm"])
def test_approach_b_is_equations_5_and_6(head):
    classifier = fitted(head=head, approach="b")
    D, delta, A, means, measurements = papers_terms(classifier)
    projected = measurements @ A @ D.T + delta
    distances = np.linalg.norm(
        projected[:, None] - (means @ A.T @ A @ D.T + delta)[: len(means)], axis=2
    )
    expected = distances.argmin(axis=1) if head == "lda" else projected.argmax(axis=1)
    np.testing.assert_array_equal(classifier.predict(TEST[0][:60]), expected)


@pytest.mark.parametrize("head", ["lda", "svm"])
@pytest.mark.parametrize("penalty", [0.01, 1.0])
def test_approach_c_is_equations_8_to_11_solved_row_by_row(head, penalty):
    classifier = fitted(head=head, approach="c")
    D, delta, A, means, measurements = papers_terms(classifier)
    G = A @ np.linalg.pinv(D)
    scale = np.trace(G.T @ G) / len(D)

    def solve(y, regulariser):
        def cost(alpha):
            return np.sum((y - G @ (alpha - delta)) ** 2) / scale + penalty * regulariser(alpha)

        return minimize(cost, np.zeros(len(D)), tol=1e-9).x

    ours = classifier.signal_model_.reconstructed(A, penalty).scores(measurements[:8])
    for y, scores in zip(measurements[:8], ours, strict=True):
        if head == "svm":
            np.testing.assert_allclose(scores, solve(y, lambda a: np.sum(np.exp(2 * a))), atol=1e-3)
        else:
            centres = means @ D.T + delta
            moved = [solve(y, lambda a, p=p: np.sum((a - p) ** 2)) - p for p in centres]
            halves = np.sum(np.square(moved), axis=1) / 2
            np.testing.assert_allclose(scores - scores[0], halves[0] - halves, atol=1e-2)


def test_retargeted_lda_is_approach_a():
    direct = fitted(sensing="lfsr", random_state=7)
    original = fitted(10, approach="r")
    moved = original.retarget("lfsr", n_measurements=24, random_state=7)
    np.testing.assert_allclose(moved.decision_function(X), direct.decision_function(X), atol=0.01)
    assert original.sensing_matrix_.shape == (10, 64)


def test_a_retargeted_svm_keeps_what_b_and_c_lose():
    a, b, c, r = (
        np.mean(
            [fitted(16, head="svm", approach=way, random_state=s).score(*TEST) for s in range(4)]
        )
        for way in "abcr"
    )
    assert r > a - 0.025
    assert r > max(b, c) + 0.1


@pytest.mark.parametrize(("head", "approach"), AFFINE)
@pytest.mark.parametrize("sensing", ["rademacher", "gaussian", "sparse"])
def test_the_8_bit_model_follows_the_float_one(head, approach, sensing):
    classifier = fitted(head=head, approach=approach, sensing=sensing)
    model, exact = classifier.to_model(8), classifier.predict(X)
    assert np.abs(model.stages[-1].weights).max() <= 127
    assert abs(np.mean(model.predict(X) == Y) - np.mean(exact == Y)) <= 0.003
    assert np.mean(model.predict_measurements(X @ classifier.sensing_matrix_.T) == exact) > 0.985


@pytest.mark.parametrize("sensing", RANDOM)
def test_signals_far_from_zero_and_not_whole(sensing):
    signals = 1000 + X / 300
    classifier = fitted(data=(signals, Y), sensing=sensing, bits=4)
    model, exact = classifier.to_model(), classifier.predict(signals)
    assert np.mean(exact == Y) > 0.85
    assert np.mean(model.predict(signals) == exact) > 0.98
    assert (
        np.mean(model.predict_measurements(signals @ classifier.sensing_matrix_.T) == exact) > 0.98
    )


def test_passing_on_rounding_errors_saves_few_bit_coefficients():
    classifier = fitted(40)
    model = classifier.to_model(3)
    assert np.abs(model.stages[-1].weights).max() <= 3
    assert np.mean(model.predict(TEST[0]) == TEST[1]) > classifier.score(*TEST) - 0.02


def test_a_classifier_that_expects_noise_bears_it_better():
    plain, aware = fitted(60), fitted(60, snr_db=3)
    clean = TEST[0] @ plain.sensing_matrix_.T
    noisy = clean + np.random.default_rng(0).normal(
        0, (clean.var(axis=0).mean() / 2) ** 0.5, clean.shape
    )
    plain, aware = (np.mean(c.predict_measurements(noisy) == TEST[1]) for c in (plain, aware))
    assert aware > plain + 0.1


@pytest.mark.parametrize(("head", "approach"), [*AFFINE, ("svm", "c")])
def test_awkward_shapes(head, approach):
    """More measurements than channels, more channels than rows, two classes and missing samples."""
    is_used = Y < 2
    signals, labels = np.where(np.eye(360, 64), np.nan, X[is_used]), Y[is_used]
    classifier = fitted(100, (signals[:30], labels[:30]), head=head, approach=approach)
    assert classifier.score(signals[30:], labels[30:]) > 0.9


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: fitted(head="svm", approach="c").to_model(), "no integer model"),
        (lambda: fitted().retarget(), "approach='r'"),
        (lambda: fitted().predict_measurements(X), "64 measurements a row"),
        (lambda: fitted(bits=0), "1 to 16"),
        (lambda: fitted(sensing="lsfr"), "Did you mean 'lfsr'"),
        (lambda: fitted(data=(np.where(X > 15, np.inf, X), Y)), "infinity"),
    ],
)
def test_misuse_is_named(act, message):
    with pytest.raises(InputError, match=message):
        act()


@pytest.mark.parametrize("head", ["lda", "svm", "softmax"])
def test_balanced_heads_mind_the_rare_class(head):
    rng = np.random.default_rng(0)
    labels = rng.random(3000) < 0.04
    signals = rng.normal(size=(3000, 2)) + labels[:, None]
    plain, balanced = (
        fitted(data=(signals, labels), sensing=np.eye(2), head=head, balanced=way).predict(
            signals[labels]
        )
        for way in (False, True)
    )
    assert balanced.mean() > 0.6 > 0.3 > plain.mean()


@pytest.mark.parametrize("head", ["softmax", "lda", "mlp"])
@pytest.mark.parametrize("bits", [None, 10])
def test_measurements_that_are_constant_or_take_few_values_lower_faithfully(head, bits):
    classifier = fitted(sensing=np.eye(64), head=head, bits=bits)
    assert np.mean(classifier.to_model(8).predict(X) == classifier.predict(X)) > 0.98
