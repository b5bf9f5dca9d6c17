"""Cutting recordings into windows, each of which becomes one row."""

from dataclasses import replace

import numpy as np

from nearsense.arrays import Floats, Ints, Mask, extremes
from nearsense.data.dataset import RATES_AGREE_WITHIN, Dataset, Timing, Windowing
from nearsense.data.limits import MAX_WINDOW_SAMPLES, check_bytes
from nearsense.errors import InputError, listed

BUNDLES_PER_CLASS = 25


def rate_of(source: str, timing: Timing | None, given: float | None, usual: float | None) -> float:
    """The rate that was given, else the time column's, else the `usual` one."""
    own = timing and timing.rate_hz
    if given is not None and not 0 < given < np.inf:
        raise InputError(f"A rate of {given:g} Hz is no rate. Give samples a second, above 0.")
    if timing and timing.is_uneven:
        raise InputError(
            f"{source}: its times show more than one rate. Resample to one or, if the times are "
            "wrong, `ignore` their column and give `rate_hz`."
        )
    if (
        given
        and timing
        and own
        and not timing.is_guess
        and abs(own / given - 1) > RATES_AGREE_WITHIN
    ):
        raise InputError(
            f"{source}: is recorded at {own:g} Hz, not {given:g}. Test data need the rate of "
            "training, and `rate_hz` only states the recording's: the search tries slower ones."
        )
    if not (rate_hz := given or own or usual):
        doubt = timing.doubt if timing else "It has no time column."
        raise InputError(f"{source}: its rate is unknown. {doubt} Give `rate_hz` in Hz.")
    return float(rate_hz)


def windowing_for(
    dataset: Dataset, rate_hz: float | None, window_s: float | None, hop_s: float | None
) -> Windowing | None:
    """Check `rate_hz`, `window_s` and `hop_s`."""
    if window_s is None:
        if rate_hz is not None or hop_s is not None:
            raise InputError("`rate_hz` and `hop_s` are for windows. Give `window_s` too.")
        return None
    rate_hz, hop_s = (
        rate_of(dataset.source, dataset.timing, rate_hz, None),
        window_s if hop_s is None else hop_s,
    )
    for name, seconds, least in (("window", window_s, 2), ("hop", hop_s, 1)):
        most = MAX_WINDOW_SAMPLES if name == "window" else np.inf
        if not least - 0.5 <= seconds * rate_hz < most + 0.5:
            raise InputError(
                f"A {name} of {seconds:g} s is {seconds * rate_hz:,.0f} samples at {rate_hz:g} Hz. "
                f"Give seconds that make at least {least}, and for a window at most "
                f"{MAX_WINDOW_SAMPLES:,}."
            )
    return Windowing(
        rate_hz=rate_hz,
        window_s=window_s,
        hop_s=hop_s,
        channels=dataset.channels,
        units=dataset.units,
    )


def cut(dataset: Dataset, windowing: Windowing) -> Dataset:
    """One row a window, sample by sample. None spans two labels, groups, recordings or a gap.

    Overlapping windows are cut within bundles, which no split divides.
    """
    ticks = np.arange(len(dataset)) if dataset.timing is None else dataset.timing.ticks
    groups = (
        np.zeros(len(dataset), np.int32) if dataset.group_index is None else dataset.group_index
    )
    order = np.lexsort((ticks, groups))
    labels, size = dataset.class_index[order], windowing.samples
    is_resumed = stretch_starts(ticks[order], groups[order]) | dropouts(dataset.X)[order]
    is_first = is_resumed | (np.diff(labels, prepend=-1) != 0)
    is_new = is_first.copy()
    if windowing.hop_s < windowing.window_s and np.ptp(groups) == 0:
        lengths = np.maximum(dataset.rows_per_class() // BUNDLES_PER_CLASS, 4 * size)[labels]
        is_new |= (
            np.arange(len(order)) - np.flatnonzero(is_first)[is_first.cumsum() - 1]
        ) % lengths == 0
    starts = window_starts(is_new, windowing)
    if short := list(dataset.classes[np.setdiff1d(labels, labels[starts])]):
        raise InputError(
            f"{dataset.source}: {listed(short)} never lasts {windowing.window_s:g} s ({size} rows) "
            "without a gap. Shorten `window_s`, and keep the rows in the order they were recorded."
        )
    stretch = is_resumed.cumsum()[starts]
    overlaps = np.append(False, np.diff(starts) < size)
    return replace(
        dataset.rows(order[starts]),
        X=windows_at(dataset.source, dataset.X, order, starts, size),
        channels=windowing.cells,
        units=windowing.units * size,
        timing=Timing(ticks=np.arange(len(starts)) + stretch, rate_hz=1 / windowing.hop_s),
        windowing=windowing,
        bundle_index=np.cumsum(~overlaps),
    )


def dropouts(X: Floats) -> Mask:
    """Rows with no reading at all that follow such a row: a gap, though the clock runs on."""
    is_empty = np.isnan(X[:, 0])
    is_empty[is_empty] = np.isnan(X[is_empty]).all(axis=1)
    return is_empty & np.roll(is_empty, 1)


def stretch_starts(ticks: Ints, *keys: Ints) -> Mask:
    """The rows that do not follow on from the one before, in time and in each key."""
    is_first = np.diff(ticks, prepend=ticks[0]) != 1
    for key in keys:
        is_first[1:] |= key[1:] != key[:-1]
    return is_first


def window_starts(is_first: Mask, windowing: Windowing) -> Ints:
    firsts, hop = np.flatnonzero(is_first), windowing.hop_s * windowing.rate_hz
    spare = np.diff(firsts, append=len(is_first)) - windowing.samples
    counts = np.where(spare < 0, 0, np.ceil((spare + 0.5) / hop)).astype(np.int64)
    rank = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.repeat(firsts, counts) + np.floor(rank * hop + 0.5).astype(np.int64)


@np.errstate(over="ignore")  # a huge reading saturates in the model
def windows_at(source: str, X: Floats, order: Ints, starts: Ints, size: int) -> Floats:
    """In single precision, unless that would blur a small range far from zero."""
    low, high = extremes(X)
    is_far = np.any((np.abs(low) > 100 * (high - low)) & (high > low))
    dtype = np.dtype(X.dtype if is_far else np.float32)
    check_bytes(f"{source}, cut at this `hop_s`", len(starts) * size * X.shape[1] * dtype.itemsize)
    windows, rows = np.empty((len(starts), size, X.shape[1]), dtype), 2**15 // size + 1
    for first in range(0, len(starts), rows):
        block = X[order[starts[first : first + rows, None] + np.arange(size)]]
        windows[first : first + rows] = _filled(block) if np.isnan(block.min()) else block
    return windows.reshape(len(starts), size * X.shape[1])


def _filled(windows: Floats) -> Floats:
    """A missing sample repeats the one before it or, at the start, the first that is there."""
    is_there, places = ~np.isnan(windows), np.arange(windows.shape[1])[:, None]
    sources = np.where(is_there, places, is_there.argmax(axis=1, keepdims=True))
    return np.take_along_axis(windows, np.maximum.accumulate(sources, axis=1), axis=1)
