"""`--method paper`: descend from all channels and from the selected ones."""

from collections.abc import Sequence

import numpy as np

from nearsense.arrays import Ints
from nearsense.evaluation.validation import Validation
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.model.memory import Memory
from nearsense.search.bayes import Family, NaiveStudy, TreeStudy
from nearsense.search.candidate import POINTS, Series, Task, rate
from nearsense.search.protocol import Search
from nearsense.search.request import Request
from nearsense.search.simulation import Design
from nearsense.search.workers import in_parallel

# Wide data are validated on fewer rows, to bound the memory that the search takes.
MAX_CELLS = 5_000_000
MIN_ROWS = 2000


class PaperSearch(Search):
    def __init__(
        self, request: Request, ladders: Ladders, network: str | Ints, memory: Memory
    ) -> None:
        super().__init__(request, ladders.budget_grid())
        self.ladders, self.network, self.memory = ladders, network, memory

    def candidates(self, task: Task, budgets: Sequence[float]) -> Series:
        series = self.bayes_candidates(task, budgets)
        if not series[POINTS]:
            raise self.memory.too_small("A Bayesian network of even one channel")
        return series

    def bayes_candidates(self, task: Task, budgets: Sequence[float]) -> Series:
        study = self.study(task)
        return rate(self.designs(study, task, budgets), task, study.validation, self.request.seed)

    def study(self, task: Task) -> NaiveStudy:
        request, network = self.request, self.network
        is_naive = isinstance(network, str) and network == "naive"
        affordable = max(MAX_CELLS // self.ladders.channel_count, MIN_ROWS)
        max_rows = min((NaiveStudy if is_naive else TreeStudy).max_rows, affordable)
        validation = Validation.of(task.training, request.metric, request.seed, max_rows)
        shared = (
            task.training,
            validation,
            self.ladders,
            request.metric == "balanced",
            request.seed,
        )
        if is_naive:
            return NaiveStudy(*shared)
        return TreeStudy(*shared, parents=None if isinstance(network, str) else network)

    def designs(
        self, study: NaiveStudy, task: Task, budgets: Sequence[float]
    ) -> dict[str, list[Design]]:
        """The settings worth validating, and the two plain baselines."""
        ladders, varying = self.ladders, study.binning.varying
        task.report(f"Selecting among {ladders.channel_count:,} channels")
        selection = study.select()
        chosen = np.flatnonzero(selection[-1].level_indices != OFF)

        def search_from(channels: Ints) -> tuple[Family, list[Design]]:
            family = study.family(channels)
            return family, family.shortlist(
                family.within(family.descend(), self.memory), budgets, self.request.min_accuracy
            )

        task.report(f"Searching noise levels from all channels and from {len(chosen)} selected")
        starts = [varying, chosen, *ladders.cheaper_subsets(varying)]
        searched = in_parallel(search_from, starts, task.jobs)
        everything, selected = searched[0][0], searched[1][0]
        uniform = [
            everything.design(ladders.uniform(level_index, everything.channels))
            for level_index in range(ladders.level_counts.max())
        ]
        return {
            POINTS: [design for _, designs in searched for design in designs],
            "uniform": uniform,
            "on_off": [*selected.shortlist(selection, budgets, None), uniform[0]],
        }
