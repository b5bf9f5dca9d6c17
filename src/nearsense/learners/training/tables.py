"""Noisy converters, each with a trainable look-up table behind it."""

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.hardware.adc import adc_code
from nearsense.kernels import float_kernel, kernel
from nearsense.learners.training.batches import Examples
from nearsense.learners.training.descent import Pool
from nearsense.learners.training.weights import Weights

SAMPLE_ROWS = 2000
# Fewer rows than this would be learned by heart with the larger number of knots.
ROWS_FOR_MORE_KNOTS = 2000
FEW_KNOTS, MORE_KNOTS = 5, 17


class NoisyTables:
    """Each channel's bin picks a row of `features`, or else of class scores, which are summed.

    A table is piecewise linear in the bin, with its knots closer where readings are common.

    Attributes
    ----------
    levels : ndarray
        Noise rms over range, which the caller may change between steps.
    sensitivities : ndarray
        The squared slope of the loss along each channel, summed while `is_sensing`.
    """

    def __init__(
        self,
        *,
        channels: Ints,
        ranges: tuple[Floats, Floats, Ints],
        bin_of_code: Ints,
        levels: Floats,
        examples: Examples,
        features: int | None,
        rng: np.random.Generator,
    ) -> None:
        """`ranges` gives each converter's low end, high end and number of codes."""
        low, high, counts = ranges
        self.channels, self.levels = channels, levels.astype(np.float32)
        self.is_summed, self.is_sensing = features is None, False
        # Centred first, so that single precision is enough for a small range far from zero.
        self.ranges = np.array(
            [low - examples.fill[channels], 1 / (high - low), counts], np.float32
        )
        self.sensitivities = np.zeros(len(channels), np.float32)
        self.pool = Pool.of_noise(len(channels), rng)
        sample = examples.sample(SAMPLE_ROWS, channels)[0]
        self.variances = (sample * self.ranges[1]).var(axis=0)
        self.bins, size = self.noisy_bins(sample, rng), bin_of_code.shape[1]
        cells = self.bins + size * np.arange(len(channels))
        rows = np.bincount(cells.ravel(), minlength=bin_of_code.size).reshape(-1, size)
        shares, even = rows / len(sample), np.minimum((np.arange(size) + 0.5) / counts[:, None], 1)
        knot_count = MORE_KNOTS if examples.n_examples >= ROWS_FOR_MORE_KNOTS else FEW_KNOTS
        places = (knot_count - 1.001) * (shares.cumsum(axis=1) - shares / 2 + even) / 2
        places = np.take_along_axis(places, bin_of_code, axis=1)
        self.places = places.astype(np.float32)
        knots = np.zeros((len(channels), knot_count, features or examples.classes))
        if features:  # they start as the reading and its distance from the mean
            mean = np.sum(shares * places, axis=1, keepdims=True)
            spread = np.sum(shares * (places - mean) ** 2, axis=1, keepdims=True) ** 0.5
            standard = (np.arange(knot_count) - mean) / np.maximum(spread, 1)
            knots[:, :, 0], knots[:, :, 1:] = standard, (np.abs(standard) - 0.8)[:, :, None]
        self.knots = Weights.of(knots)

    def noisy_bins(self, signals: Floats, rng: np.random.Generator) -> Ints:
        noise = rng.standard_normal(signals.shape, np.float32)
        return _noisy_codes(signals, noise, self.ranges, self.levels)

    def tables(self) -> Floats:
        """Of shape (channels, bins, outputs)."""
        return _interpolate(self.knots.values, self.places)

    def mean_outputs(self) -> Floats:
        """Of shape (channels, outputs), over the last batch."""
        return self.tables()[np.arange(len(self.channels)), self.bins].mean(axis=0)

    def keep(self, is_kept: Mask) -> None:
        if self.is_summed:
            self.knots.values[is_kept.argmax()] += self.mean_outputs()[~is_kept].sum(axis=0)
        self.knots.keep(is_kept)
        for name in ("channels", "levels", "sensitivities", "variances", "places"):
            setattr(self, name, getattr(self, name)[is_kept])
        self.ranges = np.ascontiguousarray(self.ranges[:, is_kept])
        self.bins = np.ascontiguousarray(self.bins[:, is_kept])

    def read(self, signals: Floats, rng: np.random.Generator) -> Floats:
        self.bins = _noisy_codes(
            signals, self.pool.draw(signals.shape, rng), self.ranges, self.levels
        )
        self._tables = self.tables()
        return _look_up(self.bins, self._tables, self.is_summed)

    def learn(self, gradients: Floats, rate: float, decay: float) -> None:
        read = (self.bins, gradients, self.is_summed)
        _knot_gradients(*read, self.places, self.knots.gradients)
        if self.is_sensing:
            _add_sensitivities(*read, self._tables, self.ranges[2], self.sensitivities)
        self.knots.update(rate, decay if self.is_summed else 0.0)


