"""A fully connected layer."""

from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nearsense.arrays import Floats, Ints
from nearsense.kernels import across, row_kernel
from nearsense.model.memory import Footprint
from nearsense.model.record import INT32, Bounds, Int16s, Int32s, Stage, require, stored_bits


class Dense(Stage):
    """`bias + weights × inputs`. With a `ceiling`, that is shifted right and held from 0 to it."""

    kind: Literal["dense"] = "dense"
    weights: Int16s
    bias: Int32s
    shift: Annotated[int, Field(ge=0, le=30)] = 0
    ceiling: Annotated[int, Field(gt=0, le=2**15 - 1)] | None = None

    @cached_property
    def _floats(self) -> Floats:
        return self.weights.astype(np.float32)

    @cached_property
    def _gain(self) -> float:
        return float(np.abs(self._floats).sum(axis=1, dtype=np.float64).max())

    def apply(self, values: Ints) -> Ints:
        sums = exact_product(self._floats, self._gain, values)
        limits = (INT32.min, INT32.max) if self.ceiling is None else (0, self.ceiling)
        return _finish(sums, self.bias, self.shift, *limits)

    def bounds(self, inputs: Bounds) -> Bounds:
        require(self.bias.shape == self.weights.shape[:1], "a layer needs one bias an output")
        require(self.ceiling or not self.shift, "only a layer with a ceiling shifts")
        low, high = product_bounds(self.weights, inputs)
        # Each partial sum must fit as well, in whatever order the terms are added.
        require(max(-low.min(), high.max()) <= INT32.max, "a layer overflows")
        low, high = low + self.bias, high + self.bias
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
    """How many sums the generated code keeps in registers: more is faster, but may need padding."""
    return min((4, 5, 3, 2), key=lambda rows: -(-outputs // rows) * (3 * rows + 2))


def stored_shape(outputs: int, inputs: int) -> tuple[int, int]:
    rows = rows_at_once(outputs)
    return -(-outputs // rows) * rows, -(-inputs // 4) * 4


def exact_product(matrix: Floats, gain: float, values: Ints) -> Floats:
    """An integer product by way of BLAS: floats add whole numbers exactly while they fit."""
    if gain * max(-int(values.min()), int(values.max())) < 2**24:
        return matrix @ values.astype(np.float32)
    return matrix.astype(np.float64) @ values.astype(np.float64)


def product_bounds(matrix: Ints, inputs: Bounds) -> Bounds:
    require(matrix.ndim == 2 and matrix.shape[1] == len(inputs[0]), "a matrix has the wrong width")
    low, high = np.minimum(inputs[0], 0).astype(float), np.maximum(inputs[1], 0).astype(float)
    above, below = np.maximum(matrix, 0).astype(float), np.minimum(matrix, 0).astype(float)
    ends = np.clip([above @ low + below @ high, above @ high + below @ low], -(2**62), 2**62)
    return ends[0].astype(np.int64), ends[1].astype(np.int64)


@row_kernel
def _finish(sums: Floats, bias: Ints, shift: int, low: int, high: int) -> Ints:
    outputs = np.empty(sums.shape, np.int32)
    for index in range(len(bias)):
        for row in across(sums.shape[1]):
            shifted = np.int32(np.int32(sums[index, row]) + bias[index]) >> np.int32(shift)
            outputs[index, row] = np.minimum(np.maximum(shifted, np.int32(low)), np.int32(high))
    return outputs
