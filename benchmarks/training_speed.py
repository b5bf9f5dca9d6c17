"""How soon the trainer reaches the accuracy of the scikit-learn MLP, on one thread each.

Training steps grow until the error, as a geometric mean over the budgets, is no higher than the
MLP's.
"""

import time
from dataclasses import replace
from unittest.mock import patch

from best_accuracy import BUDGETS, HEADLINE, geometric_mean, mlp_errors, point_error
from sets import split
from threadpoolctl import threadpool_limits
from timing import compare

from nearsense import NoiseTunedClassifier
from nearsense.learners import trained


def our_errors(training, test):
    errors, seconds = [], 0
    for budget in BUDGETS:
        started = time.perf_counter()
        classifier = NoiseTunedClassifier(budget, random_state=0)
        classifier.fit(training.X, training.y, training.groups)
        model = classifier.to_model()
        seconds += (time.perf_counter() - started) / len(BUDGETS)
        errors.append(point_error(classifier.levels_, model.predict, training, test))
    return errors, seconds


def main():
    our_errors(*split("digits"))  # loads the kernels
    for name in (*HEADLINE, "dsads", "satimage", "penbased"):
        data = split(name)
        with threadpool_limits(1):
            theirs, peer_s = mlp_errors(*data, seed=0)
            for steps in (300, 450, 700, 1000, 1500, 2500, 4000):
                with patch.object(trained, "HIDDEN", replace(trained.HIDDEN, steps=steps)):
                    ours, ours_s = our_errors(*data)
                if geometric_mean(ours) <= geometric_mean(theirs):
                    break
        note = f"{100 - geometric_mean(ours):.1f} / {100 - geometric_mean(theirs):.1f} %"
        compare("Training to equal accuracy", name, ours_s, "MLPClassifier", peer_s, note)
