"""Short names for array types, and a few operations that NumPy lacks or is slow at."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearsense.kernels import across, row_kernel

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def extremes(X: Floats) -> tuple[Floats, Floats]:
    """Return each column's minimum and maximum; NaN if it has no value."""
    parts = [X]
    side_by_side = min(4096 // X.shape[1], len(X))
    if X.flags.c_contiguous and side_by_side > 1:
        # NumPy pays for each row, so lay many side by side. The last may count twice.
        n_rows = len(X) // side_by_side * side_by_side
        parts = [X[:n_rows].reshape(-1, side_by_side, X.shape[1]), X[None, -side_by_side:]]

    def reduced(by: np.ufunc) -> Floats:
        return by.reduce(np.vstack([by.reduce(part) for part in parts]))

    return reduced(np.fmin), reduced(np.fmax)


def latest(is_marked: Mask) -> Ints:
    """Return, for each place, the last marked one up to it, or else 0."""
    return np.maximum.accumulate(np.arange(len(is_marked)) * is_marked)


def repeated_ranges(counts: Ints) -> tuple[Ints, Ints]:
    """Return each `i` with each `j` in `range(counts[i])`, as two arrays."""
    outer = np.repeat(np.arange(len(counts)), counts)
    return outer, np.arange(len(outer)) - (np.cumsum(counts) - counts)[outer]


@row_kernel
def gather(X: Floats, columns: Ints) -> Floats:
    """Return some columns in double precision, turned to the shape (columns, rows)."""
    block = np.empty((len(columns), len(X)))
    for index in range(len(columns)):
        column = np.uint64(columns[index])
        for row in across(len(X)):
            block[index, row] = X[row, column]
    return block
