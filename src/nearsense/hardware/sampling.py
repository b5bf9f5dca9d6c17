"""A front end that samples a window of a recording at its own rate."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.dataset import Windowing
from nearsense.hardware.front_end import NoisyAdc
from nearsense.kernels import across, row_kernel

RATE_TOLERANCE = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class Resampler:
    """Takes `samples` of some `channels` from the start of each window.

    A channel is read at its own instants, between the recorded samples. One that `is_filtered`
    averages over a sampling period, which cuts off near half the rate.
    """

    windowing: Windowing
    channels: Ints
    is_filtered: Mask
    rate_hz: float
    samples: int

    def __call__(self, windows: Floats) -> Floats:
        """From (recorded samples × all channels, rows) to (samples × channels, rows)."""
        width, kinds = len(self.windowing.channels), self.is_filtered.astype(np.int64)
        return _resample(windows, width, self.channels, kinds, *self._taps)

    @cached_property
    def _taps(self) -> tuple[Ints, Floats]:
        period = self.windowing.rate_hz / self.rate_hz
        period = 1.0 if abs(period - 1) <= RATE_TOLERANCE else period
        last = self.windowing.samples - 1
        instants = np.minimum(np.arange(self.samples) * period, last)[:, None]
        reach = int(period / 2) + 1
        places = np.floor(instants).astype(np.int64) + np.arange(-reach, reach + 2)
        distances = np.abs(places - instants)
        weights = np.clip([1 - distances, (max(period, 1) + 1) / 2 - distances], 0, 1)
        weights *= (places >= 0) & (places <= last)
        return np.clip(places, 0, last), weights / weights.sum(axis=2, keepdims=True)


@dataclass(frozen=True, eq=False)
class Sampled:
    """`adc` has one converter for each of the resampler's channels."""

    gives_measurements: ClassVar[bool] = False
    resampler: Resampler
    adc: NoisyAdc

    @property
    def noise_sources(self) -> int:
        return self.resampler.samples * len(self.adc.channels)

    def read(self, signals: Floats, noise: Floats) -> Floats:
        return self._every_sample.read(self.resampler(signals), noise)

    @cached_property
    def _every_sample(self) -> NoisyAdc:
        names, samples = ("low", "span", "levels", "bits"), self.resampler.samples
        tiled = {name: np.tile(getattr(self.adc, name), samples) for name in names}
        return NoisyAdc(channels=np.arange(self.noise_sources), **tiled)


@row_kernel
def _resample(
    windows: Floats, width: int, channels: Ints, kinds: Ints, places: Ints, weights: Floats
) -> Floats:
    taken = np.zeros((len(places) * len(channels), windows.shape[1]))
    for sample in range(len(places)):
        for index, channel in enumerate(channels):
            total = taken[sample * len(channels) + index]
            for tap in range(places.shape[1]):
                weight = weights[kinds[index], sample, tap]
                source = windows[places[sample, tap] * width + channel]
                for row in across(len(total) if weight > 0 else 0):
                    total[row] += weight * source[row]
    return taken
