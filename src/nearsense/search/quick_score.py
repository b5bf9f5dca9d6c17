"""How well a sensor's features tell the classes apart, in a hundredth of a model's time."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nearsense.evaluation.candidate import WindowSensor
from nearsense.evaluation.training_data import Table, TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.hardware.noise import Purpose
from nearsense.learners.scatter import Scatter, clipped_binning
from nearsense.learners.training_set import Cache

MIN_WINDOWS = 1000
MAX_WINDOWS = 2500
# There are fewer windows above this many values, and fewer than the minimum above the second.
DEFAULT_VALUES = 2_000_000
MAX_VALUES = 20_000_000
N_KERNELS = 72
# A margin of this share of the median one counts as three quarters right.
SOFTNESS = 0.2


@dataclass(frozen=True, order=True)
class Score:
    """`soft_accuracy` counts near misses and narrow wins in part, so it varies less by chance.

    It compares only like features, as families differ in how their margins are spread.
    """

    accuracy: float
    soft_accuracy: float


@dataclass(frozen=True, eq=False)
class QuickScorer:
    """Cross-validates LDA on all features, once for each sensor."""

    data: TrainingData
    validation: Validation
    cache: Cache = field(default_factory=Cache)

    @cached_property
    def n_windows(self) -> int:
        dataset = self.data.dataset
        assert dataset.windowing is not None
        width = dataset.windowing.samples * len(dataset.channels)
        n_recorded = self.data.count_windows()
        min_count = min(MIN_WINDOWS, max(MAX_VALUES // width, min(n_recorded, MIN_WINDOWS)))
        return max(min(n_recorded, MAX_WINDOWS, DEFAULT_VALUES // width), min_count)

    def score(self, sensor: WindowSensor) -> Score:
        def compute() -> Score:
            with_kernels = self.data.with_kernels(sensor, N_KERNELS)
            return self._of(self.data.feature_table(with_kernels, self.n_windows, Purpose.SEARCH))

        return self.cache.get(sensor, compute)

    def accuracy(self, sensor: WindowSensor) -> float:
        return self.score(sensor).accuracy

    def _of(self, table: Table) -> Score:
        training = table.training
        folds = self.data.folds
        labels = training.class_index
        bins = clipped_binning(training).clean_bins(training)
        is_scored = folds.is_scored_class[labels]
        is_scored[len(labels) - table.n_warped :] = False
        margins = np.full(len(labels), -np.inf)
        for fold in range(folds.count):
            rows = np.flatnonzero(folds.is_outside(fold, table.first_rows, table.last_rows))
            held_out = np.flatnonzero(is_scored & (folds.fold_of_row[table.first_rows] == fold))
            if len(rows):
                discriminant = Scatter.of(training.subset(rows)).discriminant(balanced=True)
                scores = discriminant(bins[:, held_out].T.astype(np.float64))
                own = np.arange(len(held_out)), labels[held_out]
                own_scores = scores[own]
                scores[own] = -np.inf
                margins[held_out] = own_scores - scores.max(axis=1)
        margins = margins[is_scored]
        weights = self.validation.weights(labels[is_scored])
        scale = SOFTNESS * np.median(np.abs(np.nan_to_num(margins, neginf=0))) or 1
        soft_hits = (1 + np.tanh(margins / scale / 2)) / 2
        hits = margins > 0
        return Score(*(float(np.average(each, weights=weights)) for each in (hits, soft_hits)))
