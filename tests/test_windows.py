"""Sampling, labelling and deciding in time order, against SciPy, pandas and sums by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import resample_poly
from scipy.stats import chi2

from nearsense.data.framing import Framing, Windowing
from nearsense.data.recordings import Recordings
from nearsense.data.resampling import resample
from nearsense.data.windows import label_windows, place_windows, read_windows
from nearsense.evaluation.events import count_events, poisson_interval
from nearsense.model.decisions import smoothed, switched
from nearsense.model.device import Decisions


def one_recording(signals, rate_hz, labels=None):
    return Recordings.from_rows(signals.T, np.arange(signals.shape[1]) == 0, rate_hz, labels)


def framing_at(rate_hz, samples, recorded_hz, is_filtered=(False,), hop_s=None):
    window_s = samples / rate_hz
    return Framing(
        rate_hz=rate_hz,
        samples=samples,
        window_s=window_s,
        hop_s=hop_s or window_s,
        recorded_hz=recorded_hz,
        is_filtered=is_filtered,
    )


def test_values_between_samples_equal_those_of_resample_poly():
    signal = resample_poly(np.random.default_rng(0).normal(size=700), 10, 7)  # to 0.7 of Nyquist
    instants = np.arange(400, 3600) / 4
    ends = (np.full(len(instants), end) for end in (0, len(signal)))
    ours = resample(signal[None], np.array([0]), instants, *ends, 0)[0]
    np.testing.assert_allclose(ours, resample_poly(signal, 4, 1)[400:3600], atol=0.02)


@pytest.mark.parametrize("rate_hz", [12.5, 25, 50, 100, 200])
def test_a_fast_tone_keeps_its_strength_at_any_rate_that_has_no_filter(rate_hz):
    recordings = one_recording(np.sin(2 * np.pi * 83 * np.arange(2080)[None] / 208), 208)
    framing = framing_at(rate_hz, int(2 * rate_hz), 208)
    read = read_windows(recordings, place_windows(recordings, framing), framing, np.array([0]))
    true = np.sin(2 * np.pi * 83 * np.arange(10 * rate_hz) / rate_hz)
    np.testing.assert_allclose(read[:, 0, 1:4].T, true.reshape(5, -1)[1:4], atol=0.015)


def test_only_a_filtered_mode_keeps_a_fast_tone_from_aliasing():
    times = np.arange(1200) / 200
    tones = np.cos(2 * np.pi * np.array([0.5, 0.5, 11.5, 11.5])[:, None] * times)
    recordings = one_recording(tones, 200)
    framing = framing_at(12, 24, 200, (False, True) * 2)
    read = read_windows(recordings, place_windows(recordings, framing), framing, np.arange(4))
    assert read[:, :, 1].std(axis=0) * 2**0.5 == pytest.approx([1, 1, 1, 0.04], abs=0.03)


def test_a_device_decides_by_its_own_clock_and_sleeps_between_windows():
    recordings = one_recording(np.zeros((1, 10_000)), 100)
    awake, sleepy = framing_at(25, 50, 100), framing_at(25, 50, 100, hop_s=10)
    assert len(place_windows(recordings, awake)) == 50
    assert len(place_windows(recordings, awake, np.array([0.1]))) == 55
    np.testing.assert_array_equal(place_windows(recordings, sleepy).start, np.arange(10) * 1000)


def test_a_window_has_the_class_that_fills_it_or_the_short_event_that_it_holds():
    labels = np.repeat([0, 1, 0, 2, 0, 2, 0], [13, 24, 16, 2, 14, 3, 8])
    recordings = one_recording(np.zeros((1, 80)), 1, labels)
    windows = place_windows(recordings, framing_at(1, 10, 1))
    assert label_windows(recordings, windows, 0).tolist() == [0, 1, 1, 1, 0, 2, 0, 2]


def test_missing_samples_are_filled_as_pandas_does_within_each_recording():
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 3)) < [0, 0.5, 1], np.nan, rng.normal(size=(300, 3)))
    recording = np.arange(300) // 37
    expected = pd.DataFrame(X).groupby(recording).ffill().groupby(recording).bfill()
    found = Recordings.from_rows(X, np.diff(recording, prepend=-1) > 0, 1)
    np.testing.assert_array_equal(found.signals.T, expected)


def test_smoothing_switching_and_events_by_hand():
    labels = np.array([0, 1, 0, 0, 0, 1, 1, 1, 0, 0])
    truth = np.array([0, 0, 0, 0, 1, 1, 1, 1, 0, 2])
    is_first = np.arange(10) == 0
    assert smoothed(labels, is_first, 2).tolist() == [0, 0, 0, 0, 0, 0, 1, 1, 1, 0]
    decided, is_high = switched(labels, truth, np.isin(np.arange(10), [1, 2, 4, 8]), is_first)
    assert decided.tolist() == [0] * 5 + [1] * 4 + [2]
    assert np.flatnonzero(is_high).tolist() == [2, 5, 9]

    recordings = one_recording(np.zeros((1, 40)), 2, np.repeat(truth, 4))
    decisions = Decisions(
        labels=labels[None], windows=place_windows(recordings, framing_at(2, 4, 2))
    )
    windowing = Windowing(rate_hz=2, window_s=2, hop_s=2, background=0)
    events = count_events(decisions, recordings, windowing).figures()
    assert (events.false_alarms_per_hour, events.background_s) == (360, 10)
    assert (events.delay_s, events.missed_share, events.count) == (4, 0.5, 2)


def test_the_poisson_interval_is_the_chi_squared_one():
    assert poisson_interval(7) == pytest.approx((chi2.ppf(0.025, 14) / 2, chi2.ppf(0.975, 16) / 2))
    assert poisson_interval(0) == pytest.approx((0, 3), abs=0.01)
