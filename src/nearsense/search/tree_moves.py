"""Scoring every single-channel change to a setting at once, for a tree-augmented network."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.hardware.ladder import OFF
from nearsense.learners.messages import Forest
from nearsense.learners.tan import TreeNetwork
from nearsense.search.moves import NoisyRows

N_RUNNERS_UP = 4
SWEEPS_PER_RANKING = 6


class TreeMoves:
    """One pass up and down each fold's tree scores all proposals.

    A pass costs a thousand multiplications a node, row and class. So each row is scored for its
    own class and the runners-up only, and all classes are ranked again every few sweeps.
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
        current_and_proposed = (np.concatenate([level_indices[on], proposed[on]]), np.tile(on, 2))
        bins = self.rows.bins[current_and_proposed]
        likelihoods = self.likelihoods[current_and_proposed]
        if self.sweeps % SWEEPS_PER_RANKING == 0:
            self.contenders.clear()
        self.sweeps += 1
        correct = 0.0
        gains = np.zeros(len(level_indices))
        for fold, tree in enumerate(self.trees):
            parents, sources, probabilities = tree.observed_part(on)
            forest = Forest.of(parents, probabilities, likelihoods, np.float32)
            members = np.flatnonzero(self.rows.fold == fold)
            fold_bins = bins.take(members, axis=1)
            labels = self.rows.class_index[members]
            log_priors = np.log(tree.priors)
            if fold not in self.contenders:
                self.contenders[fold] = _contenders(forest, sources, fold_bins, labels, log_priors)
            is_on = sources >= 0
            proposed_sources = np.where(is_on, sources + len(on), -1)
            # One row for each node's proposal, and a last row for the current setting.
            true_scores, other_scores = np.full((2, len(parents) + 1, len(members)), -np.inf)
            for label, is_contender in enumerate(self.contenders[fold].T):
                rows = np.flatnonzero(is_contender)
                log_likelihood = forest.swapped(sources, proposed_sources, fold_bins, rows, label)
                log_joint = log_likelihood + log_priors[label]
                is_true = labels[rows] == label
                true_scores[:, rows[is_true]] = log_joint[:, is_true]
                other_scores[:, rows[~is_true]] = np.maximum(
                    other_scores[:, rows[~is_true]], log_joint[:, ~is_true]
                )
            totals = (true_scores > other_scores) @ self.rows.weights[members]
            correct += totals[-1]
            gains[on[sources[is_on]]] += totals[:-1][is_on] - totals[-1]
        return correct, gains


def _contenders(
    forest: Forest, sources: Ints, bins: Ints, labels: Ints, log_priors: Floats
) -> Mask:
    """Return a (rows, classes) mask of each row's true class and the runners-up."""
    if len(log_priors) <= N_RUNNERS_UP + 2:  # ranking would cost more than it saves
        return np.ones((len(labels), len(log_priors)), bool)
    log_joint = forest.log_joint(sources, log_priors, bins)
    log_joint[np.arange(len(labels)), labels] = np.inf
    return log_joint >= np.sort(log_joint, axis=1)[:, -N_RUNNERS_UP - 1, None]
