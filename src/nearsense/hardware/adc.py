"""Gaussian noise, then a clipping ADC."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import kernel


@dataclass(frozen=True, kw_only=True, eq=False)
class NoisyAdc:
    """Converters for some of a signal's channels. The arrays have one entry for each of those.

    Attributes
    ----------
    channels : ndarray
        Which rows of the signal, and of the noise, are read.
    low, span : ndarray
        The range, in the signal's units.
    levels : ndarray
        Noise rms over the range.
    """

    channels: Ints
    low: Floats
    span: Floats
    levels: Floats
    bits: Ints

    @property
    def noise_sources(self) -> int:
        return int(self.channels.max()) + 1

    def for_window(self, samples: int) -> Self:
        """Return converters for a window of just these channels, sample by sample."""
        return type(self)(
            channels=np.arange(samples * len(self.channels)),
            low=np.tile(self.low, samples),
            span=np.tile(self.span, samples),
            levels=np.tile(self.levels, samples),
            bits=np.tile(self.bits, samples),
        )

    def read(self, signals: Floats, noise: Floats) -> Floats:
        """Return the middle of the step that each noisy value falls in. NaN stays NaN.

        The noise may hold several draws for each row, one draw after another. So will the result.
        """
        return _convert(
            signals, noise, self.channels, self.low, self.span, self.levels, 2.0**self.bits
        )


@kernel
def adc_code(signal: Any, noise: Any, top_code: Any) -> Any:
    """Return the code for one value and its noise, both in steps. All three share a float type."""
    code = np.floor(signal + noise)
    zero = top_code - top_code
    code = zero if code < zero else code
    return top_code if code > top_code else code


@kernel
def _convert(
    signals: Floats,
    noise: Floats,
    channels: Ints,
    low: Floats,
    span: Floats,
    levels: Floats,
    n_codes: Floats,
) -> Floats:
    readings = np.empty((len(channels), noise.shape[1]))
    for index, channel in enumerate(channels):
        step = span[index] / n_codes[index]
        steps_per_unit = 1 / step if step > 0 else 0.0
        noise_steps = levels[index] * n_codes[index]
        top_code = n_codes[index] - 1
        bottom = low[index]
        signal = signals[channel]
        for first in range(0, noise.shape[1], len(signal)):
            draws = noise[channel, first:]
            reading = readings[index, first:]
            for row in range(len(signal)):
                steps = (signal[row] - bottom) * steps_per_unit
                code = adc_code(steps, draws[row] * noise_steps, top_code)
                reading[row] = bottom + (code + 0.5) * step
    return readings


def reading_probabilities(positions: Floats, edges: Floats, level: float) -> Floats:
    """Return `P[b, r]` that a clean value at `positions[b]` is read between `edges[r : r + 2]`.

    All three are fractions of the range. Infinite outer edges give the end bins the tails.
    """
    from scipy.special import ndtr  # slow to import, and `predict` needs none of SciPy

    z = (edges - positions[:, None]) / max(level, 1e-12)
    below = z[:, :-1]
    above = z[:, 1:]
    # Subtracting in the nearer tail keeps small probabilities exact.
    return np.where(below > 0, ndtr(-below) - ndtr(-above), ndtr(above) - ndtr(below))
