"""The paper's two searches: wrapper selection of channels, and the greedy descent in power."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Ints
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.search.moves import Moves

# Weka's wrapper, which the paper used, also gives up after five steps without a gain.
PATIENCE = 5
MAX_SELECTED = 64


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """A setting on a search's path, with the weight of the searched rows that it got right."""

    level_indices: Ints
    right: float


def select_forward(moves: Moves, candidates: Ints, channels: int, count: int | None) -> list[Step]:
    """Switch on, at the quietest level_index, whichever channel helps most.

    The path ends at `count` channels or, without one, where it was most accurate.
    """
    level_indices, proposed = np.full(channels, OFF), np.full(channels, OFF)
    proposed[candidates] = 0
    path: list[Step] = []
    best = 0
    while len(path) < min(len(candidates), count or min(best + 1 + PATIENCE, MAX_SELECTED)):
        right, gains = moves.sweep(level_indices, proposed)
        channel = np.argmax(np.where(level_indices != proposed, gains, -np.inf))
        level_indices[channel] = 0
        path.append(Step(level_indices.copy(), right + gains[channel]))
        if path[-1].right > path[best].right:
            best = len(path) - 1
    return path if count else path[: best + 1]


def descend(moves: Moves, ladders: Ladders, start: Ints) -> list[Step]:
    """Make one channel a level_index noisier at a time: the one that loses least for the power it saves.

    With very many channels on, a sweep takes several of the best moves, which keeps the time in
    proportion to the channels and not to their square.
    """
    level_indices, path = start, []
    while len(on := np.flatnonzero(level_indices != OFF)):
        proposed = ladders.noisier(level_indices)
        right, gains = moves.sweep(level_indices, proposed)
        path.append(Step(level_indices, right))
        saved = np.maximum(ladders.savings(level_indices, proposed)[on], 1e-300)
        # Many moves lose nothing; of those, the largest saving goes first.
        ranked = np.lexsort((-saved, -gains[on] / saved))
        taken = on[ranked[: _moves_per_sweep(len(on), moves.exact_up_to_channels)]]
        level_indices = level_indices.copy()
        level_indices[taken] = proposed[taken]
    return path


def _moves_per_sweep(on: int, exact_up_to: int) -> int:
    return 1 if on <= exact_up_to else 2 * on // exact_up_to
