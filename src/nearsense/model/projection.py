"""The stage that does in integers what a compressive sensor does in analogue."""

import math
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from nearsense.arrays import Floats, Ints
from nearsense.data.limits import MAX_MATRIX_ENTRIES
from nearsense.hardware.sensing import Generated, generate
from nearsense.model.dense import exact_product, product_bounds
from nearsense.model.memory import Footprint
from nearsense.model.record import (
    INT32,
    Bounds,
    Float64s,
    Int16s,
    Record,
    Stage,
    require,
    stored_bits,
)


class Generator(Record):
    """A matrix that hardware makes from the first state of a 32-bit LFSR."""

    kind: Generated
    state: Annotated[int, Field(gt=0, lt=2**32)]
    shape: tuple[Annotated[int, Field(gt=0)], Annotated[int, Field(gt=0)]]


class Projection(Stage):
    """`y = matrix × inputs`. A real sensor's measurement is `offset + step × y`."""

    kind: Literal["projection"] = "projection"
    stored: Int16s | None = None
    generator: Generator | None = None
    offset: Float64s
    step: Annotated[float, Field(gt=0)]

    @cached_property
    def matrix(self) -> Ints:
        if self.generator is None:
            assert self.stored is not None
            return self.stored
        return generate(self.generator.kind, self.generator.state, *self.generator.shape)

    @cached_property
    def _float_matrix(self) -> Floats:
        return self.matrix.astype(np.float32)

    @cached_property
    def _max_row_norm(self) -> float:
        return float(np.abs(self._float_matrix).sum(axis=1, dtype=np.float64).max())

    def apply(self, values: Ints) -> Ints:
        return exact_product(self._float_matrix, self._max_row_norm, values).astype(np.int32)

    def scaled(self, measurements: Floats) -> Ints:
        """Return this stage's outputs for real measurements (M, rows)."""
        steps = np.rint((measurements - self.offset[:, None]) / self.step)
        return np.clip(steps, INT32.min, INT32.max).astype(np.int32, order="C")

    def bounds(self, inputs: Bounds) -> Bounds:
        require((self.stored is None) != (self.generator is None), "a projection needs one matrix")
        if self.generator:
            require(np.prod(self.generator.shape) <= MAX_MATRIX_ENTRIES, "the matrix is too large")
        require(self.offset.shape == self.matrix.shape[:1], "each measurement needs an offset")
        return product_bounds(self.matrix, inputs)

    @property
    def operations(self) -> int:
        """None on the microcontroller: the sensor does this."""
        return 0

    @staticmethod
    def footprint(measurements: int, inputs: int, entry_bits: int) -> Footprint:
        """Return the memory of such a matrix and its sums. Generated entries have 0 bits."""
        rows = _stored_rows(measurements, is_generated=not entry_bits)
        return Footprint(rows * inputs * entry_bits // 8, 4 * rows)

    @cached_property
    def _footprint(self) -> Footprint:
        entry_bits = 0 if self.stored is None else stored_bits(self.stored)
        return self.footprint(len(self.matrix), self.matrix.shape[1], entry_bits)

    @property
    def ram_bytes(self) -> int:
        return self._footprint.ram_bytes

    @property
    def data_bytes(self) -> int:
        return self._footprint.data_bytes

    @property
    def stored_rows(self) -> int:
        return _stored_rows(len(self.offset), is_generated=self.stored is None)


def _stored_rows(measurements: int, is_generated: bool) -> int:
    """Return the rows after padding: the generated code takes a stored matrix's in fours."""
    return measurements if is_generated else math.ceil(measurements / 4) * 4
