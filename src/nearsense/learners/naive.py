"""Naive Bayes with a noisy node under each channel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import kernel
from nearsense.model.tables import TableSum

MAX_BITS = 8
SMOOTHING_ROWS = 4.0
# A byte then spans 16 nats, more than smoothing lets one reading count against a class.
STEPS_PER_NAT = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class NaiveBayes:
    """`priors[c]`, and `chances[i, b, c]` that channel `i` of class `c` is truly in bin `b`."""

    priors: Floats
    chances: Floats

    @classmethod
    def from_counts(
        cls, counts: Ints, bits: Ints, balanced: bool, smoothing_rows: float = SMOOTHING_ROWS
    ) -> Self:
        """Estimate from `counts[i, b, c]`, with `smoothing_rows` spread over each class's bins."""
        bin_counts = (1 << bits)[:, None, None]
        exists = np.arange(counts.shape[1])[:, None] < bin_counts
        rows = counts[0].sum(axis=0)
        chances = (counts + exists * smoothing_rows / bin_counts) / (rows + smoothing_rows)
        # A class that a fold lacks keeps its place, with a prior that rules it out.
        weights = np.maximum(np.sign(rows) if balanced else rows, 1e-200)
        return cls(priors=weights / weights.sum(), chances=chances)

    def log_joint(self, on: Ints, likelihoods: Floats) -> Callable[[Ints], Floats]:
        """From the bins of the `on` channels to `log P(readings, class)`, as (rows, classes)."""
        return partial(summed_rows, self._log_tables(on, likelihoods), np.log(self.priors))

    def integer_tables(self, on: Ints, likelihoods: Floats) -> Ints:
        logs = self._log_tables(on, likelihoods)
        # Only differences between classes matter, so each bin's best class takes the top byte.
        below_best = np.rint((logs.max(axis=2, keepdims=True) - logs) * STEPS_PER_NAT)
        return (255 - np.minimum(below_best, 255)).astype(np.uint8)

    def integer_priors(self) -> Ints:
        return np.rint(np.log(self.priors / self.priors.max()) * STEPS_PER_NAT).astype(np.int32)

    def lower(self, on: Ints, likelihoods: Floats) -> TableSum:
        return TableSum(tables=self.integer_tables(on, likelihoods), bias=self.integer_priors())

    def _log_tables(self, on: Ints, likelihoods: Floats) -> Floats:
        return np.log(np.maximum(likelihoods.transpose(0, 2, 1) @ self.chances[on], 1e-300))


@kernel
def count_bins(
    bins: Ints, class_index: Ints, part: Ints, parts: int, bin_count: int, classes: int
) -> Ints:
    """`counts[p, i, b, c]` over the rows of each part."""
    counts = np.zeros((parts, len(bins), bin_count, classes), np.int32)
    for channel in range(len(bins)):
        for row in range(len(class_index)):
            counts[part[row], channel, bins[channel, row], class_index[row]] += 1
    return counts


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
