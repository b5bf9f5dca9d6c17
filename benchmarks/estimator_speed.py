"""Each estimator, and the integer model that it lowers to, beside scikit-learn's like model.

A peer's network has the same layers as ours, and is trained as in `baselines.py`. A peer's linear
head gets our very matrix. Nothing is tuned on either side, and `fit` notes both sides' accuracy on
a random quarter of the rows that neither trained on. `predict` labels all rows. Rows are in single
precision, in which the peers are fastest.
"""

import numpy as np
from baselines import make_mlp
from command_speed import hidden_widths
from sets import unseen_tables
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from timing import compare, steady

from nearsense import (
    CompressiveClassifier,
    NoiseTunedClassifier,
    NoisyBayesClassifier,
    SensingMatrix,
)

N_MEASUREMENTS = 16


def linear_head(head):
    return CompressiveClassifier(N_MEASUREMENTS, sensing="gaussian", head=head, random_state=0)


ESTIMATORS = {
    "NoisyBayesClassifier": NoisyBayesClassifier(),
    "NoiseTunedClassifier": NoiseTunedClassifier(1, random_state=0),
    "CompressiveClassifier": CompressiveClassifier(N_MEASUREMENTS, random_state=0),
    'head="softmax"': linear_head("softmax"),
    'head="lda"': linear_head("lda"),
}


def peer_of(ours, n_rows):
    """Return the name of a fitted estimator's peer, and that peer unfitted."""
    if isinstance(ours, NoisyBayesClassifier):
        return "GaussianNB", GaussianNB()
    if ours.head in ("softmax", "lda"):
        matrix = ours.sensing_matrix_.T.astype(np.float32)
        projection = FunctionTransformer(lambda X: X @ matrix)
        if ours.head == "lda":
            return "LDA, lsqr", make_pipeline(projection, LinearDiscriminantAnalysis("lsqr"))
        regression = LogisticRegression(max_iter=1000)
        return "LogisticRegression", make_pipeline(projection, StandardScaler(), regression)
    widths = hidden_widths(ours.to_model())
    if isinstance(ours, CompressiveClassifier):
        widths = [N_MEASUREMENTS, *widths]
    return "MLPClassifier", make_pipeline(StandardScaler(), make_mlp(widths, n_rows))


def on_table(size, data):
    every_row = np.ascontiguousarray(data.X, np.float32)
    X, X_test, y, y_test = train_test_split(every_row, data.y, random_state=0)
    for name, ours in ESTIMATORS.items():
        ours_s = steady(ours.fit, X, y)
        peer_name, peer = peer_of(ours, len(X))
        peer_s = steady(peer.fit, X, y)
        note = f"{100 * ours.score(X_test, y_test):.1f} / {100 * peer.score(X_test, y_test):.1f} %"
        compare(f"`{name}`: `fit`", size, ours_s, peer_name, peer_s, note)
        peer_s = steady(peer.predict, every_row)
        for job, model in (("`predict`", ours), ("integer model", ours.to_model())):
            compare(f"`{name}`: {job}", size, steady(model.predict, every_row), peer_name, peer_s)
    ours_s = steady(SensingMatrix(N_MEASUREMENTS, sensing="gaussian").fit_transform, every_row)
    peer_s = steady(GaussianRandomProjection(N_MEASUREMENTS).fit_transform, every_row)
    compare("`SensingMatrix`", size, ours_s, "GaussianRandomProjection", peer_s)


def main():
    for size, data in unseen_tables().items():
        on_table(size, data)
