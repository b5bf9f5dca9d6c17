"""Made-up inputs that exercise a model: typical rows, extremes and ties."""

import numpy as np

from nearsense.arrays import Ints
from nearsense.codegen.layout import Pipeline
from nearsense.model.features import Features
from nearsense.model.model import IntegerModel
from nearsense.model.record import INT16, INT32
from nearsense.model.tables import Bins

MAX_CELLS = 2_000_000
MAX_OPERATIONS = 2e8
MAX_CANDIDATE_ROWS = 20_000
MAX_SWEEP_ROWS = 256
SWEEP_STAGGER_BINS = 7
IMPOSSIBLE_MEASUREMENT_ROWS = 8
MIN_WAVE_AMPLITUDE = 1000
# The fraction of inputs at an end of int16, for each extreme row in turn.
EXTREME_FRACTIONS = (1, 0.3, 0.05)
MAX_TIE_PARTNERS = 200
BISECTION_STEPS = 20


def scores_of(model: IntegerModel, rows: Ints, skipped_stages: int = 0) -> Ints:
    """Return the model's scores, of shape (rows, classes)."""
    return model.scores(np.ascontiguousarray(rows.T, np.int32), skipped_stages).T


def input_rows(model: IntegerModel, count: int) -> Ints:
    """Return int16 rows that are typical, extreme and tied in turn, so any few hold each kind."""
    rng = np.random.default_rng(0)
    affordable = min(
        MAX_CELLS // model.width, int(MAX_OPERATIONS // model.operations), MAX_CANDIDATE_ROWS
    )
    candidates = _typical(model, max(affordable, count), rng)
    scores = scores_of(model, candidates)
    labels = scores.argmax(axis=1)
    _, first_of_each_class = np.unique(labels, return_index=True)
    typical = candidates[[*first_of_each_class, *range(count)]]
    near_ties = _towards_ties(model, candidates, labels, rng, count // 3 + 1)
    top_two = np.sort(scores, axis=1)[:, -2:]
    exact_ties = candidates[top_two[:, 0] == top_two[:, -1]]
    ties = np.vstack([exact_ties[: count // 6], near_ties])
    extremes = _extremes(model, candidates, rng, count // 3 + 4)
    triples = zip(typical, extremes, ties, strict=False)
    return np.array([row for triple in triples for row in triple][:count], np.int16)


def sweeping_rows(model: IntegerModel) -> Ints:
    """Return rows that between them put each input in each bin, if inputs go straight to bins."""
    pipeline = Pipeline.of(model)
    bins = pipeline.bins
    if pipeline.front:
        return np.empty((0, model.width), np.int16)
    # Each input starts at another bin, as all at one end would leave most hidden units at 0.
    count = min(int(bins.tops.max()) + 1, MAX_SWEEP_ROWS)
    wanted = (np.arange(count)[:, None] + SWEEP_STAGGER_BINS * np.arange(len(bins.low))) % count
    starts = bins.low + np.ceil(wanted * bins.widths)
    return np.minimum(starts, bins.high).astype(np.int16)


def measurement_rows(model: IntegerModel, inputs: Ints) -> Ints:
    """Return measurements that no signal could give, followed by those of the inputs."""
    assert model.projection is not None
    measured = model.projection.apply(np.ascontiguousarray(inputs.T, np.int32)).T
    shape = (IMPOSSIBLE_MEASUREMENT_ROWS, measured.shape[1])
    impossible = np.random.default_rng(0).choice([INT32.min, -1, 0, INT32.max], shape)
    return np.vstack([impossible, measured]).astype(np.int32)


def _typical(model: IntegerModel, count: int, rng: np.random.Generator) -> Ints:
    """Return rows whose values spread over the ranges seen in training."""
    bins = Pipeline.of(model).bins
    if model.features:
        return _waves(model, model.features, bins, count, rng)
    low = bins.low.astype(float)
    high = bins.high.astype(float)
    spread = rng.uniform(-0.5, 0.5, (count, len(low))) * rng.random((count, 1)) ** 0.5
    values = (low + high) / 2 + (high - low + 1) * spread
    if model.projection is not None:
        matrix = model.projection.matrix.astype(float)
        medians = model.row_scale.missing
        values = medians + (values - matrix @ medians) @ np.linalg.pinv(matrix).T
    return np.clip(np.rint(values), INT16.min, INT16.max).astype(np.int32)


def _waves(
    model: IntegerModel, stage: Features, bins: Bins, count: int, rng: np.random.Generator
) -> Ints:
    """Return windows of an offset, a sine and noise, from one count to the sizes in training."""
    levels = [i for i, each in enumerate(stage.features) if each.kind in ("mean", "min", "max")]
    trained_amplitude = np.abs([bins.low[levels], bins.high[levels]]).max(initial=0)
    amplitude = max(trained_amplitude, MIN_WAVE_AMPLITUDE)
    shape = (count, 1, model.sample_width)
    sample = np.arange(model.width // model.sample_width)[:, None]
    frequency = rng.random(shape) ** 3  # of the Nyquist frequency
    phase = 7 * rng.random(shape)  # a little over a full turn
    sine = np.sin(np.pi * sample * frequency + phase)
    wave = sine + rng.random(shape) * rng.standard_normal(sine.shape)
    offset = amplitude * rng.uniform(-1, 1, shape)
    values = offset + amplitude ** rng.random((count, 1, 1)) * wave
    return np.clip(np.rint(values), INT16.min, INT16.max).astype(np.int32).reshape(count, -1)


def _extremes(model: IntegerModel, typical: Ints, rng: np.random.Generator, count: int) -> Ints:
    """Return rows with all or some inputs at the ends of int16, and those with the largest sums."""
    ends = rng.choice([INT16.min, INT16.max], (count, typical.shape[1]))
    is_extreme = rng.random(ends.shape) < np.resize(EXTREME_FRACTIONS, count)[:, None]
    rows = np.where(is_extreme, ends, np.resize(typical, ends.shape))
    rows[0] = INT16.max
    rows[1] = INT16.min
    if model.projection is not None:
        matrix = model.projection.matrix
        heaviest = matrix[np.abs(matrix).sum(axis=1).argmax()]
        rows[2] = np.where(heaviest > 0, INT16.max, INT16.min)
        rows[3] = np.where(heaviest < 0, INT16.max, INT16.min)
    return rows


def _towards_ties(
    model: IntegerModel, rows: Ints, labels: Ints, rng: np.random.Generator, count: int
) -> Ints:
    """Bisect between rows of different classes, and return rows next to the boundary."""
    first = rng.integers(len(rows), size=count)
    second = []
    for label in labels[first]:
        partners = np.flatnonzero(labels != label)[:MAX_TIE_PARTNERS]
        second.append(rng.choice([*partners, 0]))  # row 0 serves if all have one class
    near = rows[first]
    far = rows[second]
    for _ in range(BISECTION_STEPS):
        middle = (near + far + rng.integers(2, size=near.shape)) // 2
        is_same_class = (scores_of(model, middle).argmax(axis=1) == labels[first])[:, None]
        near = np.where(is_same_class, middle, near)
        far = np.where(is_same_class, far, middle)
    return np.where(np.arange(count)[:, None] % 2, near, far)
