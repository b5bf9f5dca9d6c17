"""Band-limited values of a recorded signal at any instants.

This is polyphase upsampling, as in `scipy.signal.resample_poly`, worked out only where it is read.
Each simulated chip has a clock of its own, so the instants lie on no common grid. Straight lines
between samples would damp fast content by an amount that depends on the rates. A model would
learn that.
"""

from functools import lru_cache

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import across, float_row_kernel

PHASES = 512
# These keep a tone's amplitude within 1 % up to 0.9 of the Nyquist frequency.
SINC_TAPS = 32
KAISER_BETA = 5.0


def resample(
    signals: Floats,
    channels: Ints,
    instants: Floats,
    starts: Ints,
    stops: Ints,
    average_over: float = 0.0,
    decimation: float = 1.0,
) -> Floats:
    """Return some `channels` at `instants`, with the shape (channels, instants).

    Parameters
    ----------
    signals : ndarray of shape (all channels, samples)
    instants, starts, stops : ndarray
        In samples. Each instant's recording is mirrored at its start and its stop.
    average_over : float
        The width, in samples, of a moving average before the reading. 0 is none.
    decimation : float
        Keep only what a rate this many times lower can hold.
    """
    whole = np.floor(instants).astype(np.int64)
    if not average_over and decimation == 1 and np.array_equal(whole, instants):
        places = _mirrored(whole, starts, stops)
        return np.array([signals[channel].take(places) for channel in channels], np.float64)
    taps = _polyphase_taps(average_over, decimation)
    n_taps = taps.shape[1]
    phases = np.rint((instants - whole) * PHASES).astype(np.int64)
    first_taps = whole - n_taps // 2 + 1
    is_at_edge = (first_taps < starts) | (first_taps + n_taps > stops)
    inner = np.flatnonzero(~is_at_edge)
    edge = np.flatnonzero(is_at_edge)
    edge_places = _mirrored(
        first_taps[edge, None] + np.arange(n_taps), starts[edge, None], stops[edge, None]
    ).ravel()
    inner_filter = (first_taps[inner], phases[inner], taps)
    edge_filter = (np.arange(len(edge)) * n_taps, phases[edge], taps)
    values = np.empty((len(channels), len(instants)))
    for row, channel in zip(values, channels, strict=True):
        row[inner] = _filter(signals[channel], *inner_filter)
        row[edge] = _filter(signals[channel].take(edge_places), *edge_filter)
    return values


def _mirrored(places: Ints, starts: Ints, stops: Ints) -> Ints:
    places = np.maximum(places, 2 * starts - places)
    places = np.minimum(places, 2 * (stops - 1) - places)
    return np.maximum(places, starts)


@lru_cache(maxsize=32)
def _polyphase_taps(average_over: float, decimation: float) -> Floats:
    """Return one row of taps for each fraction of a sample, from 0 to 1."""
    n_sinc_taps = 2 * int(np.ceil(SINC_TAPS * decimation / 2))
    n_taps = n_sinc_taps + 2 * int(np.ceil(average_over / 2))
    half = n_sinc_taps * PHASES // 2
    response = np.sinc(np.arange(-half, half + 1) / (PHASES * decimation))
    response *= np.kaiser(2 * half + 1, KAISER_BETA)
    reach = round(average_over * PHASES / 2)
    padding = n_taps * PHASES // 2 - half + reach
    sums = np.cumsum(np.pad(response, (padding + 1, padding)))
    response = sums[2 * reach + 1 :] - sums[: -2 * reach - 1]
    places = PHASES * np.arange(1, n_taps + 1) - np.arange(PHASES + 1)[:, None]
    taps = response[places]
    return taps / taps.sum(axis=1, keepdims=True)


@float_row_kernel
def _filter(signal: Floats, first_taps: Ints, phases: Ints, taps: Floats) -> Floats:
    values = np.empty(len(first_taps))
    for row in across(len(values)):
        first = np.uint64(first_taps[row])
        phase = np.uint64(phases[row])
        total = 0.0
        for tap in range(taps.shape[1]):
            total = total + taps[phase, tap] * signal[first + np.uint64(tap)]
        values[row] = total
    return values
