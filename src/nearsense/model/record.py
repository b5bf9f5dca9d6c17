"""Frozen records whose arrays are saved in JSON, and what every stage must offer."""

import base64
from abc import abstractmethod
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from nearsense.arrays import Array, Ints

INT16 = np.iinfo(np.int16)
INT32 = np.iinfo(np.int32)


def _stored(dtype: type[np.generic]) -> PlainValidator:
    little_endian = np.dtype(dtype).newbyteorder("<")

    def validate(value: object) -> Array:
        if isinstance(value, dict):
            try:
                if value["dtype"] != little_endian.name:
                    raise ValueError(f"must be {little_endian.name}")
                content = base64.b64decode(value["base64"], validate=True)
                value = np.frombuffer(content, little_endian).reshape(value["shape"])
            except (KeyError, TypeError) as error:
                raise ValueError("must have a dtype, a shape and base64 content") from error
        if not isinstance(value, np.ndarray):
            raise ValueError("must be an array")
        array = value.astype(dtype, order="C")
        if value.dtype != array.dtype and not np.array_equal(array, value):
            raise ValueError(f"does not fit {little_endian.name}")
        array.flags.writeable = False
        return array

    return PlainValidator(validate)


@PlainSerializer
def _saved(array: Array) -> dict[str, object]:
    content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {
        "dtype": array.dtype.name,
        "shape": array.shape,
        "base64": base64.b64encode(content).decode(),
    }


UInt8s = Annotated[Array, _stored(np.uint8), _saved]
Int16s = Annotated[Array, _stored(np.int16), _saved]
UInt16s = Annotated[Array, _stored(np.uint16), _saved]
Int32s = Annotated[Array, _stored(np.int32), _saved]
UInt32s = Annotated[Array, _stored(np.uint32), _saved]
Float64s = Annotated[Array, _stored(np.float64), _saved]
Index = Annotated[int, Field(ge=0)]
Bounds = tuple[Ints, Ints]
"""The minimum and the maximum value that each input or output can take."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.model_dump() == other.model_dump()

    def replacing(self, **changes: object) -> Self:
        """Return a copy with some fields changed, which is checked again."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**fields | changes)


class Stage(Record):
    """One step from int32 values of shape (inputs, rows) to those of shape (outputs, rows)."""

    @abstractmethod
    def apply(self, values: Ints) -> Ints: ...

    @abstractmethod
    def bounds(self, inputs: Bounds) -> Bounds:
        """Bound the outputs. Raises ValueError if such inputs could overflow or miss a table."""

    @property
    @abstractmethod
    def operations(self) -> int:
        """Additions and multiply-accumulates for one row, at most."""

    @property
    def coefficients(self) -> Ints:
        """The weights or table entries that training chose, biases and ranges aside."""
        return np.empty(0, np.int32)

    @property
    def ram_bytes(self) -> int:
        """What its generated code keeps in RAM, inputs that it needs stored included."""
        return 0

    @property
    @abstractmethod
    def data_bytes(self) -> int:
        """The size of its constants, as its generated code stores them."""


def bits_needed(array: Ints) -> int:
    low, high = int(array.min()), int(array.max())
    if low >= 0:
        return high.bit_length()
    return max(high, -low - 1).bit_length() + 1


def stored_bits(array: Ints) -> int:
    """Return the narrowest of 2, 4, 8 and 16 bits that holds the entries, offset to be unsigned."""
    needed = (max(int(array.max()), 0) - min(int(array.min()), 0)).bit_length()
    return next(bits for bits in (2, 4, 8, 16) if bits >= needed)


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_indices(inputs: Bounds, count: int, size: int) -> None:
    low, high = inputs
    require(len(low) == count, f"a stage with {count} inputs is given {len(low)}")
    require(low.min() >= 0 and high.max() < size, "an input can fall outside its table")
