"""Newton boosting of the softmax loss, with complete trees that all classes share.

Rows keep their `odds`, the exponentials of their scores, so that no pass over them takes one.
"""

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import float_kernel, kernel

LEARNING_RATE = 0.5
# Once all trees are grown, their leaves are fitted again in turn, each given the others.
REFITS = 2
REFIT_RATE = 0.7
MAX_NEWTON_STEP = 3.0
# With this limit on a leaf's scores, the odds after 16 trees stay within a float32.
MAX_LEAF = 5.0
L2_PENALTY = 2.0
# Splits are chosen on a sample of the rows. The more trees there are to make up for a poor split,
# the smaller it is: all samples together hold this share of the rows.
SPLITTING_SHARE = 1.0
MIN_SPLITTING_ROWS = 500
# Every row keeps some chance of being drawn, however sure its class is.
MIN_IMPORTANCE = 0.01
MAX_INPUTS_PER_SPLIT = 32
MIN_RELATIVE_GAIN = 1e-4
# No bin is above this threshold.
NO_SPLIT = 255
# Loops over classes are padded to whole vector registers of this many floats.
LANES = 8


def boost(
    bins: Ints,
    class_index: Ints,
    n_classes: int,
    n_trees: int,
    depth: int,
    rng: np.random.Generator,
) -> tuple[Ints, Ints, Floats]:
    """Return features, thresholds and leaves, as `Forest` has them, for bins (rows, inputs)."""
    n_rows, n_inputs = bins.shape
    n_leaves = 2**depth
    n_bins = int(bins.max()) + 1
    features = np.zeros((n_trees, n_leaves - 1), np.uint16)
    thresholds = np.full(features.shape, NO_SPLIT, np.uint8)
    leaves = np.zeros((n_trees, n_leaves, n_classes), np.float32)
    leaf_of_row = np.empty((n_trees, n_rows), np.uint16)
    odds = np.ones((n_rows, n_classes), np.float32)

    def fit_leaves(tree: int, rate: float) -> None:
        gradients, hessians = _leaf_sums(odds, class_index, leaf_of_row[tree], n_leaves)
        newton_step = (gradients - L2_PENALTY * leaves[tree]) / (hessians + L2_PENALTY)
        step = rate * newton_step.clip(-MAX_NEWTON_STEP, MAX_NEWTON_STEP)
        step = step.clip(-MAX_LEAF - leaves[tree], MAX_LEAF - leaves[tree])
        leaves[tree] += step
        _update_odds(odds, leaf_of_row[tree], np.exp(step))

    all_inputs = np.tile(np.arange(n_inputs), (n_leaves - 1, 1))
    sample_size = max(SPLITTING_SHARE * n_rows / n_trees, MIN_SPLITTING_ROWS)
    for tree in range(n_trees):
        rows, weights = _important_rows(odds, class_index, sample_size, rng)
        derivatives = _derivatives(odds[rows], class_index[rows], weights)
        candidates = np.sort(rng.permuted(all_inputs, axis=1)[:, :MAX_INPUTS_PER_SPLIT])
        _grow(bins[rows], derivatives, candidates, n_bins, features[tree], thresholds[tree])
        _route(bins, features[tree], thresholds[tree], depth, leaf_of_row[tree])
        fit_leaves(tree, LEARNING_RATE)
    for tree in list(range(n_trees)) * REFITS:
        fit_leaves(tree, REFIT_RATE)
    return features, thresholds, leaves


