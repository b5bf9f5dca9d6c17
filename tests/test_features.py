"""Window features and sampling, against plain twins and what they stand for."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearsense.arrays import extremes
from nearsense.data.dataset import Windowing
from nearsense.data.windows import windows_at
from nearsense.hardware.sampling import Resampler
from nearsense.learners.windowed import catalogue
from nearsense.model.framing import smoothed
from nearsense.model.switch import switched
from nearsense.search.sequences import Joined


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
    stage = catalogue(samples, 3, [(0, 1, 2)])
    found = stage.apply(windows.reshape(3, -1).T.astype(np.int32, order="C")).T
    assert found.tolist() == [[twin(stage, each, w) for each in stage.features] for w in windows]


def test_features_track_what_they_are_named_for():
    turns = np.arange(128) / 128
    x, y = 1000 * np.sin(2 * np.pi * 8 * turns + 0.1) + 300, 1000 * np.sin(2 * np.pi * 60 * turns)
    stage = catalogue(128, 3, [(0, 1, 2)])
    found = stage.apply(np.rint(np.c_[x, y, -x]).astype(np.int32).reshape(-1, 1))[:, 0]
    value = {(f.kind, f.signal, f.other): v for f, v in zip(stage.features, found, strict=True)}
    assert value["mean", 0, None] == pytest.approx(300, abs=2)
    assert value["mean", 3, None] == pytest.approx(np.hypot(2**0.5 * x, y).mean() / 2, rel=0.09)
    assert value["spread", 0, None] == pytest.approx(16 * np.log2(128 * 637 / 16), abs=2.5)
    assert value["crossings", 0, None] == 15
    assert value["correlation", 0, 2] < -100 < -5 < value["correlation", 0, 1] < 5
    assert value["band0", 1, None] > value["band0", 0, None]
    assert value["band3", 1, None] < value["band3", 0, None]


def test_only_a_filtered_mode_keeps_a_fast_tone_from_aliasing():
    times = np.arange(400) / 200
    cut = Windowing(rate_hz=200, window_s=2, hop_s=2, channels=("a", "b"), units=(None, None))
    resample = Resampler(
        windowing=cut,
        channels=np.arange(2),
        is_filtered=np.array([False, True]),
        rate_hz=12,
        samples=24,
    )
    signals = np.column_stack([np.cos(2 * np.pi * hz * times) for hz in (0.5, 11.5)])
    plain, filtered = resample(np.repeat(signals, 2, axis=0)).reshape(24, 2, 2).transpose(1, 0, 2)
    for column in range(2):
        expected = np.interp(np.arange(24) / 12, times, signals[:, column])
        np.testing.assert_allclose(plain[:, column], expected, atol=1e-9)
    assert filtered[1:].std(axis=0) / plain[1:].std(axis=0) == pytest.approx([1, 0.05], abs=0.03)


def test_smoothing_switching_and_events_by_hand():
    labels, truth = (
        np.array([0, 1, 0, 0, 0, 1, 1, 1, 0, 0]),
        np.array([0, 0, 0, 0, 1, 1, 1, 1, 0, 2]),
    )
    is_first = np.arange(10) == 0
    assert smoothed(labels, is_first, 2).tolist() == [0, 0, 0, 0, 0, 0, 1, 1, 1, 0]
    decided, is_high = switched(labels, truth, np.isin(np.arange(10), [1, 2, 4, 8]), is_first)
    assert (decided.tolist(), np.flatnonzero(is_high).tolist()) == (
        [0] * 5 + [1] * 4 + [2],
        [2, 5, 9],
    )
    events = Joined(np.arange(10), is_first).events(labels[None], truth, 0, first_s=0.5, period_s=2)
    assert dict(events) == {"false_alarms_per_hour": 360, "delay_s": 2.5, "missed_share": 0.5}


@pytest.mark.parametrize("order", "CF")
def test_windows_and_extremes_of_a_recording_with_holes_equal_those_of_pandas(order):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((3001, 3)) < [0, 0.5, 1], np.nan, rng.integers(-9999, 9999, (3001, 3)))
    X[-1, 0], rows, starts = 10_000, rng.permutation(len(X)), np.arange(0, 2990, 37)
    X = np.asarray(X, order=order)
    due = [pd.DataFrame(X[rows[s : s + 6]]).ffill().bfill().to_numpy().ravel() for s in starts]
    np.testing.assert_array_equal(windows_at("", X, rows, starts, 6), due)
    np.testing.assert_array_equal(extremes(X), pd.DataFrame(X).agg(["min", "max"]))
