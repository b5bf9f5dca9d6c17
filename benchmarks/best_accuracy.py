"""`tune --method best` beside the paper's method and a scikit-learn MLP: errors at the same power.

Run with `uv run --group bench benchmarks/best_accuracy.py [SEEDS] [SET ...]`.
Every side is scored by this file's own noise and ADC, on the same test rows.
"""

import sys
import time
import warnings

import numpy as np
from baselines import MLP_ROWS
from sets import split
from sklearn.neural_network import MLPClassifier
from timing import header, row

from nearsense import tune

BUDGETS = (1, 0.1, 0.01, 0.003, 0.001)
HEADLINE = ("har-37", "pioneer", "digits")
OTHERS = ("dsads", "satimage", "vehicle", "penbased", "letter", "segment", "spambase")


def noisy_bins(X, training, levels, rng):
    low, span = training.X.min(axis=0), np.ptp(training.X, axis=0)
    read = (X - low) / np.where(span > 0, span, 1) + levels * rng.standard_normal(X.shape)
    return np.clip(np.floor(32 * read), 0, 31)


def error(predict, training, test, levels):
    rng = np.random.default_rng(1)
    draws = [predict(noisy_bins(test.X, training, levels, rng)) != test.y for _ in range(5)]
    return 100 * np.mean(draws)


def fit_mlp(training, budget, seed):
    """What a user would do instead: one level for all channels, and about 20,000 noisy rows."""
    rng, level = np.random.default_rng(seed), 0.004 / budget**0.5
    rows = np.resize(rng.permutation(len(training)), MLP_ROWS)
    inputs = (noisy_bins(training.X[rows], training, level, rng) - 15.5) / 8
    mlp = MLPClassifier(
        (64,), early_stopping=True, max_iter=40, learning_rate_init=0.005, random_state=seed
    )
    started = time.perf_counter()
    mlp.fit(inputs, training.y[rows])
    return lambda bins: mlp.predict((bins - 15.5) / 8), level, time.perf_counter() - started


def mlp_errors(training, test, seed):
    fits = [fit_mlp(training, budget, seed) for budget in BUDGETS]
    errors = [error(predict, training, test, level) for predict, level, _ in fits]
    return errors, np.mean([seconds for *_, seconds in fits])


def point_error(levels, predict, training, test):
    low, span = training.X.min(axis=0), np.ptp(training.X, axis=0)
    levels = np.array([level or 0 for level in levels])
    return error(lambda bins: predict(low + (bins + 0.5) / 32 * span), training, test, levels)


def our_errors(training, test, seed, method):
    started = time.perf_counter()
    front = tune(training, test=test, budgets=BUDGETS, method=method, seed=seed)
    seconds = (time.perf_counter() - started) / len(BUDGETS)
    points = [front.best(max_power=budget) for budget in BUDGETS]
    return [point_error(point.levels, point.predict, training, test) for point in points], seconds


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def main(seeds="3", *names):
    warnings.simplefilter("ignore")
    tune("digits", budgets=0.001)  # loads the kernels
    header("Set", "Errors in %", *BUDGETS, "best / this", "Seconds a budget")
    ratios = {}
    for name in names or (*HEADLINE, *OTHERS):
        runs = {"best": [], "paper": [], "MLP": []}
        for seed in range(int(seeds)):
            data = split(name, seed)
            runs["MLP"].append(mlp_errors(*data, seed))
            for method in ("paper", "best"):
                runs[method].append(our_errors(*data, seed, method))
        errors = {side: np.mean([run[0] for run in runs[side]], axis=0) for side in runs}
        for side, each in errors.items():
            ratio = ratios[name, side] = geometric_mean(errors["best"] / each)
            seconds = np.mean([run[1] for run in runs[side]])
            cells = (*(f"{value:.1f}" for value in each), f"{ratio:.2f}" * (side != "best"))
            row(name * (side == "best"), side, *cells, f"{seconds:.2f}")
    for side in ("paper", "MLP"):
        if all((name, side) in ratios for name in HEADLINE):
            overall = geometric_mean([ratios[name, side] for name in HEADLINE])
            print(f"\nErrors against {side} on {', '.join(HEADLINE)}: {overall:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
