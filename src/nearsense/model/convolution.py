"""Kernels whose taps are +1 or −1, and the features that pool their outputs."""

from typing import Self

import numpy as np
from pydantic import model_validator

from nearsense.arrays import Ints
from nearsense.kernels import across, row_kernel
from nearsense.model.arithmetic import integer_log
from nearsense.model.record import Int16s, Record, UInt8s, UInt16s, require

POOLINGS = ("above", "size", "max", "min")
ABOVE, SIZE, MAX, MIN = range(4)
# Taps come in groups of four: two are added, and two subtracted.
GROUP_TAPS = 4
MAX_TAPS = 8
# The generated tables hold a signal, a lag and a count in one byte each.
MAX_BYTE = 255
BYTES_PER_KERNEL = 2 * MAX_TAPS + 4
BYTES_PER_POOLING = 4


class Kernels(Record):
    """Output `t` of a kernel adds up `±signal[lag + t × stride]` over its taps, less the means.

    Attributes
    ----------
    signals, lags : ndarray of shape (kernels, 8)
    n_taps, n_outputs, strides : ndarray of shape (kernels,)
    pooled, poolings, thresholds : ndarray of shape (features,)
        For each feature: its kernel, in rising order, its place in `POOLINGS`, and for "above" the
        value that outputs must exceed to be counted.
    """

    signals: UInt8s
    lags: UInt8s
    n_taps: UInt8s
    n_outputs: UInt8s
    strides: UInt8s
    pooled: UInt16s
    poolings: UInt8s
    thresholds: Int16s

    @model_validator(mode="after")
    def _check(self) -> Self:
        count = self.n_taps.size
        require(self.signals.shape == self.lags.shape == (count, MAX_TAPS), "bad taps")
        require(self.n_taps.shape == self.n_outputs.shape == self.strides.shape, "bad kernels")
        require(self.n_taps.shape == (count,) and count > 0, "bad kernels")
        require(np.isin(self.n_taps, (GROUP_TAPS, MAX_TAPS)).all(), "a kernel has 4 or 8 taps")
        require(self.n_outputs.min() > 0 and self.strides.min() > 0, "a kernel has no outputs")
        require(self.pooled.shape == self.poolings.shape == (self.thresholds.size,), "bad poolings")
        counts = np.bincount(self.pooled, minlength=count)
        require(np.array_equal(self.pooled, np.repeat(np.arange(count), counts)), "bad poolings")
        require(counts.min() > 0 and counts.max() <= MAX_BYTE, "kernels and poolings differ")
        require(self.poolings.max() < len(POOLINGS), "there is no such pooling")
        return self

    @property
    def n_features(self) -> int:
        return len(self.pooled)

    @property
    def used_signals(self) -> list[int]:
        return np.unique(self.signals).tolist()

    @property
    def samples_needed(self) -> int:
        last_steps = (self.n_outputs.astype(int) - 1) * self.strides
        return int((self.lags.max(axis=1) + last_steps).max()) + 1

    @property
    def data_bytes(self) -> int:
        return BYTES_PER_KERNEL * len(self.n_taps) + BYTES_PER_POOLING * self.n_features

    def take(self, features: Ints) -> Self:
        """Return some of the features, in rising order, and only the kernels that they pool."""
        kept, pooled = np.unique(self.pooled[features], return_inverse=True)
        return type(self)(
            signals=self.signals[kept],
            lags=self.lags[kept],
            n_taps=self.n_taps[kept],
            n_outputs=self.n_outputs[kept],
            strides=self.strides[kept],
            pooled=pooled,
            poolings=self.poolings[features],
            thresholds=self.thresholds[features],
        )

    def outputs(self, centred: Ints, kernel: int) -> Ints:
        """Return (outputs, rows) for (signals, samples, rows), whose means are removed."""
        taps = slice(self.n_taps[kernel])
        count = int(self.n_outputs[kernel])
        stride = int(self.strides[kernel])
        return _convolve(
            centred, self.signals[kernel, taps], self.lags[kernel, taps], count, stride
        )

    def apply(self, centred: Ints) -> Ints:
        """Return (features, rows)."""
        taps = (self.signals, self.lags, self.n_taps, self.n_outputs, self.strides)
        return _pooled_features(centred, *taps, self.pooled, self.poolings, self.thresholds)


@row_kernel
def _pooled_features(
    centred: Ints,
    signals: Ints,
    lags: Ints,
    n_taps: Ints,
    n_outputs: Ints,
    strides: Ints,
    pooled: Ints,
    poolings: Ints,
    thresholds: Ints,
) -> Ints:
    features = np.zeros((len(pooled), centred.shape[2]), np.int32)
    for index in range(len(pooled)):
        k = pooled[index]
        if index == 0 or k != pooled[index - 1]:
            count = int(n_outputs[k])
            y = _convolve(centred, signals[k, : n_taps[k]], lags[k], count, int(strides[k]))
        _pool(y, poolings[index], np.int32(thresholds[index]), features[index])
    return features


@row_kernel
def _convolve(centred: Ints, signals: Ints, lags: Ints, count: int, stride: int) -> Ints:
    y = np.zeros((count, centred.shape[2]), np.int32)
    for tap in range(0, len(signals), GROUP_TAPS):
        for step in range(count):
            a = centred[signals[tap], int(lags[tap]) + step * stride]
            b = centred[signals[tap + 1], int(lags[tap + 1]) + step * stride]
            c = centred[signals[tap + 2], int(lags[tap + 2]) + step * stride]
            d = centred[signals[tap + 3], int(lags[tap + 3]) + step * stride]
            for row in across(y.shape[1]):
                y[step, row] += a[row] + b[row] - c[row] - d[row]
    return y


@row_kernel
def _pool(y: Ints, pooling: int, threshold: np.int32, out: Ints) -> None:
    if pooling == ABOVE:
        for step in range(len(y)):
            for row in across(len(out)):
                out[row] += y[step, row] > threshold
        return
    for step in range(len(y)):
        if pooling == SIZE:
            for row in across(len(out)):
                out[row] += abs(y[step, row])
        elif pooling == MAX:
            for row in across(len(out)):
                out[row] = np.maximum(out[row], y[step, row])
        else:
            for row in across(len(out)):
                out[row] = np.maximum(out[row], np.int32(-y[step, row]))
    for row in across(len(out)):
        out[row] = integer_log(out[row])
