"""Frames, spectra, kernels, segments and tones, against slow twins and SciPy."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.signal import get_window
from test_features import log

from nearsense.learners.random_kernels import random_kernels
from nearsense.model.convolution import POOLINGS
from nearsense.model.features import Feature, Features
from nearsense.model.frames import Frames, FrameValue
from nearsense.model.spectrum import band_sums, hartley_transform

sizes = st.sampled_from([2, 500, 10**6])
seeds = st.integers(0, 99)


def random_windows(seed, size, shape):
    return np.random.default_rng(seed).integers(-size, size, shape).clip(-32768, 32767)


def applied(stage, windows):
    values = windows.reshape(len(windows), -1).T.astype(np.int32, order="C")
    return stage.apply(values).T.tolist()


def mean(x):
    shift = (len(x) - 1).bit_length() - 1
    return (sum(x) >> shift) * (2 ** (15 + shift) // len(x)) >> 15


def hypot(x, y):
    return max(abs(x), abs(y)) + (3 * min(abs(x), abs(y)) >> 3)


def hartley(x):
    """As docs/formats.md defines it, by recursion, and checking that nothing leaves 32 bits."""
    size = len(x)
    if size == 1:
        return x
    even, odd = hartley(x[::2]), hartley(x[1::2])
    turned = []
    for k in range(size // 2):
        cosine, sine = (round(512 * f(2 * math.pi * k / size)) for f in (math.cos, math.sin))
        product = odd[k] * cosine + odd[-k] * sine
        assert abs(product) < 2**31
        turned.append(product >> 9)
    sums = [e + sign * t for sign in (1, -1) for e, t in zip(even, turned, strict=True)]
    return [value >> (size > 64) for value in sums]


def frame_twin(value, blocks):
    if value.kind == "mean":
        return mean([sample for block in blocks for sample in block])
    total = 0
    for block in blocks:
        steps = np.abs(np.diff(block)).tolist()
        if value.kind == "change":
            total += sum(steps)
            continue
        h = hartley(block if value.kind == "band" else [step >> 1 for step in steps[:1] + steps])
        h[0] = 0
        windowed = [2 * h[k] - h[k - 1] - h[(k + 1) % len(h)] for k in range(len(h))]
        total += sum(hypot(windowed[k], windowed[-k]) for k in range(*value.bins))
    assert total < 2**31
    return log(total)


@given(st.sampled_from([16, 32, 256]), st.integers(1, 2), st.integers(0, 9), sizes, seeds)
def test_frames_equal_their_twins(block, n_blocks, gap, size, seed):
    period = n_blocks * block + gap
    hop = 2 * period + seed % period
    samples = hop + seed % 3 * (period + 1)
    values = [FrameValue(kind="mean", input=1), FrameValue(kind="change", input=0)]
    values += [FrameValue(kind="band", input=1, bins=bins) for bins in [(1, 2), (3, 8)]]
    values.append(FrameValue(kind="envelope_band", input=1, bins=(1, min(block // 2, 64))))
    stage = Frames(
        samples=samples, hop=hop, width=2, block=block, n_blocks=n_blocks, gap=gap, values=values
    )
    (window,) = random_windows(seed, size, (1, samples, 2))
    stops = [end - n * period for end in range(samples, 0, -hop) for n in range(hop // period)]
    expected = [
        frame_twin(v, window[stop - period + gap : stop, v.input].reshape(-1, block).tolist())
        for stop in sorted(stops)
        if stop >= period
        for v in values
    ]
    assert applied(stage, window[None]) == [expected]


@pytest.mark.parametrize("period", [2, 3, 4, 7, 64, 1024])
def test_the_longest_fft_of_a_full_scale_square_wave_does_not_overflow(period):
    block = np.where(np.arange(1024) % period < period / 2, 32767, -32768)
    value = FrameValue(kind="band", input=0, bins=(385, 512) if period < 5 else (1, 129))
    stage = Frames(samples=1024, hop=1024, width=1, block=1024, values=[value])
    assert applied(stage, block[None]) == [[frame_twin(value, [block.tolist()])]]


@pytest.mark.parametrize("size", [16, 128, 1024])
def test_magnitudes_are_those_of_numpy_behind_a_hann_window(size):
    rng = np.random.default_rng(size)
    tone = 9000 * np.sin(2 * np.pi * 0.21 * np.arange(size))
    x = np.rint(12_000 + tone + rng.normal(0, 600, size))
    bins = np.arange(1, size // 2)
    transform = hartley_transform(x.astype(np.int32)[:, None])
    found = band_sums(transform, np.c_[bins, bins + 1])[:, 0]
    exact = np.abs(np.fft.rfft((x - x.mean()) * get_window("hann", size)))[bins]
    exact *= 4 * 2**0.5 * min(64 / size, 1)
    np.testing.assert_allclose(found, exact, rtol=0.07, atol=0.002 * exact.max())


def shape_twin(stage, window):
    signals = window.T.tolist()
    if stage.dynamic_range:
        peak = int(window.max())
        signals = [[max(value - peak, -stage.dynamic_range) for value in x] for x in signals]
    centred = [[value - mean(x) for value in x] for x in signals]
    for feature in stage.features:
        a = centred[feature.signal][slice(*feature.segment or [None])]
        if feature.kind == "tone":
            steps = feature.phase_step + 2**16 // len(a) * np.arange(feature.n_tones or 1)
            turns = (np.outer(steps, range(len(a))) % 2**16 >> 10) / 64
            sums = np.rint(127 * np.exp(2j * np.pi * turns)) @ a
            yield max(log(hypot(int(each.real) >> 6, int(each.imag) >> 6)) for each in sums)
        elif feature.kind == "segment_mean":
            yield sum(a) >> (math.ceil(math.log2(len(a))) + 1)
        else:
            yield log(sum(map(abs, a)))
    kernels = stage.kernels
    for k, pooling, threshold in zip(
        kernels.pooled, kernels.poolings, kernels.thresholds.tolist(), strict=True
    ):
        signs = [1, 1, -1, -1] * (kernels.n_taps[k] // 4)
        taps = list(zip(signs, kernels.signals[k], kernels.lags[k].tolist(), strict=False))
        places = np.arange(kernels.n_outputs[k]) * kernels.strides[k]
        y = [sum(sign * centred[s][lag + t] for sign, s, lag in taps) for t in places]
        yield {
            "above": sum(value > threshold for value in y),
            "size": log(sum(map(abs, y))),
            "max": log(max(0, *y)),
            "min": log(-min(0, *y)),
        }[POOLINGS[pooling]]


@given(st.sampled_from([6, 37, 256]), st.sampled_from([None, 138]), sizes, seeds)
def test_kernels_segments_and_tones_equal_their_twins(samples, dynamic_range, size, seed):
    rng = np.random.default_rng(seed)
    kernels = random_kernels(4, samples, [[0, 1]], rng)
    features = [
        Feature(kind="segment_mean", signal=0, segment=(seed % 5, samples)),
        Feature(kind="segment_spread", signal=1, segment=(1, 4)),
        Feature(kind="tone", signal=1, phase_step=1 + 329 * seed),
        Feature(kind="tone", signal=0, phase_step=1 + 329 * seed, n_tones=3),
    ]
    stage = Features(
        samples=samples,
        width=2,
        signals=[(0,), (1,)],
        features=features,
        kernels=kernels.replacing(thresholds=random_windows(seed, size, kernels.n_features)),
        dynamic_range=dynamic_range,
    )
    windows = random_windows(seed, size, (2, samples, 2))
    assert applied(stage, windows) == [list(shape_twin(stage, window)) for window in windows]


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"n_blocks": 3}, "overflows"),
        ({"block": 96}, "bad bins"),
        ({"block": 64}, "bad bins"),
        ({"hop": 100}, "fit the hop"),
        ({"values": [FrameValue(kind="mean", input=0)], "block": 2**15}, "too long"),
    ],
)
def test_frames_that_could_overflow_or_miss_a_table_are_refused(changes, fault):
    band = FrameValue(kind="band", input=0, bins=(1, 60))
    stage = Frames(samples=2**16, hop=2**16, width=1, block=128, values=[band])
    with pytest.raises(ValidationError, match=fault):
        stage.replacing(**changes)


def test_a_kernel_that_reads_past_the_window_is_refused():
    kernels = random_kernels(30, 50, [[0]], np.random.default_rng(0))
    stage = Features(samples=50, width=1, signals=[(0,)], features=[], kernels=kernels)
    with pytest.raises(ValidationError, match="bad lags"):
        stage.replacing(samples=49)
