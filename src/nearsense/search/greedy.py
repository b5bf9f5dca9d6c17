"""The paper's two searches: wrapper selection of channels, and the greedy descent in power."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.learners.selection import select_forward
from nearsense.search.moves import Moves

# Weka's wrapper, which the paper used, also gives up after five steps without a gain.
PATIENCE = 5
MAX_SELECTED = 64


@dataclass(frozen=True, slots=True, eq=False)
class Step:
    """A setting on a search's path, with its accuracy on the searched rows."""

    level_indices: Ints
    accuracy: float


def select_channels(
    moves: Moves, candidates: Ints, ladders: Ladders, count: int | None
) -> list[Step]:
    """Switch on, at the quietest level, whichever channel helps most.

    The path ends at `count` channels or, without one, where it was most accurate.
    """
    proposed = ladders.uniform(0, candidates)

    def quietest(channels: list[int]) -> Ints:
        return ladders.uniform(0, np.array(channels, np.int64))

    def score_additions(chosen: list[int], remaining: list[int]) -> Floats:
        right, gains = moves.sweep(quietest(chosen), proposed)
        return right + gains[remaining]

    chosen, scores = select_forward(
        score_additions,
        candidates.tolist(),
        count or MAX_SELECTED,
        patience=None if count else PATIENCE,
    )
    return [
        Step(quietest(chosen[:length]), right / moves.total_weight)
        for length, right in enumerate(scores, 1)
    ]


def descend(moves: Moves, ladders: Ladders, start: Ints) -> list[Step]:
    """Make one channel a level noisier at a time: the one that loses least for the power it saves.

    With very many channels on, a sweep takes several of the best moves, which keeps the time in
    proportion to the channels and not to their square.
    """
    level_indices = start
    path = []
    while len(on := np.flatnonzero(level_indices != OFF)):
        proposed = ladders.noisier(level_indices)
        right, gains = moves.sweep(level_indices, proposed)
        path.append(Step(level_indices, right / moves.total_weight))
        saved = np.maximum(ladders.savings(level_indices, proposed)[on], 1e-300)
        # Many moves lose nothing; of those, the largest saving goes first.
        ranked = np.lexsort((-saved, -gains[on] / saved))
        taken = on[ranked[: _moves_per_sweep(len(on), moves.exact_up_to_channels)]]
        level_indices = level_indices.copy()
        level_indices[taken] = proposed[taken]
    return path


def _moves_per_sweep(n_on: int, exact_up_to: int) -> int:
    return 1 if n_on <= exact_up_to else 2 * n_on // exact_up_to
