"""From readings in the user's units to the int16 inputs of a model."""

import math
from typing import Self

import numpy as np
from pydantic import model_validator

from nearsense.arrays import Floats, Ints, Mask, extremes
from nearsense.kernels import across, row_kernel, where
from nearsense.model.record import INT16, Float64s, Int16s, Record, require

ROWS_FOR_MEDIAN = 5000
ROWS_FOR_QUICK_CHECK = 100
# A channel further from zero than this many times its range gets an offset.
MAX_MAGNITUDE_PER_RANGE = 4
# Below this, a step would underflow.
MIN_MAGNITUDE = 1e-290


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
        is_whole = _is_int16(X, low, high)
        magnitude = np.maximum(np.abs(low), np.abs(high))
        is_near_zero = magnitude <= MAX_MAGNITUDE_PER_RANGE * (high - low)
        offset = np.where(is_whole | is_near_zero, 0.0, low)
        centred_magnitude = np.maximum(np.abs(low - offset), np.abs(high - offset))
        step = np.where(is_whole, 1.0, power_of_two_step(centred_magnitude))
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
    """Return the smallest power-of-two step with which int16 covers ±`reach`."""
    exact_step = np.where(reach < MIN_MAGNITUDE, 1.0, reach / INT16.max)
    return np.exp2(np.ceil(np.log2(exact_step)))


def channel_ranges(X: Floats) -> tuple[Floats, Floats]:
    """Return each channel's minimum and maximum reading, or 0 if it has none."""
    low, high = extremes(X)
    return np.nan_to_num(low).astype(np.float64), np.nan_to_num(high).astype(np.float64)


def _is_int16(X: Floats, low: Floats, high: Floats) -> Mask:
    """Mark the channels whose readings are all whole numbers within int16."""
    is_whole = (low >= INT16.min) & (high <= INT16.max) & (low % 1 == 0) & (high % 1 == 0)
    for rows in (X[:ROWS_FOR_QUICK_CHECK], X):  # the first rows settle most channels
        readings = rows[:, is_whole]
        has_fraction = np.any(np.abs(np.rint(readings) - readings) > 0, axis=0)
        is_whole[is_whole] = ~has_fraction
    return is_whole


def _medians(X: Floats) -> Floats:
    stride = math.ceil(len(X) / ROWS_FOR_MEDIAN)
    medians = np.median(X[::stride], axis=0).astype(np.float64)
    for channel in np.flatnonzero(np.isnan(medians)):
        present = X[~np.isnan(X[:, channel]), channel]
        medians[channel] = np.median(present) if len(present) else 0
    return medians


@row_kernel
def _scale(readings: Floats, offset: Floats, step: Floats, missing: Ints) -> Ints:
    inputs = np.empty(readings.shape, np.int32)
    for channel in range(len(offset)):
        zero = offset[channel]
        per_unit = 1 / step[channel]
        fill = np.float64(missing[channel])
        for row in across(readings.shape[1]):
            value = np.rint((readings[channel, row] - zero) * per_unit)
            value = where(value == value, value, fill)
            inputs[channel, row] = np.int32(np.minimum(np.maximum(value, -32768.0), 32767.0))
    return inputs
