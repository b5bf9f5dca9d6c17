"""Sensing matrices. docs/sensing.md specifies the generated ones bit by bit."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, TypeGuard, get_args

import numpy as np
from numpy.typing import ArrayLike

from nearsense.arrays import Floats, Ints
from nearsense.data.limits import MAX_MATRIX_ENTRIES
from nearsense.errors import InputError, check_choice
from nearsense.kernels import kernel

Generated = Literal["lfsr", "cellular", "sparse"]
GENERATED: tuple[str, ...] = get_args(Generated)
RANDOM = ("gaussian", "rademacher", *GENERATED)
LEARNED = "learned"
LFSR_TAPS = 0x80200003  # x^32 + x^22 + x^2 + x + 1
MIN_CELLS = 64
GENERATIONS_PER_SAMPLE = 5
SPARSE_BANDS = 3
# A row of weights this heavy cannot overflow 32 bits on any int16 signal.
ROW_WEIGHT = 2**16 - 1
MAX_ENTRY = 2**15 - 1
MAX_MEASUREMENTS = 4096
# A sparse entry takes this many bits of the LFSR for its row, and one more for its sign.
ROW_CHOICE_BITS = 16
FIBONACCI_HASH = 0x9E3779B1  # 2^32 over the golden ratio
MatrixSource = ArrayLike | os.PathLike[str]
"""The name of a kind of matrix, a matrix, or the path of its file."""


@dataclass(frozen=True, eq=False)
class Sensing:
    """A matrix of shape (measurements, channels). A generated one has its LFSR's first `state`."""

    kind: str
    matrix: Floats
    state: int | None = None

    @classmethod
    def of(cls, sensing: MatrixSource, measurements: int, channels: int, seed: int) -> Self:
        """Draw a matrix of a named kind, or take the user's own."""
        if is_kind(sensing):
            return cls.draw(sensing, measurements, channels, seed)
        return cls.from_matrix(sensing, channels)

    @classmethod
    def draw(cls, kind: str, measurements: int, channels: int, seed: int) -> Self:
        """Draw a matrix of a named kind. One that is yet to be learned holds ones."""
        kind = kind.lower()
        check_choice("sensing matrix", kind, (LEARNED, *RANDOM))
        check_shape(measurements, channels)
        shape = (measurements, channels)
        if kind == LEARNED:
            return cls(kind, np.ones(shape))
        if kind in GENERATED:
            state = first_state(seed)
            return cls(kind, generate(kind, state, *shape).astype(np.float64), state)
        rng = np.random.default_rng(seed)
        if kind == "gaussian":
            matrix = rng.standard_normal(shape)
            unit = quantization_step(matrix)
            return cls(kind, np.rint(matrix / unit) * unit)
        return cls(kind, 2.0 * rng.integers(2, size=shape, dtype=np.int8) - 1)

    @classmethod
    def from_matrix(cls, matrix: MatrixSource, channels: int, names: Sequence[str] = ()) -> Self:
        """Take the user's array, or `.npy` or text file, with one row a measurement."""
        source = "The sensing matrix"
        try:
            if isinstance(matrix, str | os.PathLike):
                from nearsense.io.matrix import read_matrix

                source = f"{matrix}: the sensing matrix"
                matrix = read_matrix(Path(matrix), names)
            if np.iscomplexobj(matrix):
                raise TypeError("it is complex")
            array = np.array(matrix, np.float64, order="C")
        except InputError:
            raise
        except (TypeError, ValueError, EOFError) as error:
            raise InputError(f"{source} must hold numbers only: {error}.") from None
        if array.ndim != 2 or array.shape[1] != channels:
            raise InputError(
                f"{source} has shape {array.shape}. "
                f"Give one row a measurement, and one column for each of the {channels} channels."
            )
        check_shape(*array.shape)
        if not np.isfinite(array).all():
            row, column = np.argwhere(~np.isfinite(array))[0] + 1
            raise InputError(f"{source} lacks a number in row {row}, column {column}. Fill it in.")
        if not array.any():
            raise InputError(f"{source} has only zeros. Correct it.")
        return cls("own", array)

    @classmethod
    def for_counts(
        cls, sensing: MatrixSource, counts: Sequence[int], names: Sequence[str], seed: int
    ) -> list[Self]:
        """Return a matrix for each count: drawn, or the first rows of the user's matrix."""
        if is_kind(sensing):
            return [cls.draw(sensing, count, len(names), seed) for count in counts]
        matrix = cls.from_matrix(sensing, len(names), names).matrix
        if not all(1 <= count <= len(matrix) for count in counts):
            raise InputError(
                f"Your sensing matrix has {len(matrix)} rows. Ask for 1 to that many measurements."
            )
        return [cls.from_matrix(matrix[:count], len(names)) for count in counts or [len(matrix)]]


