"""Hundreds of window features as bytes, with the sums from which any fold's LDA follows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.learners.binning import Binning
from nearsense.learners.layers import Layer
from nearsense.learners.moments import Moments
from nearsense.learners.training_set import TrainingSet
from nearsense.model.record import INT16
from nearsense.model.scale import InputScale
from nearsense.model.tables import Bins

BITS = 8
MIDDLE_BIN = 2 ** (BITS - 1)
# Clipping each feature here, in standard deviations, keeps one odd window from swaying the answer.
CLIP_DEVIATIONS = 2
# Added to the variance within classes, as a share of each feature's whole variance.
SHRINKAGE = 0.03
ROWS_PER_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Scatter:
    """Of bins less the middle one: each class's count and sum, and the sums of products."""

    counts: Ints
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, training: TrainingSet) -> Scatter:
        """Return that of the rows that train. A fold's is the whole's less that of the rest."""

        def compute() -> Scatter:
            if training.parent is None:
                return cls._of_rows(training, training.rows)
            whole = cls.of(training.whole)
            rest = cls._of_rows(training, np.setdiff1d(training.whole.rows, training.rows))
            return cls(
                whole.counts - rest.counts, whole.sums - rest.sums, whole.products - rest.products
            )

        return training.cache.get("scatter", compute)

    @classmethod
    def _of_rows(cls, training: TrainingSet, rows: Ints) -> Self:
        bins = clipped_binning(training).clean_bins(training)
        sums = np.zeros((training.n_classes, len(bins)))
        products = np.zeros((len(bins), len(bins)), np.float32)
        for block in np.array_split(rows, len(rows) // ROWS_PER_BLOCK + 1):
            values = np.subtract(bins.take(block, axis=1), MIDDLE_BIN, dtype=np.float32)
            members = np.eye(training.n_classes, dtype=np.float32)[training.class_index[block]]
            sums += (values @ members).T
            products += values @ values.T
        counts = np.bincount(training.class_index[rows], minlength=training.n_classes)
        return cls(counts, sums, products)

    def take(self, features: Ints) -> Self:
        products = self.products[np.ix_(features, features)]
        return type(self)(self.counts, self.sums[:, features], products)

    @cached_property
    def moments(self) -> Moments:
        """Those of the bins."""
        means = self.sums / np.maximum(self.counts, 1)[:, None]
        within = self.products - self.sums.T @ means
        return Moments(self.counts, means + MIDDLE_BIN, within / self.counts.sum())

    def discriminant(self, balanced: bool) -> Layer:
        """Return LDA on the bins, with the covariance shrunk towards its diagonal."""
        from scipy.linalg import solve

        moments = self.moments
        offsets = moments.means - moments.mean
        variances = np.diag(moments.within) + moments.counts @ offsets**2 / moments.counts.sum()
        covariance = moments.within + np.diag(SHRINKAGE * variances + 1)
        weights = solve(covariance, offsets.T, assume_a="pos").T
        bias = moments.log_priors(balanced) - np.sum(weights * offsets, axis=1) / 2
        return Layer(weights, bias - weights @ moments.mean)


def clipped_binning(training: TrainingSet) -> Binning:
    """Return bins for integer features, which all validation folds of these rows share."""
    whole = training.whole
    return whole.cache.get("clipped binning", lambda: _clipped_binning(whole))


def _clipped_binning(training: TrainingSet) -> Binning:
    X = training.X
    # Classes count alike, or the values of all rare ones would be clipped to the same end.
    weights = (1 / np.bincount(training.class_index).clip(1))[training.class_index]
    weights = (weights / weights.sum()).astype(np.float32)
    mean = weights @ X
    reach = CLIP_DEVIATIONS * np.sqrt(weights @ np.square(X - mean))
    low = np.floor(mean - reach).clip(INT16.min, INT16.max - 1).astype(np.int64)
    high = np.ceil(mean + reach).clip(low + 1, INT16.max).astype(np.int64)
    zeros = np.zeros(len(low))
    bits = np.full(len(low), BITS)
    return Binning(
        low=low.astype(float),
        high=high.astype(float),
        adc_bits=bits,
        bits=bits,
        scale=InputScale(offset=zeros, step=zeros + 1, missing=zeros),
        bins=Bins.spanning(low, high, bits),
    )
