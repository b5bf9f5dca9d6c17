"""Accuracy on new matrices with no training rows, beside training again for each.

Run with `uv run benchmarks/retargeting.py`. It needs `mnist`, `faces` and `har`.
"""

import numpy as np
from compressive_speed import at_a_tenth, classifier
from timing import header, row


def retargeting(name, count, X, y, X_test, y_test):
    for head in ("lda", "svm"):
        once = {way: classifier(count, head, way, seed=99).fit(X, y) for way in "rbc"}
        scores = [
            [classifier(count, head, seed=seed).fit(X, y).score(X_test, y_test)]
            + [each.retarget(random_state=seed).score(X_test, y_test) for each in once.values()]
            for seed in range(10)
        ]
        row(
            f"{head.upper()}, {name}, M = {count}",
            *(f"{100 * s:.1f}" for s in np.mean(scores, axis=0)),
        )


if __name__ == "__main__":
    header("Mean of 10 matrices", "A", "retargeted", "B", "C")
    for case in at_a_tenth():
        retargeting(*case)
