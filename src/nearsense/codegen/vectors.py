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


def scores_of(model: IntegerModel, rows: Ints, skipped_stages: int = 0) -> Ints:
    """Of shape (rows, classes)."""
    values: Ints = np.ascontiguousarray(rows.T, np.int32)
    for stage in model.stages[skipped_stages:]:
        values = stage.apply(values)
    return values.T


def input_rows(model: IntegerModel, count: int) -> Ints:
    """int16 rows whose kinds take turns, so that any first few hold some of each."""
    rng = np.random.default_rng(0)
    affordable = min(MAX_CELLS // model.width, int(MAX_OPERATIONS // model.operations))
    tried = _typical(model, max(min(affordable, 20_000), count), rng)
    scores = scores_of(model, tried)
    labels = scores.argmax(axis=1)
    firsts = np.unique(labels, return_index=True)[1]
    typical = tried[[*firsts, *range(count)]]
    near_ties = _towards_ties(model, tried, labels, rng, count // 3 + 1)
    ranked = np.sort(scores, axis=1).astype(np.int64)
    gaps = ranked[:, -1] - ranked[:, max(-2, -scores.shape[1])]
    ties = np.vstack([tried[gaps == 0][: count // 6], near_ties])
    extremes = _extremes(model, tried, rng, count // 3 + 4)
    turns = zip(typical, extremes, ties, strict=False)
    return np.array([row for turn in turns for row in turn][:count], np.int16)


def sweeping_rows(model: IntegerModel) -> Ints:
    """Rows that between them put each input in each bin, where inputs go straight to bins."""
    pipeline = Pipeline.of(model)
    bins = pipeline.bins
    if pipeline.front:
        return np.empty((0, model.width), np.int16)
    # Each input starts at another bin, as all at one end would leave most hidden units at 0.
    count = min(int(bins.tops.max()) + 1, 256)
    wanted = (np.arange(count)[:, None] + 7 * np.arange(len(bins.low))) % count
    starts = bins.low + np.ceil(wanted * bins.widths)
    return np.minimum(starts, bins.high).astype(np.int16)


def measurement_rows(model: IntegerModel, inputs: Ints) -> Ints:
    """The measurements of some inputs, then some that no signal could give."""
    assert model.projection is not None
    measured = model.projection.apply(np.ascontiguousarray(inputs.T, np.int32)).T
    wild = np.random.default_rng(0).choice([INT32.min, -1, 0, INT32.max], (8, measured.shape[1]))
    return np.vstack([wild, measured]).astype(np.int32)


def _typical(model: IntegerModel, count: int, rng: np.random.Generator) -> Ints:
    """Rows whose values spread over the ranges seen in training."""
    if isinstance(model.stages[0], Features):
        return _waves(model.stages[0], Pipeline.of(model).bins, count, rng)
    bins = Pipeline.of(model).bins
    low, high, usual = bins.low.astype(float), bins.high.astype(float), model.row_scale.missing
    spread = rng.uniform(-0.5, 0.5, (count, len(low))) * rng.random((count, 1)) ** 0.5
    values = (low + high) / 2 + (high - low + 1) * spread
    if model.projection is not None:
        matrix = model.projection.matrix.astype(float)
        values = usual + (values - matrix @ usual) @ np.linalg.pinv(matrix).T
    return np.clip(np.rint(values), INT16.min, INT16.max).astype(np.int32)


def _waves(stage: Features, bins: Bins, count: int, rng: np.random.Generator) -> Ints:
    """Windows of a level, a sine and noise, in sizes from one count to those seen in training."""
    levels = [i for i, each in enumerate(stage.features) if each.kind in ("mean", "min", "max")]
    reach = max(np.abs([bins.low[levels], bins.high[levels]]).max(initial=0), 1000)
    shape, turns = (count, 1, stage.width), np.arange(stage.samples)[:, None]
    sine = np.sin(np.pi * turns * rng.random(shape) ** 3 + 7 * rng.random(shape))
    wave = sine + rng.random(shape) * rng.standard_normal(sine.shape)
    values = reach * rng.uniform(-1, 1, shape) + reach ** rng.random((count, 1, 1)) * wave
    return np.clip(np.rint(values), INT16.min, INT16.max).astype(np.int32).reshape(count, -1)


def _extremes(model: IntegerModel, typical: Ints, rng: np.random.Generator, count: int) -> Ints:
    """The ends of int16 in all inputs or in some, and the signs that make sums largest."""
    ends = rng.choice([INT16.min, INT16.max], (count, typical.shape[1]))
    is_wild = rng.random(ends.shape) < np.resize([1, 0.3, 0.05], count)[:, None]
    rows = np.where(is_wild, ends, np.resize(typical, ends.shape))
    rows[0], rows[1] = INT16.max, INT16.min
    if model.projection is not None:
        heaviest = model.projection.matrix[np.abs(model.projection.matrix).sum(axis=1).argmax()]
        rows[2], rows[3] = (np.where(sign * heaviest > 0, INT16.max, INT16.min) for sign in (1, -1))
    return rows


def _towards_ties(
    model: IntegerModel, rows: Ints, labels: Ints, rng: np.random.Generator, count: int
) -> Ints:
    """Halve the way between rows of different classes until they all but meet."""
    first = rng.integers(len(rows), size=count)
    second = [rng.choice([*np.flatnonzero(labels != label)[:200], 0]) for label in labels[first]]
    near, far = rows[first], rows[second]
    for _ in range(20):
        middle = (near + far + rng.integers(2, size=near.shape)) // 2
        stays = (scores_of(model, middle).argmax(axis=1) == labels[first])[:, None]
        near, far = np.where(stays, middle, near), np.where(stays, far, middle)
    return np.where(np.arange(count)[:, None] % 2, near, far)
