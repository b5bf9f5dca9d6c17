"""Seeded standard normal noise."""

from enum import IntEnum
from functools import cache

import numpy as np

from nearsense.arrays import Floats

type Seed = tuple[int, ...]


class Purpose(IntEnum):
    """Independent uses of one seed, so that no figure comes from the noise that was searched on."""

    SEARCH = 0
    VALIDATION = 1
    TEST = 2
    TRAINING = 3
    SECOND_READING = 4


def draw_noise(shape: tuple[int, int], seed: Seed) -> Floats:
    """Return noise of shape (sources, rows). A shape with more sources starts with the same."""
    count = shape[0] * shape[1]
    if not count:
        return np.empty(shape, np.float32)
    draws = np.random.SFC64(seed).random_raw(-(-count // 4)).view(np.uint16)[:count]
    return _normal_quantiles().take(draws, mode="wrap").reshape(shape)


@cache
def _normal_quantiles() -> Floats:
    """Picking one is five times quicker than a normal draw. They reach 4.3 deviations."""
    from scipy.special import ndtri

    return ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)
