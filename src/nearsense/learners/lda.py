"""Linear discriminant analysis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats
from nearsense.learners.base import NoisyBins
from nearsense.learners.layers import Inputs, Layer, Layers, lower_layers
from nearsense.learners.linear import LinearLearner
from nearsense.learners.measuring import Measurements
from nearsense.learners.moments import Moments, fit_lda
from nearsense.learners.training_set import TrainingSet
from nearsense.model.model import AnyStage

# What rounding to a bin adds to an input's variance, in bins.
ROUNDING_VARIANCE = 1 / 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Lda(LinearLearner):
    title = "lda"
    has_probabilities = True

    def fit_bins(self, noisy: NoisyBins) -> Sequence[AnyStage]:
        rows = np.ascontiguousarray(noisy.bins.T, np.float32)
        moments = Moments.of(rows, noisy.class_index, noisy.n_classes)
        target = np.diag(np.diag(moments.within) + ROUNDING_VARIANCE)
        layer = fit_lda(moments, target, noisy.balanced)
        return lower_layers(Layers((layer,)), Inputs.like(noisy.bins, noisy.n_bins), 8)[0]

    def fit_layer(self, training: TrainingSet, measured: Measurements, target: Floats) -> Layer:
        return fit_lda(measured.moments, target, training.balanced)
