"""The rate of a dataset's rows, and which of them follow on from each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.errors import InputError

# A rate that the user gives may differ from the time column's by this share.
MAX_RATE_DIFFERENCE = 0.1
NO_CLOCK = "It has no time column."


@dataclass(frozen=True, kw_only=True, eq=False)
class Timing:
    """A row follows on from another if its tick is one more.

    Attributes
    ----------
    rate_hz : float or None
        The lowest rate of any recording. Where they differ, `row_rates_hz` has each row's.
    remark : str
        For the user: why there is no rate, or what it rests on if it `is_guess`.
    is_uneven : bool
        Whether the rate changes within a recording.
    is_recorded : bool
        Whether a clock, a rate or separate files show that the rows come from recordings.
    n_streams : int
        The recordings that there would be without gaps: one for each file, subject and device.
    """

    ticks: Ints
    rate_hz: float | None = None
    row_rates_hz: Floats | None = None
    remark: str = NO_CLOCK
    is_guess: bool = False
    is_uneven: bool = False
    is_recorded: bool = True
    n_streams: int = 1

    @classmethod
    def of_stretches(cls, stretches: Ints, rate_hz: float | None = None) -> Self:
        """Return the timing of rows in order, given a number that rises after each gap."""
        return cls(ticks=np.arange(len(stretches)) + stretches, rate_hz=rate_hz)

    @property
    def fastest_hz(self) -> float | None:
        return self.rate_hz if self.row_rates_hz is None else float(self.row_rates_hz.max())

    @property
    def notes(self) -> list[str]:
        """What a user should check of the rate."""
        if self.row_rates_hz is not None:
            return [
                f"Rates range from {self.rate_hz:g} to {self.fastest_hz:g} Hz. Windows take the "
                "lowest, unless you give another as `rate_hz`."
            ]
        if self.is_guess and self.rate_hz and self.remark:
            return [f"The rate is {self.rate_hz:g} Hz. {self.remark} `rate_hz` corrects that."]
        if not self.rate_hz and self.remark != NO_CLOCK:
            return [f"The rate is unknown. {self.remark}"]
        return []

    def rows(self, index: Ints | Mask | slice) -> Self:
        if self.row_rates_hz is None:
            return replace(self, ticks=self.ticks[index])
        return replace(self, ticks=self.ticks[index]).with_row_rates(self.row_rates_hz[index])

    def with_row_rates(self, rates_hz: Floats) -> Self:
        if not len(rates_hz):
            return replace(self, row_rates_hz=None)
        lowest_hz = float(rates_hz.min())
        is_mixed = rates_hz.max() > lowest_hz
        return replace(self, rate_hz=lowest_hz, row_rates_hz=rates_hz if is_mixed else None)

    def with_rate(
        self, source: str, given_hz: float | None, default_hz: float | None = None
    ) -> Self:
        """Settle on the rate that was given, or else the one found, or else the default.

        Recordings at several rates keep their own.
        """
        if given_hz is not None and not 0 < given_hz < np.inf:
            raise InputError(
                f"A rate of {given_hz:g} Hz is no rate. Give samples a second, above 0."
            )
        if self.is_uneven:
            raise InputError(
                f"{source}: its times show more than one rate within a recording. Resample it or, "
                "if the times are wrong, `ignore` their column and give `rate_hz`."
            )
        if self.row_rates_hz is not None:
            return self
        known_hz = None if self.is_guess else self.rate_hz
        if given_hz and known_hz and abs(known_hz / given_hz - 1) > MAX_RATE_DIFFERENCE:
            raise InputError(
                f"{source}: is recorded at {known_hz:g} Hz, not {given_hz:g}. Leave out "
                "`rate_hz`, which only states the recording's rate: the search tries slower ones."
            )
        rate_hz = given_hz or self.rate_hz or default_hz
        if not rate_hz:
            raise InputError(f"{source}: its rate is unknown. {self.remark} Give `rate_hz`.")
        return replace(self, rate_hz=float(rate_hz), is_guess=self.is_guess and not given_hz)


@dataclass(frozen=True, kw_only=True, eq=False)
class Origins:
    """Each row's file, and how many sampling periods after the file's first sample it was taken."""

    files: Sequence[str]
    file_index: Ints
    periods: Floats

    @classmethod
    def of_one_file(cls, name: str, n_rows: int) -> Self:
        periods = np.arange(n_rows, dtype=np.float64)
        return cls(files=[name], file_index=np.zeros(n_rows, np.int32), periods=periods)

    def times_s(self, timing: Timing, with_rate: Callable[[Timing], Timing]) -> Floats:
        """Return seconds by the clock or, if that leaves the rate open, by `with_rate`."""
        if timing.is_guess or not timing.rate_hz:
            timing = with_rate(timing)
        rates_hz = timing.rate_hz if timing.row_rates_hz is None else timing.row_rates_hz
        assert rates_hz is not None
        return self.periods / rates_hz


def time_order(X: Floats, timing: Timing, group_index: Ints | None) -> tuple[Ints, Mask]:
    """Return the rows recording by recording, and which of those start a recording.

    Two or more rows in turn with no reading at all are a gap, and are left out.
    """
    ticks = timing.ticks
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
