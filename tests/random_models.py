"""Random integer models of every family, with awkward sizes and values."""

import numpy as np

from nearsense.data.framing import Framing, Windowing
from nearsense.learners.families import (
    EnvelopeTones,
    MelBands,
    Shape,
    Spectrum,
    Tones,
    summary_features,
)
from nearsense.learners.features import FeatureSet
from nearsense.model.dense import Dense
from nearsense.model.forest import Forest
from nearsense.model.lookup import Lookup
from nearsense.model.model import IntegerModel
from nearsense.model.projection import Generator, Projection
from nearsense.model.scale import InputScale
from nearsense.model.tables import Bins, TableSum
from nearsense.model.tree import SumProduct

MATRICES = ("ternary", "real", "lfsr", "cellular", "sparse")
FAMILIES = ("tables", "tree", "layers", "forest", "window", "frames", *MATRICES)


def random_model(family, seed, inputs=None, classes=None, labels=None, names=None):
    rng = np.random.default_rng(seed)
    inputs = inputs or int(rng.choice([1, 2, 5, 13, 40] + [300] * (family != "tree")))
    classes = classes or int(rng.choice([2, 3, 4, 5, 6, 7, 13]))
    framing = None
    if family == "window":
        inputs = min(inputs, 7)
        framing, stages = windowed(rng, inputs, classes)
    elif family == "frames":
        inputs = 1 if seed % 5 == 3 else min(inputs, 4)
        framing, stages = framed(
            rng,
            inputs,
            classes,
            (Shape(20), Spectrum(16), Tones(), MelBands(9), EnvelopeTones())[seed % 5],
        )
    elif family in MATRICES:
        stages = compressive(rng, family, inputs, classes)
    else:
        bits = np.full(inputs, rng.integers(1, 6))
        if rng.random() < 0.3:
            bits = rng.integers(1, 6, inputs)
        low = rng.integers(-32768, 32767, inputs)
        high = np.minimum(low + 2 ** rng.uniform(0, 17, inputs), 32767).astype(int)
        make = {"tables": tables, "tree": tree, "layers": looked_up, "forest": forest}[family]
        stages = [Bins.spanning(low, high, bits), *make(rng, inputs, 1 << bits.max(), classes)]
    scale = InputScale(offset=np.zeros(inputs), step=np.ones(inputs), missing=np.zeros(inputs))
    labels = np.arange(classes) if labels is None else np.array(labels)
    names = names or [f"x{index}" for index in range(inputs)]
    return IntegerModel.assemble(names, np.arange(inputs), labels, scale, stages, framing)


def windowed(rng, inputs, classes):
    samples = int(rng.choice([2, 3, 17, 50, 64]))
    offered = summary_features(samples, inputs, [(0, 1, 2)] * (inputs >= 3))
    stage = offered.take(rng.permutation(len(offered.features))[: rng.choice([1, 4, 40])])
    reach = np.array([1000 if f.kind in ("mean", "min", "max") else 200 for f in stage.features])
    bins = Bins.spanning(-reach, reach, np.full(len(reach), 5))
    hop_s = samples / rng.choice([1, 2])
    head = (tables, looked_up)[rng.integers(2)](rng, len(reach), 32, classes)
    smoothing = int(rng.choice([1, 3]))
    windowing = Windowing(rate_hz=1, window_s=samples, hop_s=hop_s, smoothing=smoothing)
    return Framing.as_recorded(windowing, inputs), [stage, bins, *head]


def framed(rng, inputs, classes, family):
    """Hops that are no whole number of frames leave samples to skip."""
    if isinstance(family, Spectrum):
        family = Spectrum(int(rng.choice([16, 64, 256])))
    scale = InputScale(offset=np.zeros(inputs), step=np.ones(inputs), missing=np.zeros(inputs))
    features = None
    while features is None:
        samples = int(rng.choice([21, 50, 203, 800]))
        hop = round(samples * rng.choice([1, 0.83, 0.3]))
        windowing = Windowing(rate_hz=2000, window_s=samples / 2000, hop_s=hop / 2000)
        framing = Framing.as_recorded(windowing, inputs)
        features = FeatureSet.of("xyzw", np.arange(inputs), scale, framing).of_family(family)
    readings = rng.normal(0, 10 ** rng.uniform(0, 4, 20), (samples * inputs, 20))
    if features.catalogue.kernel_groups:
        features = features.with_kernels(30, readings, rng)
    chosen = np.unique(rng.integers(features.stage.n_features, size=rng.choice([1, 5, 60, 60])))
    X = features.extract(readings)[:, chosen].astype(int)
    low, high = X.min(axis=0) - 1, X.max(axis=0) + 1
    bins = Bins.spanning(low, high, np.full(len(chosen), 8))
    front = filter(None, features.stages_for(chosen))
    return framing, [*front, bins, *layers(rng, len(chosen), 255, classes)]


