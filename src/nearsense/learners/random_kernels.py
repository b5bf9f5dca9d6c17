"""Kernels drawn at random, as in ROCKET, with thresholds from the training data."""

from collections.abc import Sequence

import numpy as np

from nearsense.arrays import Ints
from nearsense.model.convolution import ABOVE, GROUP_TAPS, MAX_TAPS, POOLINGS, Kernels
from nearsense.model.record import INT16

MIN_KERNEL_SAMPLES = 6
MIN_SPAN = 3
MAX_SPAN_SHARE = 0.6
# The shares of kernels that have 8 taps, that mix signals, and that slide over only a part.
LONG_SHARE = 0.7
MIXING_SHARE = 0.5
LOCAL_SHARE = 0.15
# Longer signals get a stride, as neighbouring outputs tell much the same.
MAX_OUTPUTS = 40
QUANTILE_RANGE = (0.05, 0.95)


def random_kernels(
    count: int, n_samples: int, groups: Sequence[Sequence[int]], rng: np.random.Generator
) -> Kernels:
    """Return kernels whose spans are log-uniform. Each reads the signals of one of the `groups`."""
    n_taps = np.where(rng.random(count) < LONG_SHARE, MAX_TAPS, GROUP_TAPS)
    max_span = MAX_SPAN_SHARE * n_samples + 1
    spans = (MIN_SPAN * (max_span / MIN_SPAN) ** rng.random(count)).astype(int)
    lags = rng.integers(spans[:, None], size=(count, MAX_TAPS))
    signals = np.empty_like(lags)
    for kernel in range(count):
        group = groups[int(rng.integers(len(groups)))]
        is_mixing = rng.random() < MIXING_SHARE
        signals[kernel] = rng.choice(group, MAX_TAPS if is_mixing else 1)
    for taps in (lags, signals):  # unused taps repeat the first ones
        taps[n_taps == GROUP_TAPS, GROUP_TAPS:] = taps[n_taps == GROUP_TAPS, :GROUP_TAPS]
    lags -= lags.min(axis=1, keepdims=True)

    n_places = n_samples - lags.max(axis=1)
    shares = np.where(rng.random(count) < LOCAL_SHARE, rng.uniform(0.25, 0.6, count), 1)
    n_covered = np.ceil(shares * n_places).astype(int)
    lags += rng.integers(n_places - n_covered + 1)[:, None]
    strides = -(-n_covered // MAX_OUTPUTS)
    return Kernels(
        signals=signals,
        lags=lags,
        n_taps=n_taps,
        n_outputs=-(-n_covered // strides),
        strides=strides,
        pooled=np.repeat(np.arange(count), len(POOLINGS)),
        poolings=np.tile(np.arange(len(POOLINGS)), count),
        thresholds=np.zeros(count * len(POOLINGS)),
    )


def with_thresholds(kernels: Kernels, centred: Ints, rng: np.random.Generator) -> Kernels:
    """Set each threshold to a random quantile of its kernel's outputs on some windows."""
    thresholds = np.zeros(kernels.n_features, np.int64)
    for feature in np.flatnonzero(kernels.poolings == ABOVE):
        outputs = kernels.outputs(centred, kernels.pooled[feature]).ravel()
        place = int(rng.uniform(*QUANTILE_RANGE) * len(outputs))
        thresholds[feature] = np.partition(outputs, place)[place]
    return kernels.replacing(thresholds=thresholds.clip(INT16.min, INT16.max))
