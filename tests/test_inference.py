"""Posteriors against brute force and pyAgrum, and the integer models against the exact ones."""

import itertools

import numpy as np
import pandas as pd
import pyagrum as gum
import pytest
from helpers import blobs, gaussian_bin_chances
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.metrics import mutual_info_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearsense import InputError, NoisyBayesClassifier
from nearsense.learners.tan import BACKOFF_ROWS


@parametrize_with_checks([NoisyBayesClassifier(), NoisyBayesClassifier(network="tan")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def counted_tables(bins, y, parents, size):
    """`tables[i][class, parent bin, bin]`, counted row by row."""
    tables = []
    for channel, parent in enumerate(parents):
        table = np.empty((y.max() + 1, size, size))
        for label, parent_bin in np.ndindex(table.shape[:2]):
            own = bins[y == label]
            marginal = (np.bincount(own[:, channel], minlength=size) + 4 / size) / (len(own) + 4)
            if parent is not None:
                seen = np.bincount(own[own[:, parent] == parent_bin, channel], minlength=size)
                marginal = (seen + BACKOFF_ROWS * marginal) / (seen.sum() + BACKOFF_ROWS)
            table[label, parent_bin] = marginal
        tables.append(table)
    return tables


@st.composite
def forests(draw, nodes=4):
    order = draw(st.permutations(range(nodes)))
    parents = [None] * nodes
    for place, node in enumerate(order):
        parents[node] = draw(st.sampled_from([None, *order[:place]]))
    return parents


@given(
    parents=forests(),
    levels=st.lists(st.sampled_from([0.02, 0.1, 0.4, None]), min_size=4, max_size=4),
    seed=st.integers(0, 99),
)
def test_posteriors_equal_enumeration(parents, levels, seed):
    rng = np.random.default_rng(seed)
    bins, y = rng.integers(4, size=(80, 4)), np.arange(80) % 5 % 3
    bins[:2] = [[0], [3]]
    X = (bins + 0.5) / 4
    network = parents if any(parent is not None for parent in parents) else "naive"
    model = NoisyBayesClassifier(levels, network=network, adc_bits=2).fit(X, y)

    tables = counted_tables(bins, y, parents, 4)
    noise = [gaussian_bin_chances(4, level) for level in levels]
    joint = np.zeros((6, 3))
    for clean in itertools.product(range(4), repeat=4):
        term = np.bincount(y) * np.ones((6, 1))
        for i, parent in enumerate(parents):
            term *= tables[i][:, 0 if parent is None else clean[parent], clean[i]]
            term *= noise[i][clean[i], bins[:6, i], None]
        joint += term
    expected = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(X[:6]), expected, atol=1e-9)


@pytest.mark.parametrize("network", ["naive", "tan"])
def test_posteriors_equal_pyagrum_on_real_data(network):
    X, y = load_breast_cancer(return_X_y=True)
    levels = [[0.004, 0.03, 0.2, None][index % 4] for index in range(X.shape[1])]
    model = NoisyBayesClassifier(levels, network=network).fit(X, y)
    bins = model.classifier_.binning.bins_of(X).T
    parents = [None if parent < 0 else int(parent) for parent in model.parents_]

    peer = gum.BayesNet()
    peer.add("class", 2)
    peer.cpt("class")[:] = np.bincount(y) / len(y)
    for i in range(len(parents)):
        peer.add(f"clean{i}", 32)
    for i, table in enumerate(counted_tables(bins, y, parents, 32)):
        if parents[i] is not None:
            peer.addArc(f"clean{parents[i]}", f"clean{i}")
        peer.addArc("class", f"clean{i}")
        peer.cpt(f"clean{i}")[:] = table[:, 0].copy() if parents[i] is None else table
        peer.add(f"read{i}", 32)
        peer.addArc(f"clean{i}", f"read{i}")
        peer.cpt(f"read{i}")[:] = gaussian_bin_chances(32, levels[i])
    ours = model.predict_proba(X)
    for row in np.argsort(np.abs(ours[:, 0] - 0.5))[:10]:  # the rows where an error would show
        inference = gum.LazyPropagation(peer)
        inference.setEvidence({f"read{i}": int(b) for i, b in enumerate(bins[row]) if levels[i]})
        np.testing.assert_allclose(ours[row], inference.posterior("class").toarray(), atol=1e-6)


def test_without_noise_it_is_categorical_naive_bayes():
    X, y = blobs()
    model = NoisyBayesClassifier(0.0, smoothing_rows=32).fit(X, y)
    bins = model.classifier_.binning.bins_of(X).T
    peer = CategoricalNB(alpha=1, min_categories=32).fit(bins, y)
    np.testing.assert_allclose(model.predict_proba(X), peer.predict_proba(bins), atol=1e-9)


def test_the_learned_tree_has_the_most_conditional_information():
    X, y = blobs(channels=7)
    model = NoisyBayesClassifier(network="tan", adc_bits=3).fit(X, y)
    bins = model.classifier_.binning.bins_of(X)
    weight = np.zeros((7, 7))
    for i, j in itertools.permutations(range(7), 2):
        weight[i, j] = sum(mutual_info_score(bins[i, y == c], bins[j, y == c]) for c in range(3))
    learned = sum(weight[node, parent] for node, parent in enumerate(model.parents_) if parent >= 0)
    assert learned == pytest.approx(-minimum_spanning_tree(-weight).sum())


@pytest.mark.parametrize("network", ["naive", "tan"])
@pytest.mark.parametrize("level", [0.004, 0.064, 0.256])
def test_the_integer_model_is_within_a_third_of_a_point(network, level):
    X, y = load_digits(return_X_y=True)
    levels = [None if index % 3 == 0 else level for index in range(64)]
    model = NoisyBayesClassifier(levels, network=network).fit(X[::2], y[::2])
    noisy = np.tile(X[1::2], (3, 1)) + np.random.default_rng(0).normal(0, 16 * level, (2694, 64))
    truth, exact, integer = (
        np.tile(y[1::2], 3),
        model.predict(noisy),
        model.to_model().predict(noisy),
    )
    assert abs(np.mean(exact == truth) - np.mean(integer == truth)) <= 0.003
    assert np.mean(exact == integer) > 0.985


@pytest.mark.parametrize(
    ("span", "adc_bits"), [(1, 5), (16, 5), (37, 5), (3, 2), (9, 8), (1000, 12)]
)
def test_likelihoods_match_the_simulated_front_end(span, adc_bits):
    """Whole-number channels round their readings, which moves the edges of the bins."""
    X = np.arange(3, span + 4.0)[:, None]
    model = NoisyBayesClassifier(0.1, adc_bits=adc_bits).fit(X, np.arange(len(X)) % 2)
    binning, on, clean = model.classifier_.binning, np.array([0]), X[len(X) // 2]
    noise = np.random.default_rng(0).standard_normal((1, 200_000), np.float32)
    readings = binning.adc(on, np.array([0.1])).read(np.full(noise.shape, clean), noise)
    seen = np.bincount(binning.bins_read(readings)[0], minlength=binning.bin_count) / noise.size
    expected = model.classifier_.head.likelihoods[0, binning.bins_of(clean[None])[0, 0]]
    np.testing.assert_allclose(seen, expected, atol=0.01)


def test_it_works_in_a_grid_search_over_a_pipeline():
    X, y = blobs(spread=2)
    grid = {"noisybayesclassifier__levels": [0.03, [None] * 4 + [0.03]]}
    search = GridSearchCV(make_pipeline(StandardScaler(), NoisyBayesClassifier()), grid).fit(X, y)
    assert search.best_params_["noisybayesclassifier__levels"] == 0.03
    assert search.best_score_ > 0.9


def test_a_lowered_model_finds_dataframe_columns_by_name():
    X, y = blobs(spread=3)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = NoisyBayesClassifier([0.03, None, 0.03, 0.03, 0.03]).fit(frame, y).to_model()
    np.testing.assert_array_equal(model.predict(frame[list("edca")]), model.predict(X))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"network": [1, 0, None, 0, 0]}, "cycle"),
        ({"network": [None, 9, 0, 0, 0]}, "index from 0 to 4"),
        ({"network": "tann"}, "Did you mean 'tan'"),
        ({"levels": [0.1, 0.1]}, "2 entries for 5 channels"),
        ({"levels": -1}, "0 or more"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(InputError, match=message):
        NoisyBayesClassifier(**parameters).fit(*blobs())
