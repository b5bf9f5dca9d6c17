"""The paper's compressive classifiers beside scikit-learn and SciPy: time and accuracy.

It needs `mnist`, `faces` and `har`. Both sides use the same Rademacher matrix, project the signals
inside the timed call, and may use all cores. Rows are in double precision, as most users hold them.

Our side has its defaults. The peer's LDA has three solvers, with or without shrinkage, and its SVM
four values of C. They are compared by 3-fold cross-validation on up to 10,000 training rows, which
is not timed. Of those within half a point of the best, the quickest there is the peer. It runs
on one thread where that is quicker. Notes have test accuracies.

The SVM by approach C solves a small problem for each row. Its peer is SciPy's L-BFGS-B, given the
gradient.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from timing import best_of, compare

from nearsense import CompressiveClassifier, load

PEERS = {
    "lda": {
        "LDA, svd": LinearDiscriminantAnalysis("svd"),
        "LDA, lsqr": LinearDiscriminantAnalysis("lsqr"),
        "LDA, eigen": LinearDiscriminantAnalysis("eigen"),
        "LDA, lsqr, shrunk by 0.1": LinearDiscriminantAnalysis("lsqr", shrinkage=0.1),
        "LDA, lsqr, Ledoit-Wolf": LinearDiscriminantAnalysis("lsqr", shrinkage="auto"),
    },
    "svm": {
        f"scaled LinearSVC, C = {cost}": make_pipeline(StandardScaler(), LinearSVC(C=cost))
        for cost in (0.001, 0.01, 0.1, 1)
    },
}
VALIDATION_FOLDS = 3
PEER_TOLERANCE = 0.005
# Choosing a peer uses no more rows than this, and on more its SVM is timed only once.
MANY_ROWS = 10_000
N_RUNS = 5
SOLVED_ROWS = 200
PENALTY = 0.1
MAX_EXPONENT = 100


@dataclass(frozen=True)
class Case:
    name: str
    n_measurements: int
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def faces_case():
    faces = load("faces")
    X, X_test, y, y_test = train_test_split(
        faces.X.astype(float), faces.y, test_size=0.5, stratify=faces.y, random_state=0
    )
    return Case("faces", 102, X, y, X_test, y_test)


def har_case():
    har = load("har")
    is_test = har.groups % 4 == 0
    X = np.ascontiguousarray(har.X[~is_test])
    return Case("HAR", 56, X, har.y[~is_test], har.X[is_test], har.y[is_test])


def mnist_case(n_rows, n_measurements):
    mnist = load("mnist")
    X = mnist.X[:n_rows].astype(float)
    X_test = mnist.test.X.astype(float)
    return Case("MNIST", n_measurements, X, mnist.y[:n_rows], X_test, mnist.test.y)


def all_cases():
    yield faces_case()
    yield har_case()
    for n_rows, n_measurements in [(2000, 78), (60_000, 16), (60_000, 78), (60_000, 196)]:
        yield mnist_case(n_rows, n_measurements)


def papers_cases():
    """Yield the paper's two sets, at M / N = 10 %."""
    yield faces_case()
    yield mnist_case(60_000, 78)


def fit_ours(case, head, approach="a", seed=0, max_rows=None):
    classifier = CompressiveClassifier(
        case.n_measurements, sensing="rademacher", head=head, approach=approach, random_state=seed
    )
    return classifier.fit(case.X[:max_rows], case.y[:max_rows])


def choose_peer(peers, measurements, y):
    """Return the name of the quickest of those that do about as well as the best on validation."""
    accuracies = {}
    seconds = {}
    for name, peer in peers.items():
        try:
            results = cross_validate(
                peer, measurements, y, cv=VALIDATION_FOLDS, error_score="raise"
            )
        except np.linalg.LinAlgError:  # the eigen solver, with fewer rows than measurements
            continue
        accuracies[name] = results["test_score"].mean()
        seconds[name] = results["fit_time"].min()
    enough = max(accuracies.values()) - PEER_TOLERANCE
    return min((name for name in accuracies if accuracies[name] >= enough), key=seconds.get)


def compare_fits(case, head):
    ours_s, ours = best_of(lambda: fit_ours(case, head), N_RUNS)
    matrix = ours.sensing_matrix_.T
    name = choose_peer(PEERS[head], case.X[:MANY_ROWS] @ matrix, case.y[:MANY_ROWS])
    peer = PEERS[head][name]

    def fit_peer():
        peer.fit(case.X @ matrix, case.y)

    if head == "svm" and len(case.X) > MANY_ROWS:
        peer_s, _ = best_of(fit_peer, 1)
    else:
        all_threads_s, _ = best_of(fit_peer, N_RUNS)
        with threadpool_limits(1):
            one_thread_s, _ = best_of(fit_peer, N_RUNS)
        peer_s = min(all_threads_s, one_thread_s)

    our_accuracy = 100 * ours.score(case.X_test, case.y_test)
    integer_accuracy = 100 * np.mean(ours.to_model(8).predict(case.X_test) == case.y_test)
    peer_accuracy = 100 * peer.score(case.X_test @ matrix, case.y_test)
    size = f"{case.name}, {len(case.X):,} rows, M = {case.n_measurements}"
    note = f"{our_accuracy:.1f} / {peer_accuracy:.1f} %; {integer_accuracy:.1f} in 8 bits"
    compare(f'`head="{head}"`: `fit`', size, ours_s, name, peer_s, note)


def compare_approach_c(case):
    fitted = fit_ours(case, "svm", "c", max_rows=MANY_ROWS)
    head = fitted.signal_model_.reconstructed(fitted.sensing_matrix_, PENALTY)
    centred = case.X_test[:SOLVED_ROWS] - case.X.mean(axis=0)
    measurements = centred @ fitted.sensing_matrix_.T

    def cost_and_gradient(scores, target):
        mixed = head.gram @ scores
        penalties = head.penalty * np.exp(np.minimum(2 * scores, MAX_EXPONENT))
        cost = scores @ (mixed - 2 * target) + penalties.sum()
        return cost, 2 * (mixed - target + penalties)

    def solve(target):
        start = np.zeros(len(target))
        return minimize(cost_and_gradient, start, (target,), "L-BFGS-B", jac=True).x

    ours_s, ours = best_of(lambda: head.scores(measurements), N_RUNS)
    peer_s, theirs = best_of(lambda: [solve(target) for target in head.targets(measurements)])
    note = f"{np.mean(ours.argmax(axis=1) == np.argmax(theirs, axis=1)):.0%} same labels"
    size = f"{case.name}, {SOLVED_ROWS} rows"
    compare("SVM by approach C", size, ours_s, "L-BFGS-B", peer_s, note)


def main():
    for case in all_cases():
        for head in PEERS:
            compare_fits(case, head)
    for case in papers_cases():
        compare_approach_c(case)
