"""Exact sum-product over a forest, for blocks of rows at a time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import float_kernel

MAX_BITS = 5
BINS = 1 << MAX_BITS  # fixed, so that each loop over bins compiles to a few vector instructions
BLOCK = 32
# A running product outside this range moves into its logarithm, before it can leave a double's.
MIN_SCALE = 1e-50
MAX_SCALE = 1e50


@dataclass(frozen=True, eq=False)
class Forest:
    """A network with its noise, laid out for the kernels. Nodes are listed parents first."""

    parents: Ints
    probabilities: Floats
    evidence: Floats
    floor: np.floating

    @classmethod
    def of(cls, parents: Ints, probabilities: Floats, likelihoods: Floats, dtype: type) -> Self:
        """Lay out a network.

        The axes are `probabilities[node, class, parent bin, bin]` and
        `likelihoods[source, bin, read bin]`.
        """
        # Products of two floored values and a probability stay clear of slow subnormal numbers.
        floor = dtype(np.finfo(dtype).tiny ** (1 / 3))
        bins = probabilities.shape[-1]
        if padding := BINS - bins:
            probabilities = np.pad(probabilities, [(0, 0), (0, 0), (0, 0), (0, padding)])
            probabilities = np.pad(probabilities, [(0, 0), (0, 0), (0, padding), (0, 0)], "edge")
        evidence: Floats = np.zeros((len(likelihoods) + 1, BINS, BINS), dtype)
        evidence[:-1, :bins, :bins] = likelihoods.mT
        evidence[-1] = 1  # source −1 is no observation
        evidence = np.maximum(evidence, floor)
        return cls(parents, probabilities.astype(dtype, copy=False), evidence, floor)

    def log_joint(self, sources: Ints, log_priors: Floats, bins: Ints) -> Floats:
        """Return `log P(readings, class)`, of shape (rows, classes), given `bins[source, row]`."""
        rows = np.arange(bins.shape[1])
        no_swaps = sources[:0]
        logs = [self.swapped(sources, no_swaps, bins, rows, c)[0] for c in range(len(log_priors))]
        return np.column_stack(logs) + log_priors

    def swapped(self, sources: Ints, others: Ints, bins: Ints, rows: Ints, label: int) -> Floats:
        """Return one class's log-likelihoods with each node in turn observed by its other source.

        The shape is (len(others) + 1, rows), and the last entry swaps no node.
        """
        network = (self.parents, self.probabilities, self.evidence, self.floor)
        return _infer(*network, sources, others, bins, rows, label)


@float_kernel
def _infer(
    parents: Ints,
    probabilities: Floats,
    evidence: Floats,
    floor: np.floating,
    sources: Ints,
    others: Ints,
    bins: Ints,
    rows: Ints,
    label: int,
) -> Floats:
    """Return the log-likelihoods of `Forest.swapped`.

    One pass up gives the likelihood. One pass down gives each node's belief without its evidence,
    and a swap is a dot product with that.
    """
    nodes = len(parents)
    dtype = probabilities.dtype
    # Literals would be doubles, and would widen single-precision arithmetic.
    zero = floor - floor
    one = floor / floor
    logs = np.zeros((len(others) + 1, len(rows)))
    below = np.empty((nodes, BLOCK, BINS), dtype)
    upward = np.empty((nodes, BLOCK, BINS), dtype)
    posterior = np.empty((len(others), BLOCK, BINS), dtype)
    belief = np.ones((BLOCK, BINS), dtype)
    above = np.empty((BLOCK, BINS), dtype)
    scales = np.empty(BLOCK)
    for start in range(0, len(rows), BLOCK):
        count = min(BLOCK, len(rows) - start)
        below.fill(one)
        scales.fill(1.0)
        for node in range(nodes - 1, -1, -1):
            source = sources[node]
            parent = parents[node]
            for r in range(count):
                read = bins[source, rows[start + r]] if source >= 0 else 0
                for b in range(BINS):
                    belief[r, b] = below[node, r, b] * evidence[source, read, b]
            np.dot(belief[:count], probabilities[node, label].T, upward[node, :count])
            for r in range(count):
                total = upward[node, r, 0]
                if parent >= 0:
                    total = zero
                    for b in range(BINS):
                        total += below[parent, r, b] * upward[node, r, b]
                    inverse = one / total
                    for b in range(BINS):
                        product = below[parent, r, b] * upward[node, r, b]
                        below[parent, r, b] = max(product * inverse, floor)
                scales[r] *= total
                # Logarithms are slow, so take few.
                if node == 0 or not MIN_SCALE < scales[r] < MAX_SCALE:
                    logs[-1, start + r] += np.log(scales[r])
                    scales[r] = 1.0
        for node in range(len(others)):
            source = sources[node]
            other = others[node]
            parent = parents[node]
            for r in range(count):
                for b in range(BINS):
                    belief[r, b] = (
                        posterior[parent, r, b] / upward[node, r, b] if parent >= 0 else one
                    )
            np.dot(belief[:count], probabilities[node, label], above[:count])
            for r in range(count):
                read = bins[source, rows[start + r]] if source >= 0 else 0
                other_read = bins[other, rows[start + r]] if other >= 0 else 0
                current = zero
                swapped = zero
                for b in range(BINS):
                    above[r, b] *= below[node, r, b]
                    current += above[r, b] * evidence[source, read, b]
                    swapped += above[r, b] * evidence[other, other_read, b]
                inverse = one / current
                for b in range(BINS):
                    posterior[node, r, b] = max(
                        above[r, b] * evidence[source, read, b] * inverse, floor
                    )
                logs[node, start + r] = logs[-1, start + r] + np.log(swapped * inverse)
    return logs
