"""Which class each row is in, and where it stands among those of its class."""

import numpy as np

from nearsense.arrays import Array, Ints

SAMPLE_ROWS = 1000


def unique_inverse(values: Array) -> tuple[Array, Ints]:
    """Return what `np.unique` does with `return_inverse`, without sorting all rows."""
    distinct = np.unique(values[:: len(values) // SAMPLE_ROWS + 1])
    index = np.searchsorted(distinct[:-1], values)
    missed = values[distinct[index] != values]
    if len(missed):
        distinct = np.union1d(distinct, missed)
        index = np.searchsorted(distinct, values)
    return distinct, index.astype(np.int32)


def blocks(class_index: Ints, count: int) -> Ints:
    """Cut each class's rows, in their order, into `count` blocks."""
    return rank_in_class(class_index) * count // np.bincount(class_index)[class_index]


def rank_in_class(class_index: Ints) -> Ints:
    """Return the number of earlier rows in each row's class."""
    sizes = np.bincount(class_index)
    order = np.argsort(class_index.astype(np.uint16), kind="stable")  # a radix sort
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank
