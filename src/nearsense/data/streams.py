"""Rows as unbroken recordings at one rate: put in time order, resampled, and fitted to a window."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints, Mask, repeated_ranges
from nearsense.data.framing import RATE_TOLERANCE, Windowing
from nearsense.data.glitches import without_glitches
from nearsense.data.limits import check_bytes
from nearsense.data.recordings import Recordings
from nearsense.data.resampling import resample
from nearsense.data.timing import Timing, time_order
from nearsense.errors import InputError

MAX_RATE_RATIO = 1000
# A recording of this many windows is no clip, and is left as it is.
MAX_CLIP_WINDOWS = 3


@dataclass(frozen=True, eq=False)
class Samples:
    """Readings in time order. Each stands for one of the original `rows`."""

    X: Floats
    rows: Ints
    is_first: Mask

    @classmethod
    def of(cls, X: Floats, timing: Timing, group_index: Ints | None, windowing: Windowing) -> Self:
        """Return the samples that windows are cut from. The `timing` must have a rate."""
        rows, is_first = time_order(X, timing, group_index)
        is_in_order = np.array_equal(rows, np.arange(len(X)))
        samples = cls(X if is_in_order else X[rows], rows, is_first)
        rates_hz = np.full(np.count_nonzero(is_first), timing.rate_hz or windowing.rate_hz)
        if timing.row_rates_hz is not None:
            rates_hz = timing.row_rates_hz[rows[is_first]]
        samples = samples._resampled(rates_hz / windowing.rate_hz)
        return samples._as_clips(windowing) if windowing.pads_clips else samples

    def _resampled(self, steps: Floats) -> Self:
        """Take a sample every so many, given for each recording."""
        steps = np.where(np.abs(steps - 1) <= RATE_TOLERANCE, 1.0, steps)
        if np.all(steps == 1):
            return self
        if not 1 / MAX_RATE_RATIO < steps.min() <= steps.max() < MAX_RATE_RATIO:
            raise InputError(
                f"A recording's rate is over {MAX_RATE_RATIO} times too high or too low. Check the "
                "unit of its time column."
            )
        starts = np.flatnonzero(self.is_first)
        lengths = np.diff(starts, append=len(self.X))
        counts = np.maximum(np.rint(lengths / steps), 1).astype(np.int64)
        n_channels = self.X.shape[1]
        check_bytes("The resampled data", self.X.itemsize * n_channels * int(counts.sum()))
        recording, rank = repeated_ranges(counts)
        instants = starts[recording] + rank * steps[recording]
        lasts = (starts + lengths - 1)[recording]
        nearest = np.minimum(np.rint(instants).astype(np.int64), lasts)
        X = np.empty((len(instants), n_channels), self.X.dtype)
        for step in np.unique(steps).tolist():
            some = steps[recording] == step
            on_time = np.minimum(instants[some], lasts[some])
            X[some] = interpolated(self.X, self.is_first, on_time, max(step, 1))
        return type(self)(X, self.rows[nearest], rank == 0)

    def _as_clips(self, windowing: Windowing) -> Self:
        """Hold a short clip's last sample, and keep the most active part of a long one."""
        starts = np.flatnonzero(self.is_first)
        lengths = np.diff(starts, append=len(self.rows))
        n_samples = windowing.samples
        is_clip = lengths < n_samples * (MAX_CLIP_WINDOWS if windowing.crops_clips else 1)
        offsets = np.zeros_like(starts)
        for clip in np.flatnonzero(is_clip & (lengths > n_samples)):
            offsets[clip] = _most_active(self.X[starts[clip] :][: lengths[clip]], n_samples)
        counts = np.where(is_clip, n_samples, lengths)
        check_bytes("The padded clips", self.X[:1].nbytes * int(counts.sum()))
        recording, rank = repeated_ranges(counts)
        taken = starts[recording] + np.minimum(offsets[recording] + rank, lengths[recording] - 1)
        return type(self)(self.X[taken], self.rows[taken], rank == 0)


def interpolated(X: Floats, is_first: Mask, instants: Floats, decimation: float = 1.0) -> Floats:
    """Return band-limited rows at `instants`, each from the recording that is nearest.

    A wild reading stays one wild reading. Filtered, it would ring as a real impact does.
    """
    nearest = np.rint(instants).astype(np.int64)
    tame = without_glitches(X, np.zeros(len(X), np.int32))
    recordings = Recordings.from_rows(tame, is_first, 1.0)
    recording = np.cumsum(is_first)[nearest] - 1
    starts = recordings.starts[recording]
    stops = recordings.stops[recording]
    inside = np.clip(instants, starts, stops - 1)
    channels = np.arange(X.shape[1])
    smooth = resample(recordings.signals, channels, inside, starts, stops, 0, decimation).T
    is_wild = np.isnan(tame[nearest]) & ~np.isnan(X[nearest])
    return np.where(is_wild, X[nearest], smooth)


def _most_active(clip: Floats, n_samples: int) -> int:
    """Return where the stretch starts in which the signal changes most."""
    changes = np.nansum(np.diff(clip, axis=0, prepend=clip[:1]) ** 2, axis=1, dtype=np.float64)
    totals = np.cumsum(changes)
    return int(np.argmax(totals[n_samples - 1 :] - totals[: len(totals) - n_samples + 1]))