def _important_rows(
    odds: Floats, class_index: Ints, sample_size: float, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """Draw rows by the size of their gradients. The weights keep sums over them unbiased."""
    n_rows = len(odds)
    errors = 1 - odds[np.arange(n_rows), class_index] / (odds @ np.ones_like(odds[0]))
    importance = errors + MIN_IMPORTANCE
    probabilities = np.minimum(importance * sample_size / importance.sum(), 1)
    rows = np.flatnonzero(rng.random(n_rows, np.float32) < probabilities)
    return rows, 1 / probabilities[rows]


def _derivatives(odds: Floats, class_index: Ints, weights: Floats) -> Floats:
    """Return each row's negative gradients, then its hessians, each padded with zeros."""
    n_rows, n_classes = odds.shape
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    weighted = probabilities * weights[:, None]
    derivatives = np.zeros((n_rows, 2, -(-n_classes // LANES) * LANES), np.float32)
    derivatives[:, 0, :n_classes] = -weighted
    derivatives[np.arange(n_rows), 0, class_index] += weights
    derivatives[:, 1, :n_classes] = weighted * (1 - probabilities)
    return derivatives.reshape(n_rows, -1)


@float_kernel
def _leaf_sums(
    odds: Floats, class_index: Ints, leaf_of_row: Ints, n_leaves: int
) -> tuple[Floats, Floats]:
    """Return each leaf's sums of negative gradients and of hessians."""
    n_rows, n_classes = odds.shape
    gradients = np.zeros((n_leaves, n_classes), np.float32)
    hessians = np.zeros((n_leaves, n_classes), np.float32)
    for row in range(n_rows):
        leaf = leaf_of_row[row]
        total = np.float32(0)
        for label in range(n_classes):
            total += odds[row, label]
        scale = np.float32(1) / total
        gradients[leaf, class_index[row]] += np.float32(1)
        for label in range(n_classes):
            probability = odds[row, label] * scale
            gradients[leaf, label] -= probability
            hessians[leaf, label] += probability * (np.float32(1) - probability)
    return gradients, hessians


@float_kernel
def _update_odds(odds: Floats, leaf_of_row: Ints, factors: Floats) -> None:
    for row in range(len(odds)):
        leaf = leaf_of_row[row]
        for label in range(odds.shape[1]):
            odds[row, label] *= factors[leaf, label]


@kernel
def _route(bins: Ints, features: Ints, thresholds: Ints, depth: int, nodes: Ints) -> None:
    """Set `nodes` to each row's leaf."""
    nodes[:] = 0
    for _ in range(depth):
        for row in range(len(bins)):
            node = nodes[row]
            nodes[row] = 2 * node + 1 + (bins[row, features[node]] > thresholds[node])
    nodes -= np.uint16(len(features))


@float_kernel
def _grow(
    bins: Ints, derivatives: Floats, candidates: Ints, n_bins: int, features: Ints, thresholds: Ints
) -> None:
    """Set each node's feature and threshold. Its rows are a stretch of `order`."""
    order = np.arange(len(bins))
    starts = np.zeros(2 * len(features) + 1, np.int64)
    stops = np.full(len(starts), len(bins))
    histograms = np.zeros((candidates.shape[1], n_bins, derivatives.shape[1]), np.float32)
    for node in range(len(features)):
        rows = order[starts[node] : stops[node]]
        if len(rows) > 1:
            feature, threshold = _best_split(bins, derivatives, rows, candidates[node], histograms)
            features[node] = feature
            thresholds[node] = threshold
        n_left = 0
        for place, row in enumerate(rows):
            if bins[row, features[node]] <= thresholds[node]:
                rows[place] = rows[n_left]
                rows[n_left] = row
                n_left += 1
        starts[2 * node + 1] = starts[node]
        stops[2 * node + 1] = starts[node] + n_left
        starts[2 * node + 2] = starts[node] + n_left
        stops[2 * node + 2] = stops[node]


@float_kernel
def _best_split(
    bins: Ints, derivatives: Floats, rows: Ints, inputs: Ints, histograms: Floats
) -> tuple[int, int]:
    """Return the input and threshold that lower the loss most. `histograms` start and end as 0."""
    _, n_bins, width = histograms.shape
    half = width // 2
    penalty = np.float32(L2_PENALTY)
    is_filled = np.zeros((len(inputs), n_bins), np.bool_)
    total = np.zeros(width, np.float32)
    for row in rows:
        for lane in range(width):
            total[lane] += derivatives[row, lane]
        for index in range(len(inputs)):
            value = bins[row, np.uint64(inputs[index])]
            is_filled[index, value] = True
            for lane in range(width):
                histograms[index, value, lane] += derivatives[row, lane]

    best_gain = (1 + MIN_RELATIVE_GAIN) * np.sum(total[:half] ** 2 / (total[half:] + penalty))
    best = (0, NO_SPLIT)
    left = np.empty(width, np.float32)
    for index in range(len(inputs)):
        left[:] = 0
        for value in range(n_bins):
            if not is_filled[index, value]:
                continue
            for lane in range(width):
                left[lane] += histograms[index, value, lane]
                histograms[index, value, lane] = 0
            gain = np.float32(0)
            for label in range(half):
                hessian = np.uint64(half + label)
                gain += left[label] ** 2 / (left[hessian] + penalty)
                right = total[label] - left[label]
                gain += right**2 / (total[hessian] - left[hessian] + penalty)
            if gain > best_gain:
                best_gain = gain
                best = (inputs[index], value)
    return best
