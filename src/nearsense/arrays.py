"""Short names for array types, and two reductions that NumPy lacks or is slow at."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def extremes(X: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value; NaN if it has none."""
    parts = [X]
    if X.flags.c_contiguous and (fold := min(4096 // X.shape[1], len(X))) > 1:
        # NumPy pays for each row, so lay many side by side. The last may count twice.
        parts = [X[: len(X) // fold * fold].reshape(-1, fold, X.shape[1]), X[None, -fold:]]

    def reduced(by: np.ufunc) -> Floats:
        return by.reduce(np.vstack([by.reduce(part) for part in parts]))

    return reduced(np.fmin), reduced(np.fmax)


def latest(is_marked: Mask) -> Ints:
    """For each place, the last marked one up to it, or else 0."""
    return np.maximum.accumulate(np.arange(len(is_marked)) * is_marked)
