"""Fit the prices in `codegen/costs.json` to what `verify` measures, after a template changes.

Run with `uv run benchmarks/calibrate_costs.py`. It trains models of many shapes on made-up data,
and measures each on every core. The prices are the non-negative ones with the least relative
error. It prints how far such a fit is out on a sixth of the models, which it was not given, and
then saves the fit to all of them.
"""

import json
import tempfile
from itertools import product
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import nnls
from sklearn.datasets import make_classification

from nearsense import (
    CompressiveClassifier,
    NoiseTunedClassifier,
    NoisyBayesClassifier,
    export,
    verify,
)
from nearsense.codegen import cost
from nearsense.codegen.window_cost import sample_counts
from nearsense.data.framing import Framing, Windowing
from nearsense.learners.families import summary_features
from nearsense.model.forest import MAX_SCORE, Forest
from nearsense.model.model import IntegerModel
from nearsense.model.scale import InputScale
from nearsense.model.tables import Bins
from nearsense.verification import verifier
from nearsense.verification.toolchain import CPUS

N_RANDOM_MODELS = 480
N_FORESTS = 40
HELD_OUT_SHARE = 1 / 6
VERIFIED_ROWS = 30
GOOD_ERROR = 0.15
MAX_SOLVER_STEPS = 10_000
MAX_TREE_CHANNELS = 7
PUSH = "model_push, between decisions"
# Random draws leave gaps among the generated matrices, so each of these gets a model too.
GENERATED = list(product(("lfsr", "cellular", "sparse"), (5, 8, 12, 16, 24, 32, 48, 64, 78, 128)))
# Each kind of model, as often as it is drawn.
KINDS = ("mixed bits", "naive", "naive", "tan", "trained", *["compressive"] * 5, *["windowed"] * 2)
# A number stands for a stored matrix with entries up to that size.
SENSINGS = ("rademacher", "lfsr", "cellular", "sparse", "gaussian", 7, 100)


def generated_model(sensing, n_measurements):
    X, y = make_classification(300, 40, n_informative=9, n_classes=5, random_state=0)
    classifier = CompressiveClassifier(n_measurements, sensing=sensing, head="lda", random_state=0)
    return classifier.fit(X, y).to_model()


