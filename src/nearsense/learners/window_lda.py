"""Linear discriminant analysis on hundreds of window features."""

import math
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats
from nearsense.hardware.ladder import ChannelLevels, PowerBudget
from nearsense.learners.base import FeatureBudget, Learner
from nearsense.learners.classifier import ChannelClassifier, IntegerHead
from nearsense.learners.layers import MAX_ACCUMULATOR, Layer, centred_weights
from nearsense.learners.scatter import Scatter, clipped_binning
from nearsense.learners.training_set import TrainingSet
from nearsense.model.dense import Dense

MAX_FEATURES = 800
MAX_WEIGHT = 127
MIN_STEP = 1e-9
# Models of up to this many instructions are preferred, where computing has no price.
MODEST_INSTRUCTIONS = 97_000


@dataclass(frozen=True, kw_only=True, eq=False)
class WindowLda(Learner):
    """It takes features that are already chosen, and adds no noise to them."""

    title = "lda"
    has_probabilities = True
    feature_budgets = tuple(
        FeatureBudget(MAX_FEATURES, 1.0, max_instructions=instructions)
        for instructions in (12_000, 35_000, MODEST_INSTRUCTIONS, math.inf)
    )

    def fit_channels(
        self, training: TrainingSet, setting: ChannelLevels | PowerBudget
    ) -> ChannelClassifier:
        assert isinstance(setting, ChannelLevels)
        scatter = Scatter.of(training).take(setting.on)
        layer = _rounded(scatter.discriminant(training.balanced), scatter.moments.mean)
        head = IntegerHead([layer])
        binning = clipped_binning(training)
        return ChannelClassifier(title=self.title, binning=binning, setting=setting, head=head)


def _rounded(layer: Layer, means: Floats) -> Dense:
    """Round each weight alone. Over so many inputs the errors cancel, unlike in `lower_layers`."""
    weights = centred_weights(layer.weights)
    step = max(np.abs(weights).max() / MAX_WEIGHT, MIN_STEP)
    rounded = np.rint(weights / step)
    scores = layer(means)
    bias = (scores - scores.max()) / step - rounded @ means
    return Dense(weights=rounded, bias=np.rint(bias).clip(-MAX_ACCUMULATOR, MAX_ACCUMULATOR))
