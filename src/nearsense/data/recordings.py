"""Unbroken signals with a rate and labelled intervals, laid end to end in one array."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints, Mask, latest


@dataclass(frozen=True, eq=False)
class Intervals:
    """Stretches of one class, in order. Each runs from `starts` up to `stops`, in samples."""

    starts: Ints
    stops: Ints
    class_index: Ints
    recording: Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class Recordings:
    """Recording `i` is `signals[:, starts[i] : stops[i]]`.

    Attributes
    ----------
    signals : ndarray of shape (channels, samples)
    class_index : ndarray of shape (samples,), or None
        Each sample's class, if they are labelled.
    """

    signals: Floats
    rate_hz: float
    starts: Ints
    stops: Ints
    class_index: Ints | None = None

    @classmethod
    def from_rows(
        cls, X: Floats, is_first: Mask, rate_hz: float, class_index: Ints | None = None
    ) -> Self:
        """Wrap rows that are in time order. A missing sample repeats the one before it."""
        signals = np.ascontiguousarray(X.T)
        starts = np.flatnonzero(is_first)
        stops = np.append(starts[1:], len(X))[: len(starts)]
        if np.isnan(signals).any():
            signals = np.array([_filled(signal, starts, stops) for signal in signals])
        return cls(
            signals=signals, rate_hz=rate_hz, starts=starts, stops=stops, class_index=class_index
        )

    def __len__(self) -> int:
        return len(self.starts)

    def within(self, samples: Ints) -> Self:
        """Return the stretches that these rising sample numbers make up, each as a recording."""
        is_first = np.ones(len(samples), bool)
        is_first[1:] = np.diff(samples) != 1
        is_first |= np.isin(samples, self.starts, kind="table")
        is_last = np.roll(is_first, -1)
        return replace(self, starts=samples[is_first], stops=samples[is_last] + 1)

    @cached_property
    def intervals(self) -> Intervals:
        assert self.class_index is not None
        changes = np.flatnonzero(np.diff(self.class_index)) + 1
        starts = np.union1d(self.starts, changes)
        recording = np.searchsorted(self.starts, starts, side="right") - 1
        is_inside = (recording >= 0) & (starts < self.stops[recording])
        starts = starts[is_inside]
        recording = recording[is_inside]
        following = np.append(starts[1:], self.stops[-1])
        stops = np.minimum(following, self.stops[recording])
        return Intervals(starts, stops, self.class_index[starts], recording)


def _filled(signal: Floats, starts: Ints, stops: Ints) -> Floats:
    """Fill gaps from the sample before or, at a recording's start, from the first one there."""
    is_start = np.zeros(len(signal), bool)
    is_start[starts] = True
    signal = signal[latest(~np.isnan(signal) | is_start)]
    is_last = np.zeros(len(signal), bool)
    is_last[stops - 1] = True
    backwards = signal[::-1]
    return backwards[latest(~np.isnan(backwards) | is_last[::-1])][::-1]
