"""Training ranges cut into bins, and how noise moves a reading between them."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints, gather
from nearsense.hardware.adc import NoisyAdc, reading_probabilities
from nearsense.hardware.ladder import Ladders
from nearsense.kernels import rows_per_block
from nearsense.learners.training_set import TrainingSet
from nearsense.model.scale import InputScale, channel_ranges
from nearsense.model.tables import Bins

# With fewer input steps than this in a bin, rounding to a whole step shifts the bin's edges.
FINE_STEPS_PER_BIN = 8
# In place of a span: the channel has enough steps for rounding not to matter.
FINE_SPAN = -1
UNREAD_BIN_LIKELIHOOD = 1e-9


@dataclass(frozen=True, kw_only=True, eq=False)
class Binning:
    """The ADC range of every channel, and the model's stages from a reading to a bin."""

    low: Floats
    high: Floats
    adc_bits: Ints
    bits: Ints
    scale: InputScale
    bins: Bins

    @classmethod
    def fit(cls, X: Floats, adc_bits: Ints, max_bits: int) -> Self:
        """Find the ranges of training rows. Of a wider ADC, only the top `max_bits` are used."""
        low, high = channel_ranges(X)
        scale = InputScale.fit(X, low, high)
        ends = scale.apply(np.stack([low, high], axis=1))
        bits = np.minimum(adc_bits, max_bits)
        bins = Bins.spanning(ends[:, 0], ends[:, 1], bits)
        return cls(low=low, high=high, adc_bits=adc_bits, bits=bits, scale=scale, bins=bins)

    @classmethod
    def of(cls, training: TrainingSet, ladders: Ladders, max_bits: int) -> Self:
        """Return the binning that all validation folds of these training rows share."""
        whole = training.whole
        key = ("binning", ladders.adc_bits.tobytes(), max_bits)
        return whole.cache.get(key, lambda: cls.fit(whole.X, ladders.adc_bits, max_bits))

    def clean_bins(self, training: TrainingSet) -> Ints:
        """Return `bins_of` all training rows, those outside a validation fold too."""
        return training.whole.cache.get(("bins", self), lambda: self.bins_of(training.X))

    @property
    def bin_count(self) -> int:
        return 1 << int(self.bits.max())

    @property
    def varying(self) -> Ints:
        """The channels that are not constant."""
        return np.flatnonzero(self.bins.high > self.bins.low)

    @property
    def fill(self) -> Floats:
        """The reading that stands in for a missing one."""
        return self.scale.offset + self.scale.step * self.scale.missing

    @cached_property
    def bin_of_code(self) -> Ints:
        """The bin of each ADC code, by channel. Codes that round to one whole number share one."""
        centres = (np.arange(self.bin_count) + 0.5) / (1 << self.bits)[:, None]
        return self.bins_read(self.low[:, None] + centres * (self.high - self.low)[:, None])

    def bins_of(self, X: Floats) -> Ints:
        """Return the bins, of shape (channels, rows), of noiseless readings."""
        bins = np.empty(X.shape[::-1], np.uint8)
        columns = np.arange(X.shape[1])
        size = rows_per_block(X.shape[1])
        for start in range(0, len(X), size):
            block = slice(start, start + size)
            bins[:, block] = self.bins_read(gather(X[block], columns))
        return bins

    def bins_read(self, readings: Floats) -> Ints:
        return self.bins.apply(self.scale.apply(readings))

    def adc(self, on: Ints, levels: Floats) -> NoisyAdc:
        low = self.low[on]
        return NoisyAdc(
            channels=on, low=low, span=self.high[on] - low, levels=levels, bits=self.adc_bits[on]
        )

    def likelihoods(self, channels: Ints, levels: Floats) -> Floats:
        """Return `K[i, b, r]`, the probability that channel `i` in bin `b` is read in bin `r`."""
        spans = self.bins.high[channels].astype(np.int64) - self.bins.low[channels]
        bits = self.bits[channels]
        is_coarse = spans < (FINE_STEPS_PER_BIN << bits)
        coarse_spans = np.where(is_coarse, spans, FINE_SPAN)
        parities = self.bins.low[channels] % 2
        by_channel = zip(
            bits.tolist(),
            self.adc_bits[channels].tolist(),
            coarse_spans.tolist(),
            parities.tolist(),
            levels.tolist(),
            strict=True,
        )
        size = self.bin_count
        matrices = [_likelihood(size, *arguments) for arguments in by_channel]
        return np.array(matrices).reshape(-1, size, size)


@lru_cache(maxsize=512)
def _likelihood(
    size: int, bits: int, adc_bits: int, coarse_span: int, parity: int, level: float
) -> Floats:
    count = 1 << bits
    likelihood = np.zeros((size, size))
    if coarse_span == 0 or np.isinf(level):  # constant or off: every reading says nothing
        return likelihood + 1 / size
    positions: Floats = (np.arange(count) + 0.5) / count
    edges: Floats = np.arange(count + 1) / count
    if coarse_span > 0:
        positions, edges = _coarse_grid(bits, adc_bits, coarse_span, parity, positions)
    edges[0] = -np.inf
    edges[-1] = np.inf
    likelihood[:count, :count] = reading_probabilities(positions, edges, level)
    # A bin that this ADC never produces is taken at face value: logs can come from a finer one.
    unread = np.flatnonzero(likelihood.max(axis=0) == 0)
    likelihood[unread, unread] = UNREAD_BIN_LIKELIHOOD
    return likelihood


def _coarse_grid(
    bits: int, adc_bits: int, span: int, parity: int, centres: Floats
) -> tuple[Floats, Floats]:
    """Return the bins' positions and edges, as shares of the range, for a few integer values."""
    ends = np.array([parity, parity + span])  # ties round to even, so the parity matters
    stage = Bins.spanning(ends[:1], ends[1:], np.array([bits]))
    values = np.arange(span + 1)
    bin_of_value = stage.apply((parity + values[None]).astype(np.int32))[0]
    counts = np.bincount(bin_of_value, minlength=len(centres))
    sums = np.bincount(bin_of_value, values / span, minlength=len(centres))
    positions = np.where(counts > 0, sums / np.maximum(counts, 1), centres)
    codes = 1 << adc_bits
    read = np.rint(parity + (np.arange(codes) + 0.5) * span / codes).astype(int) - parity
    edges = np.searchsorted(bin_of_value[read], np.arange(len(centres) + 1)) / codes
    return positions, np.where(edges == 0, -np.inf, np.where(edges == 1, np.inf, edges))
