"""Stages that sort inputs into bins, and add up one table row for each."""

import math
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from nearsense.arrays import Floats, Ints
from nearsense.kernels import across, row_kernel
from nearsense.model.memory import Footprint
from nearsense.model.record import (
    INT32,
    Bounds,
    Int32s,
    Stage,
    UInt8s,
    UInt32s,
    require,
    require_indices,
)

# Four 16-bit sums share a 64-bit word; this many bytes can be added before one overflows.
LANES = 4
INPUTS_PER_WORD = 256
MAX_DROP_BITS = 16
# With no more significant bits in a multiplier, the generated code can clamp last.
NARROW_MULTIPLIER_BITS = 15
BYTES_PER_INPUT = {"narrow": 6, "shifted": 4, "general": 16}


class Bins(Stage):
    """`bin = (((clamp(input, low, high) − low) >> drop) × multiplier) >> shift`, in 32 bits.

    Inputs are int16 unless `is_wide`.
    """

    kind: Literal["bins"] = "bins"
    low: Int32s
    high: Int32s
    drop: UInt8s
    multiplier: UInt32s
    shift: Annotated[int, Field(ge=0, le=31)]
    is_wide: bool = False

    @classmethod
    def spanning(cls, low: Ints, high: Ints, bits: Ints, is_wide: bool = False) -> Self:
        """Cut each input's range into `2 ** bits` equal bins."""
        shift = 31 - int(bits.max())
        span = np.maximum(high.astype(np.int64) - low, 1)
        drop = np.maximum(np.frexp(span)[1] - 16, 0)
        multiplier = ((1 << (bits.astype(np.int64) + shift)) - 1) // (span >> drop)
        if not is_wide:
            spare = np.maximum(np.frexp(multiplier)[1] - NARROW_MULTIPLIER_BITS, 0)
            multiplier = (multiplier >> spare) << spare
        return cls(
            low=low, high=high, drop=drop, multiplier=multiplier, shift=shift, is_wide=is_wide
        )

    @classmethod
    def covering(cls, low: Ints, high: Ints, bits: int) -> Self:
        """Cover each range with `2 ** bits` bins a power of two wide, which need only a shift."""
        low = low.astype(np.int64)
        high = high.astype(np.int64)
        span_bits = int((high - low).max()).bit_length()
        drop = min(max(span_bits - bits, 0), MAX_DROP_BITS, 30 - bits)
        span = 1 << (drop + bits)
        ones = np.ones_like(low)
        low = np.clip((low + high + 1 - span) // 2, INT32.min, INT32.max - span)
        high = low + span - 1
        return cls(low=low, high=high, drop=drop * ones, multiplier=ones, shift=0, is_wide=True)

    @property
    def tops(self) -> Ints:
        """Each input's last bin."""
        spans = self.high.astype(np.int64) - self.low
        return ((spans >> self.drop) * self.multiplier) >> self.shift

    @property
    def reduced(self) -> tuple[Ints, Ints]:
        """Each multiplier cut to 15 bits, and the shift that then gives the same bins."""
        excess_bits = np.frexp(self.multiplier)[1] - NARROW_MULTIPLIER_BITS
        spare = np.clip(excess_bits, 0, self.shift).astype(np.int64)
        return self.multiplier >> spare, self.shift - spare

    @cached_property
    def form(self) -> Literal["narrow", "shifted", "general"]:
        """The simplest arithmetic for these bins. The first two clamp the bin, not the input."""
        tops = self.tops
        (multipliers, shifts) = self.reduced
        if tops.min() < tops.max():
            return "general"
        is_exact = np.all(multipliers << (self.shift - shifts) == self.multiplier)
        is_short = is_exact and multipliers.max() < 2**NARROW_MULTIPLIER_BITS
        if is_short and not self.is_wide and not self.drop.any():
            return "narrow"
        is_shifted = self.shift == 0 and np.all(self.multiplier == 1) and not np.ptp(self.drop)
        return "shifted" if is_shifted and np.all(tops << self.drop < 2**30) else "general"

    @property
    def widths(self) -> Floats:
        return 2.0 ** (self.shift + self.drop.astype(int)) / self.multiplier

    def take(self, inputs: Ints) -> Self:
        return type(self)(
            low=self.low[inputs],
            high=self.high[inputs],
            drop=self.drop[inputs],
            multiplier=self.multiplier[inputs],
            shift=self.shift,
            is_wide=self.is_wide,
        )

    def apply(self, values: Ints) -> Ints:
        return _bins(values, self.low, self.high, self.drop, self.multiplier, self.shift)

    def bounds(self, inputs: Bounds) -> Bounds:
        arrays = (self.low, self.high, self.drop, self.multiplier)
        require(
            all(array.shape == inputs[0].shape for array in arrays), "bins have the wrong width"
        )
        ends = np.concatenate([*inputs, self.low, self.high])
        require(self.is_wide or np.array_equal(ends, ends.astype(np.int16)), "bins must be wide")
        require(self.drop.max() <= MAX_DROP_BITS, "bins drop too many bits")
        product = ((self.high.astype(np.int64) - self.low) >> self.drop) * self.multiplier
        require((self.low <= self.high).all() and product.max() <= INT32.max, "bins overflow")
        return np.zeros_like(product), product >> self.shift

    @property
    def operations(self) -> int:
        return len(self.low)

    @property
    def data_bytes(self) -> int:
        return self.footprint(len(self.low), self.form).data_bytes

    @staticmethod
    def footprint(inputs: int, form: str = "general") -> Footprint:
        """Return the memory of such bins, by default in their largest form."""
        return Footprint(inputs * BYTES_PER_INPUT[form])


class TableSum(Stage):
    """`score[c] = bias[c] + Σ tables[i, bin[i], c]`."""

    kind: Literal["table_sum"] = "table_sum"
    tables: UInt8s
    bias: Int32s

    @cached_property
    def _words(self) -> Ints:
        inputs, bins, classes = self.tables.shape
        lanes = np.zeros((inputs, bins, math.ceil(classes / LANES) * LANES), "<u2")
        lanes[:, :, :classes] = self.tables
        return np.ascontiguousarray(lanes.view("<u8").transpose(2, 0, 1))

    def apply(self, values: Ints) -> Ints:
        return _table_sum(values, self._words, self.bias)

    def bounds(self, inputs: Bounds) -> Bounds:
        require(self.tables.ndim == 3, "tables need the shape (inputs, bins, classes)")
        require(self.bias.shape == self.tables.shape[2:], "tables need one bias a class")
        require_indices(inputs, *self.tables.shape[:2])
        low = self.bias.astype(np.int64)
        return low, low + self.tables.max(axis=1).sum(axis=0, dtype=np.int64)

    @property
    def coefficients(self) -> Ints:
        return self.tables

    @property
    def data_bytes(self) -> int:
        return self.footprint(*self.tables.shape).data_bytes

    @staticmethod
    def footprint(inputs: int, bins: int, classes: int) -> Footprint:
        """Return the memory of such tables, whose rows are whole words, and of their biases."""
        return Footprint(inputs * bins * math.ceil(classes / 4) * 4 + 4 * classes)

    @property
    def operations(self) -> int:
        return self.tables.shape[0] * self.tables.shape[2]


@row_kernel
def _bins(values: Ints, low: Ints, high: Ints, drop: Ints, multiplier: Ints, shift: int) -> Ints:
    bins = np.empty_like(values)
    for index in range(len(low)):
        bottom = np.int32(low[index])
        top = np.int32(high[index])
        factor = multiplier[index]
        dropped = np.uint32(drop[index])
        for row in across(values.shape[1]):
            clamped = np.minimum(np.maximum(values[index, row], bottom), top)
            above = np.uint32(np.uint32(clamped) - np.uint32(bottom)) >> dropped
            bins[index, row] = np.uint32(above * factor) >> np.uint32(shift)
    return bins


@row_kernel
def _table_sum(bins: Ints, words: Ints, bias: Ints) -> Ints:
    inputs, rows = bins.shape
    scores = np.empty((len(bias), rows), np.int32)
    for label in range(len(bias)):
        scores[label] = bias[label]
    sums = np.empty(rows, np.uint64)
    for word in range(len(words)):
        for first in range(0, inputs, INPUTS_PER_WORD):
            sums[:] = 0
            for index in range(first, min(first + INPUTS_PER_WORD, inputs)):
                table = words[word, index]
                input_bins = bins[index]
                for row in across(rows):
                    sums[row] += table[np.uint32(input_bins[row])]
            for lane in range(min(LANES, len(bias) - word * LANES)):
                score = scores[word * LANES + lane]
                for row in across(rows):
                    score[row] += np.uint16(sums[row] >> np.uint64(16 * lane))
    return scores
