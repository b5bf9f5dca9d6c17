"""Telling clips, of one gesture or word each, from continuous recordings and from tables."""

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.dataset import MIN_GROUPS_TO_TEST, Dataset
from nearsense.data.limits import MAX_WINDOW_SAMPLES
from nearsense.data.timing import time_order

MAX_CLIP_S = 10
MAX_SAMPLES_WITHOUT_RATE = 500
MIN_MEDIAN_SAMPLES = 10
# Rows with no rate are a signal if neighbours are this alike, within recordings.
MIN_AUTOCORRELATION = 0.5
ROWS_TO_JUDGE = 20_000
# A few long clips do not stretch the window by more than this, beyond most of them.
LENGTH_QUANTILE = 0.95
MAX_STRETCH = 1.25
MAX_SHORT_SHARE = 0.25


def clip_lengths(dataset: Dataset) -> Floats | None:
    """Return each clip's length in samples at the lowest rate, or None if the data are no clips."""
    timing = dataset.timing
    if timing is None or dataset.is_clips is False or dataset.whole is not None:
        return None
    rows, is_first = time_order(dataset.X, timing, dataset.group_index)
    starts = np.flatnonzero(is_first)
    lengths = np.diff(starts, append=len(rows)).astype(np.float64)
    if timing.row_rates_hz is not None:
        lengths *= timing.row_rates_hz.min() / timing.row_rates_hz[rows[starts]]
    if dataset.is_clips:
        return lengths
    classes = dataset.class_index[rows]
    has_one_class_each = not np.any(np.diff(classes)[~is_first[1:]])
    if not has_one_class_each or not _has_several_a_class(classes[starts]):
        return None
    max_samples = MAX_CLIP_S * timing.rate_hz if timing.rate_hz else MAX_SAMPLES_WITHOUT_RATE
    is_short = np.quantile(lengths, LENGTH_QUANTILE) <= max_samples
    if not is_short or np.median(lengths) < MIN_MEDIAN_SAMPLES:
        return None
    first = slice(ROWS_TO_JUDGE)
    return (
        lengths if timing.rate_hz or _is_signal(dataset.X[rows[first]], is_first[first]) else None
    )


def are_often_shorter(lengths: Floats, n_samples: float) -> bool:
    """Whether a window that the user chose would give many clips no decision."""
    return bool(np.mean(lengths < round(n_samples)) > MAX_SHORT_SHARE)


def window_samples(lengths: Floats) -> int:
    """Return the length of a window that holds nearly every clip."""
    enough = min(lengths.max(), MAX_STRETCH * np.quantile(lengths, LENGTH_QUANTILE))
    return int(np.clip(round(enough), 2, MAX_WINDOW_SAMPLES))


def _has_several_a_class(clip_classes: Ints) -> bool:
    counts = np.bincount(clip_classes)
    return bool(len(counts) and np.median(counts[counts > 0]) >= MIN_GROUPS_TO_TEST)


def _is_signal(X: Floats, is_first: Mask) -> bool:
    X = np.nan_to_num(X)
    starts = np.flatnonzero(is_first)
    counts = np.diff(starts, append=len(X))
    centred = X - np.repeat(np.add.reduceat(X, starts) / counts[:, None], counts, axis=0)
    products = np.sum(centred[1:] * centred[:-1], axis=0)
    is_smooth = products > MIN_AUTOCORRELATION * np.sum(centred**2, axis=0)
    return bool(2 * is_smooth.sum() >= len(is_smooth))
