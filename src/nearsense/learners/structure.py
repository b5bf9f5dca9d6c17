"""The tree of a tree-augmented network: learned (Chow and Liu), or given and checked."""

import math
from collections.abc import Sequence

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.errors import InputError
from nearsense.kernels import kernel

ROOT = -1
ROWS_FOR_STRUCTURE = 20_000


def learn_parents(bins: Ints, class_index: Ints, bin_count: int) -> Ints:
    """Return the spanning tree of most class-conditional mutual information, rooted at 0."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

    stride = math.ceil(len(class_index) / ROWS_FOR_STRUCTURE)
    rows = np.argsort(class_index, kind="stable")[::stride]
    starts = np.flatnonzero(np.diff(class_index[rows], prepend=-1, append=-1))
    information = _pair_information(np.ascontiguousarray(bins[:, rows]), starts, bin_count)
    # SciPy takes a weight of 0 for no edge, and finds the least total.
    tree = minimum_spanning_tree(np.triu(information.max() + 1 - information, 1))
    parents = breadth_first_order(tree, 0, directed=False)[1].astype(np.int64)
    parents[0] = ROOT
    return parents


def with_ancestors(channels: Ints, parents: Ints) -> tuple[Ints, Ints]:
    """Return the channels and their ancestors, which pass messages when off, and their parents."""
    is_needed = np.zeros(len(parents) + 1, bool)
    is_needed[ROOT] = True
    while not is_needed[channels].all():
        is_needed[channels] = True
        channels = parents[channels[channels != ROOT]]
    nodes = np.flatnonzero(is_needed[:-1])
    node_of_channel = np.append(np.cumsum(is_needed[:-1]) - 1, ROOT)
    return nodes, node_of_channel[parents[nodes]]


def parents_first(parents: Ints) -> Ints:
    """Return an order of the nodes in which each comes after its parent."""
    children: dict[int, list[int]] = {}
    for node, parent in enumerate(parents.tolist()):
        children.setdefault(parent, []).append(node)
    order = children.get(ROOT, [])
    for node in order:
        order.extend(children.get(node, []))
    if len(order) < len(parents):
        raise InputError("The tree has a cycle. Give at least one channel no parent.")
    return np.array(order)


def given_parents(parents: Sequence[int | None], channels: int) -> Ints:
    """Check a user's tree: each channel's parent, with None or −1 for a root."""
    array = np.array([ROOT if parent is None else parent for parent in parents])
    is_valid = array.shape == (channels,) and array.dtype.kind == "i"
    if not is_valid or array.min() < ROOT or array.max() >= channels:
        raise InputError(
            f"The tree must give each of the {channels} channels a parent: "
            f"an index from 0 to {channels - 1}, or None for a root."
        )
    parents_first(array)
    return array


@kernel
def _pair_information(bins: Ints, class_starts: Ints, bin_count: int) -> Floats:
    """Return each pair's conditional mutual information times the rows, up to a constant."""
    channels, rows = bins.shape
    n_log_n = np.zeros(rows + 1)
    for count in range(1, rows + 1):
        n_log_n[count] = count * np.log(count)
    joint = np.zeros((channels, channels))
    counts = np.zeros(bin_count * bin_count, np.int32)
    for first in range(channels):
        for second in range(first + 1):
            total = 0.0
            for label in range(len(class_starts) - 1):
                start = class_starts[label]
                stop = class_starts[label + 1]
                first_bins = bins[first, start:stop]
                second_bins = bins[second, start:stop]
                for row in range(stop - start):
                    counts[np.uint32(first_bins[row] * bin_count + second_bins[row])] += 1
                for cell in range(len(counts)):
                    total += n_log_n[np.uint32(counts[cell])]
                    counts[cell] = 0
            joint[first, second] = total
            joint[second, first] = total
    information = np.empty_like(joint)
    for first in range(channels):
        for second in range(channels):
            information[first, second] = (
                joint[first, second] - joint[first, first] - joint[second, second]
            )
    return information
