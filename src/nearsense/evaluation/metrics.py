"""Accuracy, with an interval that counts groups and not rows as the independent units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.order import blocks
from nearsense.errors import InputError
from nearsense.evaluation.events import CONFIDENCE, EventCounts, Events
from nearsense.evaluation.replay import Replay, Truth

Metric = Literal["accuracy", "balanced"]
BLOCKS_FOR_INTERVAL = 20
# A few groups that happen to agree do not rule out a bad one, so rows of a group count as alike.
MIN_CORRELATION = 0.05
MAX_GROUPS_LISTED = 200
# A smaller gap between a saved model and its cross-validation is within the noise of either.
MIN_ACCURACY_GAP = 0.005


def decision_weights(truth: Ints, metric: Metric, class_rows: Ints | None = None) -> Floats:
    """Return each decision's weight. `class_rows` counts the classes before any thinning."""
    counts = np.bincount(truth)[truth]
    if metric == "balanced":
        return 1 / counts
    return np.ones(len(truth)) if class_rows is None else class_rows[truth] / counts


def hits_of(replays: Sequence[Replay]) -> Floats:
    """Return, for each decision in turn, the share of its repeats that were right."""
    shares = [
        np.mean(each.decisions.labels == each.truth.class_index, axis=0, dtype=np.float32)
        for each in replays
    ]
    return np.concatenate(shares, dtype=np.float64)


class Scorer:
    """Gives the figures of replays with these `truths`, one for each fold, on one dataset."""

    def __init__(self, dataset: Dataset, truths: Sequence[Truth], metric: Metric) -> None:
        self.dataset = dataset
        self.truth = np.concatenate([each.class_index for each in truths])
        if not len(self.truth):
            raise InputError(
                f"{dataset.source}: no recording to test on lasts a window. Give longer ones."
            )
        rows = np.concatenate([each.rows for each in truths])
        self.n_passes = truths[0].n_passes
        weights = decision_weights(self.truth, metric)
        self.weights = weights / weights.sum()
        self.groups = None if dataset.group_index is None else dataset.group_index[rows]
        self.max_rows = 1 / np.sum(self.weights**2) / self.n_passes
        if self.groups is not None and np.ptp(self.groups) > 0:
            self.clusters = np.unique(self.groups, return_inverse=True)[1]
            between = np.sum(np.bincount(self.clusters, self.weights) ** 2)
            self.max_rows = 1 / (MIN_CORRELATION * between + (1 - MIN_CORRELATION) / self.max_rows)
        else:
            order = np.argsort(rows, kind="stable")
            self.clusters = np.empty_like(order)
            self.clusters[order] = blocks(self.truth[order], BLOCKS_FOR_INTERVAL)

    @property
    def chance_accuracy(self) -> float:
        """What always naming one class scores."""
        return min(float(np.bincount(self.truth, self.weights).max()), 1.0)

    def accuracy(self, hits: Floats) -> float:
        return float(np.average(hits, weights=self.weights))

    def interval(self, hits: Floats) -> tuple[float, float]:
        """Return the Wilson interval, on as many rows as the clusters are worth."""
        from scipy.special import ndtri, stdtrit

        mean = self.accuracy(hits)
        residuals = np.bincount(self.clusters, self.weights * (hits - mean))
        count = len(residuals)
        quantile = (1 + CONFIDENCE) / 2
        z = ndtri(quantile)
        rows = self.max_rows
        variance = np.sum(residuals**2) * count / (count - 1) if count > 1 else 0
        if variance > 1e-18:
            rows = min(rows, mean * (1 - mean) / variance * (z / stdtrit(count - 1, quantile)) ** 2)
        centre = (mean + z**2 / (2 * rows)) / (1 + z**2 / rows)
        half = z * np.sqrt(mean * (1 - mean) / rows + z**2 / (4 * rows**2)) / (1 + z**2 / rows)
        return float(np.clip(centre - half, 0, mean)), float(np.clip(centre + half, mean, 1))

    def figures(self, replays: Sequence[Replay]) -> dict[str, Any]:
        """Return the test figures, under their keys in `front.json`."""
        hits = hits_of(replays)
        confusion = self.confusion(replays)
        class_rows = confusion.sum(axis=1)
        names = list(map(str, self.dataset.classes))
        counts = [each.events for each in replays if each.events]
        return {
            "test_accuracy": self.accuracy(hits),
            "test_interval": self.interval(hits),
            "confusion": _without_zeros(confusion),
            "recall": {
                names[label]: float(confusion[label, label] / class_rows[label])
                for label in np.flatnonzero(class_rows)
            },
            "group_accuracy": self._group_accuracy(hits),
            "events": sum(counts, EventCounts()).figures() if counts else None,
        }

    def confusion(self, replays: Sequence[Replay]) -> Floats:
        """Return decisions by true and decided class, as a mean over draws."""
        size = len(self.dataset.classes)
        labels = np.hstack([each.decisions.labels for each in replays])
        counts = np.bincount((self.truth * size + labels).ravel(), minlength=size * size)
        return counts.reshape(size, size) / (len(labels) * self.n_passes)

    def _group_accuracy(self, hits: Floats) -> dict[str, float] | None:
        names = self.dataset.group_names
        if self.groups is None or names is None:
            return None
        sizes = np.bincount(self.groups)
        present = np.flatnonzero(sizes)
        shares = np.bincount(self.groups, hits)[present] / sizes[present]
        lowest = np.sort(np.argsort(shares, kind="stable")[:MAX_GROUPS_LISTED])
        return {str(names[present[place]]): float(shares[place]) for place in lowest}


