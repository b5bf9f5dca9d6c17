"""The simulated front end: Gaussian noise, then a clipping ADC."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np

from nearsense.arrays import Array, Floats, Ints
from nearsense.kernels import kernel


class FrontEnd(Protocol):
    """Turns signals of shape (channels, rows) into what a model is given.

    The noise may hold several draws for each row, one draw after another, and so will the result.
    """

    gives_measurements: ClassVar[bool]

    @property
    def noise_sources(self) -> int:
        """How many rows of standard normal `noise` it needs."""

    def read(self, signals: Floats, noise: Floats) -> Array: ...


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

    gives_measurements: ClassVar[bool] = False
    channels: Ints
    low: Floats
    span: Floats
    levels: Floats
    bits: Ints

    @property
    def noise_sources(self) -> int:
        return int(self.channels.max()) + 1

    def read(self, signals: Floats, noise: Floats) -> Floats:
        """The middle of the step that each noisy value falls in. A missing value stays NaN."""
        return _convert(
            signals, noise, self.channels, self.low, self.span, self.levels, 2.0**self.bits
        )


@kernel
def _convert(
    signals: Floats,
    noise: Floats,
    channels: Ints,
    low: Floats,
    span: Floats,
    levels: Floats,
    steps: Floats,
) -> Floats:
    readings = np.empty((len(channels), noise.shape[1]))
    for index, channel in enumerate(channels):
        step = span[index] / steps[index]
        per_unit = 1 / step if step > 0 else 0.0
        noise_steps, top, bottom = levels[index] * steps[index], steps[index] - 1, low[index]
        signal = signals[channel]
        for first in range(0, noise.shape[1], len(signal)):
            draws, reading = noise[channel, first:], readings[index, first:]
            for row in range(len(signal)):
                code = np.floor((signal[row] - bottom) * per_unit + draws[row] * noise_steps)
                code = 0.0 if code < 0 else top if code > top else code
                reading[row] = bottom + (code + 0.5) * step
    return readings


def reading_probabilities(positions: Floats, edges: Floats, level: float) -> Floats:
    """The chance `[b, r]` that a clean value at `positions[b]` is read between `edges[r : r + 2]`.

    All three are fractions of the range. Infinite outer edges give the end bins the tails.
    """
    from scipy.special import ndtr  # slow to import, and `predict` needs none of SciPy

    z = (edges - positions[:, None]) / max(level, 1e-12)
    below, above = z[:, :-1], z[:, 1:]
    # Subtracting in the nearer tail keeps small chances exact.
    return np.where(below > 0, ndtr(-below) - ndtr(-above), ndtr(above) - ndtr(below))
