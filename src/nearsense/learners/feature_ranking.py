"""Ranking hundreds of window features, by what each adds for what it costs."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.learners.scatter import Scatter
from nearsense.model.convolution import GROUP_TAPS
from nearsense.model.features import Features
from nearsense.model.frames import Frames

RIDGE = 0.05
# At 1, features are ranked by gain per cost. At 0, cost would not count.
COST_EXPONENT = 0.7
# Rough costs, in passes over one value, which is about eight instructions.
CALL_COST = 8
WEIGHT_COST = 0.5
TAP_GROUP_COST = 1.7
TONE_COST = 2
BIN_COST = 3.5


@dataclass(frozen=True, kw_only=True, eq=False)
class SharedCosts:
    """Each feature has its `own` cost, and `needs` some things that are paid for only once.

    Those are signals, kernels and FFTs. `needs` has the shape (things, features).
    """

    own: Floats
    needs: Floats
    costs: Floats
    ram_bytes: Floats

    @classmethod
    def of(cls, frames: Frames | None, stage: Features, n_classes: int) -> Self:
        reads = np.zeros((len(stage.signals), stage.n_features))
        own = np.full(stage.n_features, CALL_COST + WEIGHT_COST * n_classes)
        for index, feature in enumerate(stage.features):
            reads[
                [feature.signal, feature.signal if feature.other is None else feature.other], index
            ] = 1
            start, stop = feature.segment or (0, stage.samples)
            n_passes = {"mean": 0, "tone": TONE_COST}.get(feature.kind, 1)
            own[index] += n_passes * (stop - start)
        needs = [reads]
        costs = [np.full(len(reads), 2.0 * stage.samples)]
        ram_bytes = [np.full(len(reads), 2.0 * stage.samples)]
        if kernels := stage.kernels:
            pooled = np.arange(len(stage.features), stage.n_features)
            reads[kernels.signals[kernels.pooled], pooled[:, None]] = 1
            own[pooled] += kernels.n_outputs[kernels.pooled]
            needs.append(np.zeros((len(kernels.n_taps), stage.n_features)))
            needs[-1][kernels.pooled, pooled] = 1
            n_groups = kernels.n_taps / GROUP_TAPS
            costs.append(n_groups * (TAP_GROUP_COST * kernels.n_outputs + CALL_COST))
            ram_bytes.append(np.zeros(len(n_groups)))
        if frames:
            n_read = frames.frames_per_hop * frames.length
            for index, value in enumerate(frames.values):  # each is the signal of that number
                first, stop = value.bins or (0, 0)
                costs[0][index] += n_read * (BIN_COST * (stop - first) / frames.block or 1)
                ram_bytes[0][index] += CALL_COST
            for bands in frames.transforms.values():
                needs.append(reads[bands].max(axis=0, keepdims=True))
                costs.append(np.array([n_read * math.log2(frames.block)]))
                ram_bytes.append(np.array([2.0 * frames.block]))
        if stage.dynamic_range:  # all signals are then computed, whatever is chosen
            reads[:] = 0
            needs[-1][:] = 0
        return cls(
            own=own,
            needs=np.concatenate(needs),
            costs=np.concatenate(costs),
            ram_bytes=np.concatenate(ram_bytes),
        )


def ranked_features(scatter: Scatter, shared: SharedCosts, count: int, ram_bytes: float) -> Ints:
    """Return features in the order that forward selection adds them to a ridge classifier.

    The signals that they need stay within `ram_bytes`. Each step is one column of a Cholesky
    factor, which leaves in `residuals` what the other features can still explain.
    """
    n_rows = scatter.counts.sum()
    mean = scatter.sums.sum(axis=0) / n_rows
    scales = 1 / np.sqrt(np.maximum(np.diag(scatter.products) / n_rows - mean**2, 1))
    offsets = scatter.sums - scatter.counts[:, None] * mean
    # With classes weighted so, the gain is that in Pillai's trace.
    residuals = scales * offsets / np.sqrt(n_rows * np.maximum(scatter.counts, 1))[:, None]
    variances = np.full(len(mean), 1 + RIDGE)
    factor = np.empty((count, len(mean)), np.float32)
    costs = shared.own + shared.costs @ shared.needs
    new_bytes = shared.ram_bytes @ shared.needs
    is_paid = np.zeros(len(shared.costs), bool)
    is_free = np.ones(len(mean), bool)
    chosen: list[int] = []
    while len(chosen) < count and np.any(is_allowed := is_free & (new_bytes <= ram_bytes)):
        gains = np.einsum("cf,cf->f", residuals, residuals) / np.maximum(variances, RIDGE)
        best = int(np.argmax(np.where(is_allowed, gains / costs**COST_EXPONENT, -1)))
        done = factor[: len(chosen)]
        correlations = (scatter.products[best] / n_rows - mean[best] * mean) * scales[best] * scales
        deviation = math.sqrt(max(variances[best], RIDGE))
        column = (correlations - done[:, best] @ done) / deviation
        residuals -= np.outer(residuals[:, best] / deviation, column)
        variances -= column**2
        factor[len(chosen)] = column
        chosen.append(best)
        is_free[best] = False
        ram_bytes -= new_bytes[best]
        for thing in np.flatnonzero((shared.needs[:, best] > 0) & ~is_paid):
            is_paid[thing] = True
            costs -= shared.costs[thing] * shared.needs[thing]
            new_bytes -= shared.ram_bytes[thing] * shared.needs[thing]
    return np.array(chosen, np.int64)
