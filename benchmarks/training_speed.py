"""How soon our trainer and scikit-learn's MLP reach the same accuracy, on one thread each.

Errors are geometric means over the budgets of `best_accuracy.py`. The MLP has 64 hidden units,
and trains on 20,000 noisy rows of all channels. The target is 5 % above its least error after any
of 1 to 40 epochs, on a quarter of the training data (whole subjects, where there are any). Each
side takes the fewest epochs or steps that reach the target there, or else its best.

Both are then fitted to all training rows. That fit is the time, and the note has its accuracy on
test rows, which no choice has seen.
"""

import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from baselines import NOISY_ROWS
from best_accuracy import BUDGETS, HEADLINE, MlpDesign, error_percent, geometric_mean, point_error
from sets import split, validation_split
from threadpoolctl import threadpool_limits
from timing import compare

from nearsense import NoiseTunedClassifier
from nearsense.learners import table_training

SETS = (*HEADLINE, "dsads", "satimage", "penbased")
STEP_COUNTS = (200, 300, 450, 700, 1000, 1500, 2500, 4000)
EPOCH_COUNTS = (1, 2, 3, 5, 8, 12, 20, 40)
# The last few per cent of a gain take most of the epochs, and are mostly chance.
TARGET_OVER_LEAST_ERROR = 1.05


def our_run(training, held_out, n_steps):
    """Return the error, and the mean seconds of a fit."""
    errors = []
    seconds = []
    for budget in BUDGETS:
        classifier = NoiseTunedClassifier(budget, random_state=0)
        with patch.object(table_training, "HIDDEN", replace(table_training.HIDDEN, steps=n_steps)):
            started = time.perf_counter()
            model = classifier.fit(training.X, training.y, training.groups).to_model()
            seconds.append(time.perf_counter() - started)
        errors.append(point_error(classifier.levels_, model.predict, training, held_out))
    return geometric_mean(errors), np.mean(seconds)


def mlp_run(training, held_out, n_epochs):
    """Return the error, and the mean seconds of a fit."""
    channels = np.arange(len(training.channels))
    errors = []
    seconds = []
    for budget in BUDGETS:
        design = replace(MlpDesign.within(budget, channels, len(channels)), n_epochs=n_epochs)
        started = time.perf_counter()
        predict = design.fit(training, NOISY_ROWS, 0)
        seconds.append(time.perf_counter() - started)
        errors.append(error_percent(predict, training, held_out, design.level))
    return geometric_mean(errors), np.mean(seconds)


def choose_lengths(training):
    """Return our steps, the MLP's epochs, and whether we reached the target."""
    fitting, validation = validation_split(training)
    mlp_errors = {count: mlp_run(fitting, validation, count)[0] for count in EPOCH_COUNTS}
    target = TARGET_OVER_LEAST_ERROR * min(mlp_errors.values())
    n_epochs = min(count for count, error in mlp_errors.items() if error <= target)
    our_errors = {}
    for n_steps in STEP_COUNTS:
        our_errors[n_steps], _ = our_run(fitting, validation, n_steps)
        if our_errors[n_steps] <= target:
            break
    n_steps = min(our_errors, key=our_errors.get)
    return n_steps, n_epochs, our_errors[n_steps] <= target


def compare_on(name):
    training, test = split(name)
    with threadpool_limits(1):
        n_steps, n_epochs, is_reached = choose_lengths(training)
        our_error, ours_s = our_run(training, test, n_steps)
        peer_error, peer_s = mlp_run(training, test, n_epochs)
    note = f"{100 - our_error:.1f} / {100 - peer_error:.1f} %"
    if not is_reached:
        note += "; we stay below it"
    compare("Training to equal validation accuracy", name, ours_s, "MLPClassifier", peer_s, note)


def main():
    for name in SETS:
        compare_on(name)
