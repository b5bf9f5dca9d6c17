"""The rows that learners fit, with what several fits can share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any, Self

import numpy as np

from nearsense.arrays import Floats, Ints


class Cache:
    """Works each value out once, however many threads ask. A pickled copy starts empty."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}

    def get[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        with self._locks.setdefault(key, Lock()):
            if key not in self._values:
                self._values[key] = compute()
            return self._values[key]

    def discard(self, key: Hashable) -> None:
        self._values.pop(key, None)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingSet:
    """Clean inputs with their classes. Only the `rows` train, so `X` is shared and never copied.

    Attributes
    ----------
    balanced : bool
        Count every class alike, whatever its number of rows.
    image_width : int or None
        Of grey images; 0 if the rows are something else, and None if that is unknown.
    n_copies : float
        How many varied copies of each example there are among the rows.
    effort : float
        The share of the usual steps that gradient descent takes.
    parent : TrainingSet or None
        The set that this is a validation fold of, whose ranges it uses.
    """

    X: Floats
    class_index: Ints
    n_classes: int
    group_index: Ints | None = None
    balanced: bool = False
    seed: int = 0
    image_width: int | None = None
    n_copies: float = 1.0
    effort: float = 1.0
    subset_rows: Ints | None = None
    parent: TrainingSet | None = None
    cache: Cache = field(default_factory=Cache)

    @property
    def rows(self) -> Ints:
        return np.arange(len(self.X)) if self.subset_rows is None else self.subset_rows

    @property
    def whole(self) -> TrainingSet:
        """The set of all rows."""
        return self.parent or self

    @property
    def n_examples(self) -> int:
        """The rows that train, not counting copies."""
        return round(len(self.rows) / self.n_copies)

    def subset(self, rows: Ints) -> Self:
        return replace(self, subset_rows=rows, parent=self.whole, cache=Cache())

    def copy_of_rows(self) -> TrainingSet:
        """Return a set whose `X` holds just the rows that train."""
        rows = self.subset_rows
        if rows is None:
            return self

        def copied() -> TrainingSet:
            return replace(
                self,
                X=self.X[rows],
                class_index=self.class_index[rows],
                group_index=None if self.group_index is None else self.group_index[rows],
                subset_rows=None,
                parent=None,
                cache=Cache(),
            )

        return replace(self.cache.get("copy", copied), effort=self.effort)
