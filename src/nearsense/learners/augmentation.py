"""Copies of windows that are warped, shifted and scaled, as a second try at a gesture would be."""

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import float_kernel
from nearsense.model.record import INT16

# Standard deviations. Those of time are shares of the window, and a wave has 1, 2 or 3 half turns.
SHIFT = 0.05
STRETCH = 0.08
WAVES = (0.035, 0.018, 0.009)
GAIN = 0.1
GAIN_OF_ONE_INPUT = 0.05


def warped(values: Ints, n_samples: int, rng: np.random.Generator) -> Ints:
    """Return a copy of each window. `values` has the shape (samples × inputs, windows)."""
    windows = values.reshape(n_samples, -1, values.shape[1])
    _, width, count = windows.shape
    times = np.linspace(0, 1, n_samples)
    moves = [np.full(n_samples, SHIFT), STRETCH * (times - 0.5)]
    moves += [size * np.sin(np.pi * turns * times) for turns, size in enumerate(WAVES, 1)]
    moved = times[:, None] + np.transpose(moves) @ rng.standard_normal((len(moves), count))
    log_gains = rng.normal(0, GAIN, count) + rng.normal(0, GAIN_OF_ONE_INPUT, (width, count))
    places = moved.clip(0, 1) * (n_samples - 1)
    copies = _interpolated(windows, places, windows.mean(axis=0), np.exp(log_gains))
    return copies.clip(INT16.min, INT16.max).reshape(values.shape)


@float_kernel
def _interpolated(windows: Ints, places: Floats, means: Floats, gains: Floats) -> Ints:
    """Read each window at its places, and scale it about its mean, which holds gravity."""
    copies = np.empty_like(windows)
    n_samples, width, count = windows.shape
    for sample in range(n_samples):
        for row in range(count):
            before = min(int(places[sample, row]), n_samples - 2)
            share = places[sample, row] - before
            for index in range(width):
                first = windows[before, index, row]
                value = first + share * (windows[before + 1, index, row] - first)
                deviation = gains[index, row] * (value - means[index, row])
                copies[sample, index, row] = np.rint(means[index, row] + deviation)
    return copies
