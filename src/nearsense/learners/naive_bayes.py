"""Naive Bayes with a noisy node under each channel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.ladder import ChannelLevels, Ladders, PowerBudget
from nearsense.kernels import kernel
from nearsense.learners.base import Learner, NoisyBins
from nearsense.learners.binning import Binning
from nearsense.learners.classifier import ChannelClassifier
from nearsense.learners.training.tables import summed_rows
from nearsense.learners.training_set import TrainingSet
from nearsense.model.model import AnyStage
from nearsense.model.tables import TableSum

MAX_BITS = 8
SMOOTHING_ROWS = 4.0
# A byte then spans 16 nats, more than smoothing lets one reading count against a class.
STEPS_PER_NAT = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class NaiveNetwork:
    """`priors[c]`, and `probabilities[i, b, c]` that channel `i` of class `c` is in bin `b`."""

    priors: Floats
    probabilities: Floats

    @classmethod
    def from_counts(
        cls, counts: Ints, bits: Ints, balanced: bool, smoothing_rows: float = SMOOTHING_ROWS
    ) -> Self:
        """Estimate from `counts[i, b, c]`, with `smoothing_rows` spread over each class's bins."""
        bin_counts = (1 << bits)[:, None, None]
        exists = np.arange(counts.shape[1])[:, None] < bin_counts
        rows = counts[0].sum(axis=0)
        probabilities = (counts + exists * smoothing_rows / bin_counts) / (rows + smoothing_rows)
        # A class that a fold lacks keeps its place, with a prior that rules it out.
        weights = np.maximum(np.sign(rows) if balanced else rows, 1e-200)
        return cls(priors=weights / weights.sum(), probabilities=probabilities)

    def log_joint(self, on: Ints, likelihoods: Floats) -> Callable[[Ints], Floats]:
        """From the bins of the `on` channels to `log P(readings, class)`, as (rows, classes)."""
        return partial(summed_rows, self._log_tables(on, likelihoods), np.log(self.priors))

    def integer_tables(self, on: Ints, likelihoods: Floats) -> Ints:
        logs = self._log_tables(on, likelihoods)
        # Only differences between classes matter, so each bin's best class takes the top byte.
        below_best = np.rint((logs.max(axis=2, keepdims=True) - logs) * STEPS_PER_NAT)
        return (255 - np.minimum(below_best, 255)).astype(np.uint8)

    def integer_priors(self) -> Ints:
        return np.rint(np.log(self.priors / self.priors.max()) * STEPS_PER_NAT).astype(np.int32)

    def lower(self, on: Ints, likelihoods: Floats) -> TableSum:
        return TableSum(tables=self.integer_tables(on, likelihoods), bias=self.integer_priors())

    def _log_tables(self, on: Ints, likelihoods: Floats) -> Floats:
        return np.log(np.maximum(likelihoods.transpose(0, 2, 1) @ self.probabilities[on], 1e-300))


class BayesianNetwork(Protocol):
    """A network over clean bins, whose `on` channels are read with some `likelihoods`."""

    def log_joint(self, on: Ints, likelihoods: Floats) -> Callable[[Ints], Floats]: ...

    def lower(self, on: Ints, likelihoods: Floats) -> AnyStage: ...


@dataclass(frozen=True, eq=False)
class BayesianHead:
    network: BayesianNetwork
    on: Ints
    likelihoods: Floats

    @cached_property
    def _log_joint(self) -> Callable[[Ints], Floats]:
        return self.network.log_joint(self.on, self.likelihoods)

    def scores(self, bins: Ints) -> Floats:
        return self._log_joint(bins)

    def stages(self) -> Sequence[AnyStage]:
        return [self.network.lower(self.on, self.likelihoods)]


@dataclass(frozen=True, kw_only=True, eq=False)
class NaiveBayes(Learner):
    """Counts clean rows, and works out what noise does to them."""

    title = "naive Bayes"
    is_searched = False
    is_slow = False
    has_probabilities = True
    max_bits = MAX_BITS
    smoothing_rows: float = SMOOTHING_ROWS

    def network(self, training: TrainingSet, ladders: Ladders) -> BayesianNetwork:
        return self.naive_network(training, ladders)

    def naive_network(self, training: TrainingSet, ladders: Ladders) -> NaiveNetwork:
        """Return the network with independent channels, which all levels share."""
        binning = Binning.of(training, ladders, self.max_bits)

        def fit() -> NaiveNetwork:
            counts = _counts(training, binning)
            return NaiveNetwork.from_counts(
                counts, binning.bits, training.balanced, self.smoothing_rows
            )

        return training.cache.get(("naive network", binning, self.smoothing_rows), fit)

    def fit_channels(
        self, training: TrainingSet, setting: ChannelLevels | PowerBudget
    ) -> ChannelClassifier:
        setting, learned = self.levels_for(training, setting)
        binning = Binning.of(training, setting.ladders, self.max_bits)
        likelihoods = binning.likelihoods(setting.on, setting.levels)
        return ChannelClassifier(
            title=self.title,
            learned_levels=learned,
            binning=binning,
            setting=setting,
            head=BayesianHead(self.network(training, setting.ladders), setting.on, likelihoods),
        )

    def fit_bins(self, noisy: NoisyBins) -> Sequence[AnyStage]:
        n_inputs, n_rows = noisy.bins.shape
        counts = count_bins(
            noisy.bins, noisy.class_index, np.arange(n_rows), noisy.n_bins, noisy.n_classes
        )
        bits = np.full(n_inputs, noisy.n_bins.bit_length() - 1)
        network = NaiveNetwork.from_counts(counts, bits, noisy.balanced, self.smoothing_rows)
        # The bins hold their noise already, so each is read as it is.
        return [network.lower(np.arange(n_inputs), np.eye(noisy.n_bins)[None])]


def _counts(training: TrainingSet, binning: Binning) -> Ints:
    """A fold's counts are those of all rows, less the few that it leaves out."""
    bins = binning.clean_bins(training)
    sizes = (binning.bin_count, training.n_classes)
    whole = training.whole
    total = whole.cache.get(
        ("counts", binning), lambda: count_bins(bins, whole.class_index, whole.rows, *sizes)
    )
    left_out = np.delete(whole.rows, training.rows)
    return total - count_bins(bins, whole.class_index, left_out, *sizes)


@kernel
def count_bins(bins: Ints, class_index: Ints, rows: Ints, n_bins: int, n_classes: int) -> Ints:
    """Return `counts[channel, bin, class]` over some rows."""
    counts = np.zeros((len(bins), n_bins, n_classes), np.int32)
    for channel in range(len(bins)):
        for row in rows:
            counts[channel, bins[channel, row], class_index[row]] += 1
    return counts
