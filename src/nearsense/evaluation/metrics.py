"""Accuracy, with an interval that counts groups and not rows as the independent units."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.order import blocks
from nearsense.evaluation.splits import Metric

CONFIDENCE = 0.95
BLOCKS_FOR_INTERVAL = 20
# The least correlation within a group: a few groups that happen to agree do not rule out a bad one.
MIN_LIKENESS = 0.05


class Scorer:
    """Scores the share of draws in which each row of a dataset was labelled correctly."""

    def __init__(self, dataset: Dataset, metric: Metric) -> None:
        labels, groups = dataset.class_index, dataset.group_index
        is_grouped = groups is not None and np.ptp(groups) > 0
        if groups is None or not is_grouped:
            groups = blocks(labels, BLOCKS_FOR_INTERVAL)
        class_rows = dataset.rows_per_class()[labels]
        weights = np.ones(len(labels)) if metric == "accuracy" else 1 / class_rows
        self.weights = weights / weights.sum()
        self.clusters = np.unique(groups, return_inverse=True)[1]
        self.max_rows = 1 / np.sum(self.weights**2)
        if is_grouped:
            between = np.sum(np.bincount(self.clusters, self.weights) ** 2)
            self.max_rows = 1 / (MIN_LIKENESS * between + (1 - MIN_LIKENESS) / self.max_rows)

    def score(self, hits: Floats) -> tuple[float, tuple[float, float]]:
        """The metric and its Wilson interval, on as many rows as the clusters are worth."""
        from scipy.special import ndtri, stdtrit

        mean = float(np.average(hits, weights=self.weights))
        residuals = np.bincount(self.clusters, self.weights * (hits - mean))
        count, tail = len(residuals), (1 + CONFIDENCE) / 2
        z, rows = ndtri(tail), self.max_rows
        if count > 1 and (variance := np.sum(residuals**2) * count / (count - 1)) > 1e-18:
            rows = min(rows, mean * (1 - mean) / variance * (z / stdtrit(count - 1, tail)) ** 2)
        centre = (mean + z**2 / (2 * rows)) / (1 + z**2 / rows)
        half = z * np.sqrt(mean * (1 - mean) / rows + z**2 / (4 * rows**2)) / (1 + z**2 / rows)
        low, high = np.clip(centre - half, 0, mean), np.clip(centre + half, mean, 1)
        return mean, (float(low), float(high))


@dataclass(frozen=True, kw_only=True, eq=False)
class Evaluation:
    """How a point did on labelled readings, taken as they are.

    Attributes
    ----------
    interval : tuple of float
        The 95 % interval of `accuracy`.
    classes : list of str
        The model's classes, of which there are `trained_classes`, then any other labels.
    confusion : ndarray
        Rows by true class, columns by predicted class.
    """

    rows: int
    accuracy: float
    interval: tuple[float, float]
    balanced_accuracy: float
    classes: list[str]
    trained_classes: int
    confusion: Ints


def evaluate_predictions(dataset: Dataset, trained: Array, predicted: Ints) -> Evaluation:
    dataset = dataset.with_classes(trained)
    hits = (predicted == dataset.class_index).astype(float)
    accuracy, interval = Scorer(dataset, "accuracy").score(hits)
    return Evaluation(
        rows=len(dataset),
        accuracy=accuracy,
        interval=interval,
        balanced_accuracy=Scorer(dataset, "balanced").score(hits)[0],
        classes=list(map(str, dataset.classes)),
        trained_classes=len(trained),
        confusion=confusion_of(dataset, predicted),
    )


def confusion_of(dataset: Dataset, predicted: Ints) -> Ints:
    """Counts by true and predicted class, summed over any draws."""
    size = len(dataset.classes)
    cells = dataset.class_index * size + predicted
    return np.bincount(cells.ravel(), minlength=size * size).reshape(size, size)