def tables(rng, inputs, bins, classes):
    """Narrow spreads of scores make ties common, and high ones fill the packed sums."""
    least = rng.choice([0, 254])
    bias = rng.integers(-2, 1, classes) * rng.choice([1, 10**9])
    return [TableSum(tables=rng.integers(least, 256, (inputs, bins, classes)), bias=bias)]


def tree(rng, inputs, bins, classes):
    nodes = inputs + 2
    chances = rng.dirichlet(np.full(bins, 0.3), (nodes, classes, bins)).transpose(0, 1, 3, 2)
    distance = np.abs(np.arange(bins) - np.arange(bins)[:, None])
    evidence = np.exp(-((distance / rng.uniform(0.1, bins, (inputs, 1, 1))) ** 2))
    stage = SumProduct(
        parents=rng.integers(-1, np.arange(nodes)),
        sources=rng.permutation([*range(inputs), -1, -1]),
        chances=np.maximum(np.rint(65535 * chances), 1),
        evidence=np.rint(32767 * evidence),
        priors=rng.integers(1, 32768, classes),
    )
    return [stage]


def forest(rng, inputs, bins, classes, is_wide=False):
    """The leaves fill the packed sums, and some thresholds lie past the last bin."""
    count = int(rng.choice([1, 3, 5, 17]))
    size = 2 ** int(rng.integers(1, 8))
    top = 255 // count
    stage = Forest(
        features=rng.integers(inputs, size=(count, size - 1)),
        thresholds=rng.integers(bins + 1, size=(count, size - 1)),
        leaves=rng.integers(rng.choice([0, top - 1]), top + 1, (count, size, classes)),
        is_wide=is_wide,
    )
    return [stage]


def looked_up(rng, inputs, bins, classes):
    width = rng.integers(1, 4)
    lookup = Lookup(tables=rng.integers(256, size=(inputs, bins, width)))
    return [lookup, *layers(rng, inputs * width, 255, classes)]


def layers(rng, width, reach, classes):
    stages = []
    for outputs in [*rng.choice([1, 7, 12, 23], rng.integers(3)), None]:
        top = min(2 ** int(rng.choice([1, 3, 7, 7, 7, 15])), 2**30 // (reach * width))
        weights = rng.integers(-top, top, (outputs or classes, width))
        bias = rng.integers(-100, 100, len(weights)) - weights.sum(axis=1) * (reach // 2)
        if outputs is None:
            return [*stages, Dense(weights=weights, bias=bias)]
        ceiling = int(rng.choice([2047, 100, 32767]))
        shift = int(top * reach // ceiling).bit_length()
        stages.append(Dense(weights=weights, bias=bias, shift=shift, ceiling=ceiling))
        width, reach = int(outputs), ceiling
    raise AssertionError


def compressive(rng, kind, inputs, classes):
    count = int(rng.choice([1, 3, 8, 33, 70, 96]))
    rest = {"offset": np.zeros(count), "step": 1.0}
    if kind in ("ternary", "real"):
        top = 1 if kind == "ternary" else min(int(rng.choice([7, 100, 32767])), 65535 // inputs)
        matrix = rng.integers(-top, top + 1, (count, inputs))
        matrix[0, 0] = 1
        projection = Projection(stored=matrix, **rest)
    else:
        generator = Generator(kind=kind, state=int(rng.integers(1, 2**32)), shape=(count, inputs))
        projection = Projection(generator=generator, **rest)
    reach = (np.abs(projection.matrix.astype(int)).sum(axis=1) + 1) * rng.choice([3, 4000])
    bits = int(rng.choice([1, 8, 14]))
    bins = Bins.covering(-reach, reach, bits)
    if rng.random() < 0.5:
        bins = Bins.spanning(-reach, reach, np.full(count, bits), is_wide=True)
    return [projection, bins, *layers(rng, count, 2**bits, classes)]
