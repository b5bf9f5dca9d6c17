"""Noisy converters, each with a trainable look-up table behind it."""

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.hardware.adc import adc_code
from nearsense.kernels import float_kernel, kernel
from nearsense.learners.training.batches import Examples
from nearsense.learners.training.descent import Pool
from nearsense.learners.training.weights import Weights

SAMPLE_ROWS = 2000
# Fewer rows than this would be overfitted with the larger number of knots.
ROWS_FOR_MORE_KNOTS = 2000
FEW_KNOTS = 5
MORE_KNOTS = 17
# The mean of |z| for a standard normal z, which centres the initial distance features.
MEAN_ABSOLUTE_Z = 0.8


class NoisyTables:
    """Each channel's bin picks a row of `features`, or else of class scores, which are summed.

    A table is piecewise linear in the bin, with its knots closer where readings are common.

    Attributes
    ----------
    levels : ndarray
        Noise rms over range, which the caller may change between steps.
    sensitivities : ndarray
        The squared gradient of the loss for each channel, summed while `tracks_sensitivities`.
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
        self.channels = channels
        self.levels = levels.astype(np.float32)
        self.is_summed = features is None
        self.tracks_sensitivities = False
        # Centred first, so that single precision is enough for a small range far from zero.
        self.ranges = np.array(
            [low - examples.fill[channels], 1 / (high - low), counts], np.float32
        )
        self.sensitivities = np.zeros(len(channels), np.float32)
        self.pool = Pool.of_noise(len(channels), rng)
        sample = examples.sample(SAMPLE_ROWS, channels)[0]
        self.variances = (sample * self.ranges[1]).var(axis=0)
        self.bins = self.noisy_bins(sample, rng)

        size = bin_of_code.shape[1]
        cells = self.bins + size * np.arange(len(channels))
        histogram = np.bincount(cells.ravel(), minlength=bin_of_code.size).reshape(-1, size)
        shares = histogram / len(sample)
        empirical_cdf = shares.cumsum(axis=1) - shares / 2
        uniform_cdf = np.minimum((np.arange(size) + 0.5) / counts[:, None], 1)
        knot_count = MORE_KNOTS if examples.n_examples >= ROWS_FOR_MORE_KNOTS else FEW_KNOTS
        # Just short of the last knot, so that each bin has a next knot to interpolate towards.
        max_position = knot_count - 1.001
        knot_positions = max_position * (empirical_cdf + uniform_cdf) / 2
        knot_positions = np.take_along_axis(knot_positions, bin_of_code, axis=1)
        self.knot_positions = knot_positions.astype(np.float32)

        knots = np.zeros((len(channels), knot_count, features or examples.classes))
        if features:  # they start as the reading and its distance from the mean
            mean = np.sum(shares * knot_positions, axis=1, keepdims=True)
            deviation = np.sum(shares * (knot_positions - mean) ** 2, axis=1, keepdims=True) ** 0.5
            z_scores = (np.arange(knot_count) - mean) / np.maximum(deviation, 1)
            knots[:, :, 0] = z_scores
            knots[:, :, 1:] = (np.abs(z_scores) - MEAN_ABSOLUTE_Z)[:, :, None]
        self.knots = Weights.of(knots)

    def noisy_bins(self, signals: Floats, rng: np.random.Generator) -> Ints:
        noise = rng.standard_normal(signals.shape, np.float32)
        return _noisy_codes(signals, noise, self.ranges, self.levels)

    def tables(self) -> Floats:
        """Return the interpolated tables, of shape (channels, bins, outputs)."""
        return _interpolate(self.knots.values, self.knot_positions)

    def mean_outputs(self) -> Floats:
        """Return the mean outputs over the last batch, of shape (channels, outputs)."""
        return self.tables()[np.arange(len(self.channels)), self.bins].mean(axis=0)

    def keep(self, is_kept: Mask) -> None:
        """Drop channels. If tables are summed, the first one kept takes over their mean scores."""
        if self.is_summed:
            self.knots.values[is_kept.argmax()] += self.mean_outputs()[~is_kept].sum(axis=0)
        self.knots.keep(is_kept)
        self.channels = self.channels[is_kept]
        self.levels = self.levels[is_kept]
        self.sensitivities = self.sensitivities[is_kept]
        self.variances = self.variances[is_kept]
        self.knot_positions = self.knot_positions[is_kept]
        self.ranges = np.ascontiguousarray(self.ranges[:, is_kept])
        self.bins = np.ascontiguousarray(self.bins[:, is_kept])

    def read(self, signals: Floats, rng: np.random.Generator) -> Floats:
        noise = self.pool.draw(signals.shape, rng)
        self.bins = _noisy_codes(signals, noise, self.ranges, self.levels)
        self._tables = self.tables()
        return _look_up(self.bins, self._tables, self.is_summed)

    def learn(self, gradients: Floats, rate: float, decay: float) -> None:
        _knot_gradients(
            self.bins, gradients, self.is_summed, self.knot_positions, self.knots.gradients
        )
        if self.tracks_sensitivities:
            _add_sensitivities(
                self.bins,
                gradients,
                self.is_summed,
                self._tables,
                self.ranges[2],
                self.sensitivities,
            )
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
def _interpolate(knots: Floats, knot_positions: Floats) -> Floats:
    tables = np.empty((*knot_positions.shape, knots.shape[2]), np.float32)
    for channel in range(len(knot_positions)):
        for code in range(knot_positions.shape[1]):
            knot = np.uint32(knot_positions[channel, code])
            fraction = knot_positions[channel, code] - np.float32(knot)
            for output in range(knots.shape[2]):
                left = knots[channel, knot, output]
                right = knots[channel, knot + np.uint32(1), output]
                tables[channel, code, output] = left + fraction * (right - left)
    return tables


@float_kernel
def _look_up(bins: Ints, tables: Floats, is_summed: bool) -> Floats:
    channels, _, width = tables.shape
    if is_summed:
        outputs = np.zeros((len(bins), width), np.float32)
        for row in range(len(bins)):
            for channel in range(channels):
                code = bins[row, channel]
                for output in range(width):
                    outputs[row, output] += tables[channel, code, output]
        return outputs
    outputs = np.empty((len(bins), width * channels), np.float32)
    for row in range(len(bins)):
        for output in range(width):
            by_channel = outputs[row, output * channels :]
            for channel in range(channels):
                by_channel[channel] = tables[channel, bins[row, channel], output]
    return outputs


@float_kernel
def _knot_gradients(
    bins: Ints, gradients: Floats, is_summed: bool, knot_positions: Floats, knots: Floats
) -> None:
    channels, _, width = knots.shape
    tables = np.zeros((*knot_positions.shape, width), np.float32)
    for row in range(len(bins)):
        if is_summed:
            for channel in range(channels):
                code = bins[row, channel]
                for output in range(width):
                    tables[channel, code, output] += gradients[row, output]
            continue
        for output in range(width):
            by_channel = gradients[row, output * channels :]
            for channel in range(channels):
                tables[channel, bins[row, channel], output] += by_channel[channel]
    knots.fill(0)
    for channel in range(channels):
        for code in range(knot_positions.shape[1]):
            knot = np.uint32(knot_positions[channel, code])
            fraction = knot_positions[channel, code] - np.float32(knot)
            for output in range(width):
                share = fraction * tables[channel, code, output]
                knots[channel, knot, output] += tables[channel, code, output] - share
                knots[channel, knot + np.uint32(1), output] += share


@float_kernel
def _add_sensitivities(
    bins: Ints, gradients: Floats, is_summed: bool, tables: Floats, counts: Floats, totals: Floats
) -> None:
    channels, _, width = tables.shape
    for channel in range(channels):
        total = np.float32(0)
        top = int(counts[channel]) - 1
        for row in range(len(bins)):
            code = int(bins[row, channel])
            gradient = np.float32(0)
            below = np.uint32(max(code - 1, 0))
            above = np.uint32(min(code + 1, top))
            for output in range(width):
                difference = tables[channel, above, output] - tables[channel, below, output]
                column = np.uint32(output if is_summed else output * channels + channel)
                gradient += difference * gradients[row, column]
            total += gradient * gradient
        totals[channel] += total * counts[channel] ** 2


@kernel
def summed_rows(tables: Floats, bias: Floats, bins: Ints) -> Floats:
    """Return `bias + Σ tables[i, bins[i, row]]`, of shape (rows, classes)."""
    sums = np.empty((bins.shape[1], len(bias)))
    for row in range(len(sums)):
        for label in range(len(bias)):
            sums[row, label] = bias[label]
        for index in range(len(bins)):
            code = bins[index, row]
            for label in range(len(bias)):
                sums[row, label] += tables[index, code, label]
    return sums
