"""Test accuracy of learned and random sensing, from the integer model within 32 kB.

Run with `uv run --group bench benchmarks/learned_sensing.py [SEEDS]`.

Each cell is a point of `compress` with its defaults, as a mean over three seeds, so nothing is
chosen. The random matrix gets the paper's SVM, and also the same MLP as the learned matrix, which
shows what learning the matrix gains by itself. MNIST has its own test set. Of the faces, the last
five images of each person are held out, and `sets.py` splits the others.
"""

import sys

import numpy as np
from sets import split
from timing import header, row

from nearsense import compress, load

KINDS = [("learned", "mlp"), ("learned", "softmax"), ("rademacher", "mlp"), ("rademacher", "svm")]
IMAGES_PER_PERSON = 10


def cases():
    """Yield each set's name, its training and test data, and the numbers of measurements."""
    mnist = load("mnist")
    yield "MNIST", mnist, mnist.test, [8, 16, 78]
    faces = load("faces")
    is_test = np.arange(len(faces)) % IMAGES_PER_PERSON >= IMAGES_PER_PERSON // 2
    yield "faces", faces.rows(~is_test), faces.rows(is_test), [8, 16, 32]
    for name in ("har-37", "satimage", "penbased"):
        yield name, *split(name), [2, 4, 8]


def compare_on(name, training, test, counts, n_seeds):
    for sensing, head in KINDS:
        options = {"test": test, "measurements": counts, "sensing": sensing, "head": head}
        runs = [compress(training, seed=seed, **options).points for seed in range(n_seeds)]
        means = np.mean([[point.test_accuracy for point in run] for run in runs], axis=0)
        row(
            name,
            f"{sensing}, {head}",
            " / ".join(map(str, counts)),
            " / ".join(f"{100 * mean:.2f}" for mean in means),
            max(point.data_bytes for run in runs for point in run),
        )


def main(n_seeds="3"):
    header("Set", "Sensing, head", "M", "Accuracy in %", "Most bytes")
    for case in cases():
        compare_on(*case, int(n_seeds))


if __name__ == "__main__":
    main(*sys.argv[1:])