def quantization_step(matrix: Floats) -> float:
    """Return the step to which a matrix's entries are rounded, to store them as integers."""
    magnitudes = np.abs(matrix)
    max_entry = float(magnitudes.max())
    max_row_sum = float(magnitudes.sum(axis=1).max())
    if np.all((magnitudes == max_entry) | (magnitudes == 0)) and max_entry % 1:  # such as ±1/√M
        return max_entry
    if not np.any(magnitudes % 1) and max_entry <= MAX_ENTRY and max_row_sum <= ROW_WEIGHT:
        return 1.0
    rounding_allowance = magnitudes.shape[1] / 2
    min_step = max(max_entry / MAX_ENTRY, max_row_sum / (ROW_WEIGHT - rounding_allowance))
    return float(2 ** np.ceil(np.log2(min_step)))


def is_kind(sensing: object) -> TypeGuard[str]:
    """Whether `sensing` names a kind of matrix, and is not a matrix or its file."""
    return isinstance(sensing, str) and "." not in sensing


def check_shape(measurements: int, channels: int) -> None:
    limit = min(MAX_MEASUREMENTS, MAX_MATRIX_ENTRIES // channels)
    if not 1 <= measurements <= limit:
        raise InputError(f"Cannot take {measurements:,} measurements. Ask for 1 to {limit:,}.")


def flipped(matrix: Floats, share: float, rng: np.random.Generator) -> Floats:
    """Return the matrix with each entry's sign flipped with probability `share`."""
    return np.where(rng.random(matrix.shape, np.float32) < share, -matrix, matrix)


def first_state(seed: int) -> int:
    """Spread a small seed over the register, which would otherwise start with a long run."""
    return (seed + 1) * FIBONACCI_HASH % 2**32 or 1


def generate(kind: str, state: int, measurements: int, channels: int) -> Ints:
    """Return a −1/0/+1 matrix, made one column at a time as the samples arrive."""
    if kind == "lfsr":
        columns = _lfsr_bits(state, channels * measurements).reshape(channels, measurements)
        return np.ascontiguousarray(2 * columns.T - 1)
    if kind == "cellular":
        cells = _lfsr_bits(state, max(measurements, MIN_CELLS))
        return np.ascontiguousarray(2 * _rule_30(cells, channels)[:, :measurements].T - 1)
    bands = min(SPARSE_BANDS, measurements)
    bits_per_entry = ROW_CHOICE_BITS + 1
    bits = _lfsr_bits(state, channels * bands * bits_per_entry).reshape(channels, bands, -1)
    edges = np.arange(bands + 1) * measurements // bands
    choices = bits[:, :, :ROW_CHOICE_BITS] @ (1 << np.arange(ROW_CHOICE_BITS))
    rows = edges[:-1] + (choices * np.diff(edges) >> ROW_CHOICE_BITS)
    matrix = np.zeros((measurements, channels), np.int8)
    matrix[rows, np.arange(channels)[:, None]] = 2 * bits[:, :, ROW_CHOICE_BITS] - 1
    return matrix


@kernel
def _lfsr_bits(state: int, count: int) -> Ints:
    bits = np.empty(count, np.int8)
    for index in range(count):
        bits[index] = state & 1
        state = (state >> 1) ^ (LFSR_TAPS * (state & 1))
    return bits


@kernel
def _rule_30(cells: Ints, samples: int) -> Ints:
    history = np.empty((samples, len(cells)), np.int8)
    for sample in range(samples):
        # One generation copies half of each cell's value from its neighbour; five hide that.
        for _ in range(GENERATIONS_PER_SAMPLE):
            first = cells[0]
            left = cells[-1]
            for index in range(len(cells)):
                centre = cells[index]
                right = cells[index + 1] if index + 1 < len(cells) else first
                cells[index] = left ^ (centre | right)
                left = centre
        for index in range(len(cells)):
            history[sample, index] = cells[index]
    return history
