"""Choosing a few of many channels, sensors or features."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from nearsense.arrays import Floats, Ints


def select_forward(
    score_additions: Callable[[list[int], list[int]], ArrayLike],
    candidates: Sequence[int],
    max_count: int,
    *,
    patience: int | None = None,
    min_gain: float = 0.0,
    max_candidates: int | None = None,
) -> tuple[list[int], list[float]]:
    """Return candidates in the order that each helps most, and the score after adding each.

    Parameters
    ----------
    score_additions : callable
        Takes those chosen and those that remain, and scores the choice with each of the latter.
    patience : int, optional
        Stop after this many steps that gain no more than `min_gain`, and drop those steps.
    max_candidates : int, optional
        After each step, keep only this many of the best that remain.
    """
    chosen: list[int] = []
    scores: list[float] = []
    remaining = list(candidates)
    best_score = -math.inf
    best_count = 0
    while remaining and len(chosen) < min(max_count, best_count + (patience or max_count)):
        trials = np.asarray(score_additions(chosen, remaining))
        ranked = np.argsort(-trials, kind="stable")
        chosen.append(remaining[ranked[0]])
        scores.append(float(trials[ranked[0]]))
        remaining = [remaining[place] for place in np.sort(ranked[1:][:max_candidates])]
        if scores[-1] > best_score + min_gain:
            best_score = scores[-1]
            best_count = len(chosen)
    count = best_count if patience else len(chosen)
    return chosen[:count], scores[:count]


def most_informative(X: Floats, class_index: Ints, count: int) -> Ints:
    """Return, in order, the `count` columns whose mean or spread differs most between classes."""
    members = np.eye(class_index.max() + 1, dtype=np.float32)[class_index].T
    class_rows = np.maximum(members.sum(axis=1), 1)[:, None]
    explained = np.zeros(X.shape[1])
    for values in (X, np.abs(X - X.mean(axis=0))):
        centred = values - values.mean(axis=0)
        between = np.sum((members @ centred) ** 2 / class_rows, axis=0)
        explained += between / np.maximum(np.sum(centred**2, axis=0), 1e-30)
    return np.sort(np.argsort(-explained, kind="stable")[:count])
