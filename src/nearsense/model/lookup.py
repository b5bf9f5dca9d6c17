"""A stage that turns each bin into a few learned features."""

from functools import cached_property
from typing import Literal

import numpy as np

from nearsense.arrays import Ints
from nearsense.kernels import across, row_kernel
from nearsense.model.memory import Footprint
from nearsense.model.record import Bounds, Stage, UInt8s, require, require_indices


class Lookup(Stage):
    """`output[i × width + k] = tables[i, bin[i], k]`."""

    kind: Literal["lookup"] = "lookup"
    tables: UInt8s

    @cached_property
    def _bins_last(self) -> Ints:
        return self.tables.transpose(0, 2, 1).astype(np.int32, order="C")

    def apply(self, values: Ints) -> Ints:
        return _look_up(values, self._bins_last)

    def bounds(self, inputs: Bounds) -> Bounds:
        require(self.tables.ndim == 3, "tables need the shape (inputs, bins, features)")
        require_indices(inputs, *self.tables.shape[:2])
        high = self.tables.max(axis=1).ravel().astype(np.int64)
        return np.zeros_like(high), high

    @property
    def coefficients(self) -> Ints:
        return self.tables

    @property
    def data_bytes(self) -> int:
        return self.footprint(*self.tables.shape).data_bytes

    @staticmethod
    def footprint(inputs: int, bins: int, features: int) -> Footprint:
        return Footprint(inputs * bins * features)

    @property
    def operations(self) -> int:
        return self.tables.shape[0] * self.tables.shape[2]


@row_kernel
def _look_up(bins: Ints, tables: Ints) -> Ints:
    inputs, width, _ = tables.shape
    outputs = np.empty((inputs * width, bins.shape[1]), np.int32)
    for index in range(inputs):
        for feature in range(width):
            table = tables[index, feature]
            input_bins = bins[index]
            output = outputs[index * width + feature]
            for row in across(len(input_bins)):
                output[row] = table[np.uint32(input_bins[row])]
    return outputs
