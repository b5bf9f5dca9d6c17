"""The one-vs-all linear SVM."""

import math
import warnings
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.errors import InputError, check_choice
from nearsense.learners.layers import Layer
from nearsense.learners.linear import LinearLearner
from nearsense.learners.measuring import Measurements
from nearsense.learners.newton import fit_squared_hinge
from nearsense.learners.signals import Signals
from nearsense.learners.training_set import TrainingSet

LOSSES = ("squared_hinge", "hinge")
# One class against many needs a large intercept, so that must be nearly free of the penalty.
INTERCEPT_SCALING = 10.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Svm(LinearLearner):
    """`C` and `loss` are as in scikit-learn's `LinearSVC`."""

    title = "svm"
    takes_channels = False
    C: float = 1.0
    loss: str = "squared_hinge"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("loss", self.loss, LOSSES)
        if not 0 < self.C < math.inf:
            raise InputError(f"The SVM's C is {self.C}. Give a number above 0.")

    def fit_layer(self, training: TrainingSet, measured: Measurements, target: Floats) -> Layer:
        # As if each channel had been standardised before the sensor added them up.
        whitening = np.linalg.inv(np.linalg.cholesky(target))
        return self._fit_whitened(training, measured.centred, whitening)

    def fit_signal_svm(self, training: TrainingSet, signals: Signals, centred: Floats) -> Layer:
        # Signals get about unit length. B and C cannot bear a scale for each channel.
        variances = np.full_like(signals.variances, signals.variances.mean())
        if self.approach == "r":
            variances = (signals.variances + np.median(signals.variances)) / 2
        scales = np.sqrt(len(variances) * (variances + 1e-9 * signals.variances.mean()))
        return self._fit_whitened(training, centred, 1 / np.where(scales > 0, scales, 1))

    def _fit_whitened(self, training: TrainingSet, rows: Floats, whitening: Floats) -> Layer:
        """Fit centred rows, after a matrix or a scale for each column."""
        class_index = training.class_index
        n_classes = training.n_classes
        if training.balanced:
            even = _even_rows(class_index)
            rows = rows[even]
            class_index = class_index[even]
        is_matrix = whitening.ndim == 2
        scaled = np.full((len(rows), rows.shape[1] + 1), INTERCEPT_SCALING)
        scaled[:, :-1] = rows @ whitening.T if is_matrix else rows * whitening
        if self.loss == "hinge":
            weights = _fit_hinge(scaled, class_index, n_classes, self.C)
        elif n_classes == 2:  # two classes are one problem
            weights = fit_squared_hinge(scaled, class_index, 1, self.C)
            weights = np.vstack([weights, -weights])
        else:
            weights = fit_squared_hinge(scaled, class_index, n_classes, self.C)
        coefficients = weights[:, :-1] @ whitening if is_matrix else weights[:, :-1] * whitening
        return Layer(coefficients, weights[:, -1] * INTERCEPT_SCALING)


def _even_rows(class_index: Ints) -> Ints:
    """As many rows of each class, by repeating the rare ones: three times the rows at most."""
    members = [np.flatnonzero(class_index == label) for label in np.unique(class_index)]
    size = min(max(map(len, members)), 3 * len(class_index) // len(members))
    return np.concatenate([rows[np.arange(size) * len(rows) // size] for rows in members])


def _fit_hinge(rows: Floats, class_index: Ints, classes: int, cost: float) -> Floats:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    peer = LinearSVC(C=cost, loss="hinge", fit_intercept=False, tol=0.01, random_state=0)
    weights = np.zeros((classes, rows.shape[1]))
    weights[:, -1] = -1e3  # a class without rows never wins
    # Its dual steps are near the answer long before they meet the tolerance.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for label in np.unique(class_index):
            weights[label] = peer.fit(rows, class_index == label).coef_[0]
    return weights
