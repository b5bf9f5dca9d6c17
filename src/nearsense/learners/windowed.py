"""The window features on offer, and a classifier that picks among them by what they cost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.ladder import Ladders
from nearsense.learners.binning import Binning
from nearsense.learners.lda import Moments, fit_lda
from nearsense.learners.sizing import Shape
from nearsense.learners.trained import TableTrainer, TrainedTables
from nearsense.learners.training.batches import Examples
from nearsense.model.features import KINDS, Feature, Features, min_samples
from nearsense.model.model import AnyStage

FEATURE_BITS = 5
# Features are trained with this much noise over their range, as no two recordings are quite alike.
JITTER = 0.015
EFFORT = 0.4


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


def quick_accuracy(table: Floats, labels: Ints, fold: Ints, weights: Floats) -> float:
    """Cross-validated LDA on features: a ranking of settings at a hundredth of the time."""
    deviations = table.std(axis=0)
    rows = np.tanh((table - table.mean(axis=0)) / (2 * np.where(deviations > 0, deviations, 1)))
    classes, is_right = int(labels.max()) + 1, np.zeros(len(rows))
    for held in (fold == each for each in range(fold.max() + 1)):
        if held.any() and not held.all():
            moments = Moments.of(rows[~held], labels[~held], classes)
            layer = fit_lda(
                moments.with_noise(np.full(rows.shape[1], 1e-3)), np.eye(rows.shape[1]), True
            )
            is_right[held] = layer(rows[held]).argmax(axis=1) == labels[held]
    return float(np.average(is_right, weights=weights))


@dataclass(frozen=True, eq=False)
class FeatureTrainer:
    """Each feature stands in for a channel that is on or off, and its cost for its power."""

    stage: Features
    binning: Binning
    ladders: Ladders
    seed: int

    @classmethod
    def of(
        cls, stage: Features, table: Floats, cost: Callable[[Features], float], seed: int
    ) -> FeatureTrainer:
        """`cost` prices some features, with the signals that they need."""
        count = len(stage.features)
        costs = np.array([cost(stage.take(np.array([index]))) for index in range(count)])
        ladders = Ladders.on_or_off(JITTER, costs, FEATURE_BITS)
        return cls(stage, Binning.fit(table, ladders.adc_bits, FEATURE_BITS), ladders, seed)

    def choose(self, examples: Examples, shape: Shape, cost_share: float) -> TrainedTables:
        """Train on up to `shape.channels` features, at `cost_share` of their usual cost."""
        budget = cost_share * shape.channels / len(self.stage.features)
        least = self.ladders.costs[self.binning.varying, 0].min() / self.ladders.full_cost
        return self._trainer(shape).fit(examples, max(budget, 1.01 * least), EFFORT)

    def refit(
        self, examples: Examples, shape: Shape, level_indices: Ints, effort: float
    ) -> TrainedTables:
        return self._trainer(shape).fit_setting(examples, level_indices, EFFORT * effort)

    def stages(self, trained: TrainedTables) -> list[AnyStage]:
        return [self.stage.take(trained.on), self.binning.bins.take(trained.on), *trained.stages()]

    def _trainer(self, shape: Shape) -> TableTrainer:
        return TableTrainer(binning=self.binning, ladders=self.ladders, shape=shape, seed=self.seed)
