"""Window features, against plain twins and what they stand for."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearsense.arrays import extremes
from nearsense.learners.families import summary_features


def log(value):
    shift = (value + 16).bit_length() - 5
    return ((value + 16) >> shift) + 16 * shift - 16


def twin(stage, feature, window):
    """As docs/formats.md defines them, in Python's own integers."""

    def series(signal):
        sizes = [[int(sample[index]) for index in stage.signals[signal]] for sample in window]
        x = [
            v[0] if len(v) == 1 else (21 * max(map(abs, v)) + 11 * sum(map(abs, v))) >> 6
            for v in sizes
        ]
        shift = (len(x) - 1).bit_length() - 1
        mean = (sum(x) >> shift) * (2 ** (15 + shift) // len(x)) >> 15
        return x, mean, [value - mean for value in x]

    x, mean, a = series(feature.signal)
    if feature.kind == "correlation":
        pairs = list(zip(a, series(feature.other)[2], strict=True))
        return log(sum(abs(p + q) for p, q in pairs)) - log(sum(abs(p - q) for p, q in pairs))
    if feature.kind.startswith("band"):
        size = 2 ** int(feature.kind[-1])
        sums = [sum(x[start : start + size]) for start in range(0, len(x) - size + 1, size)]
        return log(int(np.abs(np.diff(sums)).sum()))
    return {
        "mean": mean,
        "min": min(x),
        "max": max(x),
        "range": log(max(x) - min(x)),
        "spread": log(sum(map(abs, a))),
        "crossings": np.diff(np.less(a, 0)).sum(),
    }[feature.kind]


@given(samples=st.integers(2, 70), size=st.sampled_from([2, 500, 10**6]), seed=st.integers(0, 99))
def test_features_equal_their_twins(samples, size, seed):
    windows = np.random.default_rng(seed).integers(-size, size, (3, samples, 3)).clip(-32768, 32767)
    stage = summary_features(samples, 3, [(0, 1, 2)])
    found = stage.apply(windows.reshape(3, -1).T.astype(np.int32, order="C")).T
    assert found.tolist() == [[twin(stage, each, w) for each in stage.features] for w in windows]


def test_features_track_what_they_are_named_for():
    turns = np.arange(128) / 128
    x, y = 1000 * np.sin(2 * np.pi * 8 * turns + 0.1) + 300, 1000 * np.sin(2 * np.pi * 60 * turns)
    stage = summary_features(128, 3, [(0, 1, 2)])
    found = stage.apply(np.rint(np.c_[x, y, -x]).astype(np.int32).reshape(-1, 1))[:, 0]
    value = {(f.kind, f.signal, f.other): v for f, v in zip(stage.features, found, strict=True)}
    assert value["mean", 0, None] == pytest.approx(300, abs=2)
    assert value["mean", 3, None] == pytest.approx(np.hypot(2**0.5 * x, y).mean() / 2, rel=0.09)
    assert value["spread", 0, None] == pytest.approx(16 * np.log2(128 * 637 / 16), abs=2.5)
    assert value["crossings", 0, None] == 15
    assert value["correlation", 0, 2] < -100 < -5 < value["correlation", 0, 1] < 5
    assert value["band0", 1, None] > value["band0", 0, None]
    assert value["band3", 1, None] < value["band3", 0, None]


@pytest.mark.parametrize("order", "CF")
def test_extremes_of_a_table_with_holes_equal_those_of_pandas(order):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((3001, 3)) < [0, 0.5, 1], np.nan, rng.integers(-9999, 9999, (3001, 3)))
    X[-1, 0] = 10_000
    X = np.asarray(X, order=order)
    np.testing.assert_array_equal(extremes(X), pd.DataFrame(X).agg(["min", "max"]))
