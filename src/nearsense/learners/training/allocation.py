"""Sharing a power budget among channels, given how sensitive the loss is to noise on each."""

from collections.abc import Callable

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.learners.training.network import Network
from nearsense.learners.training.tables import NoisyTables

ROUNDS = 16
SHARE_OF_STEPS = 0.4
# Sensitivities are summed over this many steps at the end of each round.
SENSITIVITY_STEPS = 10
# Above 1, power gathers on the channels that matter within the few rounds there are.
SENSITIVITY_EXPONENT = 1.2
# Leftover power is spent only where the gain per cost is at least this share of the price.
MIN_GAIN_SHARE = 0.02
MAX_LOG2_PRICE = 60.0
BISECTION_STEPS = 16
# Factors on a budget, so that rounding errors do not rule out a setting that just meets it.
FIRST_BUDGET_SLACK = 1.001
BUDGET_SLACK = 1.000001


class Allocator:
    """Reallocates the budget in rounds, early in training.

    A network relies less on a noisy channel, which then gets less power in the next round, so
    useless channels fade out. Rounds use a finer ladder than the real one, and come down
    gradually to the budget and to `max_channels`. The last round sets `level_indices`.
    """

    def __init__(
        self, ladders: Ladders, budget: float, channels: Ints, max_channels: int, steps: int
    ) -> None:
        self.ladders = ladders
        self.fine_ladders = ladders.refined
        self.steps_per_round = max(int(steps * SHARE_OF_STEPS / ROUNDS), 1)
        uniform_settings = (
            self.fine_ladders.uniform(level_index, channels)
            for level_index in range(self.fine_ladders.n_levels)
        )
        min_power = ladders.power(ladders.uniform(ladders.n_levels, channels))
        self.budgets = np.geomspace(max(budget, 2 * min_power), budget, ROUNDS * 3 // 4)
        self.budgets[-1] = budget
        self.channel_counts = np.geomspace(
            len(channels), min(max_channels, len(channels)), ROUNDS // 2
        )
        self.level_indices = next(
            level_indices
            for level_indices in uniform_settings
            if self.fine_ladders.power(level_indices) <= self.budgets[0] * FIRST_BUDGET_SLACK
        )
        self.first_levels = self.fine_ladders.levels_of(self.level_indices)[channels]

    def steering(self, sensor: NoisyTables, network: Network) -> Callable[[int], None]:
        """Return the `before_step` callback for `descend`."""

        def before_step(step: int) -> None:
            rounds_done, step_in_round = divmod(step, self.steps_per_round)
            if step_in_round == 0 and 0 < rounds_done <= ROUNDS:
                self._reallocate(rounds_done, sensor, network)
            sensor.tracks_sensitivities = (
                rounds_done < ROUNDS and step_in_round >= self.steps_per_round - SENSITIVITY_STEPS
            )

        return before_step

    def _reallocate(self, rounds_done: int, sensor: NoisyTables, network: Network) -> None:
        ladders = self.ladders if rounds_done == ROUNDS else self.fine_ladders
        count = round(self.channel_counts[min(rounds_done, len(self.channel_counts) - 1)])
        budget = self.budgets[min(rounds_done, len(self.budgets) - 1)]
        sensitivities = sensor.sensitivities.astype(np.float64) ** SENSITIVITY_EXPONENT
        importances = sensor.sensitivities * sensor.variances
        best = np.sort(np.argsort(-importances, kind="stable")[:count])
        self.level_indices = allocate(
            ladders, sensor.channels[best], sensitivities[best], sensor.variances[best], budget
        )
        is_kept = self.level_indices[sensor.channels] != OFF
        if not is_kept.all():
            if not sensor.is_summed:
                means = sensor.mean_outputs().T
                network.keep_inputs(np.tile(is_kept, len(means)), means.ravel())
            sensor.keep(is_kept)
        sensor.levels = ladders.levels_of(self.level_indices)[sensor.channels].astype(np.float32)
        sensor.sensitivities[:] = 0


def allocate(
    ladders: Ladders, channels: Ints, sensitivities: Floats, variances: Floats, budget: float
) -> Ints:
    """Return level indices within `budget` that use only `channels`, and at least one of them.

    To second order, noise adds `sensitivity × level²` to the loss, and a channel that is off loses
    its whole variance. Each channel takes the level that minimises `loss + price × cost`, where
    the price is a Lagrange multiplier: the lowest that keeps within the budget.
    """
    levels = ladders.levels[channels]
    costs = ladders.costs[channels]
    losses = levels**2
    losses[:, OFF] = variances + 2 * losses[:, OFF - 1]
    losses *= (sensitivities / max(float(sensitivities.max()), 1e-30) + 1e-12)[:, None]
    members = ladders.shared_members[:, channels]
    rows = np.arange(len(channels))

    def for_all_channels(level_indices: Ints) -> Ints:
        all_indices = np.full(ladders.channel_count, OFF)
        all_indices[channels] = np.where(level_indices == costs.shape[1] - 1, OFF, level_indices)
        return all_indices

    def at_price(price: float) -> Ints:
        totals = losses + price * costs
        level_indices = totals.argmin(axis=1)
        for member, cost in zip(members, ladders.shared_costs, strict=True):
            if np.sum((totals[:, OFF] - totals[rows, level_indices])[member]) < price * cost:
                level_indices[member] = OFF
        return for_all_channels(level_indices)

    low = -MAX_LOG2_PRICE
    high = MAX_LOG2_PRICE
    for _ in range(BISECTION_STEPS):
        middle = (low + high) / 2
        if ladders.power(at_price(2**middle)) <= budget:
            high = middle
        else:
            low = middle
    level_indices = at_price(2**high)

    # Levels are discrete, so some of the budget is left. Spend it greedily.
    is_allowed = np.ones(len(channels), bool)
    while True:
        current = level_indices[channels]
        quieter = np.where(
            current == OFF, ladders.level_counts[channels] - 1, np.maximum(current - 1, 0)
        )
        new_shared_costs = ladders.shared_costs * ~(members & (current != OFF)).any(axis=1)
        extra = costs[rows, quieter] - costs[rows, current] + new_shared_costs @ members
        spare = (budget * BUDGET_SLACK - ladders.power(level_indices)) * ladders.full_cost
        fits = is_allowed & (extra > 0) & (extra <= spare)
        gains = (losses[rows, current] - losses[rows, quieter]) / np.where(fits, extra, 1)
        fits &= (gains >= MIN_GAIN_SHARE * 2**high) | np.all(current == OFF)
        if not fits.any():
            return level_indices
        best = np.argmax(np.where(fits, gains, -np.inf))
        level_indices[channels[best]] = quieter[best]
        if ladders.power(level_indices) > budget:  # by a rounding error
            level_indices[channels[best]] = current[best]
            is_allowed[best] = False
