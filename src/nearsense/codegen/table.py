"""The constant arrays of the generated C."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearsense.arrays import Ints
from nearsense.codegen.text import listing, number

Context = dict[str, Any]
"""What a stage's template needs."""


@dataclass(frozen=True, eq=False)
class Table:
    """A constant array. If `values` has two axes, each row is a struct."""

    kind: str
    values: Ints

    @classmethod
    def packed(cls, values: Ints, bits: int) -> Self:
        """Pack unsigned values of `bits` bits. Those that share a byte start at its low end."""
        if bits >= 8:
            return cls(f"uint{bits}_t", values.ravel())
        return cls("uint8_t", values.reshape(-1, 8 // bits) @ (1 << np.arange(0, 8, bits)))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def body(self) -> str:
        rows = self.values.tolist()
        if self.values.ndim == 2:
            return listing("{" + ", ".join(map(number, row)) + "}" for row in rows)
        if self.kind == "uint32_t":
            return listing(f"0x{value:08x}" for value in rows)
        return listing(map(number, rows))
