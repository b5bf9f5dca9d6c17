"""Gradient-boosted trees whose leaves score every class, fitted to jittered copies of the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import float_kernel
from nearsense.learners.base import FeatureBudget, Learner, NoisyBins
from nearsense.learners.training.boosting import boost
from nearsense.model.forest import MAX_SCORE, Forest
from nearsense.model.memory import Footprint, Memory
from nearsense.model.model import AnyStage

# More trees would leave too few steps for each within the byte that holds a class's sum.
MAX_TREES = 16
MIN_DEPTH = 2
MAX_DEPTH = 7
MIN_EXAMPLES_PER_LEAF = 8
MAX_JITTERED_ROWS = 30_000
MIN_JITTERED_ROWS = 5000
COPIES_PER_EXAMPLE = 20
# The most jitter, in standard deviations within a class: along how its real rows differ, and on
# each input alone.
CORRELATED_JITTER = 0.52
INDEPENDENT_JITTER = 0.33
# Some copies are not moved, as jitter blurs exact values, such as a count of 0.
PLAIN_SHARE = 0.3
# Each row takes a random stretch of this many draws, which is far quicker than new ones.
SHARED_DRAWS = 8192


@dataclass(frozen=True, kw_only=True, eq=False)
class Trees(Learner):
    """It has as many trees, and as deep, as `memory` allows."""

    title = "boosted trees"
    feature_budgets = (FeatureBudget(6, 0.7, 2500), FeatureBudget(20, 0.8, 8000))
    grows_with_channels = False
    max_noisy_rows = MAX_JITTERED_ROWS

    def fit_bins(self, noisy: NoisyBins) -> Sequence[AnyStage]:
        n_trees, depth = forest_shape(noisy, self.memory)
        rng = np.random.default_rng(noisy.seed)
        bins, class_index = jittered_rows(noisy, rng)
        features, thresholds, leaves = boost(
            bins, class_index, noisy.n_classes, n_trees, depth, rng
        )
        forest = Forest(
            features=features, thresholds=thresholds, leaves=_rounded(leaves), is_wide=noisy.is_wide
        )
        return [forest]


def forest_shape(noisy: NoisyBins, memory: Memory) -> tuple[int, int]:
    """Return the number and the depth of the trees: the deepest of which `depth` trees fit."""
    max_leaves = noisy.n_examples // MIN_EXAMPLES_PER_LEAF
    useful_depth = max(max_leaves.bit_length() - 1, noisy.n_classes.bit_length())
    scores = Footprint.of_scores(noisy.n_classes)
    for depth in range(min(useful_depth, MAX_DEPTH), MIN_DEPTH - 1, -1):
        for n_trees in range(MAX_TREES, depth - 1, -1):
            trees = Forest.footprint(n_trees, depth, noisy.n_classes, noisy.is_wide)
            if memory.holds(noisy.front + trees + scores):
                return n_trees, depth
    raise memory.too_small("The smallest trees head")


def jittered_rows(noisy: NoisyBins, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return bins of shape (rows, inputs) and their classes.

    A few trees fitted to the rows alone would learn them by heart. The copies fill the gaps.
    """
    labels = noisy.class_index
    wanted = np.clip(COPIES_PER_EXAMPLE * noisy.n_examples, MIN_JITTERED_ROWS, MAX_JITTERED_ROWS)
    count = math.ceil(noisy.effort * wanted)
    class_rows = np.bincount(labels, minlength=noisy.n_classes)
    if noisy.balanced:
        weights = 1 / class_rows[labels]
        rows = rng.choice(len(labels), count, p=weights / weights.sum())
    else:
        rows = np.resize(rng.permutation(len(labels)), count)
    drawn_labels = labels[rows]
    class_starts = np.cumsum(class_rows) - class_rows
    places = class_starts[drawn_labels] + rng.integers(class_rows[drawn_labels])
    partners = np.argsort(labels, kind="stable")[places]

    values = np.ascontiguousarray(noisy.bins.T, np.float32)
    members = np.eye(noisy.n_classes, dtype=np.float32)[labels]
    means = members.T @ values / np.maximum(class_rows, 1).astype(np.float32)[:, None]
    residuals = values - means[labels]
    # Where examples lie densely, less jitter fills the gaps. This is Scott's rule for a bandwidth.
    bandwidth = noisy.n_examples ** (-1 / (values.shape[1] + 4))
    strengths = np.where(rng.random(count) < PLAIN_SHARE, 0, bandwidth**2).astype(np.float32)
    bins = _jitter(
        values,
        rows,
        residuals,
        partners,
        strengths,
        CORRELATED_JITTER * rng.standard_normal(count, np.float32),
        INDEPENDENT_JITTER * residuals.std(axis=0),
        rng.standard_normal(SHARED_DRAWS + values.shape[1], np.float32),
        rng.integers(SHARED_DRAWS, size=count),
        noisy.n_bins - 1,
    )
    return bins, drawn_labels.astype(np.int64)


def _rounded(leaves: Floats) -> Ints:
    """Return whole scores whose sums fit a byte. Only differences between classes matter."""
    above_lowest = leaves - leaves.min(axis=2, keepdims=True)
    largest_sum = above_lowest.max(axis=1).sum(axis=0).max()
    rounding_room = len(leaves) / 2
    step = max(largest_sum / (MAX_SCORE - rounding_room), 1e-6)
    return np.rint(above_lowest / step).astype(np.uint8)


@float_kernel
def _jitter(
    values: Floats,
    rows: Ints,
    residuals: Floats,
    partners: Ints,
    strengths: Floats,
    shares: Floats,
    deviations: Floats,
    draws: Floats,
    first_draws: Ints,
    top: int,
) -> Ints:
    """Move each row by a share of its partner's residual and by noise, and round it to bins."""
    bins = np.empty((len(rows), len(deviations)), np.uint8)
    for copy in range(len(rows)):
        own = values[rows[copy]]
        residual = residuals[partners[copy]]
        noise = draws[first_draws[copy] :]
        for index in range(len(deviations)):
            move = shares[copy] * residual[index] + deviations[index] * noise[index]
            moved = own[index] + strengths[copy] * move
            bins[copy, index] = np.rint(min(max(moved, np.float32(0)), np.float32(top)))
    return bins
