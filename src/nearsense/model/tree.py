"""Fixed-point sum-product over a tree of hidden clean values."""

from functools import cached_property
from typing import Literal

import numpy as np

from nearsense.arrays import Ints
from nearsense.kernels import kernel
from nearsense.model.record import Bounds, Int16s, Stage, UInt16s, require, require_indices

BELIEF_BITS = 15
BELIEF_MAX = 2**BELIEF_BITS - 1
PROBABILITY_ONE = 2**16 - 1  # a probability of 1
# A distribution may add up to this, and its sum of products with beliefs still fits 32 bits.
MAX_PROBABILITY_SUM = 2**17
FRACTION_BITS = 10
# The rows of the scratch array of `_normalise`.
PEAK, LEFT_SHIFT, RIGHT_SHIFT = range(3)


class SumProduct(Stage):
    """Each class's likelihood in block floating point, with every product within 32 bits.

    docs/formats.md gives the arithmetic step by step.

    Attributes
    ----------
    parents : shape (nodes,)
        An earlier node, or −1 for a root.
    sources : shape (nodes,)
        The input that observes the node, or −1 if it only passes messages.
    chances : shape (nodes, classes, bins, parent bins)
        P(bin | parent bin, class) × 65535. A root uses parent bin 0.
    evidence : shape (inputs, read bins, bins)
        P(read bin | bin), scaled to a peak of 32767 for each read bin.
    priors : shape (classes,)
        Scaled to a peak of 32767.
    """

    kind: Literal["sum_product"] = "sum_product"
    parents: Int16s
    sources: Int16s
    chances: UInt16s
    evidence: UInt16s
    priors: UInt16s

    @cached_property
    def bands(self) -> Ints:
        """The bins `[start, stop)` outside which each reading's evidence is zero."""
        possible = self.evidence > 0
        stop = possible.shape[2] - possible[:, :, ::-1].argmax(axis=2)
        return np.stack([possible.argmax(axis=2), stop], axis=2).astype(np.uint64)

    @cached_property
    def band_widths(self) -> Ints:
        """The widest band of each node, and then 1 for the class, which is every root's parent."""
        input_widths = np.diff(self.bands.astype(np.int64)).max(axis=(1, 2))
        # Source −1 reaches the last entry: a node with no input may be in any bin.
        input_widths = np.append(input_widths, self.chances.shape[2])
        return np.append(input_widths[self.sources], 1)

    @cached_property
    def _class_last(self) -> Ints:
        return np.ascontiguousarray(self.chances.transpose(0, 2, 3, 1))

    @cached_property
    def _leaves(self) -> tuple[Ints, Ints]:
        """Each node's index among the observed leaves, or −1, and those leaves' messages.

        An observed leaf's message depends on its reading alone, so it can be looked up.
        """
        nodes, _, bins, _ = self.chances.shape
        is_leaf = (self.sources >= 0) & ~np.isin(np.arange(nodes), self.parents)
        evidence = self.evidence[self.sources[is_leaf]].astype(np.float64)
        probabilities = self._class_last.reshape(nodes, bins, -1)[is_leaf]
        leaf_index = np.where(is_leaf, np.cumsum(is_leaf) - 1, -1)
        return leaf_index, (evidence @ probabilities).astype(np.uint32)

    def apply(self, values: Ints) -> Ints:
        tree = (self.parents, self.sources, self._class_last, *self._leaves)
        return _sum_product(values, *tree, self.evidence, self.bands, self.priors)

    def bounds(self, inputs: Bounds) -> Bounds:
        require(self.chances.ndim == 4 and self.evidence.ndim == 3, "tables have the wrong rank")
        nodes, classes, bins, parent_bins = self.chances.shape
        require(self.evidence.shape[1:] == (bins, parent_bins) == (bins, bins), "bins differ")
        require(self.parents.shape == self.sources.shape == (nodes,), "node counts differ")
        require(self.priors.shape == (classes,), "a tree needs one prior a class")
        require(np.all((self.parents >= -1) & (self.parents < np.arange(nodes))), "bad parent")
        require(np.all((self.sources >= -1) & (self.sources < len(self.evidence))), "bad source")
        require_indices(inputs, len(self.evidence), bins)
        peaks = np.concatenate([self.evidence.max(axis=2).ravel(), self.priors])
        require(peaks.min() >= 1 and peaks.max() <= BELIEF_MAX, "evidence is out of range")
        total = self.chances.sum(axis=2, dtype=np.uint32).max()
        require(
            self.chances.min() >= 1 and total <= MAX_PROBABILITY_SUM, "chances are out of range"
        )
        limit = np.full(classes, (32 * nodes + 1) << FRACTION_BITS)
        return -limit, limit

    @property
    def coefficients(self) -> Ints:
        return self.chances

    @property
    def data_bytes(self) -> int:
        arrays = (self.parents, self.sources, self.chances, self.evidence, self.bands, self.priors)
        return 2 * sum(array.size for array in arrays)

    @property
    def ram_bytes(self) -> int:
        return 2 * (len(self.parents) + 3) * (self.chances.shape[2] + 3)

    @property
    def operations(self) -> int:
        classes = self.chances.shape[1]
        widths = self.band_widths
        return int(classes * np.sum((widths[:-1] + 1) * widths[self.parents]))


