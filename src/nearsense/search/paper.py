"""The noise-tuning paper's search: descend from all channels, and from the selected ones."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.evaluation.candidate import POINTS, Candidate
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import MAX_VALIDATION_ROWS, Validation
from nearsense.hardware.ladder import OFF, ChannelLevels, Ladders
from nearsense.jobs import progress
from nearsense.learners.naive_bayes import NaiveBayes
from nearsense.learners.tan import Tan
from nearsense.model.memory import UNLIMITED
from nearsense.search.base import Proposals, Search, Targets
from nearsense.search.fold_counts import MAX_TREE_SEARCH_ROWS, FoldCounts
from nearsense.search.greedy import Step
from nearsense.threads import map_in_threads

# Wide data are validated on fewer rows, to bound the memory that the search takes.
MAX_CELLS = 5_000_000
MIN_ROWS = 2000
# With `min_accuracy`, this many of the first steps that reach it are validated.
MAX_RECORDS = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class PaperSearch(Search):
    scores_all_folds = True
    baseline = "paper"
    ladders: Ladders
    learner: NaiveBayes

    @property
    def max_validation_rows(self) -> int:
        is_tree = isinstance(self.learner, Tan)
        max_rows = 2 * MAX_TREE_SEARCH_ROWS if is_tree else MAX_VALIDATION_ROWS
        return min(max_rows, max(MAX_CELLS // self.ladders.channel_count, MIN_ROWS))

    def budgets(self, targets: Targets) -> Sequence[float]:
        target_powers = chain(*targets.values()) if targets else ()
        return (*self.options.budgets, *self.ladders.budget_grid(), *target_powers)

    def propose(self, data: TrainingData, validation: Validation, targets: Targets) -> Proposals:
        ladders = self.ladders
        budgets = self.budgets(targets)
        counts = FoldCounts(data, validation, ladders, self.learner)
        progress(f"Selecting among {ladders.channel_count:,} channels")
        selection = counts.select()
        selected = np.flatnonzero(selection[-1].level_indices != OFF)
        varying = counts.binning.varying

        def descend_from(channels: Ints) -> tuple[NaiveBayes, list[Candidate]]:
            learner, channels = counts.learner_over(channels)
            path = self._within_memory(counts.descend(learner, channels), learner, data)
            places = self._shortlist(path, budgets, self.options.min_accuracy)
            return learner, [
                self._candidate(learner, path[place].level_indices) for place in places
            ]

        progress(f"Searching noise levels from all channels and from {len(selected)} selected")
        starts = [varying, selected, *ladders.cheaper_subsets(varying)]
        learners, descents = zip(*map_in_threads(descend_from, starts), strict=True)
        proposals = {POINTS: list(chain(*descents))}
        if targets is None or set(targets) != {POINTS}:
            proposals |= self._baselines(learners[0], learners[1], varying, selection, budgets)
        return proposals

    def _baselines(
        self,
        over_all: NaiveBayes,
        over_selected: NaiveBayes,
        varying: Ints,
        selection: Sequence[Step],
        budgets: Sequence[float],
    ) -> Proposals:
        """Return one level for all channels, and selected channels at the quietest level."""
        channels = over_all.channels if isinstance(over_all, Tan) else varying
        over_all = replace(over_all, memory=UNLIMITED)
        over_selected = replace(over_selected, memory=UNLIMITED)
        uniform = [
            self._candidate(over_all, self.ladders.uniform(level_index, channels))
            for level_index in range(self.ladders.n_levels)
        ]
        on_off = [
            self._candidate(over_selected, selection[place].level_indices)
            for place in self._shortlist(selection, budgets, None)
        ]
        return {"uniform": uniform, "on_off": [*on_off, uniform[0]]}

    def _candidate(self, learner: NaiveBayes, level_indices: Ints) -> Candidate:
        return Candidate(setting=ChannelLevels(self.ladders, level_indices), learner=learner)

    def _within_memory(
        self, path: list[Step], learner: NaiveBayes, data: TrainingData
    ) -> list[Step]:
        """Return the end of a descent, from where its models fit."""

        def fits(step: Step) -> bool:
            setting = ChannelLevels(self.ladders, step.level_indices)
            lowered = learner.fit(data.training_set(), setting).lower()
            model = lowered.model(data.dataset.channels, data.dataset.classes, None)
            return learner.memory.holds(model.footprint)

        return path if learner.memory == UNLIMITED else path[bisect_left(path, True, key=fits) :]

    def _shortlist(
        self, path: Sequence[Step], budgets: Sequence[float], min_accuracy: float | None
    ) -> list[int]:
        """Return the steps worth scoring on fresh noise, cheapest first.

        For each budget those are the best by the search's own figure, which selection has biased,
        and the one that uses most of the budget.
        """
        if not path:
            return []
        powers = np.array([self.ladders.power(step.level_indices) for step in path])
        order = np.argsort(powers, kind="stable")
        accuracies = np.array([path[index].accuracy for index in order])
        places = {0}
        for count in filter(None, np.searchsorted(powers[order], budgets, side="right").tolist()):
            places |= {count - 1, int(accuracies[:count].argmax())}
        if min_accuracy is not None:
            places.update(_records_from(accuracies, min_accuracy))
        return order[sorted(places)].tolist()


def _records_from(accuracies: Floats, min_accuracy: float) -> list[int]:
    """Return the first few places where accuracy is enough, and beats all before it."""
    is_record = np.diff(np.maximum.accumulate(accuracies), prepend=-1) > 0
    return np.flatnonzero(is_record & (accuracies >= min_accuracy))[:MAX_RECORDS].tolist()
