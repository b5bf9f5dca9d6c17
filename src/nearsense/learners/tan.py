"""A tree-augmented network with a noisy node under each channel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.ladder import Ladders
from nearsense.learners.binning import Binning
from nearsense.learners.messages import MAX_BITS, Forest
from nearsense.learners.naive_bayes import NaiveBayes, NaiveNetwork
from nearsense.learners.structure import ROOT, learn_parents, parents_first, with_ancestors
from nearsense.learners.training_set import TrainingSet
from nearsense.model.tree import BELIEF_MAX, PROBABILITY_ONE, SumProduct

# The naive Bayes distribution is a prior that weighs as much as this many rows.
BACKOFF_ROWS = 16.0


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeNetwork:
    """The clean values form a forest, whose nodes are listed parents first.

    Attributes
    ----------
    channels : shape (nodes,)
        The channel that each node stands for.
    parents : shape (nodes,)
        An earlier node, or −1 for a root.
    probabilities : shape (nodes, classes, parent bins, bins)
        P(bin | parent bin, class). A root's rows are all alike.
    """

    priors: Floats
    channels: Ints
    parents: Ints
    probabilities: Floats

    @classmethod
    def fit(
        cls, naive: NaiveNetwork, channels: Ints, parents: Ints, bins: Ints, class_index: Ints
    ) -> Self:
        """Count `bins`, one row for each of `channels`, whose `parents` index that same list.

        A parent bin with few rows backs off to `naive`, which was fitted to the same rows.
        """
        order = parents_first(parents)
        _, size, classes = naive.probabilities.shape
        probabilities = np.empty((len(order), classes, size, size))
        for node, member in enumerate(order):
            probabilities[node] = naive.probabilities[channels[member]].T[:, None, :]
            if parents[member] != ROOT:
                cells = (class_index.astype(np.int64) * size + bins[parents[member]]) * size
                counts = np.bincount(cells + bins[member], minlength=probabilities[node].size)
                smoothed = (
                    counts.reshape(probabilities.shape[1:]) + BACKOFF_ROWS * probabilities[node]
                )
                probabilities[node] = smoothed / smoothed.sum(axis=2, keepdims=True)
        node_of = np.append(np.argsort(order), ROOT)
        return cls(
            priors=naive.priors,
            channels=channels[order],
            parents=node_of[parents[order]],
            probabilities=probabilities,
        )

    def log_joint(self, on: Ints, likelihoods: Floats) -> Callable[[Ints], Floats]:
        """Return a function from the `on` channels' bins to `log P(readings, class)` by row."""
        parents, sources, probabilities = self.observed_part(on)
        forest = Forest.of(parents, probabilities, likelihoods, np.float64)
        return partial(forest.log_joint, sources, np.log(self.priors))

    def lower(self, on: Ints, likelihoods: Floats) -> SumProduct:
        parents, sources, probabilities = self.observed_part(on)
        evidence = likelihoods / likelihoods.max(axis=1, keepdims=True)
        return SumProduct(
            parents=parents,
            sources=sources,
            chances=np.maximum(np.rint(probabilities.transpose(0, 1, 3, 2) * PROBABILITY_ONE), 1),
            evidence=np.rint(evidence.transpose(0, 2, 1) * BELIEF_MAX),
            priors=np.maximum(np.rint(self.priors / self.priors.max() * BELIEF_MAX), 1),
        )

    def observed_part(self, on: Ints) -> tuple[Ints, Ints, Floats]:
        """Return the parents, sources and probabilities of the nodes that `on` needs.

        A node that is off is marginalised out exactly, unless it joins two observed branches.
        A source is an index into `on`, or −1 for a node that is off.
        """
        source_of = {channel: source for source, channel in enumerate(on.tolist())}
        sources = np.array([source_of.get(channel, -1) for channel in self.channels.tolist()])
        # The extra last entry is the one that ROOT indexes.
        observed_branches = np.zeros(len(sources) + 1, int)
        for node in reversed(range(len(sources))):
            if sources[node] >= 0 or observed_branches[node] > 0:
                observed_branches[self.parents[node]] += 1
        is_kept = np.append((sources >= 0) | (observed_branches[:-1] > 1), True)
        parents = self.parents.copy()
        probabilities = list(self.probabilities)
        for node in np.flatnonzero(is_kept[:-1] | (observed_branches[:-1] > 0)).tolist():
            parent = parents[node]
            if not is_kept[parent]:
                parents[node] = parents[parent]
                probabilities[node] = probabilities[parent] @ probabilities[node]
        kept = np.flatnonzero(is_kept[:-1])
        node_of = np.append(np.cumsum(is_kept[:-1]) - 1, ROOT)
        shape = (len(kept), *self.probabilities.shape[1:])
        return (
            node_of[parents[kept]],
            sources[kept],
            np.array([probabilities[node] for node in kept]).reshape(shape),
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Tan(NaiveBayes):
    """A tree over some `channels`, by default all. It is learned, unless `parents` give it."""

    title = "TAN"
    takes_measurements = False
    max_bits = MAX_BITS
    channels: Ints | None = None
    parents: Ints | None = None

    def structure(self, training: TrainingSet, ladders: Ladders) -> tuple[Ints, Ints]:
        """Return each node's channel and parent node. All validation folds share them."""
        channels = np.arange(ladders.channel_count) if self.channels is None else self.channels
        if self.parents is not None:
            return with_ancestors(channels, self.parents)
        binning = Binning.of(training, ladders, self.max_bits)

        def learn() -> Ints:
            bins = binning.clean_bins(training)[channels]
            return learn_parents(bins, training.class_index, binning.bin_count)

        return channels, training.whole.cache.get(("parents", self), learn)

    def network(self, training: TrainingSet, ladders: Ladders) -> TreeNetwork:
        def fit() -> TreeNetwork:
            channels, parents = self.structure(training, ladders)
            bins = Binning.of(training, ladders, self.max_bits).clean_bins(training)
            rows = training.rows
            naive = self.naive_network(training, ladders)
            labels = training.class_index[rows]
            return TreeNetwork.fit(naive, channels, parents, bins[channels][:, rows], labels)

        return training.cache.get(("tree network", self), fit)
