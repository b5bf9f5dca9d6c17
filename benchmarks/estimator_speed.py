"""Each estimator, and the integer model that it lowers to, beside scikit-learn's like model.

A peer's network has the same layers as ours, and is trained as in `baselines.py`. `fit` notes both
sides' accuracy on a held-out quarter. Rows are in single precision, in which the peers are fastest.
"""

import numpy as np
from baselines import MLP
from sets import unseen_tables
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from timing import compare, steady

from nearsense import (
    CompressiveClassifier,
    NoiseTunedClassifier,
    NoisyBayesClassifier,
    SensingMatrix,
)


def like_mlp(ours, *first):
    widths = [len(stage.bias) for stage in ours.to_model().stages[2:-1]]
    return make_pipeline(StandardScaler(), MLPClassifier([*first, *widths], **MLP))


def projected(*steps):
    return make_pipeline(GaussianRandomProjection(16, random_state=0), *steps)


def linear(head):
    return CompressiveClassifier(sensing="gaussian", head=head, random_state=0)


PAIRS = {
    "NoisyBayesClassifier": (NoisyBayesClassifier(), "GaussianNB", lambda _: GaussianNB()),
    "NoiseTunedClassifier": (NoiseTunedClassifier(1, random_state=0), "MLPClassifier", like_mlp),
    "CompressiveClassifier": (
        CompressiveClassifier(random_state=0),
        "MLPClassifier",
        lambda ours: like_mlp(ours, 16),
    ),
    'head="softmax"': (
        linear("softmax"),
        "LogisticRegression",
        lambda _: projected(StandardScaler(), LogisticRegression()),
    ),
    'head="lda"': (
        linear("lda"),
        "LDA, lsqr",
        lambda _: projected(LinearDiscriminantAnalysis(solver="lsqr")),
    ),
}


def on_table(size, data):
    X, X_test, y, y_test = train_test_split(data.X, data.y, random_state=0)
    X, X_test, every = (np.ascontiguousarray(each, np.float32) for each in (X, X_test, data.X))
    for name, (ours, peer_name, like) in PAIRS.items():
        ours_s = steady(ours.fit, X, y)
        peer_s = steady((peer := like(ours)).fit, X, y)
        note = " / ".join(f"{100 * each.score(X_test, y_test):.1f}" for each in (ours, peer))
        compare(f"`{name}`: `fit`", size, ours_s, peer_name, peer_s, f"{note} %")
        peer_s = steady(peer.predict, every)
        for job, model in (("`predict`", ours), ("integer model", ours.to_model())):
            compare(f"`{name}`: {job}", size, steady(model.predict, every), peer_name, peer_s)
    ours_s, peer_s = (
        steady(each.fit_transform, every)
        for each in (SensingMatrix(16, sensing="gaussian"), GaussianRandomProjection(16))
    )
    compare("`SensingMatrix`", size, ours_s, "GaussianRandomProjection", peer_s)


def main():
    for size, data in unseen_tables().items():
        on_table(size, data)
