"""Fit the prices in `firmware/costs.json` to what `verify` measures, after a template changes.

Run with `uv run benchmarks/calibrate_costs.py`. It trains models of many shapes on made-up data,
and prints how far the estimates are out on models that they were not fitted to.
"""

import json
import tempfile
from itertools import product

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
from nearsense.data.dataset import Windowing
from nearsense.learners.windowed import catalogue
from nearsense.model.framing import Framing
from nearsense.model.model import IntegerModel
from nearsense.model.scale import InputScale
from nearsense.verification import verifier as verifying
from nearsense.verification.toolchain import CPUS

MODELS, HELD_OUT = 480, 80
# Chance draws leave gaps among the generated matrices.
GENERATED = list(product(("lfsr", "cellular", "sparse"), (5, 8, 12, 16, 24, 32, 48, 64, 78, 128)))


def model_of(seed):
    if seed < 0:
        kind, count = GENERATED[seed]
        X, y = make_classification(300, 40, n_informative=9, n_classes=5, random_state=0)
        return (
            CompressiveClassifier(count, sensing=kind, head="lda", random_state=0)
            .fit(X, y)
            .to_model()
        )
    rng = np.random.default_rng(seed)
    classes, channels = (
        rng.choice([2, 3, 4, 5, 6, 7, 10, 12, 19, 35]),
        rng.choice([1, 2, 3, 7, 20, 50]),
    )
    X, y = make_classification(
        600, 50, n_informative=20, n_classes=classes, n_clusters_per_class=1, random_state=seed
    )
    X, kind = X[:, :channels], seed % 12
    if kind >= 10:
        return windowed(rng, classes)
    if kind < 3:
        bits = 5 if kind else rng.choice([3, 5], channels).tolist()
        return NoisyBayesClassifier(adc_bits=bits).fit(X, y).to_model()
    if kind == 3:
        levels = rng.choice([0.004, 0.03, 0.25], min(channels, 7)).tolist()
        return NoisyBayesClassifier(levels, network="tan").fit(X[:, :7], y).to_model()
    flash = rng.choice([2000, 5000, 32_000])
    if kind == 4:
        return NoiseTunedClassifier(max_flash=flash, random_state=0).fit(X, y).to_model()
    count = rng.choice([2, 3, 4, 6, 16, 40, 100])
    kinds = ["rademacher", "lfsr", "cellular", "sparse", "gaussian", 7, 100]
    if not isinstance(sensing := kinds[seed % 7], str):
        sensing = rng.integers(-sensing, sensing, (count, channels)) | 1
    head, bits = rng.choice(["mlp", "lda", "lda"]), rng.choice([None, 6])
    classifier = CompressiveClassifier(
        count, sensing=sensing, head=head, bits=bits, max_flash=flash, random_state=0
    )
    classifier.fit(X, y).set_params(max_flash=None)
    return classifier.to_model(rng.choice([2, 4, 8, 8, 8, 16]))


def windowed(rng, classes):
    samples, width = int(rng.choice([3, 6, 12, 25, 50, 128])), int(rng.choice([3, 6]))
    offered = catalogue(samples, width, [(0, 1, 2), (3, 4, 5)][: width // 3])
    stage = offered.take(
        np.sort(rng.permutation(len(offered.features))[: rng.choice([3, 6, 20, 40])])
    )
    table = rng.integers(500, size=(300, len(stage.features)))
    head = NoiseTunedClassifier(
        1, head=rng.choice(["mlp", "tables"]), max_flash=rng.choice([4500, 14_000])
    )
    trained = head.set_params(random_state=0).fit(table, np.arange(300) % classes).to_model()
    stage = stage.take(trained.columns_of(table))
    cut = Windowing(
        rate_hz=1, window_s=samples, hop_s=samples / rng.choice([1, 1, 2]), channels=(), units=()
    )
    framing = Framing.as_recorded(cut, width, int(rng.choice([1, 3])))
    scale = InputScale(offset=np.zeros(width), step=np.ones(width), missing=np.zeros(width))
    stages = [stage, *trained.stages]
    return IntegerModel.assemble(
        "abcdef", np.arange(width), np.arange(classes), scale, stages, framing
    )


def measured(seed):
    verifying.ROWS = verifying.COUNTED_ROWS = (30, 30)
    model = model_of(seed)
    with tempfile.TemporaryDirectory() as folder:
        results = {cpu: verify(export(model, folder), cpu) for cpu in CPUS}
    assert not any(result.mismatches for result in results.values()), seed
    return model, results


def fit(what, counts, totals, known=0):
    """Prices with the least relative error. The last few models only check them."""
    names = sorted({name for each in counts for name in each})
    matrix = np.array([[each.get(name, 0) for name in names] for each in counts], float)
    totals, held = np.array(totals), len(counts) * HELD_OUT // MODELS
    relative, due = matrix / totals[:, None], 1 - known / totals
    errors = np.abs(relative @ nnls(relative[:-held], due[:-held], maxiter=10_000)[0] - due)[-held:]
    print(f"  {what}: median {np.median(errors):.1%}, within 15 %: {np.mean(errors <= 0.15):.0%}")
    return dict(zip(names, nnls(relative, due, maxiter=10_000)[0].round(2).tolist(), strict=True))


def main():
    models, results = zip(
        *Parallel(-1)(map(delayed(measured), range(-len(GENERATED), MODELS))), strict=True
    )
    code, steps = zip(*map(cost.counts_of, models), strict=True)
    data_bytes, prices = np.array([model.data_bytes for model in models]), {}
    samples = [cost.sample_counts(model.stages[0]) for model in models if model.framing]
    for cpu in CPUS:
        print(cpu)
        found = [result[cpu] for result in results]
        pushes = filter(None, (each.calls.get("model_push, between decisions") for each in found))
        prices[cpu] = {
            "flash": fit("flash", code, [each.flash_bytes for each in found], data_bytes),
            "instructions": fit("instructions", steps, [each.instructions for each in found]),
            "sample": fit("a sample", samples, list(pushes)),
        }
    cost.PRICES.write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
