"""Linear discriminant analysis on hundreds of window features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearsense.hardware.ladder import ChannelLevels, PowerBudget
from nearsense.learners.base import FeatureBudget, Learner
from nearsense.learners.classifier import ChannelClassifier, IntegerHead
from nearsense.learners.layers import Inputs, Layers, lower_layers
from nearsense.learners.scatter import BITS, Scatter, clipped_binning
from nearsense.learners.training_set import TrainingSet
from nearsense.model.model import AnyStage

MAX_FEATURES = 800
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
        head = IntegerHead(_integer_layers(Scatter.of(training).take(setting.on), training))
        binning = clipped_binning(training)
        return ChannelClassifier(title=self.title, binning=binning, setting=setting, head=head)


def _integer_layers(scatter: Scatter, training: TrainingSet) -> Sequence[AnyStage]:
    moments = scatter.moments
    rounding = np.eye(len(moments.within)) / 12
    inputs = Inputs(moments.mean, moments.total, rounding, reach=2**BITS)
    return lower_layers(Layers((scatter.discriminant(training.balanced),)), inputs, 8)[0]
