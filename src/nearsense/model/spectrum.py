"""A fixed-point FFT of real samples, in Hartley's form, which needs no complex numbers."""

from functools import cache

import numpy as np

from nearsense.arrays import Ints
from nearsense.kernels import across, row_kernel
from nearsense.model.arithmetic import integer_hypot

MIN_FFT_SIZE = 16
MAX_FFT_SIZE = 1024
TWIDDLE_BITS = 9
# By Parseval's theorem, a transform of n int16 samples stays within n × 2^15. Each longer pass
# halves its results, so values stay within 2^21 and their products with a twiddle fit 31 bits.
MAX_UNSCALED_SIZE = 64
# A windowed magnitude is under 2^23.5, so this many can be added up.
MAX_SUMMED_BINS = 128


@cache
def quarter_sine(fft_size: int) -> Ints:
    """Return the twiddles: a sine from 0 to a quarter turn."""
    angles = 2 * np.pi * np.arange(fft_size // 4 + 1) / fft_size
    return np.rint(2**TWIDDLE_BITS * np.sin(angles)).astype(np.int32)


@cache
def bit_reversed(count: int) -> Ints:
    """Return the indices below a power of two, each with its bits in reverse order."""
    bits = count.bit_length() - 1
    return np.arange(count).reshape((2,) * bits).T.ravel()


def hartley_transform(blocks: Ints) -> Ints:
    """Return the transform of each column, less its mean."""
    transform = blocks[bit_reversed(len(blocks))]
    _butterflies(transform, quarter_sine(len(blocks)))
    transform[0] = 0
    return transform


def envelope(blocks: Ints) -> Ints:
    """Return half the size of each step between samples. The first one is repeated."""
    steps = np.abs(np.diff(blocks, axis=0)) >> 1
    return np.concatenate([steps[:1], steps])


@row_kernel
def band_sums(transform: Ints, bands: Ints) -> Ints:
    """Return the sum of the magnitudes from each band's first bin up to its stop.

    A Hann window is applied here, to the transform, where it takes no multiplication.
    """
    size, rows = transform.shape
    sums = np.zeros((len(bands), rows), np.int32)
    for band in range(len(bands)):
        total = sums[band]
        for k in range(bands[band, 0], bands[band, 1]):
            below, at, above = transform[k - 1], transform[k], transform[k + 1]
            mirror = size - k
            left, centre = transform[mirror - 1], transform[mirror]
            right = transform[(mirror + 1) % size]
            for row in across(rows):
                one = np.int32(2 * at[row] - below[row] - above[row])
                other = np.int32(2 * centre[row] - left[row] - right[row])
                total[row] += integer_hypot(one, other)
    return sums


@row_kernel
def _butterflies(h: Ints, sines: Ints) -> None:
    """Join transforms in pairs, in place, from single samples in bit-reversed order."""
    size = len(h)
    half = 1
    while half < size:
        scale = np.int32(2 * half > MAX_UNSCALED_SIZE)
        stride = size // (2 * half)
        for start in range(0, size, 2 * half):
            middle = start + half
            _sum_and_difference(h[start], h[middle], scale)
            if half > 1:
                _sum_and_difference(h[start + half // 2], h[middle + half // 2], scale)
            for k in range(1, half // 2):
                cosine = sines[size // 4 - k * stride]
                _rotate(h[middle + k], h[middle + half - k], cosine, sines[k * stride])
                _sum_and_difference(h[start + k], h[middle + k], scale)
                _sum_and_difference(h[middle - k], h[middle + half - k], scale)
        half *= 2


@row_kernel
def _rotate(a: Ints, b: Ints, cosine: int, sine: int) -> None:
    for row in across(len(a)):
        first = np.int32(a[row] * cosine + b[row] * sine)
        second = np.int32(a[row] * sine - b[row] * cosine)
        a[row] = first >> TWIDDLE_BITS
        b[row] = second >> TWIDDLE_BITS


@row_kernel
def _sum_and_difference(a: Ints, b: Ints, shift: np.int32) -> None:
    for row in across(len(a)):
        total = np.int32(a[row] + b[row])
        difference = np.int32(a[row] - b[row])
        a[row] = total >> shift
        b[row] = difference >> shift
