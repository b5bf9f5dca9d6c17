"""A stage that adds up the class scores at the leaves of some decision trees."""

import math
from functools import cached_property
from typing import Literal

import numpy as np

from nearsense.arrays import Ints
from nearsense.kernels import across, row_kernel
from nearsense.model.memory import Footprint
from nearsense.model.record import Bounds, Stage, UInt8s, UInt16s, require

WORD_BYTES = 4
# Each class's sum takes one byte of a word, so that one addition serves four classes.
MAX_SCORE = 255
MAX_DEPTH = 12
# A split keeps the place of its input, which may take four bytes, in 16 bits.
MAX_INPUTS = 2**14


class Forest(Stage):
    """`score[c] = Σ leaves[t, leaf[t], c]` over complete binary trees `t` of one depth.

    From node `n`, a row goes to `2n + 2` if `bin[features[t, n]] > thresholds[t, n]`, and otherwise
    to `2n + 1`. The leaves follow the last node.

    Generated code never works the bins out: it compares the values before them with their edges.
    `is_wide` must be that of the bins.
    """

    kind: Literal["forest"] = "forest"
    features: UInt16s
    thresholds: UInt8s
    leaves: UInt8s
    is_wide: bool = False

    @property
    def depth(self) -> int:
        return self.features.shape[1].bit_length()

    @cached_property
    def _leaves_last(self) -> Ints:
        return self.leaves.transpose(0, 2, 1).astype(np.int32, order="C")

    def apply(self, values: Ints) -> Ints:
        rows = np.arange(values.shape[1], dtype=np.uint32)
        return _sum_leaves(
            values, rows, self.features, self.thresholds, self._leaves_last, self.depth
        )

    def bounds(self, inputs: Bounds) -> Bounds:
        require(self.features.ndim == 2 and self.features.size, "a forest needs trees with splits")
        require(self.thresholds.shape == self.features.shape, "each split needs a threshold")
        require(self.leaves.ndim == 3, "leaves need the shape (trees, leaves, classes)")
        n_trees, n_splits = self.features.shape
        require(self.depth <= MAX_DEPTH, "trees are too deep")
        require(n_splits + 1 == 2**self.depth, "trees must be complete")
        require(self.leaves.shape[:2] == (n_trees, n_splits + 1), "leaves do not match the splits")
        require(self.features.max() < min(len(inputs[0]), MAX_INPUTS), "a split has no input")
        high = self.leaves.max(axis=1).sum(axis=0, dtype=np.int64)
        require(high.max() <= MAX_SCORE, "a forest overflows")
        return np.zeros_like(high), high

    @property
    def coefficients(self) -> Ints:
        return self.leaves

    @property
    def operations(self) -> int:
        n_trees, _, n_classes = self.leaves.shape
        return n_trees * (self.depth + n_classes)

    @property
    def data_bytes(self) -> int:
        n_trees, _, n_classes = self.leaves.shape
        return self.footprint(n_trees, self.depth, n_classes, self.is_wide).data_bytes

    @staticmethod
    def footprint(n_trees: int, depth: int, n_classes: int, is_wide: bool) -> Footprint:
        """Return the memory of such trees, whose splits and leaves are whole words."""
        n_leaves = 2**depth
        words = (n_leaves - 1) * split_words(is_wide) + n_leaves * leaf_words(n_classes)
        return Footprint(n_trees * words * WORD_BYTES)


def split_words(is_wide: bool) -> int:
    return 2 if is_wide else 1


def leaf_words(n_classes: int) -> int:
    return math.ceil(n_classes / WORD_BYTES)


@row_kernel
def _sum_leaves(
    bins: Ints, rows: Ints, features: Ints, thresholds: Ints, leaves: Ints, depth: int
) -> Ints:
    n_trees, n_classes, n_leaves = leaves.shape
    scores = np.zeros((n_classes, len(rows)), np.int32)
    nodes = np.empty(len(rows), np.uint32)
    for tree in range(n_trees):
        nodes[:] = 0
        for _ in range(depth):
            for row in across(len(rows)):
                node = nodes[row]
                is_above = bins[features[tree, node], rows[row]] > thresholds[tree, node]
                nodes[row] = 2 * node + 1 + is_above
        nodes -= np.uint32(n_leaves - 1)
        for label in range(n_classes):
            table = leaves[tree, label]
            score = scores[label]
            for row in across(len(rows)):
                score[row] += table[nodes[row]]
    return scores
