"""Ranking hundreds of window features, by what each adds for what it costs."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import float_kernel
from nearsense.learners.scatter import Scatter
from nearsense.model.convolution import GROUP_TAPS
from nearsense.model.features import Features
from nearsense.model.frames import BYTES_PER_FRAME_VALUE, Frames

RIDGE = 0.05
# At 1, features are ranked by gain per cost. At 0, cost would not count.
COST_EXPONENT = 0.7
# Rough costs, in passes over one value, which is about eight instructions. They only set the order:
# where it is cut off is decided by the real estimate, which is too slow to ask at every step.
CALL_COST = 8
WEIGHT_COST = 0.5
TAP_GROUP_COST = 1.5
TONE_COST = 2
BIN_COST = 3.5


@dataclass(frozen=True, kw_only=True, eq=False)
class SharedCosts:
    """Each feature has its `own` cost, and `needs` inputs that are paid for only once.

    Those are signals, kernels and FFTs. `needs` has the shape (inputs, features).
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
            n_passes = {"mean": 0, "tone": TONE_COST * (feature.n_tones or 1)}.get(feature.kind, 1)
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
                ram_bytes[0][index] += BYTES_PER_FRAME_VALUE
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

    The signals that they need stay within `ram_bytes`.
    """
    n_rows = scatter.counts.sum()
    mean = scatter.sums.sum(axis=0) / n_rows
    variances = np.diag(scatter.products) / n_rows - mean**2
    scales = 1 / np.sqrt(np.maximum(variances, 1))
    offsets = scatter.sums - scatter.counts[:, None] * mean
    # With classes weighted so, the gain is that in Pillai's trace.
    targets = scales * offsets / np.sqrt(n_rows * np.maximum(scatter.counts, 1))[:, None]
    standardised = np.array([scales / np.sqrt(n_rows), scales * mean], np.float32)
    totals = np.array([shared.own + shared.costs @ shared.needs, shared.ram_bytes @ shared.needs])
    totals[1, variances < 1] = np.inf  # a constant feature never fits
    input_costs = np.array([shared.costs, shared.ram_bytes])
    return _select_forward(
        scatter.products,
        standardised,
        targets.astype(np.float32),
        totals,
        input_costs,
        shared.needs,
        count,
        float(ram_bytes),
    )


@float_kernel
def _select_forward(
    products: Floats,
    standardised: Floats,
    residuals: Floats,
    totals: Floats,
    input_costs: Floats,
    needs: Floats,
    count: int,
    ram_bytes: float,
) -> Ints:
    """Add a column to a Cholesky factor at each step, and take what it explains from `residuals`.

    `totals` and `input_costs` hold costs in their first row, and bytes of RAM in their second.
    """
    scales, means = standardised[0], standardised[1]
    n_features = len(means)
    variances = np.full(n_features, 1 + RIDGE, np.float32)
    weights = totals[0] ** -COST_EXPONENT
    factor = np.empty((count, n_features), np.float32)
    is_paid = np.zeros(len(needs), np.bool_)
    is_free = np.ones(n_features, np.bool_)
    chosen = np.empty(count, np.int64)
    for step in range(count):
        explained = np.zeros(n_features, np.float32)
        for residual in residuals:
            for feature in range(n_features):
                explained[feature] += residual[feature] ** 2
        gains = weights * explained / np.maximum(variances, RIDGE)
        gains = np.where(is_free & (totals[1] <= ram_bytes), gains, -1)
        best = np.argmax(gains)
        if gains[best] < 0:
            return chosen[:step]
        chosen[step] = best
        is_free[best] = False

        column = products[best] * scales * scales[best] - means * means[best]
        column -= np.dot(factor[:step, best].copy(), factor[:step])
        deviation = np.float32(np.sqrt(max(variances[best], RIDGE)))
        factor[step] = column / deviation
        variances -= factor[step] ** 2
        for residual in residuals:
            share = residual[best] / deviation
            for feature in range(n_features):
                residual[feature] -= share * factor[step, feature]

        ram_bytes -= totals[1, best]
        for paid in np.flatnonzero((needs[:, best] > 0) & ~is_paid):
            is_paid[paid] = True
            for cheaper in np.flatnonzero(needs[paid]):
                totals[:, cheaper] -= input_costs[:, paid]
                weights[cheaper] = totals[0, cheaper] ** -COST_EXPONENT
    return chosen
