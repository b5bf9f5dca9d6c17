"""Generated matrices against twins that follow docs/sensing.md one flip-flop at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils.estimator_checks import parametrize_with_checks

from nearsense import CompressiveClassifier, InputError, SensingMatrix
from nearsense.hardware.compressive import CompressiveConfig, Impairments, MatrixSetting
from nearsense.hardware.sensing import LFSR_TAPS, RANDOM, Sensing


def lfsr(seed):
    state = (seed + 1) * 2654435761 % 2**32
    flops = [state >> place & 1 for place in range(32)]
    while True:
        out = flops.pop(0)
        flops.append(0)
        for place in (0, 1, 21, 31):
            flops[place] ^= out
        yield out


def columns_of_lfsr(bits, count):
    while True:
        yield [1 if next(bits) else -1 for _ in range(count)]


def columns_of_cellular(bits, count):
    cells = [next(bits) for _ in range(max(count, 64))]
    while True:
        for _ in range(5):
            around = zip(np.roll(cells, 1), cells, np.roll(cells, -1), strict=True)
            cells = [30 >> (4 * left + 2 * own + right) & 1 for left, own, right in around]
        yield [1 if cell else -1 for cell in cells[:count]]


def columns_of_sparse(bits, count):
    bands = min(3, count)
    while True:
        column = [0] * count
        for band in range(bands):
            first, stop = band * count // bands, (band + 1) * count // bands
            draw = sum(next(bits) << place for place in range(16))
            column[first + draw * (stop - first) // 65536] = 1 if next(bits) else -1
        yield column


TWINS = {"lfsr": columns_of_lfsr, "cellular": columns_of_cellular, "sparse": columns_of_sparse}


@given(kind=st.sampled_from(list(TWINS)), count=st.integers(1, 80), seed=st.integers(0, 2**32 - 2))
def test_generated_matrices_equal_their_bit_level_twins(kind, count, seed):
    columns = TWINS[kind](lfsr(seed), count)
    expected = np.array([next(columns) for _ in range(12)]).T
    np.testing.assert_array_equal(Sensing.draw(kind, count, 12, seed).matrix, expected)


def test_the_lfsr_has_the_longest_period():
    def step(state):
        return state >> 1 ^ LFSR_TAPS * (state & 1)

    one_step = np.array([[step(1 << i) >> j & 1 for j in range(32)] for i in range(32)])

    def is_period(steps):
        power = np.eye(32, dtype=int)
        for bit in f"{steps:b}":
            power = (power @ power % 2) @ (one_step if bit == "1" else np.eye(32, dtype=int)) % 2
        return np.array_equal(power, np.eye(32))

    assert is_period(2**32 - 1)
    assert not any(is_period((2**32 - 1) // prime) for prime in (3, 5, 17, 257, 65537))


@pytest.mark.parametrize("kind", RANDOM)
def test_rows_are_nearly_uncorrelated_even_a_sample_apart(kind):
    matrix = Sensing.draw(kind, 24, 5000, 0).matrix
    correlation = np.corrcoef(matrix[:, 1:], matrix[:, :-1]) - np.eye(48)
    assert np.abs(correlation).max() < 0.15
    assert kind == "gaussian" or set(matrix.flat) <= {-1, 0, 1}


@parametrize_with_checks([SensingMatrix(4), SensingMatrix(3, sensing="lfsr")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", RANDOM)
def test_a_seed_gives_transformer_and_classifier_one_matrix(kind):
    X = np.random.default_rng(0).normal(size=(20, 9))
    classifier = CompressiveClassifier(4, sensing=kind, random_state=3).fit(X, np.arange(20) % 2)
    measurements = SensingMatrix(4, sensing=kind, random_state=3).fit_transform(X)
    np.testing.assert_array_equal(measurements, X @ classifier.sensing_matrix_.T)


def read_through(signals, **impairments):
    sensing = Sensing.draw("rademacher", 40, len(signals), 0)
    clean = sensing.matrix @ signals
    sensor = CompressiveConfig.for_signals(
        MatrixSetting(sensing, Impairments(**impairments)),
        signals.mean(axis=1),
        clean.var(axis=1),
        0,
    )
    noise = np.random.default_rng(1).standard_normal(clean.shape, np.float32)
    return sensor, clean, sensor.simulate(signals, noise)


def test_the_sensor_has_the_snr_bits_and_flips_it_is_given():
    signals = np.random.default_rng(0).normal(5, 2, (200, 2000))
    _, clean, read = read_through(signals, snr_db=12)
    assert 10 * np.log10(clean.var(axis=1).mean() / np.var(read - clean)) == pytest.approx(
        12, abs=0.1
    )
    _, clean, read = read_through(signals, bits=3)
    assert all(len(set(row)) == 8 for row in read)
    assert np.var(read - clean) / clean.var(axis=1).mean() == pytest.approx(
        0.0374, abs=0.003
    )  # Max, 1960
    sensor, _, read = read_through(signals, flip_rate=0.1)
    assert np.mean(sensor.faulty_matrix(0) != sensor.sensing.matrix) == pytest.approx(0.1, abs=0.01)
    np.testing.assert_allclose(read, sensor.faulty_matrix(0) @ signals, atol=0.05)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.ones((2, 4)), "each of the 3 channels"),
        ([[1, np.nan, 0]], "lacks a number"),
        ([["a"] * 3], "numbers"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, message):
    with pytest.raises(InputError, match=message):
        Sensing.from_matrix(matrix, 3)
