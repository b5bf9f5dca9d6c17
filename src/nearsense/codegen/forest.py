"""A forest as the generated C reads it, and counts of what that code does."""

from typing import Any

import numpy as np

from nearsense.arrays import Ints
from nearsense.hardware.config import Counts
from nearsense.model.forest import WORD_BYTES, Forest, leaf_words, split_words
from nearsense.model.record import INT16, INT32
from nearsense.model.tables import Bins

# Past this number of words, sums no longer stay in registers.
REGISTER_WORDS = 4


def forest_words(stage: Forest, bins: Bins, value_bytes: int) -> Ints:
    """Return the trees in preorder: a split, then all of its left side, then its right side."""
    n_trees, n_leaves, n_classes = stage.leaves.shape
    offsets = stage.features.astype(np.int64) * value_bytes
    edges = _edges(stage, bins)
    splits = np.stack([offsets, edges] if stage.is_wide else [offsets | edges << 16], axis=2)
    lanes = np.zeros((n_trees, n_leaves, WORD_BYTES * leaf_words(n_classes)), np.uint8)
    lanes[:, :, :n_classes] = stage.leaves
    subtrees = lanes.view("<u4").astype(np.int64)
    for level in reversed(range(stage.depth)):
        roots = splits[:, 2**level - 1 : 2 ** (level + 1) - 1]
        subtrees = np.concatenate([roots, subtrees.reshape(n_trees, 2**level, -1)], axis=2)
    return subtrees.ravel() % 2**32


def forest_context(stage: Forest) -> dict[str, Any]:
    """Return the sizes in words. `skips` are those of a left side, at each level."""
    n_trees, _, n_classes = stage.leaves.shape
    sizes = [
        Forest.footprint(1, depth, n_classes, stage.is_wide).data_bytes // WORD_BYTES
        for depth in range(stage.depth, -1, -1)
    ]
    return {
        "trees": n_trees,
        "is_wide": stage.is_wide,
        "split_words": split_words(stage.is_wide),
        "leaf_words": leaf_words(n_classes),
        "tree_words": sizes[0],
        "skips": sizes[1:],
    }


def forest_counts(stage: Forest) -> tuple[Counts, Counts]:
    """Count the pieces of code that a forest has, and the steps of one decision."""
    n_trees, _, n_classes = stage.leaves.shape
    words = leaf_words(n_classes)
    splits = "wide forest splits" if stage.is_wide else "forest splits"
    code: Counts = {"forest": 1, "forest splits": stage.depth, "forest classes": n_classes}
    steps: Counts = {
        "forest": 1,
        "forest trees": n_trees,
        splits: n_trees * stage.depth,
        "forest sums": n_trees * words,
        "forest sums in memory": n_trees * max(words - REGISTER_WORDS, 0),
        "forest classes": n_classes,
    }
    return code, steps


def _edges(stage: Forest, bins: Bins) -> Ints:
    """Return, for each split, the largest value whose bin is not above the threshold."""
    inputs = stage.features
    next_bins = stage.thresholds.astype(np.int64) + 1
    multipliers = np.maximum(bins.multiplier[inputs].astype(np.int64), 1)
    steps = -(-(next_bins << bins.shift) // multipliers)
    edges = bins.low[inputs] + (steps << bins.drop[inputs]) - 1
    never = INT32.max if stage.is_wide else INT16.max
    return np.where(next_bins > bins.tops[inputs], never, edges)
