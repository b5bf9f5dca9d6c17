"""Bayesian networks for every validation fold, and the designs they lead to."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.errors import InputError
from nearsense.evaluation.splits import TRAINING_ONLY
from nearsense.evaluation.validation import MAX_VALIDATION_ROWS, Validation
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.learners import messages, naive, tree
from nearsense.learners.binning import Binning
from nearsense.learners.structure import ROOT, learn_parents
from nearsense.model.memory import UNLIMITED, Memory
from nearsense.model.model import rows_per_block
from nearsense.search.greedy import Step, descend, select_forward
from nearsense.search.moves import Moves, NaiveMoves, NoisyRows
from nearsense.search.simulation import Design, Device, Stream, draw_noise, signals_of
from nearsense.search.tree_moves import TreeMoves

MAX_TREE_NODES = 128
MAX_TREE_SEARCH_ROWS = 2000
Network = naive.NaiveBayes | tree.TreeBayes


class NaiveStudy:
    """Naive Bayes on some training rows, ready to be searched on their validation folds."""

    classifier = "naive Bayes"
    max_bits = naive.MAX_BITS
    max_rows = MAX_VALIDATION_ROWS

    def __init__(
        self, training: Dataset, validation: Validation, ladders: Ladders, balanced: bool, seed: int
    ) -> None:
        self.training, self.validation, self.ladders, self.seed = (
            training,
            validation,
            ladders,
            seed,
        )
        self.binning = Binning.fit(training.X, ladders.adc_bits, self.max_bits)
        if not len(self.binning.varying):
            raise InputError(f"{training.source}: every channel is constant. Check `channels`.")
        self.clean_bins = self.binning.bins_of(training.X)
        folds = validation.fold_count
        part = np.where(validation.fold_of_row == TRAINING_ONLY, folds, validation.fold_of_row)
        shape = (folds + 1, self.binning.bin_count, len(training.classes))
        counts = naive.count_bins(self.clean_bins, training.class_index, part, *shape)
        total = counts.sum(axis=0)
        self.independent = {
            fold: naive.NaiveBayes.from_counts(
                total if fold is None else total - counts[fold], self.binning.bits, balanced
            )
            for fold in (*range(folds), None)
        }
        self.noisy_rows = self._read_on_every_rung()
        self._tables = self._tables_on_every_rung()

    def select(self, count: int | None = None) -> list[Step]:
        channels = self.ladders.channel_count
        return select_forward(self._naive_moves(), self.binning.varying, channels, count)

    def family(self, channels: Ints) -> Family:
        """The networks over some channels."""
        return Family(self, channels, self.independent.__getitem__, self._naive_moves)

    def likelihoods(self, level_index: int, channels: Ints) -> Floats:
        return self.binning.likelihoods(channels, self.ladders.levels[channels, level_index])

    def _naive_moves(self) -> Moves:
        priors = [
            self.independent[fold].integer_priors() for fold in range(self.validation.fold_count)
        ]
        return NaiveMoves(self.noisy_rows, self._tables, np.array(priors))

    def _read_on_every_rung(self) -> NoisyRows:
        rows, (channels, level_indices) = self.validation.rows, self.ladders.levels.shape
        bins = np.zeros((level_indices, channels, len(rows)), np.uint8)
        front_ends = [
            self.binning.front_end(np.arange(channels), self.ladders.levels[:, level_index].copy())
            for level_index in range(level_indices - 1)
        ]
        size = rows_per_block(channels)
        for start in range(0, len(rows), size):
            signals = signals_of(self.training, rows[start : start + size])
            noise = draw_noise((channels, signals.shape[1]), self.seed, Stream.SEARCH, start)
            for level_index, front_end in enumerate(front_ends):
                readings = front_end.read(signals, noise)
                bins[level_index, :, start : start + size] = self.binning.bins_read(readings)
        return NoisyRows(
            bins=bins,
            class_index=self.training.class_index[rows],
            weights=self.validation.weights,
            fold=self.validation.fold_of_row[rows],
        )

    def _tables_on_every_rung(self) -> Ints:
        (channels, level_indices), folds = self.ladders.levels.shape, self.validation.fold_count
        tables = np.zeros(
            (level_indices, channels, folds, *self.independent[None].chances.shape[1:]), np.uint8
        )
        varying = self.binning.varying
        for some in np.array_split(varying, -(-len(varying) // 128)):  # bounds the memory
            for level_index in range(level_indices - 1):
                likelihoods = self.likelihoods(level_index, some)
                for fold in range(folds):
                    tables[level_index, some, fold] = self.independent[fold].integer_tables(
                        some, likelihoods
                    )
        return tables


class TreeStudy(NaiveStudy):
    """The same with a tree over the channels. Selection still wraps naive Bayes."""

    classifier = "TAN"
    max_bits = messages.MAX_BITS
    max_rows = 2 * MAX_TREE_SEARCH_ROWS

    def __init__(self, *shared: Any, parents: Ints | None = None) -> None:
        super().__init__(*shared)
        self.parents_given = parents

    def family(self, channels: Ints) -> Family:
        labels = self.training.class_index
        if self.parents_given is None:
            channels = self._most_telling(channels)
            nodes = channels
            parents = learn_parents(self.clean_bins[nodes], labels, self.binning.bin_count)
        else:
            nodes, parents = self._given_tree_above(channels, self.parents_given)
        trees = {}
        for fold, network in self.independent.items():
            rows = self.validation.without(fold)
            bins = self.clean_bins[nodes][:, rows]
            trees[fold] = tree.TreeBayes.fit(network, nodes, parents, bins, labels[rows])

        def moves() -> Moves:
            rows = self.noisy_rows.every(-(-len(self.validation.rows) // MAX_TREE_SEARCH_ROWS))
            folds = range(self.validation.fold_count)
            return TreeMoves(rows, self._likelihoods, [trees[fold] for fold in folds])

        return Family(self, channels, trees.__getitem__, moves)

    @cached_property
    def _likelihoods(self) -> Floats:
        channels, level_indices = self.ladders.levels.shape
        return np.array(
            [
                self.likelihoods(level_index, np.arange(channels))
                for level_index in range(level_indices)
            ]
        )

    def _most_telling(self, channels: Ints) -> Ints:
        """Each node holds a table of bins × bins a class, so a tree over thousands is no use."""
        network = self.independent[None]
        chances = np.maximum(network.chances[channels], 1e-300)
        overall = (chances @ network.priors)[:, :, None]
        information = (chances * np.log(chances / overall)).sum(axis=1) @ network.priors
        return np.sort(channels[np.argsort(-information, kind="stable")[:MAX_TREE_NODES]])

    @staticmethod
    def _given_tree_above(channels: Ints, parents: Ints) -> tuple[Ints, Ints]:
        """The channels and their ancestors, which pass messages even when off."""
        is_needed = np.zeros(len(parents) + 1, bool)
        is_needed[ROOT] = True
        while not is_needed[channels].all():
            is_needed[channels] = True
            channels = parents[channels[channels != ROOT]]
        nodes = np.flatnonzero(is_needed[:-1])
        return nodes, np.append(np.cumsum(is_needed[:-1]) - 1, ROOT)[parents[nodes]]


@dataclass(frozen=True, eq=False)
class Family:
    """One network structure over some channels, fitted once for each validation fold."""

    study: NaiveStudy
    channels: Ints
    network: Callable[[int | None], Network]
    moves: Callable[[], Moves]

    def descend(self) -> list[Step]:
        ladders = self.study.ladders
        return descend(self.moves(), ladders, ladders.uniform(0, self.channels))

    def design(self, level_indices: Ints) -> Design:
        study, binning = self.study, self.study.binning
        on = np.flatnonzero(level_indices != OFF)
        levels = study.ladders.levels_of(level_indices)

        def build(fold: int | None) -> Device:
            last = self.network(fold).lower(on, binning.likelihoods(on, levels[on]))
            data = study.training
            model = binning.model(data.channels, on, data.classes, [last])
            return Device(binning.front_end(on, levels[on]), model)

        return Design(
            power=study.ladders.power(level_indices),
            setting={
                "levels": study.ladders.listed_levels(level_indices),
                "classifier": study.classifier,
            },
            build=build,
        )

    def within(self, path: Sequence[Step], memory: Memory) -> Sequence[Step]:
        """The end of a descent, from where its models fit."""

        def fits(step: Step) -> bool:
            model = self.design(step.level_indices).model
            return memory.holds(model.data_bytes, model.ram_bytes)

        return path if memory == UNLIMITED else path[bisect_left(path, True, key=fits) :]

    def shortlist(
        self, path: Sequence[Step], budgets: Sequence[float], min_accuracy: float | None
    ) -> list[Design]:
        """The steps worth scoring on fresh noise.

        For each budget those are the best by the search's own figure, which luck has flattered,
        and the dearest that fits.
        """
        if not path:
            return []
        powers = np.array([self.study.ladders.power(step.level_indices) for step in path])
        order = np.argsort(powers, kind="stable")
        right = np.array([path[index].right for index in order])
        counts = np.searchsorted(powers[order], budgets, side="right")
        places = {0, *(counts[counts > 0] - 1), *(right[:n].argmax() for n in counts if n)}
        if min_accuracy is not None:
            places |= {*_records_from(right / self.study.noisy_rows.weights.sum(), min_accuracy)}
        return [self.design(path[order[place]].level_indices) for place in sorted(places)]


def _records_from(accuracies: Floats, least: float, most: int = 12) -> list[int]:
    """The first few places where accuracy beats all before it and is at least `least`."""
    is_record = np.diff(np.maximum.accumulate(accuracies), prepend=-1) > 0
    return np.flatnonzero(is_record & (accuracies >= least))[:most].tolist()
