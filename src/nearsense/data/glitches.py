"""Finding the readings that no sensor measured, such as an error code or a torn word."""

import re

import numpy as np

from nearsense.arrays import Floats, Ints, Mask, extremes

MIN_ROWS = 30
SAMPLE_ROWS = 2000
# The ends of 16, 24 and 32-bit words, and rows of nines.
WORD_ENDS = {2.0**bits - less for bits in (15, 16, 23, 24, 31, 32) for less in (0, 1)}
NINES = re.compile(r"9{3,}(\.9*0?)?")
MAX_CODE_SHARE = 0.1
MAX_OTHER_SHARE = 0.01
# How many times further from the median than all other readings a glitch lies.
MIN_CODE_DISTANCE = 2.5
MIN_OTHER_DISTANCE = 4
# A channel with fewer values, such as a pixel that is mostly dark, has no usual range.
MIN_DISTINCT_VALUES = 20
# Peaks are real if they keep to one class more than chance would, at these p-values.
CODE_SIGNIFICANCE = 0.001
OTHER_SIGNIFICANCE = 0.1
# A real peak that rings for this many samples needs no class to show it.
MIN_RINGING_SAMPLES = 3


def without_glitches(X: Floats, class_index: Ints) -> Floats:
    """Return the readings with each glitch missing. Clean readings are returned as they are."""
    glitches = find_glitches(X, class_index)
    if not glitches:
        return X
    cleaned = X.copy()
    for channel, rows in glitches.items():
        cleaned[rows, channel] = np.nan
    return cleaned


def find_glitches(X: Floats, class_index: Ints) -> dict[int, Ints]:
    """Return the rows of the glitches, for each channel that has any."""
    if len(X) < MIN_ROWS:
        return {}
    found = {channel: _glitch_rows(X[:, channel], class_index) for channel in _suspects(X)}
    return {channel: rows for channel, rows in found.items() if len(rows)}


def _suspects(X: Floats) -> list[int]:
    """Return the channels that may have a glitch, which spares the others a closer look."""
    sample = np.sort(X[:: len(X) // SAMPLE_ROWS + 1], axis=0)  # missing readings sort last
    last = np.count_nonzero(~np.isnan(sample), axis=0) - 1
    low, median, high = (
        sample[(share * last).round().astype(int), np.arange(X.shape[1])]
        for share in (0.02, 0.5, 0.98)
    )
    minimum, maximum = extremes(X)
    reach = np.maximum(high - median, median - low)
    is_far = np.maximum(maximum - median, median - minimum) > MIN_OTHER_DISTANCE * reach
    is_suspect = is_far & (
        np.count_nonzero(np.diff(sample, axis=0) > 0, axis=0) >= MIN_DISTINCT_VALUES
    )
    for ends in (minimum, maximum):
        is_suspect |= np.array([_is_code(end) for end in ends.tolist()])
    return np.flatnonzero(is_suspect).tolist()


def _glitch_rows(readings: Floats, class_index: Ints) -> Ints:
    values = readings.astype(np.float64)
    distances = np.nan_to_num(np.abs(values - np.nanmedian(values)))
    is_glitch = _far_codes(values, distances)
    if is_glitch.any() and _p_of_one_class(is_glitch, class_index) < CODE_SIGNIFICANCE:
        return np.arange(0)  # impacts that saturate the sensor
    is_far = _far_readings(np.where(is_glitch, 0, distances))
    if is_far.any() and not _is_real(values, is_far, class_index):
        is_glitch |= is_far
    return np.flatnonzero(is_glitch)


def _is_code(value: float) -> bool:
    return abs(value) in WORD_ENDS or bool(NINES.fullmatch(repr(abs(value))))


def _far_codes(values: Floats, distances: Floats) -> Mask:
    is_far = distances > MIN_CODE_DISTANCE * np.quantile(distances, 1 - MAX_CODE_SHARE)
    codes = [value for value in np.unique(values[is_far]).tolist() if _is_code(value)]
    is_code = np.isin(values, codes)
    return is_code & (distances > MIN_CODE_DISTANCE * distances[~is_code].max())


def _far_readings(distances: Floats) -> Mask:
    """Mark the few readings beyond a wide gap. The longer the tail before it, the wider."""
    distinct = np.unique(distances)
    usual = np.quantile(distances, 1 - max(MAX_OTHER_SHARE, 2 / len(distances)), method="lower")
    if len(distinct) < MIN_DISTINCT_VALUES or not usual:
        return np.zeros(len(distances), bool)
    tail = distinct[distinct >= usual]
    is_gap = tail[1:] > MIN_OTHER_DISTANCE * tail[:-1] * (tail[:-1] / usual)
    return distances > (tail[is_gap.argmax()] if is_gap.any() else np.inf)


def _is_real(values: Floats, is_far: Mask, class_index: Ints) -> bool:
    rings = len(np.unique(values[is_far & np.roll(is_far, 1)])) >= MIN_RINGING_SAMPLES - 1
    return rings or _p_of_one_class(is_far, class_index) < OTHER_SIGNIFICANCE


def _p_of_one_class(is_peak: Mask, class_index: Ints) -> float:
    """Return how likely so many separate peaks are to fall in one class by chance."""
    from scipy.special import bdtrc

    shares = np.bincount(class_index) / len(class_index)
    counts = np.bincount(class_index[is_peak & ~np.roll(is_peak, 1)], minlength=len(shares))
    if counts.max() < 2:
        return 1.0
    return float(bdtrc(counts.max() - 1, counts.sum(), shares[counts.argmax()]))
