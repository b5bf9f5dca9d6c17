"""Fit the prices in `codegen/window_costs.json`, after a template for windows changes.

Run with `uv run benchmarks/calibrate_windows.py`. It draws features of every family for random
windows, puts a linear head behind them, and counts one decision on every core. What the other
price lists do not explain is fitted, and the errors printed, as in `calibrate_costs.py`.
"""

import json
import tempfile
from collections import Counter

import numpy as np
from calibrate_costs import fit_prices
from joblib import Parallel, delayed

from nearsense import export
from nearsense.codegen import cost, loop_cost
from nearsense.codegen.rendering import render
from nearsense.data.framing import Framing, Windowing
from nearsense.learners.families import FAMILIES, MelBands, Spectrum
from nearsense.learners.features import FeatureSet
from nearsense.model.dense import Dense
from nearsense.model.features import SUMMARY_KINDS
from nearsense.model.model import IntegerModel
from nearsense.model.scale import InputScale
from nearsense.model.tables import Bins
from nearsense.verification.emulator import Core
from nearsense.verification.firmware import Firmware
from nearsense.verification.toolchain import CPUS

N_MODELS = 150
GOOD_ERROR = 0.05
N_KERNELS = 100
N_WINDOWS = 8
ONE_KIND_SHARE = 0.25
CHANNELS = ("acc_x", "acc_y", "acc_z", "gyro_x", "gyro_y", "gyro_z")


def random_features(rng, family):
    """Return the family's features for a window that it suits."""
    while True:
        is_long = isinstance(family, MelBands | Spectrum)
        samples = int(rng.choice([600, 2500, 6000] if is_long else [24, 60, 128, 250, 1000]))
        width = 1 if isinstance(family, MelBands) else rng.choice([1, 3, 6])
        rate_hz = rng.choice([4000, 8000, 16_000])
        hop_s = samples / rate_hz / rng.choice([1, 1, 2])
        windowing = Windowing(rate_hz=rate_hz, window_s=samples / rate_hz, hop_s=hop_s)
        scale = InputScale(offset=np.zeros(width), step=np.ones(width), missing=np.zeros(width))
        framing = Framing.as_recorded(windowing, width)
        if features := FeatureSet.of(CHANNELS, np.arange(width), scale, framing).of_family(family):
            return features


def random_model(seed):
    """Return a model, and samples for two decisions."""
    rng = np.random.default_rng(seed)
    features = random_features(rng, FAMILIES[seed % len(FAMILIES)])
    shape = (N_WINDOWS, features.framing.samples, len(features.inputs))
    waves = np.sin(rng.uniform(0.02, 1, shape[2]) * np.arange(shape[1])[:, None])
    samples = np.rint(rng.choice([100, 500, 2000]) * (waves + rng.normal(0, 0.3, shape)))
    readings = np.ascontiguousarray(samples.reshape(N_WINDOWS, -1).T)
    if features.catalogue.kernel_groups:
        features = features.with_kernels(N_KERNELS, readings, rng)
    # Neighbours share kernels and FFTs, as chosen features tend to.
    n_features = features.stage.n_features
    n_chosen = rng.choice([3, 10, 40, 150])
    neighbours = rng.integers(n_features) + np.arange(n_chosen * rng.choice([1, 2, 10]))
    chosen = np.unique(rng.choice(neighbours, n_chosen) % n_features)
    # Prices of kinds that always came together could not be told apart.
    kinds = [each.kind for each in features.stage.features]
    kinds += list(map(str, features.stage.kernels.poolings)) if features.stage.kernels else []
    if rng.random() < ONE_KIND_SHARE:
        of_one_kind = np.flatnonzero(
            np.equal(kinds, rng.choice(sorted(set(kinds) - set(SUMMARY_KINDS)) or kinds))
        )
        chosen = np.unique(rng.choice(of_one_kind, n_chosen))
    X = features.extract(readings)[:, chosen].astype(int)
    n_classes = rng.choice([2, 4, 10])
    bins = Bins.spanning(X.min(axis=0) - 1, X.max(axis=0) + 1, np.full(len(chosen), 8))
    weights = rng.integers(-127, 128, (n_classes, len(chosen)))
    stages = [*filter(None, features.stages_for(chosen)), bins]
    stages.append(Dense(weights=weights, bias=np.zeros(n_classes)))
    model = IntegerModel.assemble(
        CHANNELS, features.inputs, np.arange(n_classes), features.scale, stages, features.framing
    )
    return model, samples[:2].astype(np.int16).ravel()


def measure(seed):
    """Return a model and, for each core, its flash and what its second decision takes."""
    model, values = random_model(seed)
    probe = render("probe.c", name="model", width=model.sample_width, scores=0)
    by_cpu = {}
    with tempfile.TemporaryDirectory() as folder:
        firmware = Firmware.read(export(model, folder))
        for cpu in CPUS:
            program = firmware.build(cpu, probe, ["probe_stream"])
            core = Core(program, counts=True)
            records = core.place(np.zeros(2, np.int32))
            for part in np.split(values, 2):
                core.call("probe_stream", core.place(part), len(part), records, 1)
            by_cpu[cpu] = {
                "flash": program.flash_bytes
                - program.symbols["probe_stream"][1]
                - model.data_bytes,
                "instructions": core.instructions,
                "cycles": core.cycles,
            }
    return model, by_cpu


def prices_on(cpu, measured):
    print(cpu)
    model_prices = json.loads(cost.PRICES.read_bytes())[cpu]
    loop_prices = json.loads(loop_cost.PRICES.read_bytes())[cpu]
    workloads = [loop_cost.ModelWorkload(model) for model, _ in measured]
    steps = [Counter(each.decision_steps) + Counter(each.sample_steps) for each in workloads]
    code = [cost.counts_of(model)[0] for model, _ in measured]
    prices = {}
    for what, counts, known in [
        ("flash", code, model_prices["flash"]),
        ("instructions", steps, loop_prices["instructions"]),
        ("cycles", steps, loop_prices["cycles"]),
    ]:
        new = [{name: n for name, n in each.items() if name not in known} for each in counts]
        explained = [sum(known.get(name, 0) * n for name, n in each.items()) for each in counts]
        totals = [by_cpu[cpu][what] for _, by_cpu in measured]
        prices[what] = fit_prices(what, new, totals, np.array(explained), GOOD_ERROR)
    return prices


def main():
    measured = Parallel(-1)(delayed(measure)(seed) for seed in range(N_MODELS))
    prices = {cpu: prices_on(cpu, measured) for cpu in CPUS}
    cost.WINDOW_PRICES.write_text(json.dumps(prices, indent=1) + "\n")


if __name__ == "__main__":
    main()
