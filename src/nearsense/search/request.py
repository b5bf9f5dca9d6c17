"""What the user asks of any search, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self, get_args

import numpy as np
from joblib import cpu_count

from nearsense.errors import InputError, check_choice
from nearsense.evaluation.splits import Metric
from nearsense.model.framing import MAX_SMOOTHING
from nearsense.search.choice import R, check_accuracy, choose, pareto


@dataclass(frozen=True, kw_only=True)
class Request:
    budgets: tuple[float, ...]
    min_accuracy: float | None
    metric: Metric
    seed: int
    jobs: int
    scheduler: str | None = None
    rate_hz: float | None = None
    window_s: float | None = None
    hop_s: float | None = None
    background: str | None = None
    smoothing: int = 1

    def __post_init__(self) -> None:
        if self.smoothing not in range(1, MAX_SMOOTHING + 1):
            raise InputError(
                f"Cannot smooth over {self.smoothing} windows. Give 1 to {MAX_SMOOTHING}."
            )

    @classmethod
    def of(
        cls,
        budgets: Any,
        min_accuracy: float | None,
        metric: Metric,
        seed: int,
        jobs: int | None,
        **rest: Any,
    ) -> Self:
        check_choice("metric", metric, get_args(Metric))
        if min_accuracy is not None:
            check_accuracy(min_accuracy := float(min_accuracy))
        powers = () if budgets is None else tuple(map(float, np.atleast_1d(budgets)))
        for power in powers:
            if not 0 < power < np.inf:
                raise InputError(f"A budget of {power:g} is no power. Give a number above 0.")
        return cls(
            budgets=powers,
            min_accuracy=min_accuracy,
            metric=metric,
            seed=checked_seed(seed),
            jobs=checked_jobs(jobs),
            **rest,
        )

    @property
    def options(self) -> dict[str, Any]:
        """What `front.json` keeps of it."""
        kept = {
            key: value
            for key, value in vars(self).items()
            if key not in ("metric", "jobs", "scheduler")
        }
        return kept | {
            "budgets": list(self.budgets),
            "background": self.background and str(self.background),
        }

    def asked_of(self, options: Sequence[R]) -> list[R]:
        """The options that the budgets and the least accuracy pick; none if there are neither."""
        asked = [choose(options, budget, None) for budget in self.budgets]
        if self.min_accuracy is not None:
            asked.append(choose(options, max(self.budgets, default=None), self.min_accuracy))
        return pareto(asked)


def checked_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise InputError(f"The seed is {seed}. Give a whole number from 0 to {2**32 - 1}.")
    return int(seed)


def checked_jobs(jobs: int | None) -> int:
    if jobs is None or jobs == -1:
        return cpu_count()
    if jobs < 1:
        raise InputError(f"Cannot run {jobs} jobs. Give 1 or more, or -1 for all cores.")
    return min(int(jobs), 4 * cpu_count())
