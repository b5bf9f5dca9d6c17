"""What our scikit-learn classifiers have in common."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.dataset import channel_names
from nearsense.data.order import indexed
from nearsense.errors import InputError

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
        scores = self._scores(X)
        return self.classes_[scores.argmax(axis=1)]

    @available_if(lambda self: self._scores_are_logs())
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        return log_softmax(self._scores(X), axis=1)

    @available_if(lambda self: self._scores_are_logs())
    def predict_proba(self, X: ArrayLike) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def _scores(self, X: ArrayLike) -> Floats:
        raise NotImplementedError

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
