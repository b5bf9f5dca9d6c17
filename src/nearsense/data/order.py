"""Which class each row is in, and where it stands among those of its class."""

import numpy as np

from nearsense.arrays import Array, Ints


def indexed(values: Array) -> tuple[Array, Ints]:
    """The distinct values in order, and each row's place among them, with no sort of all rows."""
    distinct = np.unique(values[:: len(values) // 1000 + 1])
    index = np.searchsorted(distinct[:-1], values)
    if len(missed := values[distinct[index] != values]):
        distinct = np.union1d(distinct, missed)
        index = np.searchsorted(distinct, values)
    return distinct, index.astype(np.int32)


def blocks(class_index: Ints, count: int) -> Ints:
    """Cut each class's rows, in their order, into `count` blocks."""
    return rank_in_class(class_index) * count // np.bincount(class_index)[class_index]


def rank_in_class(class_index: Ints) -> Ints:
    sizes = np.bincount(class_index)
    order = np.argsort(class_index.astype(np.uint16), kind="stable")  # a radix sort
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank
