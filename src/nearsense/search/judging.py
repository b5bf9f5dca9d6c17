"""From a design's decisions on the test rows to the figures that a front gives."""

from typing import Any

import numpy as np

from nearsense.arrays import Ints
from nearsense.data.dataset import Dataset
from nearsense.evaluation.metrics import Scorer, confusion_of
from nearsense.model.framing import Framing
from nearsense.search.request import Request
from nearsense.search.sequences import Joined

MAX_GROUPS_LISTED = 200


class Judge:
    """Takes labels of shape (noise draws, test rows)."""

    def __init__(self, test: Dataset, request: Request, fold: Ints | None) -> None:
        self.test, self.scorer = test, Scorer(test, request.metric)
        self.background = None if request.background is None else test.place_of(request.background)
        if test.windowing:
            self.joined = Joined.of(test, np.arange(len(test)), request.seed, fold)

    @property
    def chance_accuracy(self) -> float:
        return float(np.bincount(self.test.class_index, self.scorer.weights).max())

    def steadied(self, labels: Ints, framing: Framing | None) -> Ints:
        return labels if framing is None else self.joined.smooth(labels, framing.smoothing)

    def accuracy(self, labels: Ints) -> dict[str, Any]:
        """For labels that are `steadied`."""
        accuracy, interval = self.scorer.score(np.mean(labels == self.test.class_index, axis=0))
        return {"test_accuracy": accuracy, "test_interval": interval}

    def in_full(self, labels: Ints, framing: Framing | None) -> dict[str, Any]:
        labels = self.steadied(labels, framing)
        test, figures = self.test, self.accuracy(labels)
        if framing is not None:
            # An event starts, on average, half a hop before its first whole window.
            times_s = (framing.hop_s / 2 + framing.samples / framing.rate_hz, framing.hop_s)
            figures["events"] = self.joined.events(
                labels, test.class_index, self.background, *times_s
            )
        confusion, names = confusion_of(test, labels) / len(labels), list(map(str, test.classes))
        rows = confusion.sum(axis=1)
        figures["confusion"] = [
            (int(true), int(decided), confusion[true, decided])
            for true, decided in np.argwhere(confusion)
        ]
        figures["recall"] = {names[c]: confusion[c, c] / rows[c] for c in np.flatnonzero(rows)}
        if test.group_index is not None and test.group_names is not None:
            sizes = np.bincount(test.group_index)
            right = np.bincount(test.group_index, np.mean(labels == test.class_index, axis=0))
            shares = {str(test.group_names[g]): right[g] / sizes[g] for g in np.flatnonzero(sizes)}
            worst = sorted(shares, key=shares.__getitem__)[:MAX_GROUPS_LISTED]
            figures["group_accuracy"] = {name: shares[name] for name in shares if name in worst}
        return figures
