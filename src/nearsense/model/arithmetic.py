"""Integer arithmetic with no division, which the stages for windows share."""

import numpy as np

from nearsense.kernels import row_kernel

LOG_STEPS_PER_OCTAVE = 16
type Integer = int | np.int32


def mean_terms(count: int) -> tuple[int, int]:
    """Return the shift and the multiplier that stand in for dividing a sum by `count`."""
    shift = (count - 1).bit_length() - 1
    return shift, 2 ** (15 + shift) // count


@row_kernel
def integer_log(value: Integer) -> np.int64:
    """Return about 16 × log2(1 + value / 16)."""
    biased = np.int64(value) + 16
    # A double holds it exactly, so its exponent field gives its length in bits.
    shift = (np.float64(biased).view(np.int64) >> 52) - 1027
    return (biased >> shift) + 16 * shift - 16


@row_kernel
def integer_hypot(x: Integer, y: Integer) -> np.int32:
    """Return the larger size plus 3/8 of the smaller, which is the length within 7 %."""
    a = np.int32(np.abs(x))
    b = np.int32(np.abs(y))
    return np.int32(np.maximum(a, b) + (np.int32(3 * np.minimum(a, b)) >> 3))
