"""Choosing among operating points, always on validation figures."""

import math
from collections.abc import Sequence
from typing import Protocol

from nearsense.errors import InputError, rounded_up

RECOMMENDED_WITHIN = 0.01


class Rated(Protocol):
    @property
    def power(self) -> float: ...
    @property
    def validation_accuracy(self) -> float: ...


def pareto[R: Rated](options: Sequence[R]) -> list[R]:
    """Those that are more accurate than everything cheaper, cheapest first."""
    kept: list[R] = []
    for option in sorted(options, key=lambda option: (option.power, -option.validation_accuracy)):
        if not kept or option.validation_accuracy > kept[-1].validation_accuracy:
            kept.append(option)
    return kept


def best_within[R: Rated](options: Sequence[R], max_power: float) -> R | None:
    affordable = pareto([option for option in options if option.power <= max_power])
    return affordable[-1] if affordable else None


def at_budgets[R: Rated](options: Sequence[R], budgets: Sequence[float]) -> list[R]:
    """The cheapest option, and the best within each budget."""
    limits = (min(option.power for option in options), *budgets)
    return pareto([best for limit in limits if (best := best_within(options, limit))])


def choose[R: Rated](
    options: Sequence[R], max_power: float | None, min_accuracy: float | None
) -> R:
    best = best_within(options, float("inf") if max_power is None else max_power)
    if best is None:
        raise unaffordable(max_power or 0, min(option.power for option in options))
    if min_accuracy is None:
        return best
    check_accuracy(min_accuracy)
    if math.isnan(best.validation_accuracy):
        raise InputError("This run has no validation figures to choose by. Name its point.")
    if best.validation_accuracy < min_accuracy:
        within = "" if max_power is None else f" within a power of {max_power:g}"
        raise InputError(
            f"No point{within} reaches an accuracy of {min_accuracy:g} on validation rows. "
            f"The best reaches {int(best.validation_accuracy * 1000) / 1000}; ask for that or less."
        )
    return next(option for option in pareto(options) if option.validation_accuracy >= min_accuracy)


def recommend[R: Rated](options: Sequence[R], min_accuracy: float | None = None) -> R:
    """The cheapest that reaches `min_accuracy`, by default one point under the most accurate."""
    if min_accuracy is None:
        best = max(option.validation_accuracy for option in options)
        min_accuracy = max(best - RECOMMENDED_WITHIN, 0)
    return choose(options, None, min_accuracy)


def cheapest_rival[R: Rated](options: Sequence[R], chosen: Rated) -> R | None:
    """The cheapest that is cheaper than the `chosen` one, and no less accurate."""
    cheaper = pareto([option for option in options if option.power < chosen.power])
    as_good = (each for each in cheaper if each.validation_accuracy >= chosen.validation_accuracy)
    return next(as_good, None)


def unaffordable(budget: float, min_power: float) -> InputError:
    return InputError(
        f"No point meets a budget of {budget:g}: the cheapest has a power of "
        f"{rounded_up(min_power)}. Raise the budget to that."
    )


def check_accuracy(accuracy: float) -> None:
    if not 0 <= accuracy <= 1:
        raise InputError(f"An accuracy of {accuracy:g} is not from 0 to 1. For 90 %, give 0.9.")
