"""What the user asks of any search, checked once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, get_args

import numpy as np
from joblib import cpu_count

from nearsense.errors import InputError, check_choice
from nearsense.evaluation.choice import Rated, check_accuracy, choose, pareto
from nearsense.evaluation.metrics import Metric

MAX_JOBS_PER_CORE = 4


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    """All that decides the result, beside the data and the hardware."""

    budgets: tuple[float, ...] = ()
    min_accuracy: float | None = None
    metric: Metric = "accuracy"
    seed: int = 0

    @classmethod
    def of(
        cls,
        budgets: float | Sequence[float] | None,
        min_accuracy: float | None,
        metric: Metric,
        seed: int,
    ) -> Self:
        check_choice("metric", metric, get_args(Metric))
        if min_accuracy is not None:
            min_accuracy = float(min_accuracy)
            check_accuracy(min_accuracy)
        powers = () if budgets is None else tuple(map(float, np.atleast_1d(budgets)))
        for power in powers:
            if not 0 < power < math.inf:
                raise InputError(f"A budget of {power:g} is no power. Give a number above 0.")
        return cls(
            budgets=powers, min_accuracy=min_accuracy, metric=metric, seed=checked_seed(seed)
        )

    @property
    def max_power(self) -> float:
        return max(self.budgets, default=math.inf)

    @property
    def saved(self) -> dict[str, Any]:
        """What `front.json` keeps of it under `options`."""
        return {"budgets": list(self.budgets), "min_accuracy": self.min_accuracy, "seed": self.seed}

    def select[R: Rated](self, options: Sequence[R]) -> list[R]:
        """Return the options that the budgets and `min_accuracy` pick; none without either."""
        asked = [choose(options, budget, None) for budget in self.budgets]
        if self.min_accuracy is not None:
            asked.append(choose(options, max(self.budgets, default=None), self.min_accuracy))
        return pareto(asked)


def checked_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 to {2**32 - 1}.")
    return int(seed)


def checked_jobs(jobs: int | None) -> int:
    if jobs is None or jobs == -1:
        return cpu_count()
    if jobs < 1:
        raise InputError(f"Cannot run {jobs} jobs. Give 1 or more, or -1 for all cores.")
    return min(int(jobs), MAX_JOBS_PER_CORE * cpu_count())
