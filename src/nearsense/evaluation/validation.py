"""Splitting training rows again, to choose among settings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.dataset import Dataset
from nearsense.data.order import rank_in_class
from nearsense.errors import InputError
from nearsense.evaluation.splits import (
    STEADY_ROWS,
    Metric,
    assign_folds,
    validation_view,
)
from nearsense.learners.training.batches import Examples

# The standard error on this many rows is a third of a point, less than differences between groups.
MAX_VALIDATION_ROWS = 20_000
ROWS_KEPT_PER_CLASS = 200
# Which of two models is better changes from subject to subject.
MIN_GROUPS = 15


@dataclass(frozen=True, kw_only=True, eq=False)
class Validation:
    """Rows that are each scored by a model fitted without their fold, listed fold by fold.

    Attributes
    ----------
    fold_of_row : ndarray
        The fold of every training row, whether or not it is one of `rows`.
    weights : ndarray
        How much each of `rows` counts in the metric.
    """

    fold_of_row: Ints
    rows: Ints
    weights: Floats

    @classmethod
    def of(cls, training: Dataset, metric: Metric, seed: int, max_rows: int) -> Self:
        """Split training rows again, thinning evenly the rows to score if there are too many."""
        training, dealt = validation_view(training)
        if not dealt.any():
            raise InputError(f"{training.source}: no class has two rows to validate on. Add rows.")
        fold = assign_folds(training, dealt, seed)
        rows = np.flatnonzero(dealt[training.class_index])
        labels = training.class_index[rows]
        sizes = np.bincount(labels)
        floor = min(ROWS_KEPT_PER_CLASS, max_rows // len(sizes) + 1)
        kept = np.minimum(np.maximum(sizes * max_rows // len(rows), floor), sizes)
        rank = rank_in_class(labels)
        rows = rows[(rank * kept[labels]) % sizes[labels] < kept[labels]]
        rows = rows[np.argsort(fold[rows], kind="stable")]
        worth = sizes if metric == "accuracy" else np.full(len(sizes), sizes.max())
        weights = (worth / np.maximum(kept, 1))[training.class_index[rows]]
        return cls(fold_of_row=fold, rows=rows, weights=weights)

    @property
    def fold_count(self) -> int:
        return int(self.fold_of_row.max()) + 1

    def parts(self) -> Iterator[tuple[int, slice]]:
        """Each fold, with its stretch of `rows`."""
        edges = np.searchsorted(self.fold_of_row[self.rows], np.arange(self.fold_count + 1))
        for fold in np.flatnonzero(np.diff(edges)).tolist():
            yield fold, slice(int(edges[fold]), int(edges[fold + 1]))

    def without(self, fold: int | None) -> Mask:
        """The training rows outside one fold or, given None, all of them."""
        return np.ones(len(self.fold_of_row), bool) if fold is None else self.fold_of_row != fold

    def examples(
        self, training: Dataset, X: Floats, fill: Floats, metric: Metric
    ) -> dict[int | None, Examples]:
        """For a trainer, given `X` for each training row: all rows, and those without each fold."""
        return {
            fold: Examples.of(
                X,
                training.class_index,
                len(training.classes),
                fill=fill,
                balanced=metric == "balanced",
                rows=np.flatnonzero(self.without(fold)),
                group_index=training.group_index,
            )
            for fold in (None, *(fold for fold, _ in self.parts()))
        }

    def first_steady_folds(self, training: Dataset) -> Self:
        """Score only as many folds as give a steady figure, for models that are slow to fit."""
        groups, labels = validation_view(training)[0].group_index, training.class_index[self.rows]

        def is_steady(stop: int) -> bool:
            has_groups = groups is None or len(np.unique(groups[self.rows[:stop]])) >= MIN_GROUPS
            return has_groups and stop >= STEADY_ROWS and bool(np.isin(labels, labels[:stop]).all())

        stops = (stretch.stop for _, stretch in self.parts())
        stop = next(filter(is_steady, stops), len(self.rows))
        return replace(self, rows=self.rows[:stop], weights=self.weights[:stop])

    @property
    def effort(self) -> float:
        """The share of the usual training steps for each fold, so that all cost about one fit."""
        return 1 / max(len(list(self.parts())), 2)
