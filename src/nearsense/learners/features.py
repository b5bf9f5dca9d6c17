"""The window features on offer, and choosing among them by what they tell and what they cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.codegen.cost import DEFAULT_CPU, feature_instructions
from nearsense.data.names import vectors_among
from nearsense.hardware.ladder import Ladders, PowerBudget
from nearsense.learners.base import FeatureBudget
from nearsense.learners.binning import Binning
from nearsense.learners.classifier import Lowered
from nearsense.learners.training_set import TrainingSet
from nearsense.model.features import KINDS, Feature, Features, min_samples
from nearsense.model.scale import InputScale

FEATURE_BITS = 5
# Features are trained with this much noise over their range, as no two recordings are quite alike.
JITTER = 0.015


def catalogue(samples: int, width: int, vectors: Sequence[tuple[int, int, int]]) -> Features:
    """Every feature of each input and each vector's magnitude, and correlations within vectors."""
    signals = (*((index,) for index in range(width)), *vectors)
    kinds = [kind for kind in KINDS if kind != "correlation" and samples >= min_samples(kind)]
    own = [Feature(kind=kind, signal=signal) for signal in range(len(signals)) for kind in kinds]
    families: Sequence[Sequence[int]] = vectors or [range(width)] * (width <= 4)
    pairs = [
        Feature(kind="correlation", signal=one, other=other)
        for family in families
        for one, other in combinations(family, 2)
    ]
    return Features(samples=samples, width=width, signals=signals, features=(*own, *pairs))


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureSet:
    """All features of a window of some `inputs`.

    To a learner each is a channel that is on or off, and its power is its instructions.
    """

    inputs: Ints
    scale: InputScale
    stage: Features
    cpu: str = DEFAULT_CPU

    @classmethod
    def of(cls, channels: Sequence[str], inputs: Ints, scale: InputScale, samples: int) -> Self:
        """Return the features of the `inputs`, which are some of the data's `channels`."""
        vectors = [
            vector
            for vector in vectors_among([channels[index] for index in inputs])
            if not np.ptp(scale.step[[*vector]]) and not scale.offset[[*vector]].any()
        ]
        return cls(inputs=inputs, scale=scale, stage=catalogue(samples, len(inputs), vectors))

    def extract(self, readings: Floats) -> Floats:
        """Return (windows, features) for readings of shape (values of a window, windows)."""
        return self.stage.apply(self._window_scale.apply(readings)).T.astype(np.float32)

    def power_budget(self, training: TrainingSet, budget: FeatureBudget) -> PowerBudget:
        """Return the budget as a learner takes it. It always allows one feature that varies."""
        ladders = self._ladders
        share = min(budget.max_features / ladders.channel_count, 1)
        varying = Binning.of(training, ladders, FEATURE_BITS).varying
        cheapest = ladders.costs[varying, 0].min(initial=ladders.full_cost) / ladders.full_cost
        max_power = max(budget.cost_share * share, 1.01 * cheapest)
        return PowerBudget(ladders, max_power, budget.max_features)

    def in_front_of(self, lowered: Lowered) -> Lowered:
        """Return a classifier of these features as one of samples.

        Features are whole numbers within int16, so the classifier's own scale changes nothing.
        """
        return Lowered(self.inputs, self.scale, [self.stage.take(lowered.inputs), *lowered.stages])

    @cached_property
    def _window_scale(self) -> InputScale:
        return self.scale.repeated(self.stage.samples)

    @cached_property
    def _ladders(self) -> Ladders:
        singles = (self.stage.take(np.array([index])) for index in range(len(self.stage.features)))
        costs = np.array([feature_instructions(single, self.cpu) for single in singles])
        return Ladders.on_or_off(JITTER, costs, FEATURE_BITS)
