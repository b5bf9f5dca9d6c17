"""Classifiers trained on whole signals, and three ways to run them on measurements.

Approaches B and C are those of Benjilali et al. Approach R, retargeting, uses second moments.
Signals and measurements are centred throughout.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nearsense.arrays import Floats
from nearsense.learners.layers import Layer, Layers
from nearsense.learners.moments import Moments, fit_lda, shrinkage, shrunk_covariance
from nearsense.learners.newton import reconstruct_scores
from nearsense.learners.signals import Signals

# B and C suffer from large weights on channels that hardly vary, so LDA is well shrunk.
MIN_SHRINKAGE = 0.1
PENALTIES = (0.0, 0.01, 0.1, 1.0, 10.0)
"""Approach C's λ, as a multiple of the mean eigenvalue of GᵀG."""
# Limits how much approach R scales up the shrinkage target when little covariance is kept.
MIN_KEPT_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """The SVM by approach C, equations 10 and 11. It iterates, so it has no integer model."""

    gram: Floats
    targets: Layer
    penalty: float

    def solve(self, measurements: Floats) -> tuple[Floats, float]:
        """Return the scores, and the mean number of Newton steps."""
        return reconstruct_scores(self.gram, self.targets(measurements), self.penalty)

    def scores(self, measurements: Floats) -> Floats:
        return self.solve(measurements)[0]

    def reading(self, step: float, zero: Floats) -> Self:
        return type(self)(self.gram, self.targets.reading(step, zero), self.penalty)


Head = Layers | Reconstruction


@dataclass(frozen=True, eq=False)
class SignalModel:
    """All that is needed to classify the measurements of any matrix. Without `svm` it is LDA."""

    signals: Signals
    moments: Moments
    svm: Layer | None
    balanced: bool

    @cached_property
    def projection(self) -> Layer:
        """The paper's `P(x) = D x + δ`: Fisher's C − 1 directions, or the SVM's C margins."""
        if self.svm is not None:
            return self.svm
        identity = np.eye(len(self.moments.within))
        root = np.linalg.cholesky(shrunk_covariance(self.moments, identity, MIN_SHRINKAGE))
        offsets = self.moments.means - self.moments.means.mean(axis=0)
        whitened = np.linalg.solve(root, offsets.T)
        n_directions = max(len(offsets) - 1, 1)
        directions = np.linalg.svd(whitened, full_matrices=False).U[:, :n_directions]
        weights = np.linalg.solve(root.T, directions).T
        return Layer(weights, np.zeros(len(weights)))

    def on_signals(self) -> Layers:
        return self.projected(np.eye(len(self.moments.within)))

    def projected(self, matrix: Floats) -> Layers:
        """Return the head of approach B, equations 5 and 6."""
        weights = self.projection.weights @ matrix.T / _gain(matrix)
        if self.svm is not None:
            return Layers((Layer(weights, self.svm.bias),))
        return self._nearest_centroid(weights, self.moments.means @ matrix.T @ weights.T)

    def reconstructed(self, matrix: Floats, penalty: float) -> Head:
        """Return the head of approach C, equations 8 to 11."""
        mixing = matrix @ self._inverse
        gram = mixing.T @ mixing
        scale = np.trace(gram) / len(gram) or 1
        mixing = mixing / scale
        gram = gram / scale + 1e-8 * np.eye(len(gram))
        if self.svm is not None:
            return Reconstruction(gram, Layer(mixing.T, gram @ self.svm.bias), penalty)
        # Equation 8 is a ridge regression, so its solution minus the class's centre is affine.
        system = gram + penalty * np.eye(len(gram))
        centres = np.linalg.solve(system, gram @ self.projection(self.moments.means).T).T
        return self._nearest_centroid(np.linalg.solve(system, mixing.T), centres)

    def retargeted(self, matrix: Floats, error_variances: Floats) -> Layers:
        """Return LDA on the measurements' moments, or the best linear estimate of the SVM."""
        measured = self.moments.measured(matrix).with_noise(error_variances)
        target = shrinkage_target(matrix, self.signals, error_variances)
        if self.svm is None:
            return Layers((fit_lda(measured, target, self.balanced),))
        # With few rows the covariance needs the same shrinkage here as LDA gives it.
        kept, added = shrinkage(measured, target)
        extra = added / max(kept, MIN_KEPT_SHARE)
        scaled_weights = self.svm.weights * self.signals.variances
        cross_covariance = self._total @ self.svm.weights.T + extra * scaled_weights.T
        weights = np.linalg.solve(measured.total + extra * target, matrix @ cross_covariance).T
        return Layers((Layer(weights, self.svm(self.moments.mean) - weights @ measured.mean),))

    @cached_property
    def _inverse(self) -> Floats:
        return np.linalg.pinv(self.projection.weights, rcond=1e-8)

    @cached_property
    def _total(self) -> Floats:
        return self.moments.total

    def _nearest_centroid(self, weights: Floats, centres: Floats) -> Layers:
        """Return an affine head whose highest score marks the centre nearest to `weights × y`."""
        bias = self.moments.log_priors(balanced=True) - np.sum(centres**2, axis=1) / 2
        return Layers((Layer(centres @ weights, bias),))


def shrinkage_target(matrix: Floats, signals: Signals, error_variances: Floats) -> Floats:
    """Return the covariance that measurements would have if channels were independent."""
    scaled = matrix * np.sqrt(signals.variances + 1e-6 * np.median(signals.variances))
    return scaled @ scaled.T + np.diag(error_variances)


def _gain(matrix: Floats) -> float:
    """Return the factor by which `AᵀA` exceeds the identity, on average."""
    return float(np.sum(matrix**2)) / matrix.shape[1]