def worse_figures(held_out: dict[str, Any], trained_on: dict[str, Any]) -> dict[str, Any]:
    """Return the worse of each figure, for a model that is less accurate on its training data."""
    figures = dict(held_out)
    figures["test_accuracy"] = trained_on["test_accuracy"]
    intervals = (held_out["test_interval"], trained_on["test_interval"])
    figures["test_interval"] = tuple(map(min, *intervals, strict=True))
    if held_out["test_accuracy"] - trained_on["test_accuracy"] < MIN_ACCURACY_GAP:
        return figures
    figures["confusion"] = trained_on["confusion"]
    for key in ("recall", "group_accuracy"):
        if held_out[key]:
            own = trained_on[key]
            figures[key] = {
                name: min(share, own.get(name, 1)) for name, share in held_out[key].items()
            }
    if held_out["events"]:
        figures["events"] = held_out["events"].worse_of(trained_on["events"])
    return figures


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
    recall, group_accuracy, events
        As a point has them.
    """

    rows: int
    accuracy: float
    interval: tuple[float, float]
    balanced_accuracy: float
    classes: list[str]
    trained_classes: int
    confusion: Ints
    recall: dict[str, float]
    group_accuracy: dict[str, float] | None
    events: Events | None

    def as_in_a_point(self) -> dict[str, Any]:
        """Return it as plain data, with the keys of a point but for `accuracy`."""
        return {
            "accuracy": self.accuracy,
            "test_interval": self.interval,
            "balanced_accuracy": self.balanced_accuracy,
            "rows": self.rows,
            "classes": self.classes,
            "confusion": _without_zeros(self.confusion),
            "recall": self.recall,
            "group_accuracy": self.group_accuracy,
            "events": self.events and self.events.model_dump(),
        }


def _without_zeros(confusion: Floats | Ints) -> list[tuple[int, int, float]]:
    return [
        (int(true), int(decided), confusion[true, decided].item())
        for true, decided in np.argwhere(confusion)
    ]


def evaluation_of(replayed: Replay, dataset: Dataset, trained_classes: int) -> Evaluation:
    scorer = Scorer(dataset, [replayed.truth], "accuracy")
    figures = scorer.figures([replayed])
    return Evaluation(
        rows=len(scorer.truth),
        accuracy=figures["test_accuracy"],
        interval=figures["test_interval"],
        balanced_accuracy=float(np.mean(list(figures["recall"].values()))),
        classes=list(map(str, dataset.classes)),
        trained_classes=trained_classes,
        confusion=scorer.confusion([replayed]).astype(np.int64),
        recall=figures["recall"],
        group_accuracy=figures["group_accuracy"],
        events=figures["events"],
    )
