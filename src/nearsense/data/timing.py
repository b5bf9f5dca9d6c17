"""The rate of a dataset's rows, and which of them follow on from each other."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.framing import MAX_RATE_DIFFERENCE
from nearsense.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class Timing:
    """A row follows on from another if its tick is one more. `no_rate_reason` is for the user.

    The rate `is_guess` if the times have no unit, and `is_uneven` if it changes.
    """

    ticks: Ints
    rate_hz: float | None
    no_rate_reason: str = ""
    is_guess: bool = False
    is_uneven: bool = False


def rate_of(
    source: str, timing: Timing | None, given_hz: float | None, default_hz: float | None = None
) -> float:
    """Return the rate that was given, or else the time column's, or else the default."""
    if given_hz is not None and not 0 < given_hz < np.inf:
        raise InputError(f"A rate of {given_hz:g} Hz is no rate. Give samples a second, above 0.")
    if timing is None:
        timing = Timing(ticks=np.arange(0), rate_hz=None, no_rate_reason="It has no time column.")
    if timing.is_uneven:
        raise InputError(
            f"{source}: its times show more than one rate. Resample to one or, if the times are "
            "wrong, `ignore` their column and give `rate_hz`."
        )
    known_hz = None if timing.is_guess else timing.rate_hz
    if given_hz and known_hz and abs(known_hz / given_hz - 1) > MAX_RATE_DIFFERENCE:
        raise InputError(
            f"{source}: is recorded at {known_hz:g} Hz, not {given_hz:g}. Test data need the rate "
            "of training, and `rate_hz` only states the recording's: the search tries slower ones."
        )
    rate_hz = given_hz or timing.rate_hz or default_hz
    if not rate_hz:
        raise InputError(f"{source}: its rate is unknown. {timing.no_rate_reason} Give `rate_hz`.")
    return float(rate_hz)


def time_order(X: Floats, timing: Timing | None, group_index: Ints | None) -> tuple[Ints, Mask]:
    """Return the rows recording by recording, and which of those start a recording.

    Two or more rows in turn with no reading at all are a gap, and are left out.
    """
    ticks = np.arange(len(X)) if timing is None else timing.ticks
    groups = np.zeros(len(X), np.int32) if group_index is None else group_index
    order = np.lexsort((ticks, groups))
    is_empty = np.isnan(X[:, 0])
    is_empty[is_empty] = np.isnan(X[is_empty]).all(axis=1)
    is_empty = np.pad(is_empty[order], 1)
    is_dropout = is_empty[1:-1] & (is_empty[:-2] | is_empty[2:])
    order = order[~is_dropout]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(ticks[order]) != 1) | (np.diff(groups[order]) != 0)
    return order, is_first