@float_kernel
def _noisy_codes(signals: Floats, noise: Floats, ranges: Floats, levels: Floats) -> Ints:
    codes = np.empty(signals.shape, np.uint8)
    low = ranges[0]
    steps_per_unit = ranges[1] * ranges[2]
    noise_steps = levels * ranges[2]
    top_codes = ranges[2] - np.float32(1)
    for row in range(len(signals)):
        for channel in range(len(low)):
            steps = (signals[row, channel] - low[channel]) * steps_per_unit[channel]
            added = noise[row, channel] * noise_steps[channel]
            codes[row, channel] = np.int32(adc_code(steps, added, top_codes[channel]))
    return codes


@float_kernel
def _interpolate(knots: Floats, places: Floats) -> Floats:
    tables = np.empty((*places.shape, knots.shape[2]), np.float32)
    for channel in range(len(places)):
        for read in range(places.shape[1]):
            knot = np.uint32(places[channel, read])
            past = places[channel, read] - np.float32(knot)
            for output in range(knots.shape[2]):
                left = knots[channel, knot, output]
                tables[channel, read, output] = left + past * (
                    knots[channel, knot + np.uint32(1), output] - left
                )
    return tables


@float_kernel
def _look_up(bins: Ints, tables: Floats, is_summed: bool) -> Floats:
    channels, _, width = tables.shape
    if is_summed:
        outputs = np.zeros((len(bins), width), np.float32)
        for row in range(len(bins)):
            for channel in range(channels):
                read = bins[row, channel]
                for output in range(width):
                    outputs[row, output] += tables[channel, read, output]
        return outputs
    outputs = np.empty((len(bins), width * channels), np.float32)
    for row in range(len(bins)):
        for output in range(width):
            laid = outputs[row, output * channels :]
            for channel in range(channels):
                laid[channel] = tables[channel, bins[row, channel], output]
    return outputs


@float_kernel
def _knot_gradients(
    bins: Ints, gradients: Floats, is_summed: bool, places: Floats, knots: Floats
) -> None:
    channels, _, width = knots.shape
    tables = np.zeros((*places.shape, width), np.float32)
    for row in range(len(bins)):
        if is_summed:
            for channel in range(channels):
                read = bins[row, channel]
                for output in range(width):
                    tables[channel, read, output] += gradients[row, output]
            continue
        for output in range(width):
            laid = gradients[row, output * channels :]
            for channel in range(channels):
                tables[channel, bins[row, channel], output] += laid[channel]
    knots.fill(0)
    for channel in range(channels):
        for read in range(places.shape[1]):
            knot = np.uint32(places[channel, read])
            past = places[channel, read] - np.float32(knot)
            for output in range(width):
                share = past * tables[channel, read, output]
                knots[channel, knot, output] += tables[channel, read, output] - share
                knots[channel, knot + np.uint32(1), output] += share


@float_kernel
def _add_sensitivities(
    bins: Ints, gradients: Floats, is_summed: bool, tables: Floats, counts: Floats, totals: Floats
) -> None:
    channels, _, width = tables.shape
    for channel in range(channels):
        total, top = np.float32(0), int(counts[channel]) - 1
        for row in range(len(bins)):
            read, slope = int(bins[row, channel]), np.float32(0)
            below, above = np.uint32(max(read - 1, 0)), np.uint32(min(read + 1, top))
            for output in range(width):
                rise = tables[channel, above, output] - tables[channel, below, output]
                slope += (
                    rise
                    * gradients[
                        row, np.uint32(output if is_summed else output * channels + channel)
                    ]
                )
            total += slope * slope
        totals[channel] += total * counts[channel] ** 2


@kernel
def summed_rows(tables: Floats, bias: Floats, bins: Ints) -> Floats:
    """`bias + Σ tables[i, bins[i, row]]`, of shape (rows, classes)."""
    sums = np.empty((bins.shape[1], len(bias)))
    for row in range(len(sums)):
        for label in range(len(bias)):
            sums[row, label] = bias[label]
        for index in range(len(bins)):
            read = bins[index, row]
            for label in range(len(bias)):
                sums[row, label] += tables[index, read, label]
    return sums
