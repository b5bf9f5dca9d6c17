"""The paper's quick score: a Bayesian network for each fold, and its rows read at every level."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nearsense.arrays import Floats, Ints, gather
from nearsense.errors import InputError
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.hardware.ladder import Ladders
from nearsense.hardware.noise import Purpose, draw_noise
from nearsense.kernels import rows_per_block
from nearsense.learners.binning import Binning
from nearsense.learners.naive_bayes import NaiveBayes
from nearsense.learners.selection import most_informative
from nearsense.learners.tan import Tan
from nearsense.search.greedy import Step, descend, select_channels
from nearsense.search.moves import Moves, NaiveMoves, NoisyRows
from nearsense.search.tree_moves import TreeMoves

# Each node holds a table of bins × bins a class, so a tree over thousands of channels is no use.
MAX_TREE_NODES = 128
MAX_TREE_SEARCH_ROWS = 2000
CHANNELS_PER_BLOCK = 128


class FoldCounts:
    """Scores changes of level on the validation rows, with one draw of noise."""

    def __init__(
        self, data: TrainingData, validation: Validation, ladders: Ladders, learner: NaiveBayes
    ) -> None:
        self.data = data
        self.validation = validation
        self.ladders = ladders
        self.learner = learner
        self.binning = Binning.of(data.training_set(), ladders, learner.max_bits)
        if not len(self.binning.varying):
            raise InputError(f"{data.dataset.source}: every channel is constant. Check `channels`.")
        self.folds = [data.training_set(fold) for fold in validation.rows]
        self.networks = [learner.naive_network(training, ladders) for training in self.folds]
        self.noisy_rows = self._read_at_every_level()
        self._tables = self._tables_at_every_level()

    def select(self, count: int | None = None) -> list[Step]:
        """Return the path of forward selection, which wraps naive Bayes for a tree too."""
        return select_channels(self._naive_moves(), self.binning.varying, self.ladders, count)

    def learner_over(self, channels: Ints) -> tuple[NaiveBayes, Ints]:
        """Return the learner for a descent from these channels, and those of them that it spans."""
        if not isinstance(self.learner, Tan):
            return self.learner, channels
        if self.learner.parents is None and len(channels) > MAX_TREE_NODES:
            rows = self.validation.all_rows
            bins = self.binning.clean_bins(self.data.training_set())[np.ix_(channels, rows)]
            labels = self.data.dataset.class_index[rows]
            channels = channels[most_informative(bins.T.astype(np.float32), labels, MAX_TREE_NODES)]
        return replace(self.learner, channels=channels), channels

    def descend(self, learner: NaiveBayes, channels: Ints) -> list[Step]:
        """Return the path from these channels at their quietest until all are off."""
        moves = self._tree_moves(learner) if isinstance(learner, Tan) else self._naive_moves()
        return descend(moves, self.ladders, self.ladders.uniform(0, channels))

    def likelihoods(self, level_index: int, channels: Ints) -> Floats:
        return self.binning.likelihoods(channels, self.ladders.levels[channels, level_index])

    def _naive_moves(self) -> Moves:
        priors = np.array([network.integer_priors() for network in self.networks])
        return NaiveMoves(self.noisy_rows, self._tables, priors)

    def _tree_moves(self, learner: Tan) -> Moves:
        rows = self.noisy_rows.every(-(-len(self.noisy_rows.fold) // MAX_TREE_SEARCH_ROWS))
        trees = [learner.network(training, self.ladders) for training in self.folds]
        return TreeMoves(rows, self._all_likelihoods, trees)

    @cached_property
    def _all_likelihoods(self) -> Floats:
        channels = np.arange(self.ladders.channel_count)
        level_indices = range(self.ladders.n_levels + 1)
        return np.array([self.likelihoods(index, channels) for index in level_indices])

    def _read_at_every_level(self) -> NoisyRows:
        dataset = self.data.dataset
        rows = self.validation.all_rows
        channels = np.arange(self.ladders.channel_count)
        adcs = [self.binning.adc(channels, levels.copy()) for levels in self.ladders.levels.T[:-1]]
        bins = np.zeros((len(adcs) + 1, len(channels), len(rows)), np.uint8)
        size = rows_per_block(len(channels))
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            signals = gather(dataset.X[rows[block]], channels)
            noise = draw_noise(signals.shape, (self.data.seed, Purpose.SEARCH, start))
            for level_index, adc in enumerate(adcs):
                bins[level_index, :, block] = self.binning.bins_read(adc.read(signals, noise))
        fold_sizes = list(map(len, self.validation.rows.values()))
        return NoisyRows(
            bins=bins,
            class_index=dataset.class_index[rows],
            weights=self.validation.weights(dataset.class_index[rows]),
            fold=np.repeat(np.arange(len(fold_sizes), dtype=np.int32), fold_sizes),
        )

    def _tables_at_every_level(self) -> Ints:
        """Return `tables[level, channel, fold, bin, class]`, which are zero for off."""
        ladders = self.ladders
        table_shape = self.networks[0].probabilities.shape[1:]
        shape = (ladders.n_levels + 1, ladders.channel_count, len(self.networks), *table_shape)
        tables = np.zeros(shape, np.uint8)
        varying = self.binning.varying
        for channels in np.array_split(varying, -(-len(varying) // CHANNELS_PER_BLOCK)):
            for level_index in range(ladders.n_levels):
                likelihoods = self.likelihoods(level_index, channels)
                for fold, network in enumerate(self.networks):
                    tables[level_index, channels, fold] = network.integer_tables(
                        channels, likelihoods
                    )
        return tables
