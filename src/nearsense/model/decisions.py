"""From scores to decisions, as the generated C makes them: the class, smoothing and switching."""

import numpy as np

from nearsense.arrays import Ints, Mask, latest
from nearsense.kernels import across, row_kernel, where
from nearsense.model.record import INT32


@row_kernel
def first_highest(scores: Ints) -> Ints:
    """Return the first class with the highest score, for scores of shape (classes, rows)."""
    best = scores[0].copy()
    index = np.zeros(scores.shape[1], np.int32)
    for label in range(1, len(scores)):
        for row in across(len(best)):
            index[row] = where(scores[label, row] > best[row], np.int32(label), index[row])
            best[row] = np.maximum(best[row], scores[label, row])
    return index


def margins(scores: Ints) -> Ints:
    """Return how far the highest score leads the next, for scores of shape (classes, rows)."""
    first = np.full(scores.shape[1], INT32.min, np.int32)
    second = first
    for score in scores:
        second = np.maximum(second, np.minimum(first, score))
        first = np.maximum(first, score)
    return first.astype(np.int64) - second


def smoothed(labels: Ints, is_first: Mask, needed: int) -> Ints:
    """Hold each decision until `needed` windows in a row agree on another."""
    starts_run = is_first | (labels != np.roll(labels, 1))
    run_lengths = np.arange(len(labels)) + 1 - latest(starts_run)
    return labels[latest(is_first | (run_lengths >= needed))]


def switched(low: Ints, high: Ints, is_unsure: Mask, is_first: Mask | None) -> tuple[Ints, Mask]:
    """Return a switch's decisions, and the rows that its high-power model reads.

    A row of a table is read again, and a window that stops early goes on. In any other stream,
    whose recordings start at `is_first`, that window is gone: the last decision stands, and the
    high-power model takes the next one.
    """
    if is_first is None:
        return np.where(is_unsure, high, low), is_unsure
    # In a run of unsure windows, the two models take turns.
    follows_doubt = np.roll(is_unsure, 1) & ~is_first
    is_high = (np.arange(len(low)) - latest(~follows_doubt)) % 2 == 1
    is_decided = is_first | is_high | ~is_unsure
    return np.where(is_high, high, low)[latest(is_decided)], is_high
