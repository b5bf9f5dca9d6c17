"""Two models, of which the dear one runs only when the cheap one is unsure."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Ints, Mask, latest
from nearsense.model.model import IntegerModel, first_highest
from nearsense.model.record import INT32

CLASS_BITS = 16


@dataclass(frozen=True)
class Switch:
    """`low` is unsure when its best score leads the next by less than `margin`."""

    low: IntegerModel
    high: IntegerModel
    margin: int


def margins(scores: Ints) -> Ints:
    """For scores of shape (classes, rows)."""
    first = second = np.full(scores.shape[1], INT32.min, np.int32)
    for score in scores:
        first, second = np.maximum(first, score), np.maximum(second, np.minimum(first, score))
    return first.astype(np.int64) - second


def verdicts(scores: Ints) -> Ints:
    """Each row's class and margin in one number, so that a model need run only once for both."""
    return margins(scores) << CLASS_BITS | first_highest(scores)


def classes_and_margins(packed: Ints) -> tuple[Ints, Ints]:
    return packed & (2**CLASS_BITS - 1), packed >> CLASS_BITS


def switched(low: Ints, high: Ints, is_unsure: Mask, is_first: Mask | None) -> tuple[Ints, Mask]:
    """The decisions, and the rows that the dear model reads.

    A row of a table is read again. In a stream, whose recordings start at `is_first`, that window
    is gone: the last decision stands, and the dear model takes the next one.
    """
    if is_first is None:
        return np.where(is_unsure, high, low), is_unsure
    # In a run of unsure windows, the two models take turns.
    follows_doubt = np.roll(is_unsure, 1) & ~is_first
    is_high = (np.arange(len(low)) - latest(~follows_doubt)) % 2 == 1
    return np.where(is_high, high, low)[latest(is_first | is_high | ~is_unsure)], is_high