@kernel
def _sum_product(
    bins: Ints,
    parents: Ints,
    sources: Ints,
    probabilities: Ints,
    leaves: Ints,
    leaf_messages: Ints,
    evidence: Ints,
    bands: Ints,
    priors: Ints,
) -> Ints:
    nodes, bin_count, _, class_count = probabilities.shape
    classes = np.uint64(class_count)
    probabilities = probabilities.reshape(nodes, bin_count, bin_count * class_count)
    scores = np.empty((class_count, bins.shape[1]), np.int32)
    # The extra node, which index −1 reaches, is the class: the one-bin parent of every root.
    beliefs = np.empty((nodes + 1, bin_count * class_count), np.uint32)
    band = np.empty((nodes + 1, 2), np.uint64)
    message = np.empty(bin_count * class_count, np.uint32)
    exponents = np.empty(class_count, np.int32)
    scratch = np.empty((3, class_count), np.uint32)
    band[nodes, 0] = 0
    band[nodes, 1] = 1
    for row in range(bins.shape[1]):
        for node in range(nodes):
            source = sources[node]
            read = bins[source, row]
            if leaves[node] >= 0:
                continue
            band[node, 0] = bands[source, read, 0] if source >= 0 else np.uint64(0)
            band[node, 1] = bands[source, read, 1] if source >= 0 else np.uint64(bin_count)
            for clean in range(band[node, 0], band[node, 1]):
                weight = evidence[source, read, clean] if source >= 0 else np.uint16(BELIEF_MAX)
                for label in range(classes):
                    beliefs[node, clean * classes + label] = weight
        for label in range(classes):
            beliefs[nodes, label] = priors[label]
            exponents[label] = 0
        for node in range(nodes - 1, -1, -1):
            parent = parents[node]
            start = band[parent, 0] * classes
            stop = band[parent, 1] * classes
            belief = beliefs[node]
            parent_belief = beliefs[parent]
            leaf = leaves[node]
            if leaf >= 0:
                read = bins[sources[node], row]
                for cell in range(start, stop):
                    message[cell] = leaf_messages[leaf, read, cell]
            else:
                for cell in range(start, stop):
                    message[cell] = 0
                for clean in range(band[node, 0], band[node, 1]):
                    first = clean * classes
                    for base in range(start, stop, classes):
                        for label in range(classes):
                            probability = probabilities[node, clean, base + label]
                            message[base + label] += probability * belief[first + label]
            _normalise(message, start, stop, exponents, scratch)
            for cell in range(start, stop):
                parent_belief[cell] *= message[cell]
            _normalise(parent_belief, start, stop, exponents, scratch)
        for label in range(classes):
            fraction = beliefs[nodes, label] >> (BELIEF_BITS - 1 - FRACTION_BITS)
            scores[label, row] = (exponents[label] << FRACTION_BITS) + fraction
    return scores


@kernel
def _normalise(cells: Ints, start: int, stop: int, exponents: Ints, scratch: Ints) -> None:
    """Shift each class's cells until the largest has 15 bits, and keep every one above zero."""
    classes = np.uint64(len(exponents))
    for label in range(classes):
        scratch[PEAK, label] = 1
    for base in range(start, stop, classes):
        for label in range(classes):
            scratch[PEAK, label] |= cells[base + label]
    for label in range(classes):
        # A double holds the peak exactly, so its exponent field gives the peak's length in bits.
        shift = (np.float64(scratch[PEAK, label]).view(np.int64) >> 52) - 1022 - BELIEF_BITS
        exponents[label] += shift
        scratch[LEFT_SHIFT, label] = max(-int(shift), 0)
        scratch[RIGHT_SHIFT, label] = max(int(shift), 0)
    for base in range(start, stop, classes):
        for label in range(classes):
            raised = np.uint32(cells[base + label] << scratch[LEFT_SHIFT, label])
            shifted = raised >> scratch[RIGHT_SHIFT, label]
            cells[base + label] = np.maximum(np.uint32(shifted), np.uint32(1))
