"""The trainer against finite differences, brute force and slow twins."""

from itertools import product

import numpy as np
import pytest
from helpers import blobs
from scipy.ndimage import shift
from scipy.special import log_softmax

from nearsense.hardware.compressive import Impairments
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.learners.layers import Layers
from nearsense.learners.training import batches
from nearsense.learners.training.allocation import allocate
from nearsense.learners.training.network import Network
from nearsense.learners.training.patterns import Patterns
from nearsense.learners.training.tables import NoisyTables
from nearsense.learners.training.weights import Weights
from nearsense.learners.training_set import TrainingSet

X, Y = blobs(128, 6)


def rng():
    return np.random.default_rng(0)


def assert_gradients(loss, values, gradients, step=0.01):
    """Along a few random directions, central differences of `loss` match the gradients."""
    start, gradients = values.copy(), gradients.copy()
    for direction in rng().normal(size=(4, *values.shape)):
        ends = []
        for sign in (1, -1):
            values[:] = start + sign * step * direction
            ends.append(float(loss()))
        expected = (ends[0] - ends[1]) / (2 * step)
        assert np.sum(gradients * direction) == pytest.approx(expected, rel=0.03, abs=2e-3)
    values[:] = start


@pytest.mark.parametrize("widths", [(6, 3), (6, 9, 3), (6, 9, 5, 3)])
def test_network_gradients(widths):
    network, inputs = Network(widths, rng()), X.astype(np.float32)
    mask = (rng().random(X.shape) > 0.3).astype(np.float32)

    def loss():
        logs = log_softmax(Layers.of(network.layers()).scores(inputs * mask), axis=1)
        return -np.mean(0.9 * logs[np.arange(128), Y] + 0.1 * logs.mean(axis=1))

    along_inputs = network.gradients(inputs.copy(), mask, Y, 0.1)
    assert_gradients(loss, network.weights.values, network.weights.gradients, 1e-3)
    assert_gradients(loss, inputs, along_inputs, 1e-3)


def test_a_dropped_input_is_held_at_its_mean():
    network, is_kept, means = Network((6, 9, 3), rng()), np.arange(6) % 3 > 0, X.mean(axis=0)
    expected = Layers.of(network.layers()).scores(np.where(is_kept, X, means))
    network.keep_inputs(is_kept, means)
    np.testing.assert_allclose(
        Layers.of(network.layers()).scores(X[:, is_kept]), expected, atol=1e-5
    )


def test_adamw_equals_its_formula():
    weights, values, mean, square = Weights.of(X[0]), X[0].copy(), 0, 0
    for step, gradients in enumerate(X[1:20], 1):
        weights.gradients[:] = gradients
        weights.update(0.01, 0.5)
        mean, square = 0.9 * mean + 0.1 * gradients, 0.99 * square + 0.01 * gradients**2
        values -= 0.01 * (
            0.5 * values + mean / (1 - 0.9**step) / (square / (1 - 0.99**step)) ** 0.5
        )
    np.testing.assert_allclose(weights.values, values, atol=1e-5)


@pytest.mark.parametrize("features", [None, 2])
def test_tables_read_the_adcs_bins_and_know_their_gradients(features):
    examples = batches.Examples.of(TrainingSet(X=X, class_index=Y, n_classes=3), X.mean(axis=0))
    low, high = X.min(axis=0), X.max(axis=0)
    sensor = NoisyTables(
        channels=np.arange(6),
        ranges=(low, high, np.full(6, 16)),
        bin_of_code=np.tile(np.arange(16), (6, 1)),
        levels=np.zeros(6),
        examples=examples,
        features=features,
        rng=rng(),
    )
    signals = examples.sample(128)[0]
    pull = rng().normal(size=sensor.read(signals, rng()).shape).astype(np.float32)
    np.testing.assert_array_equal(sensor.bins, np.minimum((X - low) / (high - low) * 16, 15) // 1)
    sensor.learn(pull, 0.0, 0.0)
    knots = sensor.knots
    assert_gradients(
        lambda: np.sum(pull * sensor.read(signals, rng())), knots.values, knots.gradients
    )


@pytest.mark.parametrize("faults", [{}, {"snr_db": 3}, {"flip_rate": 0.1, "snr_db": 10}])
def test_pattern_gradients_count_noise_and_flips(faults):
    matrix, mean = rng().uniform(-0.8, 0.8, (3, 6)), np.arange(6.0)
    matrix[:, 0] = 0.8
    sensor = Patterns(matrix, mean, X, Impairments(**faults), 1, rng())
    sensor.is_learning, pull = True, rng().normal(size=(128, 3)).astype(np.float32)

    def loss():
        return np.sum(pull * sensor.read(X.astype(np.float32), rng()))

    loss()
    sensor.learn(pull.copy(), 0.0, 0.0)
    assert_gradients(loss, sensor.shadow.values, sensor.shadow.gradients, 2e-3)


@pytest.mark.parametrize("move", [(0.3, -0.6), (-1.0, 0.2)])
def test_moved_images_equal_scipys(move):
    image, mean = rng().random((5, 7)), np.linspace(0, 1, 35)
    moved = (image.reshape(1, -1) - mean).astype(np.float32)
    batches._move_images(moved, mean, 7, np.array([[[each, 0, 0] for each in move]]))
    expected = shift(image, -np.array(move[::-1]), order=1, mode="nearest")
    np.testing.assert_allclose(moved[0] + mean, expected.ravel(), atol=1e-5)


@pytest.mark.parametrize("budget", [1, 0.3, 0.05, 0.004])
def test_the_allocation_is_near_brute_forces(budget, tmp_path):
    (path := tmp_path / "ladder.toml").write_text(
        "[ladder]\nlevels = [0.01, 0.03, 0.1]\n[channels.d]\nweight = 3\n"
        '[shared.bias]\nchannels = ["a", "b"]\nweight = 0.2'
    )
    ladders, minded = Ladders.read(path, "abcd"), np.array([1, 5, 9, 2.0])

    def harm(level_indices):
        return minded @ np.where(
            level_indices == OFF, 0.05 + 2 * 0.1**2, ladders.levels_of(level_indices) ** 2
        )

    every = map(np.array, product((0, 1, 2, OFF), repeat=4))
    least = min(
        harm(level_indices) for level_indices in every if ladders.power(level_indices) <= budget
    )
    ours = allocate(ladders, np.arange(4), minded, np.full(4, 0.05), budget)
    assert ladders.power(ours) <= budget
    assert harm(ours) <= 1.3 * least
