"""Test accuracy on new matrices with no training rows, beside training again for each.

Run with `uv run --group bench benchmarks/retargeting.py`. It needs `mnist` and `faces`.

Approaches R, B and C are fitted once, with a matrix of their own, and then adapted to each of ten
other Rademacher matrices. Approach A trains again for each of the same ten. C chooses its penalty
on training rows, and nothing else is chosen. MNIST has its own test set; of the faces, half of each
person's images are held out.
"""

import numpy as np
from compressive_speed import fit_ours, papers_cases
from timing import header, row

N_MATRICES = 10
TRAINING_SEED = 99


def compare_on(case, head):
    fitted_once = [fit_ours(case, head, approach, TRAINING_SEED) for approach in "rbc"]
    accuracies = []
    for seed in range(N_MATRICES):
        trained_again = fit_ours(case, head, seed=seed)
        adapted = [classifier.retarget(random_state=seed) for classifier in fitted_once]
        classifiers = [trained_again, *adapted]
        accuracies.append([each.score(case.X_test, case.y_test) for each in classifiers])
    cells = [f"{100 * accuracy:.1f}" for accuracy in np.mean(accuracies, axis=0)]
    row(f"{head.upper()}, {case.name}, M = {case.n_measurements}", *cells)


def main():
    header(f"Mean of {N_MATRICES} matrices", "A", "retargeted", "B", "C")
    for case in papers_cases():
        for head in ("lda", "svm"):
            compare_on(case, head)


if __name__ == "__main__":
    main()