def forest_model(seed):
    """Return random trees, whose cost depends only on their shape. A third take measurements."""
    rng = np.random.default_rng(seed)
    n_classes = rng.choice([2, 3, 4, 5, 6, 7, 10, 12, 19, 35])
    n_trees = rng.choice([2, 3, 5, 10, 20])
    n_leaves = 2 ** rng.integers(2, 8)
    n_inputs = 8
    is_wide = seed % 3 == 0
    ends = np.full(n_inputs, 1000)
    bins = Bins.spanning(-ends, ends, np.full(n_inputs, 5), is_wide)
    forest = Forest(
        features=rng.integers(n_inputs, size=(n_trees, n_leaves - 1)),
        thresholds=rng.integers(31, size=(n_trees, n_leaves - 1)),
        leaves=rng.integers(MAX_SCORE // n_trees, size=(n_trees, n_leaves, n_classes)),
        is_wide=is_wide,
    )
    front = [generated_model("rademacher", n_inputs).projection] if is_wide else []
    width = front[0].matrix.shape[1] if is_wide else n_inputs
    return IntegerModel.assemble(
        channels=[f"x{index}" for index in range(width)],
        on=np.arange(width),
        classes=np.arange(n_classes),
        scale=InputScale(offset=np.zeros(width), step=np.ones(width), missing=np.zeros(width)),
        stages=[*front, bins, forest],
    )


def random_model(seed):
    rng = np.random.default_rng(seed)
    n_classes = rng.choice([2, 3, 4, 5, 6, 7, 10, 12, 19, 35])
    n_channels = rng.choice([1, 2, 3, 7, 20, 50])
    X, y = make_classification(
        600, 50, n_informative=20, n_classes=n_classes, n_clusters_per_class=1, random_state=seed
    )
    X = X[:, :n_channels]
    match KINDS[seed % len(KINDS)]:
        case "windowed":
            return windowed_model(rng, n_classes)
        case "compressive":
            return compressive_model(rng, X, y, SENSINGS[seed % len(SENSINGS)])
        case "mixed bits":
            classifier = NoisyBayesClassifier(adc_bits=rng.choice([3, 5], n_channels).tolist())
        case "naive":
            classifier = NoisyBayesClassifier()
        case "tan":
            X = X[:, :MAX_TREE_CHANNELS]
            levels = rng.choice([0.004, 0.03, 0.25], X.shape[1]).tolist()
            classifier = NoisyBayesClassifier(levels, network="tan")
        case "trained":
            classifier = NoiseTunedClassifier(max_flash=random_flash_bytes(rng), random_state=0)
    return classifier.fit(X, y).to_model()


def random_flash_bytes(rng):
    return rng.choice([2000, 5000, 32_000])


def compressive_model(rng, X, y, sensing):
    max_flash = random_flash_bytes(rng)
    n_measurements = rng.choice([2, 3, 4, 6, 16, 40, 100])
    if not isinstance(sensing, str):
        sensing = rng.integers(-sensing, sensing, (n_measurements, X.shape[1])) | 1
    classifier = CompressiveClassifier(
        n_measurements,
        sensing=sensing,
        head=rng.choice(["mlp", "lda", "lda"]),
        bits=rng.choice([None, 6]),
        max_flash=max_flash,
        random_state=0,
    )
    classifier.fit(X, y)
    # The limit has sized the layers, and wider coefficients may now exceed it.
    classifier.set_params(max_flash=None)
    return classifier.to_model(rng.choice([2, 4, 8, 8, 8, 16]))


def windowed_model(rng, n_classes):
    samples = int(rng.choice([3, 6, 12, 25, 50, 128]))
    width = int(rng.choice([3, 6]))
    offered = summary_features(samples, width, [(0, 1, 2), (3, 4, 5)][: width // 3])
    chosen = rng.permutation(len(offered.features))[: rng.choice([3, 6, 20, 40])]
    features = offered.take(np.sort(chosen))

    X = rng.integers(500, size=(300, len(features.features)))
    classifier = NoiseTunedClassifier(
        1, head=rng.choice(["mlp", "tables"]), max_flash=rng.choice([4500, 14_000]), random_state=0
    )
    head = classifier.fit(X, np.arange(len(X)) % n_classes).to_model()
    features = features.take(np.array([head.channels.index(name) for name in head.inputs]))

    windowing = Windowing(
        rate_hz=1,
        window_s=samples,
        hop_s=samples / rng.choice([1, 1, 2]),
        smoothing=int(rng.choice([1, 3])),
    )
    return IntegerModel.assemble(
        channels="abcdef",
        on=np.arange(width),
        classes=np.arange(n_classes),
        scale=InputScale(offset=np.zeros(width), step=np.ones(width), missing=np.zeros(width)),
        stages=[features, *head.stages],
        framing=Framing.as_recorded(windowing, width),
    )


def measure(make_model, *arguments):
    """Return a model, and what `verify` finds on each core."""
    model = make_model(*arguments)
    row_limits = (VERIFIED_ROWS, VERIFIED_ROWS)
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.multiple(verifier, ROWS=row_limits, COUNTED_ROWS=row_limits),
    ):
        exported = export(model, folder)
        results = {cpu: verify(exported, cpu) for cpu in CPUS}
    if any(result.mismatches for result in results.values()):
        raise RuntimeError(f"C and Python disagree for {make_model.__name__}{arguments}.")
    return model, results


def fit_prices(what, counts, totals, known=0, good_error=GOOD_ERROR):
    """Return the price of each count. `known` is the part of each total that needs no estimate."""
    names = sorted({name for each in counts for name in each})
    totals = np.array(totals)
    matrix = np.array([[each.get(name, 0) for name in names] for each in counts]) / totals[:, None]
    shares = 1 - known / totals

    n_held_out = round(HELD_OUT_SHARE * len(counts))
    trial, _ = nnls(matrix[:-n_held_out], shares[:-n_held_out], maxiter=MAX_SOLVER_STEPS)
    errors = np.abs(matrix @ trial - shares)[-n_held_out:]
    good_share = np.mean(errors <= good_error)
    print(f"  {what}: median {np.median(errors):.1%}, within {good_error:.0%}: {good_share:.0%}")

    prices, _ = nnls(matrix, shares, maxiter=MAX_SOLVER_STEPS)
    return dict(zip(names, prices.round(2).tolist(), strict=True))


def prices_on(cpu, measured):
    print(cpu)
    models = [model for model, _ in measured]
    results = [by_cpu[cpu] for _, by_cpu in measured]
    code, steps = zip(*map(cost.counts_of, models), strict=True)
    data_bytes = np.array([model.data_bytes for model in models])
    windowed = [index for index, model in enumerate(models) if model.framing]
    sample_steps = [sample_counts(models[index].stages[0]) for index in windowed]
    pushes = [results[index].calls[PUSH] for index in windowed]
    longest_calls = [
        each.calls["model_push"] if model.features else each.instructions
        for model, each in zip(models, results, strict=True)
    ]
    return {
        "flash": fit_prices("flash", code, [each.flash_bytes for each in results], data_bytes),
        "instructions": fit_prices("instructions", steps, longest_calls),
        "sample": fit_prices("a sample", sample_steps, pushes),
    }


def main():
    jobs = [delayed(measure)(generated_model, *matrix) for matrix in GENERATED]
    jobs += [delayed(measure)(forest_model, seed) for seed in range(N_FORESTS)]
    jobs += [delayed(measure)(random_model, seed) for seed in range(N_RANDOM_MODELS)]
    measured = Parallel(-1)(jobs)
    prices = {cpu: prices_on(cpu, measured) for cpu in CPUS}
    cost.PRICES.write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
