"""Projecting training signals, in one pass that also finds their ranges."""

import logging
import math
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
MIN_BLOCK_ROWS = 128
MAX_MAGNITUDE = 1e15


@dataclass(frozen=True, kw_only=True, eq=False)
class Signals:
    """Statistics of the training signals, by channel. A missing sample takes the `mean`."""

    mean: Floats
    variances: Floats
    low: Floats
    high: Floats
    is_whole: bool

    @classmethod
    def project(cls, X: Floats, matrix: Floats | None) -> tuple[Self, Floats]:
        """Return the statistics of `X`, and `(X − mean) @ matrix.T` in float32.

        Without a matrix, the second result is `X − mean`.
        """
        stride = math.ceil(len(X) / ROWS_FOR_MOMENTS)
        mean, variances = _moments(X, stride)
        for channel in np.flatnonzero(np.isnan(mean)):  # missing in all the rows sampled
            present = X[~np.isnan(X[:, channel]), channel]
            mean[channel] = present.mean() if len(present) else 0
        projected = np.empty((len(X), X.shape[1] if matrix is None else len(matrix)), np.float32)
        size = min(max(CELLS_PER_BLOCK // X.shape[1], MIN_BLOCK_ROWS), len(X))
        columns = None if matrix is None else matrix.T.astype(np.float32, order="C")

        @np.errstate(invalid="ignore", over="ignore")
        def project_block(block: slice) -> Floats:
            low = mean.copy()
            high = mean.copy()
            has_fraction = np.zeros_like(mean)
            out = projected[block]
            centred = out if columns is None else np.empty((len(out), X.shape[1]), np.float32)
            _centre(X, block.start, mean, centred, low, high, has_fraction)
            if columns is not None:
                np.matmul(centred, columns, out=out)
            # With `low` negated, one maximum combines the blocks.
            return np.array([-low, high, has_fraction])

        negated_low, high, has_fraction = np.max(map_blocks(project_block, len(X), size), axis=0)
        low = -negated_low
        if not max(-low.min(), high.max()) < MAX_MAGNITUDE:
            raise InputError("X holds infinity, or values above 1e15. Correct or rescale them.")
        is_whole = not has_fraction.any() and low.min() >= INT16.min and high.max() <= INT16.max
        signals = cls(mean=mean, variances=variances, low=low, high=high, is_whole=bool(is_whole))
        return signals, projected

    @classmethod
    def of(cls, training: TrainingSet) -> Self:
        no_projection = np.zeros((1, training.X.shape[1]))
        return training.cache.get("signals", lambda: cls.project(training.X, no_projection)[0])

    def warn_of_wide_channel(self, channels: Sequence[str]) -> None:
        """Warn of a channel so wide that the others are lost in the rounding of a sum with it."""
        spans = self.high - self.low
        deviations = np.sqrt(self.variances[self.variances > 0])
        if len(deviations) and spans.max() > MAX_SPAN_IN_DEVIATIONS * np.median(deviations):
            log.warning(
                "Channel %r spans thousands of times more than the others, which a compressive "
                "sensor's sums then lose. Rescale it, empty any wild cells, or leave it out.",
                channels[int(spans.argmax()) % len(channels)],
            )

    def scale(self, channels: int) -> InputScale:
        """Return a scale with one step for all channels, since the sensor sums them unscaled.

        The samples of a window share their channel's scale.
        """
        low = self.low.reshape(-1, channels).min(axis=0)
        high = self.high.reshape(-1, channels).max(axis=0)
        mean = self.mean.reshape(-1, channels).mean(axis=0)
        widest = float((high - low).max())
        is_near_zero = self.is_whole or max(-low.min(), high.max()) <= 2 * widest
        offset = np.zeros_like(mean) if is_near_zero else mean
        # Half the range is left for later signals that are larger.
        max_magnitude = 2 * max((offset - low).max(), (high - offset).max())
        step = np.full_like(
            offset, 1 if self.is_whole else power_of_two_step(np.array(max_magnitude))
        )
        return InputScale(offset=offset, step=step, missing=np.rint((mean - offset) / step))


@kernel
def _moments(X: Floats, stride: int) -> tuple[Floats, Floats]:
    """Return each channel's mean and variance over every `stride`-th row, ignoring NaN."""
    channels = X.shape[1]
    counts = np.zeros(channels)
    mean = np.zeros(channels)
    variances = np.zeros(channels)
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
            variances[channel] += value * value / counts[channel] if value == value else 0.0
    return mean, variances


@kernel
def _centre(
    X: Floats,
    start: int,
    mean: Floats,
    out: Floats,
    low: Floats,
    high: Floats,
    has_fraction: Floats,
) -> None:
    """Write centred rows to `out`, widen `low` and `high`, and flag non-integer channels."""
    for row in range(len(out)):
        signal = X[start + row]
        centred = out[row]
        for channel in range(len(mean)):
            value = np.float64(signal[channel])
            low[channel] = value if value < low[channel] else low[channel]
            high[channel] = value if value > high[channel] else high[channel]
            has_fraction[channel] = (
                1.0 if abs(value - np.rint(value)) > 0 else has_fraction[channel]
            )
            centred[channel] = value - mean[channel] if value == value else 0.0
