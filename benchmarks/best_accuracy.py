"""`tune --method best` beside the paper's method and a scikit-learn MLP: errors at the same power.

Run with `uv run --group bench benchmarks/best_accuracy.py [SEEDS] [SET ...]`.

Every side is scored on the same test rows, over five draws of the noise and the converter of
`baselines.py`, which share no code with nearsense. Our point is the best on validation within
each budget of the `generic` ladder.

The MLP trains on 20,000 noisy, standardised rows, with one noise level that spends the whole
budget. It makes two choices for each budget, on a quarter of the training data (whole subjects,
where there are any). First it keeps all, a half or a quarter of the channels, as a forest ranks
them, so that those can be quieter. Then it takes 64 hidden units, or the two widest layers that
fit 32 kB at a byte a weight. It is fitted again on all training rows, and stays in floats.

Seconds include each side's validation, and each side may use all cores.
"""

import sys
import time
import warnings
from dataclasses import dataclass, replace

import numpy as np
from baselines import (
    ADC_CODES,
    MAX_NOISY_EPOCHS,
    NOISE_DRAWS,
    NOISY_ROWS,
    QUIETEST_LEVEL,
    make_mlp,
    noisy_codes,
)
from joblib import Parallel, delayed
from sets import split, validation_split
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import header, row

from nearsense import tune

BUDGETS = (1, 0.1, 0.01, 0.003, 0.001)
HEADLINE = ("har-37", "pioneer", "digits")
OTHERS = ("dsads", "satimage", "vehicle", "penbased", "letter", "segment", "spambase")
CHANNEL_SHARES = (1, 0.5, 0.25)
MAX_WEIGHTS = 32 * 1024
RANKING_TREES = 30
RANKING_ROWS = 5000


@dataclass(frozen=True)
class MlpDesign:
    """The channels that are on, their one noise level, and the hidden layers."""

    channels: np.ndarray
    level: float
    widths: tuple = (64,)

    @classmethod
    def within(cls, budget, channels, n_channels):
        """Return the design in which these channels spend the budget."""
        power_each = min(budget * n_channels / len(channels), 1)
        return cls(channels, QUIETEST_LEVEL / power_each**0.5)

    def fit(self, training, n_rows, seed, **options):
        """Return a function from the codes of all channels to labels."""
        rng = np.random.default_rng(seed)
        rows = np.resize(rng.permutation(len(training)), n_rows)
        codes = noisy_codes(training.X[rows], *ranges_of(training), self.level, rng)
        mlp = make_mlp(self.widths, n_rows, seed, **{"max_iter": MAX_NOISY_EPOCHS} | options)
        model = make_pipeline(StandardScaler(), mlp)
        with warnings.catch_warnings(action="ignore"):  # of reaching the last epoch
            model.fit(codes[:, self.channels], training.y[rows])
        return lambda codes: model.predict(codes[:, self.channels])

    def error(self, training, held_out, n_rows, seed):
        return error_percent(self.fit(training, n_rows, seed), training, held_out, self.level)


def ranges_of(training):
    """Return each channel's minimum and span."""
    return training.X.min(axis=0), np.ptp(training.X, axis=0)


def error_percent(predict, training, held_out, levels):
    """Return the error of a function from codes to labels, as a mean over draws of noise."""
    rng = np.random.default_rng(1)
    low, span = ranges_of(training)
    draws = (noisy_codes(held_out.X, low, span, levels, rng) for _ in range(NOISE_DRAWS))
    return 100 * np.mean([predict(codes) != held_out.y for codes in draws])


def point_error(levels, predict, training, held_out):
    """Return the error of one of our models, which take readings. A level of None is off."""
    low, span = ranges_of(training)

    def predict_codes(codes):
        return predict(low + (codes + 0.5) / ADC_CODES * span)

    levels = np.array([level or 0 for level in levels])
    return error_percent(predict_codes, training, held_out, levels)


def rank_channels(training, seed):
    """Return the channels, the most important first."""
    rows = np.random.default_rng(seed).permutation(len(training))[:RANKING_ROWS]
    forest = ExtraTreesClassifier(RANKING_TREES, random_state=seed)
    return np.argsort(-forest.fit(training.X[rows], training.y[rows]).feature_importances_)


def widest_layers(n_inputs, n_classes):
    width = 1
    while (width + 1) * (n_inputs + width + 1 + n_classes) <= MAX_WEIGHTS:
        width += 1
    return width, width


def choose_mlp(fitting, validation, ranking, budget, seed):
    """Return the channels, and then the layers, with the least validation error."""
    n_channels = len(ranking)
    designs = []
    for share in CHANNEL_SHARES:
        design = MlpDesign.within(budget, ranking[: round(share * n_channels)], n_channels)
        designs.append(design)
        if design.level == QUIETEST_LEVEL:
            break
    errors = [design.error(fitting, validation, NOISY_ROWS, seed) for design in designs]
    small = designs[np.argmin(errors)]
    large = replace(small, widths=widest_layers(len(small.channels), len(fitting.classes)))
    return large if large.error(fitting, validation, NOISY_ROWS, seed) < min(errors) else small


def mlp_errors(training, test, seed):
    """Return the test error at each budget."""
    fitting, validation = validation_split(training)
    ranking = rank_channels(fitting, seed)

    def test_error(budget):
        design = choose_mlp(fitting, validation, ranking, budget, seed)
        return design.error(training, test, max(NOISY_ROWS, len(training)), seed)

    return Parallel(-1)(delayed(test_error)(budget) for budget in BUDGETS)


def our_errors(training, test, seed, method):
    """Return the test error at each budget."""
    front = tune(training, test=test, budgets=BUDGETS, method=method, seed=seed)
    points = [front.best(max_power=budget) for budget in BUDGETS]
    return [point_error(point.levels, point.predict, training, test) for point in points]


def compare_on(name, n_seeds):
    """Return each side's mean errors, and its mean seconds a budget."""
    errors = {"best": [], "paper": [], "MLP": []}
    seconds = dict.fromkeys(errors, 0.0)
    for seed in range(n_seeds):
        training, test = split(name, seed)
        for side, runs in errors.items():
            started = time.perf_counter()
            if side == "MLP":
                runs.append(mlp_errors(training, test, seed))
            else:
                runs.append(our_errors(training, test, seed, side))
            seconds[side] += (time.perf_counter() - started) / (n_seeds * len(BUDGETS))
    return {side: np.mean(runs, axis=0) for side, runs in errors.items()}, seconds


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def main(n_seeds="3", *names):
    warnings.simplefilter("ignore")
    tune("digits", budgets=0.001)  # loads the kernels
    header("Set", "Errors in %", *BUDGETS, "best / this", "Seconds a budget")
    ratios = {}
    for name in names or (*HEADLINE, *OTHERS):
        errors, seconds = compare_on(name, int(n_seeds))
        for side, by_budget in errors.items():
            ratios[name, side] = geometric_mean(errors["best"] / by_budget)
            cells = [f"{error:.1f}" for error in by_budget]
            if side == "best":
                row(name, side, *cells, "", f"{seconds[side]:.2f}")
            else:
                row("", side, *cells, f"{ratios[name, side]:.2f}", f"{seconds[side]:.2f}")
    for side in ("paper", "MLP"):
        if all((name, side) in ratios for name in HEADLINE):
            overall = geometric_mean([ratios[name, side] for name in HEADLINE])
            print(f"\nErrors against {side} on {', '.join(HEADLINE)}: {overall:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
