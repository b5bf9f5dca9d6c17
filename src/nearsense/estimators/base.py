"""What our scikit-learn classifiers have in common."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsense.arrays import Array, Floats
from nearsense.data.dataset import channel_names
from nearsense.data.glitches import without_glitches
from nearsense.data.order import unique_inverse
from nearsense.errors import InputError
from nearsense.learners.classifier import Classifier
from nearsense.learners.training_set import TrainingSet
from nearsense.model.model import IntegerModel
from nearsense.threads import map_blocks

FLOATS = [np.float64, np.float32]
READINGS: dict[str, Any] = {"dtype": FLOATS, "ensure_all_finite": "allow-nan"}
MAX_READING = 1e30
# Blocks of about this many values stay in the processor's cache.
VALUES_PER_BLOCK = 2**17
MIN_BLOCK_ROWS = 128
MAX_BLOCK_ROWS = 2048
type RandomState = int | np.random.RandomState | None


def seed_of(random_state: RandomState) -> int:
    rng = check_random_state(random_state)
    return int(random_state) if isinstance(random_state, Integral) else int(rng.randint(2**31))


class LearnerClassifier(ClassifierMixin, BaseEstimator):
    """A shell on the `classifier_` that a learner fits. It takes missing readings."""

    classifier_: Classifier
    balanced: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def predict(self, X: ArrayLike) -> Array:
        best = self._of_scores(X, lambda scores: scores.argmax(axis=1))
        return self.classes_[best]

    @available_if(lambda self: self._has_probabilities())
    def predict_log_proba(self, X: ArrayLike) -> Floats:
        return self._of_scores(X, lambda scores: log_softmax(scores, axis=1))

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._of_scores(X, lambda scores: softmax(scores, axis=1))

    def _has_probabilities(self) -> bool:
        return True

    def _of_scores(self, X: ArrayLike, function: Callable[[Floats], Array]) -> Array:
        """Return `function` of the scores, worked out block by block on all cores."""
        check_is_fitted(self, "classifier_")
        readings = validate_data(self, X, reset=False, dtype=FLOATS, ensure_all_finite=False)

        def score_block(block: slice) -> Array:
            if np.fmax.reduce(np.abs(readings[block]), None) > MAX_READING:
                raise InputError(f"X holds infinity, or a value above {MAX_READING:g}. Correct it.")
            return function(self.classifier_.scores(readings[block]))

        block_rows = min(max(VALUES_PER_BLOCK // readings.shape[1], MIN_BLOCK_ROWS), MAX_BLOCK_ROWS)
        return np.concatenate(map_blocks(score_block, len(readings), block_rows))

    def _training_set(
        self, X: Floats, y: Array, groups: ArrayLike | None = None, seed: int = 0
    ) -> TrainingSet:
        """Return checked rows as learners take them, and set `classes_`."""
        # The check sorts, and only floats and objects can hide anything after their first value.
        check_classification_targets(y if y.dtype.kind in "fO" else y[:1])
        check_consistent_length(y, groups)
        self.classes_, class_index = unique_inverse(y)
        if len(self.classes_) < 2:
            raise InputError("y holds one class. Add rows of a second class.")
        return TrainingSet(
            X=without_glitches(X, class_index),
            class_index=class_index,
            n_classes=len(self.classes_),
            group_index=None if groups is None else np.unique(groups, return_inverse=True)[1],
            balanced=self.balanced,
            seed=seed,
        )

    def _lowered(self, coefficient_bits: int | None = None) -> IntegerModel:
        check_is_fitted(self, "classifier_")
        return self.classifier_.lower(coefficient_bits).model(self._channels, self.classes_, None)

    @property
    def _channels(self) -> tuple[str, ...]:
        return channel_names(getattr(self, "feature_names_in_", None), self.n_features_in_, "X")
