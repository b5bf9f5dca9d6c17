"""What our scikit-learn classifiers have in common."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.dataset import channel_names
from nearsense.data.order import indexed
from nearsense.errors import InputError
from nearsense.threads import over_shares

FLOATS = [np.float64, np.float32]
READINGS: dict[str, Any] = {"dtype": FLOATS, "ensure_all_finite": "allow-nan"}


def seed_of(random_state: Any) -> int:
    rng = check_random_state(random_state)
    return int(random_state) if isinstance(random_state, Integral) else int(rng.randint(2**31))


def index_of(groups: Any, labels: Array) -> Ints | None:
    check_consistent_length(labels, groups)
    return None if groups is None else np.unique(groups, return_inverse=True)[1]


class ScoringClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the class with the highest of `_scores`, and takes missing readings."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def predict(self, X: ArrayLike) -> Array:
        best = self._in_blocks(X, lambda scores: scores.argmax(axis=1))
        return self.classes_[best]

    @available_if(lambda self: self._scores_are_logs())
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        return self._in_blocks(X, lambda scores: log_softmax(scores, axis=1))

    @available_if(lambda self: self._scores_are_logs())
    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._in_blocks(X, lambda scores: softmax(scores, axis=1))

    def _scores(self, readings: Floats) -> Floats:
        """Of shape (rows, classes), for a block of checked rows."""
        raise NotImplementedError

    def _in_blocks(self, X: ArrayLike, of_scores: Callable[[Floats], Array]) -> Array:
        """Blocks stay in the processor's cache, and share out over the cores."""
        check_is_fitted(self, "classes_")
        readings = validate_data(self, X, reset=False, dtype=FLOATS, ensure_all_finite=False)
        size, found = min(max(2**17 // readings.shape[1], 128), 2048), {}

        def score_blocks(starts: range) -> None:
            for start in starts:
                if np.fmax.reduce(np.abs(block := readings[start : start + size]), None) > 1e30:
                    raise InputError("X holds infinity, or a value above 1e30. Correct it.")
                found[start] = of_scores(self._scores(block))

        over_shares(score_blocks, range(0, len(readings), size))
        return np.concatenate([found[start] for start in sorted(found)])

    def _scores_are_logs(self) -> bool:
        return True

    def _index_classes(self, labels: Array) -> Ints:
        # The check sorts, and only floats and objects can hide anything after their first value.
        check_classification_targets(labels if labels.dtype.kind in "fO" else labels[:1])
        self.classes_, class_index = indexed(labels)
        if len(self.classes_) < 2:
            raise InputError("y holds one class. Add rows of a second class.")
        return class_index

    @property
    def _channels(self) -> tuple[str, ...]:
        return channel_names(getattr(self, "feature_names_in_", None), self.n_features_in_, "X")
