"""The paper's compressive classifiers beside scikit-learn and SciPy: time and accuracy.

It needs `mnist`, `faces` and `har`.
Both sides project the signals inside the timed call, and may use both cores.
"""

import numpy as np
from scipy.optimize import minimize
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from timing import best_of, compare

from nearsense import CompressiveClassifier, load

PEERS = {
    "lda": {
        f"LDA, {solver}": lambda solver=solver: LinearDiscriminantAnalysis(solver=solver)
        for solver in ("svd", "lsqr", "eigen")
    },
    "svm": {"scaled LinearSVC": lambda: make_pipeline(StandardScaler(), LinearSVC())},
}


def cases():
    """Name, measurements, and training and test rows in float64, as most users hold them."""
    faces, har, mnist = load("faces"), load("har"), load("mnist")
    X, X_test, y, y_test = train_test_split(
        faces.X.astype(float), faces.y, test_size=0.5, stratify=faces.y, random_state=0
    )
    yield "faces", 102, X, y, X_test, y_test
    is_test = har.groups % 4 == 0
    yield (
        "HAR",
        56,
        np.ascontiguousarray(har.X[~is_test]),
        har.y[~is_test],
        har.X[is_test],
        har.y[is_test],
    )
    X, test = mnist.X.astype(float), (mnist.test.X.astype(float), mnist.test.y)
    for rows, count in [(2000, 78), (60_000, 16), (60_000, 78), (60_000, 196)]:
        yield "MNIST", count, X[:rows], mnist.y[:rows], *test


def classifier(count, head, approach="a", seed=0):
    return CompressiveClassifier(
        count, sensing="rademacher", head=head, approach=approach, random_state=seed
    )


def fits(name, count, X, y, X_test, y_test):
    for head, peers in PEERS.items():
        ours_s, ours = best_of(lambda head=head: classifier(count, head).fit(X, y), 5)
        matrix, timed = ours.sensing_matrix_, {}
        for peer, make in peers.items():
            repeats = 1 if head == "svm" and len(X) > 10_000 else 5
            timed[peer] = best_of(lambda make=make, A=matrix: make().fit(X @ A.T, y), repeats)
        peer = min(timed, key=lambda peer: timed[peer][0])
        peer_s, theirs = timed[peer]
        accuracies = (
            ours.score(X_test, y_test),
            np.mean(ours.to_model(8).predict(X_test) == y_test),
            theirs.score(X_test @ matrix.T, y_test),
        )
        size = f"{name}, {len(X):,} rows, M = {count}"
        note = "{:.1f} / {:.1f} %; {:.1f} in 8 bits".format(*100 * np.take(accuracies, [0, 2, 1]))
        compare(f'`head="{head}"`: `fit`', size, ours_s, peer, peer_s, note)


def approach_c(name, count, X, y, X_test, y_test):
    fitted = classifier(count, "svm", "c").fit(X[:10_000], y[:10_000])
    head = fitted.signal_model_.reconstructed(fitted.sensing_matrix_, penalty=0.1)
    measurements = (X_test[:200] - X.mean(axis=0)) @ fitted.sensing_matrix_.T

    def cost_and_slope(alpha, target):
        pull, push = head.gram @ alpha, head.penalty * np.exp(2 * np.minimum(alpha, 50))
        return alpha @ (pull - 2 * target) + push.sum(), 2 * (pull - target + push)

    def row_by_row():
        start, targets = np.zeros(len(head.gram)), head.targets(measurements)
        return np.array(
            [minimize(cost_and_slope, start, (t,), "L-BFGS-B", True).x for t in targets]
        )

    ours_s, ours = best_of(lambda: head.scores(measurements), 5)
    peer_s, theirs = best_of(row_by_row)
    same = f"{np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1)):.0%} same labels"
    compare("SVM by approach C", f"{name}, 200 rows", ours_s, "L-BFGS-B", peer_s, same)


def at_a_tenth():
    """The paper's two sets, at M / N = 10 %."""
    every = list(cases())
    return every[0], every[4]


def main():
    for case in cases():
        fits(*case)
    for case in at_a_tenth():
        approach_c(*case)
