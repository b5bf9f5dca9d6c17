"""Scoring every single-channel change to a setting at once, for a tree-augmented network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.hardware.ladder import OFF
from nearsense.learners.messages import Forest
from nearsense.learners.tan import TreeNetwork
from nearsense.search.moves import NoisyRows

RIVALS = 4
SWEEPS_PER_RANKING = 6


class TreeMoves:
    """One pass up and down each fold's tree scores all proposals.

    A pass costs a thousand multiplications a node, row and class. So each row is scored for its
    own class and its nearest rivals only, and all classes are ranked again every few sweeps.
    """

    exact_up_to_channels = 8

    def __init__(self, rows: NoisyRows, likelihoods: Floats, trees: Sequence[TreeNetwork]) -> None:
        """`likelihoods[level, channel, bin, read bin]`, and one tree for each fold."""
        self.rows = rows
        self.likelihoods = likelihoods
        self.total_weight = float(rows.weights.sum())
        self.trees = [
            replace(tree, probabilities=tree.probabilities.astype(np.float32)) for tree in trees
        ]
        self.contenders: dict[int, Mask] = {}
        self.sweeps = 0

    def sweep(self, level_indices: Ints, proposed: Ints) -> tuple[float, Floats]:
        on = np.flatnonzero(level_indices != OFF)
        both = (np.concatenate([level_indices[on], proposed[on]]), np.tile(on, 2))
        bins, likelihoods = self.rows.bins[both], self.likelihoods[both]
        if self.sweeps % SWEEPS_PER_RANKING == 0:
            self.contenders.clear()
        self.sweeps += 1
        right, gains = 0.0, np.zeros(len(level_indices))
        for fold, tree in enumerate(self.trees):
            parents, sources, probabilities = tree.observed_part(on)
            forest = Forest.of(parents, probabilities, likelihoods, np.float32)
            members = np.flatnonzero(self.rows.fold == fold)
            read, truth = bins.take(members, axis=1), self.rows.class_index[members]
            log_priors = np.log(tree.priors)
            if fold not in self.contenders:
                self.contenders[fold] = _contenders(forest, sources, read, truth, log_priors)
            is_on = sources >= 0
            others = np.where(is_on, sources + len(on), -1)
            own, rival = np.full((2, len(parents) + 1, len(members)), -np.inf)
            for label, is_contender in enumerate(self.contenders[fold].T):
                rows = np.flatnonzero(is_contender)
                logs = forest.swapped(sources, others, read, rows, label) + log_priors[label]
                is_own = truth[rows] == label
                own[:, rows[is_own]] = logs[:, is_own]
                rival[:, rows[~is_own]] = np.maximum(rival[:, rows[~is_own]], logs[:, ~is_own])
            totals = (own > rival) @ self.rows.weights[members]
            right += totals[-1]
            gains[on[sources[is_on]]] += totals[:-1][is_on] - totals[-1]
        return right, gains


def _contenders(forest: Forest, sources: Ints, bins: Ints, truth: Ints, log_priors: Floats) -> Mask:
    if len(log_priors) <= RIVALS + 2:  # ranking would cost more than it saves
        return np.ones((len(truth), len(log_priors)), bool)
    logs = forest.log_joint(sources, log_priors, bins)
    logs[np.arange(len(truth)), truth] = np.inf
    return logs >= np.sort(logs, axis=1)[:, -RIVALS - 1, None]
