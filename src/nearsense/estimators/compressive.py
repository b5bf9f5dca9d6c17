"""Compressive classification and sensing matrices, as scikit-learn estimators."""

from contextlib import nullcontext
from copy import copy
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils import Tags, check_array, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsense.arrays import Array, Floats
from nearsense.errors import InputError, check_choice
from nearsense.estimators.base import FLOATS, LearnerClassifier, RandomState, seed_of
from nearsense.hardware.compressive import Impairments, MatrixSetting
from nearsense.hardware.sensing import LEARNED, RANDOM, MatrixSource, Sensing, is_kind
from nearsense.learners.linear import LinearLearner
from nearsense.learners.measuring import Measuring
from nearsense.learners.registry import LEARNERS, head_name, measurement_learner, sensing_for
from nearsense.learners.svm import Svm
from nearsense.model.memory import Size
from nearsense.model.model import IntegerModel
from nearsense.threads import single_threaded_blas


def _sensing_of(sensing: MatrixSource, measurements: int, channels: int, seed: int) -> Sensing:
    check_scalar(measurements, "n_measurements", Integral, min_val=1)
    return Sensing.of(sensing, measurements, channels, seed)


class SensingMatrix(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn signals into the measurements `X @ sensing_matrix_.T`.

    Parameters
    ----------
    n_measurements : int, default=16
    sensing : str or array, default="rademacher"
        "gaussian", "rademacher", "lfsr", "cellular", "sparse", or your own matrix.
    random_state : int, RandomState or None
        An int gives the matrix that `CompressiveClassifier` and `compress` make from it.
    """

    def __init__(
        self,
        n_measurements: int = 16,
        *,
        sensing: MatrixSource = "rademacher",
        random_state: RandomState = None,
    ) -> None:
        self.n_measurements = n_measurements
        self.sensing = sensing
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        channels = validate_data(self, X, dtype=FLOATS).shape[1]
        if is_kind(self.sensing):
            check_choice("sensing matrix that needs no labels called", self.sensing, RANDOM)
        seed = seed_of(self.random_state)
        self.sensing_matrix_ = _sensing_of(self.sensing, self.n_measurements, channels, seed).matrix
        self._n_features_out = len(self.sensing_matrix_)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        signals = validate_data(self, X, reset=False, dtype=FLOATS)
        return signals @ self.sensing_matrix_.T.astype(signals.dtype)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class CompressiveClassifier(LearnerClassifier):
    """Classify a signal from a few projections of it. `predict` adds no noise itself.

    Parameters
    ----------
    n_measurements : int, default=16
        Unused with your own matrix.
    sensing : str or array, optional
        "learned", "gaussian", "rademacher", "lfsr", "cellular", "sparse", or your own matrix of
        shape (measurements, channels). By default "learned" with approach a, else "rademacher".
    head : "mlp", "softmax", "lda", "svm" or "trees", optional
        By default "mlp" with approach a, else "lda".
    approach : "a", "b", "c" or "r", default="a"
        "a" trains on measurements. The others train on whole signals, and so can `retarget`:
        "b" projects the classifier, "c" reconstructs its scores, and "r" uses second moments.
    bits : int, optional
        Quantise each measurement to 1 to 16 bits.
    snr_db : float, optional
        Expect white noise on the measurements.
    flip_rate : float, default=0
        Expect this share of the matrix's signs to be wrong.
    C : float, default=1
        The SVM's cost, on standardised measurements.
    loss : "squared_hinge" or "hinge", default="squared_hinge"
        The SVM's loss. "hinge" is the paper's, and slower.
    max_flash, max_ram : int or str, optional
        Limits on the integer model that size the "mlp" head. By default, 32 kB of flash.
    balanced : bool, default=False
        Count every class alike, whatever its number of rows.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    sensing_matrix_ : ndarray of shape (measurements, channels)
        Only −1, 0 and +1, but for "gaussian" and your own.
    """

    classifier_: Measuring

    def __init__(
        self,
        n_measurements: int = 16,
        *,
        sensing: MatrixSource | None = None,
        head: str | None = None,
        approach: str = "a",
        bits: int | None = None,
        snr_db: float | None = None,
        flip_rate: float = 0.0,
        C: float = 1.0,
        loss: str = "squared_hinge",
        max_flash: Size = None,
        max_ram: Size = None,
        balanced: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.n_measurements = n_measurements
        self.sensing = sensing
        self.head = head
        self.approach = approach
        self.bits = bits
        self.snr_db = snr_db
        self.flip_rate = flip_rate
        self.C = C
        self.loss = loss
        self.max_flash = max_flash
        self.max_ram = max_ram
        self.balanced = balanced
        self.random_state = random_state

    @property
    def sensing_matrix_(self) -> Floats:
        return self.classifier_.sensor.sensing.matrix

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Given `groups`, such as subjects, training guards against differences between them."""
        # The projection finds infinities on its way, which saves a pass over X.
        signals, labels = validate_data(self, X, y, dtype=FLOATS, ensure_all_finite=False)
        training = self._training_set(signals, labels, groups, seed_of(self.random_state))
        learner = measurement_learner(
            self.head, self.approach, self.max_flash, self.max_ram, C=self.C, loss=self.loss
        )
        setting = self._setting(training.seed)
        is_adapted = isinstance(learner, LinearLearner) and learner.approach != "a"
        # Only Newton's steps and whole signals have matrices large enough for BLAS's threads.
        is_large = (isinstance(learner, Svm) or is_adapted) and setting.sensing.kind != LEARNED
        with nullcontext() if is_large else single_threaded_blas():
            self.classifier_ = learner.fit_measurements(training, setting)
        self.learner_ = learner
        self.signal_model_ = None
        if isinstance(learner, LinearLearner) and is_adapted:
            self.signal_model_ = learner.signal_model(training)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self._of_scores(X, lambda scores: scores)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_measurements(self, measurements: ArrayLike) -> Array:
        """Classify what a real sensor gave: `X @ sensing_matrix_.T`, of shape (rows, M)."""
        check_is_fitted(self)
        given = check_array(measurements, dtype=np.float64, input_name="measurements")
        if given.shape[1] != len(self.sensing_matrix_):
            raise InputError(
                f"There are {given.shape[1]} measurements a row, and the sensor takes "
                f"{len(self.sensing_matrix_)}. For whole signals, use predict."
            )
        return self.classes_[self.classifier_.measurement_scores(given).argmax(axis=1)]

    def retarget(
        self,
        sensing: MatrixSource | None = None,
        *,
        n_measurements: int | None = None,
        random_state: RandomState = None,
    ) -> Self:
        """Return a fitted copy for another matrix, made with no training rows.

        `sensing` is a matrix, or a kind to draw from `random_state`; by default the same kind.
        """
        check_is_fitted(self)
        if self.signal_model_ is None or not isinstance(self.learner_, LinearLearner):
            raise InputError("Approach a is tied to its matrix. Fit with approach='r' to retarget.")
        other = copy(self).set_params(
            sensing=self.sensing if sensing is None else sensing,
            n_measurements=n_measurements or len(self.sensing_matrix_),
            random_state=random_state,
        )
        seed = seed_of(random_state)
        penalty = self.classifier_.hyperparameters["penalty"]
        setting = other._setting(seed)
        other.classifier_ = self.learner_.adapt(self.signal_model_, setting, penalty, seed)
        return other

    def to_model(self, coefficient_bits: int | None = None) -> IntegerModel:
        """Lower to the integer model: by default with 8-bit coefficients, where those suffice."""
        model = self._lowered(coefficient_bits)
        self.classifier_.signals.warn_of_wide_channel(self._channels)
        if self.max_flash is not None or self.max_ram is not None:
            self.learner_.memory.check(model.footprint)
        return model

    def _setting(self, seed: int) -> MatrixSetting:
        kind = sensing_for(self.sensing, self.approach)
        return MatrixSetting(
            _sensing_of(kind, self.n_measurements, self.n_features_in_, seed),
            Impairments(bits=self.bits, snr_db=self.snr_db, flip_rate=self.flip_rate),
        )

    def _has_probabilities(self) -> bool:
        learner = LEARNERS.get(head_name(self.head, self.approach))
        return str(self.approach).lower() == "a" and (learner is None or learner.has_probabilities)
