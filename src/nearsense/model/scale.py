"""From readings in the user's units to the int16 inputs of a model."""

from typing import Self

import numpy as np
from pydantic import model_validator

from nearsense.arrays import Floats, Ints, extremes
from nearsense.kernels import across, row_kernel, where
from nearsense.model.record import INT16, Float64s, Int16s, Record, require

ROWS_FOR_MEDIAN = 5000


class InputScale(Record):
    """`input = round((reading − offset) / step)`, ties to even, saturating at int16.

    A missing reading becomes `missing`.
    """

    offset: Float64s
    step: Float64s
    missing: Int16s

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.offset.shape == self.step.shape == (self.missing.size,), "lengths differ")
        require(np.isfinite(self.offset + self.step).all() and (self.step > 0).all(), "bad step")
        return self

    @classmethod
    def fit(cls, X: Floats, low: Floats, high: Floats) -> Self:
        """Take whole numbers as they are, and give other channels at least 4,096 steps."""
        reach = np.maximum(np.abs(low), np.abs(high))
        is_whole = (low >= INT16.min) & (high <= INT16.max) & (low % 1 == 0) & (high % 1 == 0)
        for rows in (X[:100], X):  # the first rows settle most channels
            is_whole[is_whole] = ~np.any(np.abs(np.rint(part := rows[:, is_whole]) - part) > 0, 0)
        offset = np.where(is_whole | (reach <= 4 * (high - low)), 0.0, low)
        reach = np.maximum(np.abs(low - offset), np.abs(high - offset))
        step = np.where(is_whole, 1.0, power_of_two_step(reach))
        median = (_medians(X) - offset) / step
        return cls(offset=offset, step=step, missing=np.rint(median))

    def take(self, channels: Ints) -> Self:
        return type(self)(
            offset=self.offset[channels], step=self.step[channels], missing=self.missing[channels]
        )

    def repeated(self, times: int) -> Self:
        return self.take(np.tile(np.arange(len(self.step)), times))

    def apply(self, readings: Floats) -> Ints:
        """Scale readings of shape (inputs, rows)."""
        return _scale(readings, self.offset, self.step, self.missing)


def power_of_two_step(reach: Floats) -> Floats:
    """The finest step, exact in binary, with which int16 reaches this far."""
    return np.exp2(np.ceil(np.log2(np.where(reach < 1e-290, 1.0, reach / INT16.max))))


def channel_ranges(X: Floats) -> tuple[Floats, Floats]:
    """Each channel's least and greatest reading; 0 if it has none."""
    low, high = extremes(X)
    return np.nan_to_num(low).astype(np.float64), np.nan_to_num(high).astype(np.float64)


def _medians(X: Floats) -> Floats:
    medians = np.median(X[:: -(-len(X) // ROWS_FOR_MEDIAN)], axis=0).astype(np.float64)
    for channel in np.flatnonzero(np.isnan(medians)):
        present = X[~np.isnan(X[:, channel]), channel]
        medians[channel] = np.median(present) if len(present) else 0
    return medians


@row_kernel
def _scale(readings: Floats, offset: Floats, step: Floats, missing: Ints) -> Ints:
    inputs = np.empty(readings.shape, np.int32)
    for channel in range(len(offset)):
        zero, per_unit, fill = offset[channel], 1 / step[channel], np.float64(missing[channel])
        for row in across(readings.shape[1]):
            value = np.rint((readings[channel, row] - zero) * per_unit)
            value = where(value == value, value, fill)
            inputs[channel, row] = np.int32(np.minimum(np.maximum(value, -32768.0), 32767.0))
    return inputs
