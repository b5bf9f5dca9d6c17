"""Class means and covariances, and the linear discriminant that follows from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import kernel
from nearsense.learners.layers import Layer

ROWS_PER_BLOCK = 4096
# The ridge that keeps conditional variances defined, as a share of each channel's variance.
RIDGE_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Moments:
    """Each class's row count and mean, and the pooled covariance within classes."""

    counts: Ints
    means: Floats
    within: Floats

    @classmethod
    def of(cls, rows: Floats, class_index: Ints, classes: int) -> Self:
        counts = np.bincount(class_index, minlength=classes)
        means = _class_sums(rows, class_index, classes) / np.maximum(counts, 1)[:, None]
        scatter = np.zeros((rows.shape[1], rows.shape[1]))
        for start in range(0, len(rows), ROWS_PER_BLOCK):
            part = slice(start, start + ROWS_PER_BLOCK)
            deviations = _deviations(rows[part], class_index[part], means)
            scatter += deviations.T @ deviations
        return cls(counts, means, scatter / len(rows))

    @property
    def mean(self) -> Floats:
        return self.counts @ self.means / self.counts.sum()

    @property
    def total(self) -> Floats:
        offsets = self.means - self.mean
        return self.within + (offsets.T * self.counts) @ offsets / self.counts.sum()

    def measured(self, matrix: Floats) -> Self:
        """Return the moments of the measurements `matrix @ x`."""
        return type(self)(self.counts, self.means @ matrix.T, matrix @ self.within @ matrix.T)

    def with_noise(self, variances: Floats) -> Self:
        return type(self)(self.counts, self.means, self.within + np.diag(variances))

    def log_priors(self, balanced: bool) -> Floats:
        shares = np.sign(self.counts) if balanced else self.counts / self.counts.sum()
        return np.log(np.maximum(shares, 1e-300))


def fit_lda(moments: Moments, target: Floats, balanced: bool) -> Layer:
    """Return the linear discriminant, with the covariance shrunk towards `target`."""
    solved = np.linalg.solve(shrunk_covariance(moments, target), moments.means.T)
    bias = moments.log_priors(balanced) - np.sum(solved.T * moments.means, axis=1) / 2
    return Layer(solved.T, bias)


def variance_ratios(moments: Moments, given: list[int], others: list[int]) -> Floats:
    """Return each of the `others`' total variance over that within classes, given some channels."""
    variances = np.diag(moments.total)
    ridge = np.diag(RIDGE_SHARE * variances + (variances == 0))

    def conditional(covariance: Floats) -> Floats:
        cross = covariance[np.ix_(given, others)]
        explained = cross * np.linalg.solve(covariance[np.ix_(given, given)], cross)
        return covariance[others, others] - explained.sum(axis=0)

    return conditional(moments.total + ridge) / conditional(moments.within + ridge)


def shrunk_covariance(moments: Moments, target: Floats, min_share: float = 1e-9) -> Floats:
    kept, added = shrinkage(moments, target, min_share)
    return kept * moments.within + added * target


def shrinkage(moments: Moments, target: Floats, min_share: float = 1e-9) -> tuple[float, float]:
    """Return the weights of the covariance and of `target` by OAS (Chen et al., 2010).

    Working in the metric of `target` keeps the result independent of the channels' units.
    """
    size = len(target)
    relative = np.linalg.solve(target, moments.within)
    trace = max(np.trace(relative), 1e-6)
    squares = np.sum(relative * relative.T)
    degrees_of_freedom = max(int(moments.counts.sum() - np.count_nonzero(moments.counts)), 1)
    denominator = (degrees_of_freedom + 1) * (squares - trace**2 / size)
    share = min((squares + trace**2) / denominator, 1) if denominator > 0 else 1
    share = max(share, min_share)
    return 1 - share, share * trace / size


@kernel
def _class_sums(rows: Floats, class_index: Ints, classes: int) -> Floats:
    sums = np.zeros((classes, rows.shape[1]))
    for row in range(len(rows)):
        total = sums[class_index[row]]
        for column in range(len(total)):
            total[column] += rows[row, column]
    return sums


@kernel
def _deviations(rows: Floats, class_index: Ints, means: Floats) -> Floats:
    deviations = np.empty(rows.shape)
    for row in range(len(rows)):
        mean = means[class_index[row]]
        for column in range(len(mean)):
            deviations[row, column] = rows[row, column] - mean[column]
    return deviations
