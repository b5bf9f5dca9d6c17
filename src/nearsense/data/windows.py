"""Where a device's windows fall in recordings, what it reads in them, and their true classes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints, Mask, repeated_ranges
from nearsense.data.framing import Framing
from nearsense.data.recordings import Recordings
from nearsense.data.resampling import resample

# Keeps a window that ends exactly on the last sample from being lost to rounding.
EPSILON = 1e-6


@dataclass(frozen=True, kw_only=True, eq=False)
class Windows:
    """One entry for each decision, in the order that a device makes them.

    Attributes
    ----------
    stream : ndarray
        Rises whenever the device restarts: with each recording, and each pass over it.
    recording : ndarray
    start, stop, step : ndarray
        The first instant, the time of the decision and the sampling period, in recorded samples.
    period_s : float
        The time between decisions, by an exact clock.
    window_s : float
        The time that a decision is about, though a device may sleep through some of it.
    """

    stream: Ints
    recording: Ints
    start: Floats
    stop: Floats
    step: Floats
    period_s: float
    window_s: float

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, index: slice | Ints) -> Self:
        return replace(
            self,
            stream=self.stream[index],
            recording=self.recording[index],
            start=self.start[index],
            stop=self.stop[index],
            step=self.step[index],
        )

    @property
    def is_first(self) -> Mask:
        return np.diff(self.stream, prepend=-1) != 0

    def sample_numbers(self, framing: Framing) -> Ints:
        """Number the device's samples, as (samples, windows). Windows that overlap share some."""
        new_samples = np.where(self.is_first, framing.samples, framing.hop)
        return np.cumsum(new_samples) + np.arange(-framing.samples, 0)[:, None]


def place_windows(
    recordings: Recordings,
    framing: Framing,
    clock_errors: Floats | None = None,
    period_s: float | None = None,
) -> Windows:
    """Return the windows of a device that starts with each recording.

    Parameters
    ----------
    clock_errors : ndarray, optional
        The share by which the sensor's rate is too high, for each recording in one or more passes.
    period_s : float, optional
        Start windows on a timer, and not by counting samples.
    """
    if clock_errors is None:
        clock_errors = np.zeros(len(recordings))
    recording = np.resize(np.arange(len(recordings)), len(clock_errors))
    lengths = (recordings.stops - recordings.starts)[recording]
    nominal_step = framing.step(recordings.rate_hz)
    samples_per_s = nominal_step * framing.rate_hz
    step = nominal_step / (1 + clock_errors)
    if period_s is None:
        stride = framing.hop * step + framing.sleep_s * samples_per_s
        span = (framing.samples - 1) * step + 1
        nominal_span = (framing.samples - 1) * nominal_step + 1
    else:
        stride = np.full_like(step, period_s * samples_per_s)
        nominal_span = round(framing.window_s * recordings.rate_hz)
        span = np.full_like(step, nominal_span)
    counts = np.floor((lengths - span) / stride + EPSILON).astype(np.int64) + 1
    # A clip of exactly one window must still give its decision under a slow clock.
    counts = np.maximum(counts, lengths + EPSILON >= nominal_span)
    stream, rank = repeated_ranges(counts)
    start = recordings.starts[recording[stream]] + rank * stride[stream]
    if not np.any(step % 1):  # recorded samples are then taken as they are
        start = np.rint(start)
    return Windows(
        stream=stream,
        recording=recording[stream],
        start=start,
        stop=np.minimum(start + span[stream], recordings.stops[recording[stream]]),
        step=step[stream],
        period_s=period_s or framing.period_s,
        window_s=framing.window_s,
    )


def read_windows(
    recordings: Recordings, windows: Windows, framing: Framing, channels: Ints
) -> Floats:
    """Return the signal at the device's instants, with the shape (samples, channels, windows)."""
    widths = np.where(framing.is_filtered, filter_width(framing, recordings), 0.0)
    is_as_recorded = (windows.step == 1) & (windows.start % 1 == 0)
    is_as_recorded &= windows.start + framing.samples <= recordings.stops[windows.recording]
    if is_as_recorded.all() and not widths.any():
        return _slices(recordings.signals, channels, windows.start.astype(int), framing.samples)
    numbers = windows.sample_numbers(framing)
    # A sample is read once, for the first window that holds it.
    window, _ = repeated_ranges(np.diff(numbers[-1], prepend=-1))
    place = np.arange(len(window)) - numbers[0, window]
    instants = windows.start[window] + place * windows.step[window]
    recording = windows.recording[window]
    spans = (recordings.starts[recording], recordings.stops[recording])
    decimation = framing.decimation(recordings.rate_hz)
    values = np.empty((len(channels), len(instants)))
    for width in set(widths.tolist()):
        is_alike = widths == width
        values[is_alike] = resample(
            recordings.signals, channels[is_alike], instants, *spans, width, decimation
        )
    return np.stack([signal.take(numbers) for signal in values], axis=1)


def _slices(signals: Floats, channels: Ints, starts: Ints, n_samples: int) -> Floats:
    views = np.lib.stride_tricks.sliding_window_view(signals, n_samples, axis=1)
    return views[channels[:, None], starts].transpose(2, 0, 1).astype(np.float64, order="C")


def filter_width(framing: Framing, recordings: Recordings) -> float:
    """A filter averages over a sampling period, of which the recording's sensor has done a part."""
    return max(framing.step(recordings.rate_hz) ** 2 - 1, 0) ** 0.5


def label_windows(recordings: Recordings, windows: Windows, background: int | None) -> Ints:
    """Return each window's true class: the one that fills most of it.

    An event shorter than a window never does. It is the class of each window that holds at least
    half of it.
    """
    intervals = recordings.intervals
    length = windows.window_s * recordings.rate_hz
    starts = windows.start
    stops = np.minimum(starts + length, recordings.stops[windows.recording])
    first = np.searchsorted(intervals.starts, starts + EPSILON, side="right") - 1
    last = np.searchsorted(intervals.starts, stops - EPSILON, side="right") - 1
    labels = intervals.class_index[first]
    mixed = np.flatnonzero(last > first)
    if not len(mixed):
        return labels
    row, rank = repeated_ranges((last - first + 1)[mixed])
    window = mixed[row]
    interval = first[window] + rank
    interval_starts = intervals.starts[interval]
    interval_stops = intervals.stops[interval]
    classes = intervals.class_index[interval]
    durations = interval_stops - interval_starts
    overlaps = np.minimum(interval_stops, stops[window]) - np.maximum(
        interval_starts, starts[window]
    )
    # An interval at a recording's edge may be the short end of a long one.
    is_whole = interval_starts > recordings.starts[windows.recording[window]]
    is_whole &= interval_stops < recordings.stops[windows.recording[window]]
    is_short_event = is_whole & (durations < length) & (classes != background)
    is_held = is_short_event & (2 * overlaps >= durations)
    weights = np.zeros((len(mixed), classes.max() + 1))
    np.add.at(weights, (row, classes), overlaps + is_held * length)
    labels[mixed] = weights.argmax(axis=1)
    return labels
