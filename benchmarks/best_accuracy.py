"""`tune --method best` beside the paper's method and a scikit-learn MLP: errors at the same power.

Run with `uv run --group bench benchmarks/best_accuracy.py [SEEDS] [SET ...]`.

Every side is scored on the same test rows, over five draws of the noise and the converter of
`baselines.py`, which share no code with nearsense. Our point is the best on validation within
each budget of the `generic` ladder.

The MLP trains on 20,000 noisy, standardised rows, with one noise level that spends the whole
budget. It makes two choices for each budget, on a quarter of the training data (whole subjects,
where there are any). First it keeps all, a half or a quarter of the channels, as a forest ranks
them, so that those can be quieter. Then it takes 64 hidden units, or the two widest layers that
fit 32 kB at a byte a weight. That quarter also sets the number of epochs. It is fitted again on
all training rows, and stays in floats.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
from baselines import (
    ADC_CODES,
    LEARNING_RATE,
    MAX_NOISY_EPOCHS,
    NOISE_DRAWS,
    NOISY_ROWS,
    QUIETEST_LEVEL,
    noisy_codes,
)
from joblib import Parallel, delayed
from sets import split, validation_split
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from timing import header, row

from nearsense import tune

BUDGETS = (1, 0.1, 0.01, 0.003, 0.001)
HEADLINE = ("har-37", "pioneer", "digits")
TUNED_ON = (*HEADLINE, "dsads", "satimage", "vehicle")
NOT_TUNED_ON = ("penbased", "letter", "segment", "spambase")
PATIENCE_EPOCHS = 10
CHANNEL_SHARES = (1, 0.5, 0.25)
MAX_WEIGHTS = 32 * 1024
RANKING_TREES = 30
RANKING_ROWS = 5000


@dataclass(frozen=True)
class MlpDesign:
    """The channels that are on, their one noise level, the hidden layers and the epochs."""

    channels: np.ndarray
    level: float
    widths: tuple = (64,)
    n_epochs: int = MAX_NOISY_EPOCHS

    @classmethod
    def within(cls, budget, channels, n_channels):
        """Return the design in which these channels spend the budget."""
        power_each = min(budget * n_channels / len(channels), 1)
        return cls(channels, QUIETEST_LEVEL / power_each**0.5)

    def epochs(self, training, n_rows, seed):
        """After each epoch, yield a function from the codes of all channels to labels."""
        rng = np.random.default_rng(seed)
        rows = np.resize(rng.permutation(len(training)), n_rows)
        codes = noisy_codes(training.X[rows], *ranges_of(training), self.level, rng)
        scaler = StandardScaler()
        inputs = scaler.fit_transform(codes[:, self.channels])
        labels = training.y[rows]
        shuffler = np.random.RandomState(seed)
        mlp = MLPClassifier(self.widths, learning_rate_init=LEARNING_RATE, random_state=shuffler)
        for _ in range(self.n_epochs):
            mlp.partial_fit(inputs, labels, classes=training.classes)
            yield lambda codes: mlp.predict(scaler.transform(codes[:, self.channels]))

    def fit(self, training, n_rows, seed):
        return list(self.epochs(training, n_rows, seed))[-1]

    def stopped_early(self, fitting, validation, seed):
        """Return the least validation error, and the design that stops at its epoch.

        scikit-learn's own early stopping would validate on noisy copies of training rows.
        """
        errors = []
        for predict in self.epochs(fitting, NOISY_ROWS, seed):
            errors.append(error_percent(predict, fitting, validation, self.level))
            if len(errors) - np.argmin(errors) > PATIENCE_EPOCHS:
                break
        return min(errors), replace(self, n_epochs=int(np.argmin(errors)) + 1)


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
    trials = [design.stopped_early(fitting, validation, seed) for design in designs]
    _, small = min(trials, key=itemgetter(0))
    widths = widest_layers(len(small.channels), len(fitting.classes))
    large = MlpDesign(small.channels, small.level, widths)
    trials.append(large.stopped_early(fitting, validation, seed))
    return min(trials, key=itemgetter(0))[1]


def mlp_errors(training, test, seed):
    """Return the test error at each budget."""
    fitting, validation = validation_split(training)
    ranking = rank_channels(fitting, seed)

    def test_error(budget):
        design = choose_mlp(fitting, validation, ranking, budget, seed)
        predict = design.fit(training, max(NOISY_ROWS, len(training)), seed)
        return error_percent(predict, training, test, design.level)

    return Parallel(-1)(delayed(test_error)(budget) for budget in BUDGETS)


def our_errors(training, test, seed, method):
    """Return the test error at each budget."""
    front = tune(training, test=test, budgets=BUDGETS, method=method, seed=seed)
    points = [front.best(max_power=budget) for budget in BUDGETS]
    return [point_error(point.levels, point.predict, training, test) for point in points]


def compare_on(name, n_seeds):
    """Return each side's mean errors."""
    errors = {"best": [], "paper": [], "MLP": []}
    for seed in range(n_seeds):
        training, test = split(name, seed)
        for side, runs in errors.items():
            if side == "MLP":
                runs.append(mlp_errors(training, test, seed))
            else:
                runs.append(our_errors(training, test, seed, side))
    return {side: np.mean(runs, axis=0) for side, runs in errors.items()}


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def main(n_seeds="3", *names):
    warnings.simplefilter("ignore")
    header("Set", "Errors in %", *BUDGETS, "best / this")
    ratios = {}
    for name in names or (*TUNED_ON, *NOT_TUNED_ON):
        errors = compare_on(name, int(n_seeds))
        for side, by_budget in errors.items():
            ratios[name, side] = geometric_mean(errors["best"] / by_budget)
            cells = [f"{error:.1f}" for error in by_budget]
            if side == "best":
                row(name, side, *cells, "")
            else:
                row("", side, *cells, f"{ratios[name, side]:.2f}")
    for some in (HEADLINE, NOT_TUNED_ON):
        for side in ("paper", "MLP"):
            if all((name, side) in ratios for name in some):
                overall = geometric_mean([ratios[name, side] for name in some])
                print(f"\nErrors against {side} on {', '.join(some)}: {overall:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
