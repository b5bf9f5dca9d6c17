"""A fully connected layer."""

import math
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nearsense.arrays import Floats, Ints
from nearsense.kernels import across, row_kernel
from nearsense.model.memory import Footprint
from nearsense.model.record import INT32, Bounds, Int16s, Int32s, Stage, require, stored_bits

# Below this, a float32 holds every integer exactly.
FLOAT32_EXACT_LIMIT = 2**24


class Dense(Stage):
    """`bias + weights × inputs`, which a `ceiling` also shifts right and clips from 0 to it."""

    kind: Literal["dense"] = "dense"
    weights: Int16s
    bias: Int32s
    shift: Annotated[int, Field(ge=0, le=30)] = 0
    ceiling: Annotated[int, Field(gt=0, le=2**15 - 1)] | None = None

    @cached_property
    def _float_weights(self) -> Floats:
        return self.weights.astype(np.float32)

    @cached_property
    def _max_row_norm(self) -> float:
        return float(np.abs(self._float_weights).sum(axis=1, dtype=np.float64).max())

    def apply(self, values: Ints) -> Ints:
        sums = exact_product(self._float_weights, self._max_row_norm, values)
        limits = (INT32.min, INT32.max) if self.ceiling is None else (0, self.ceiling)
        return _add_shift_clip(sums, self.bias, self.shift, *limits)

    def bounds(self, inputs: Bounds) -> Bounds:
        require(self.bias.shape == self.weights.shape[:1], "a layer needs one bias an output")
        require(self.ceiling or not self.shift, "only a layer with a ceiling shifts")
        low, high = product_bounds(self.weights, inputs)
        # Each partial sum must fit as well, in whatever order the terms are added.
        require(max(-low.min(), high.max()) <= INT32.max, "a layer overflows")
        low = low + self.bias
        high = high + self.bias
        require(max(-low.min(), high.max()) <= INT32.max, "a layer overflows")
        if self.ceiling is None:
            return low, high
        return np.zeros_like(low), np.clip(high >> self.shift, 0, self.ceiling)

    @property
    def coefficients(self) -> Ints:
        return self.weights

    @property
    def operations(self) -> int:
        return self.weights.size

    @staticmethod
    def footprint(outputs: int, inputs: int, weight_bits: int) -> Footprint:
        """Return the memory of such a layer: its weights and biases, and its int16 inputs."""
        outputs, inputs = stored_shape(outputs, inputs)
        return Footprint(outputs * (inputs * weight_bits // 8 + 4), 2 * inputs)

    @cached_property
    def _footprint(self) -> Footprint:
        return self.footprint(len(self.weights), self.weights.shape[1], stored_bits(self.weights))

    @property
    def ram_bytes(self) -> int:
        return self._footprint.ram_bytes

    @property
    def data_bytes(self) -> int:
        return self._footprint.data_bytes

    @property
    def rows_per_block(self) -> int:
        return rows_at_once(len(self.weights))

    @property
    def stored_shape(self) -> tuple[int, int]:
        return stored_shape(*self.weights.shape)


def rows_at_once(outputs: int) -> int:
    """Return how many sums the generated code keeps in registers.

    More is faster, but may need padding.
    """

    def cost(rows: int) -> int:
        blocks = math.ceil(outputs / rows)
        return blocks * (3 * rows + 2)

    return min((4, 5, 3, 2), key=cost)


def stored_shape(outputs: int, inputs: int) -> tuple[int, int]:
    """Return the shape of the weights after padding to whole blocks."""
    rows = rows_at_once(outputs)
    return math.ceil(outputs / rows) * rows, math.ceil(inputs / 4) * 4


def exact_product(matrix: Floats, gain: float, values: Ints) -> Floats:
    """Return an exact integer product from BLAS. `gain` is the largest L1 norm of a row."""
    if gain * max(-int(values.min()), int(values.max())) < FLOAT32_EXACT_LIMIT:
        return matrix @ values.astype(np.float32)
    return matrix.astype(np.float64) @ values.astype(np.float64)


def product_bounds(matrix: Ints, inputs: Bounds) -> Bounds:
    """Return bounds on `matrix × inputs` that also hold for every partial sum."""
    require(matrix.ndim == 2 and matrix.shape[1] == len(inputs[0]), "a matrix has the wrong width")
    low = np.minimum(inputs[0], 0).astype(float)
    high = np.maximum(inputs[1], 0).astype(float)
    positive = np.maximum(matrix, 0).astype(float)
    negative = np.minimum(matrix, 0).astype(float)
    ends = np.clip(
        [positive @ low + negative @ high, positive @ high + negative @ low], -(2**62), 2**62
    )
    return ends[0].astype(np.int64), ends[1].astype(np.int64)


@row_kernel
def _add_shift_clip(sums: Floats, bias: Ints, shift: int, low: int, high: int) -> Ints:
    outputs = np.empty(sums.shape, np.int32)
    for index in range(len(bias)):
        for row in across(sums.shape[1]):
            shifted = np.int32(np.int32(sums[index, row]) + bias[index]) >> np.int32(shift)
            outputs[index, row] = np.minimum(np.maximum(shifted, np.int32(low)), np.int32(high))
    return outputs
