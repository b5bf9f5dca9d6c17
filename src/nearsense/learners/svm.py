"""The one-vs-all linear SVM."""

import warnings

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.learners.layers import Layer
from nearsense.learners.newton import fit_squared_hinge

LOSSES = ("squared_hinge", "hinge")
# One class against many needs a large intercept, so that must be nearly free of the penalty.
INTERCEPT_SCALING = 10.0


def fit_svm(
    rows: Floats,
    class_index: Ints,
    classes: int,
    whitening: Floats,
    cost: float,
    loss: str,
    balanced: bool,
) -> Layer:
    """Fit centred rows with the objective of `LinearSVC`, after a matrix or a scale a column."""
    if balanced:
        even = _even_rows(class_index)
        rows, class_index = rows[even], class_index[even]
    scaled = np.full((len(rows), rows.shape[1] + 1), INTERCEPT_SCALING)
    scaled[:, :-1] = rows @ whitening.T if whitening.ndim == 2 else rows * whitening
    if loss == "hinge":
        weights = _fit_hinge(scaled, class_index, classes, cost)
    else:
        weights = fit_squared_hinge(scaled, class_index, 1 if classes == 2 else classes, cost)
    if len(weights) < classes:  # two classes are one problem
        weights = np.vstack([weights, -weights])
    gradients = weights[:, :-1] @ whitening if whitening.ndim == 2 else weights[:, :-1] * whitening
    return Layer(gradients, weights[:, -1] * INTERCEPT_SCALING)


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
