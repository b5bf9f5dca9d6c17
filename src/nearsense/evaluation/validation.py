"""The training rows that candidates are compared on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.order import rank_in_class
from nearsense.evaluation.folds import MIN_FOLD_DECISIONS, Folds, count_decisions
from nearsense.evaluation.metrics import Metric, decision_weights
from nearsense.evaluation.replay import NOISE_DRAWS

# The standard error on this many rows is a third of a point, less than differences between groups.
MAX_VALIDATION_ROWS = 20_000
ROWS_KEPT_PER_CLASS = 200
# Which of two models is better changes from subject to subject.
MIN_VALIDATION_GROUPS = 15
MIN_DRAWS = 2
MAX_DRAWN_VALUES = 30_000_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation:
    """The `rows` of each fold that are scored, by a model that was fitted without that fold.

    A table's rows may be thinned, and `class_rows` then counts them as they were. Recordings stay
    whole, and long ones get fewer `n_draws`.
    """

    rows: dict[int, Ints]
    metric: Metric = "accuracy"
    class_rows: Ints | None = None
    n_draws: int = NOISE_DRAWS

    @classmethod
    def of(cls, dataset: Dataset, folds: Folds, metric: Metric, max_rows: int) -> Self:
        rows = np.flatnonzero(folds.is_scored_class[dataset.class_index])
        class_rows = None
        n_draws = NOISE_DRAWS
        if dataset.windowing is None:
            class_rows = np.bincount(dataset.class_index[rows])
            rows = rows[_thinned(dataset.class_index[rows], max_rows)]
        else:
            n_draws = max_rows // max(count_decisions(dataset, rows), 1)
            n_draws = min(n_draws, MAX_DRAWN_VALUES // max(len(rows) * len(dataset.channels), 1))
            n_draws = min(max(n_draws, MIN_DRAWS), NOISE_DRAWS)
        by_fold = {fold: rows[folds.fold_of_row[rows] == fold] for fold in range(folds.count)}
        by_fold = {fold: some for fold, some in by_fold.items() if count_decisions(dataset, some)}
        return cls(rows=by_fold, metric=metric, class_rows=class_rows, n_draws=n_draws)

    @property
    def all_rows(self) -> Ints:
        """Fold by fold."""
        return np.concatenate(list(self.rows.values()))

    @property
    def effort(self) -> float:
        """The share of the usual training steps for each fold, so that all cost about one fit."""
        return 1 / max(len(self.rows), 2)

    def weights(self, truth: Ints) -> Floats:
        """Return how much each decision with these true classes counts in the metric."""
        return decision_weights(truth, self.metric, self.class_rows)

    def first_sufficient_folds(self, dataset: Dataset, by_groups: bool) -> Self:
        """Score only as many folds as give a reliable figure, for models that are slow to fit."""
        n_classes = len(np.unique(dataset.class_index[self.all_rows]))
        kept: dict[int, Ints] = {}
        n_decisions = 0
        for fold, rows in self.rows.items():
            kept[fold] = rows
            n_decisions += count_decisions(dataset, rows)
            so_far = np.concatenate(list(kept.values()))
            is_enough = n_decisions >= MIN_FOLD_DECISIONS
            is_enough &= len(np.unique(dataset.class_index[so_far])) == n_classes
            if by_groups and dataset.group_index is not None:
                is_enough &= len(np.unique(dataset.group_index[so_far])) >= MIN_VALIDATION_GROUPS
            if is_enough:
                break
        return replace(self, rows=kept)


def _thinned(labels: Ints, max_rows: int) -> Ints:
    """Return about `max_rows` places, evenly spread over each class. Rare classes stay whole."""
    sizes = np.bincount(labels)
    floor = min(ROWS_KEPT_PER_CLASS, max_rows // len(sizes) + 1)
    kept = np.minimum(np.maximum(sizes * max_rows // len(labels), floor), sizes)
    return np.flatnonzero((rank_in_class(labels) * kept[labels]) % sizes[labels] < kept[labels])
