"""Projecting training signals, in one pass that also finds their ranges."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats
from nearsense.errors import InputError
from nearsense.kernels import kernel
from nearsense.learners.training_set import TrainingSet
from nearsense.model.record import INT16
from nearsense.model.scale import InputScale, power_of_two_step
from nearsense.threads import map_blocks

log = logging.getLogger("nearsense")

ROWS_FOR_MOMENTS = 1000
MAX_SPAN_IN_DEVIATIONS = 5000
CELLS_PER_BLOCK = 2**17


@dataclass(frozen=True, kw_only=True, eq=False)
class Signals:
    """What training signals are like, channel by channel. A missing sample takes the `mean`."""

    mean: Floats
    variances: Floats
    low: Floats
    high: Floats
    is_whole: bool

    @classmethod
    def project(cls, X: Floats, matrix: Floats | None) -> tuple[Self, Floats]:
        """Also gives `(X − mean) @ matrix.T`, or without a matrix `X − mean`, in float32."""
        mean, variances = _moments(X, -(-len(X) // ROWS_FOR_MOMENTS))
        for channel in np.flatnonzero(np.isnan(mean)):  # missing in all the rows sampled
            present = X[~np.isnan(X[:, channel]), channel]
            mean[channel] = present.mean() if len(present) else 0
        projected = np.empty((len(X), X.shape[1] if matrix is None else len(matrix)), np.float32)
        size = min(max(CELLS_PER_BLOCK // X.shape[1], 128), len(X))
        columns = None if matrix is None else matrix.T.astype(np.float32, order="C")

        @np.errstate(invalid="ignore", over="ignore")
        def project_block(block: slice) -> Floats:
            low = mean.copy()
            high = mean.copy()
            fraction = np.zeros_like(mean)
            out = projected[block]
            centred = out if columns is None else np.empty((len(out), X.shape[1]), np.float32)
            _centre(X, block.start, mean, centred, low, high, fraction)
            if columns is not None:
                np.matmul(centred, columns, out=out)
            return np.array([-low, high, fraction])

        below, high, fraction = np.max(map_blocks(project_block, len(X), size), axis=0)
        low = -below
        if not max(-low.min(), high.max()) < 1e15:
            raise InputError("X holds infinity, or values above 1e15. Correct or rescale them.")
        is_whole = not fraction.any() and low.min() >= INT16.min and high.max() <= INT16.max
        signals = cls(mean=mean, variances=variances, low=low, high=high, is_whole=bool(is_whole))
        return signals, projected

    @classmethod
    def of(cls, training: TrainingSet) -> Self:
        no_projection = np.zeros((1, training.X.shape[1]))
        return training.cache.get("signals", lambda: cls.project(training.X, no_projection)[0])

    def warn_of_wide_channel(self, channels: Sequence[str]) -> None:
        """Name any channel so wide that the others are lost in the rounding of a sum with it."""
        spans = self.high - self.low
        deviations = np.sqrt(self.variances[self.variances > 0])
        if len(deviations) and spans.max() > MAX_SPAN_IN_DEVIATIONS * np.median(deviations):
            log.warning(
                "Channel %r spans thousands of times more than the others, which a compressive "
                "sensor's sums then lose. Rescale it, empty any wild cells, or leave it out.",
                channels[int(spans.argmax()) % len(channels)],
            )

    def scale(self, channels: int) -> InputScale:
        """One step for all, as a sensor adds them up as they are. A window repeats its channels."""
        low, high = (
            self.low.reshape(-1, channels).min(axis=0),
            self.high.reshape(-1, channels).max(axis=0),
        )
        mean, widest = self.mean.reshape(-1, channels).mean(axis=0), float((high - low).max())
        is_near_zero = self.is_whole or max(-low.min(), high.max()) <= 2 * widest
        offset = np.zeros_like(mean) if is_near_zero else mean
        # Half the range is left for later signals that are larger.
        reach = 2 * max((offset - low).max(), (high - offset).max())
        step = np.full_like(offset, 1 if self.is_whole else power_of_two_step(np.array(reach)))
        return InputScale(offset=offset, step=step, missing=np.rint((mean - offset) / step))


@kernel
def _moments(X: Floats, stride: int) -> tuple[Floats, Floats]:
    channels = X.shape[1]
    counts, mean, squares = np.zeros(channels), np.zeros(channels), np.zeros(channels)
    for row in range(0, len(X), stride):
        for channel in range(channels):
            value = X[row, channel]
            counts[channel] += value == value
            mean[channel] += value if value == value else 0.0
    for channel in range(channels):
        mean[channel] /= counts[channel]
    for row in range(0, len(X), stride):
        for channel in range(channels):
            value = X[row, channel] - mean[channel]
            squares[channel] += value * value / counts[channel] if value == value else 0.0
    return mean, squares


@kernel
def _centre(
    X: Floats, start: int, mean: Floats, out: Floats, low: Floats, high: Floats, fraction: Floats
) -> None:
    for row in range(len(out)):
        signal, centred = X[start + row], out[row]
        for channel in range(len(mean)):
            value = np.float64(signal[channel])
            low[channel] = value if value < low[channel] else low[channel]
            high[channel] = value if value > high[channel] else high[channel]
            fraction[channel] = 1.0 if abs(value - np.rint(value)) > 0 else fraction[channel]
            centred[channel] = value - mean[channel] if value == value else 0.0
