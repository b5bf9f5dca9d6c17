"""Sharing a power budget among channels, given how much the loss minds noise on each."""

from collections.abc import Callable

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.learners.training.network import Network
from nearsense.learners.training.tables import NoisyTables

ROUNDS = 16
SHARE_OF_STEPS = 0.4
SENSING_STEPS = 10
# Above 1, power gathers on the channels that matter within the few rounds there are.
SHARPNESS = 1.2
# Power that is left over buys only what is worth this share of the price.
MIN_WORTH = 0.02


class Allocator:
    """Shares out the budget again and again, early in training.

    A network leans less on a channel that it finds noisy, which earns that channel less power in
    the next round, so the useless ones fade out. Rounds use a finer ladder than the real one, and
    come down gradually to the budget and to `max_channels`. The last round sets `level_indices`.
    """

    def __init__(
        self, ladders: Ladders, budget: float, channels: Ints, max_channels: int, steps: int
    ) -> None:
        self.ladders, self.fine = ladders, ladders.refined
        self.every = max(int(steps * SHARE_OF_STEPS / ROUNDS), 1)
        evenly = (
            self.fine.uniform(level_index, channels) for level_index in range(self.fine.n_levels)
        )
        floor = ladders.power(ladders.uniform(ladders.n_levels, channels))
        self.budgets = np.geomspace(max(budget, 2 * floor), budget, ROUNDS * 3 // 4)
        self.budgets[-1] = budget
        self.counts = np.geomspace(len(channels), min(max_channels, len(channels)), ROUNDS // 2)
        self.level_indices = next(
            level_indices
            for level_indices in evenly
            if self.fine.power(level_indices) <= self.budgets[0] * 1.001
        )
        self.first_levels = self.fine.levels_of(self.level_indices)[channels]

    def steering(self, sensor: NoisyTables, network: Network) -> Callable[[int], None]:
        def before_step(step: int) -> None:
            done, past = divmod(step, self.every)
            if past == 0 and 0 < done <= ROUNDS:
                self._share_out(done, sensor, network)
            sensor.is_sensing = done < ROUNDS and past >= self.every - SENSING_STEPS

        return before_step

    def _share_out(self, done: int, sensor: NoisyTables, network: Network) -> None:
        ladders = self.ladders if done == ROUNDS else self.fine
        count = round(self.counts[min(done, len(self.counts) - 1)])
        budget = self.budgets[min(done, len(self.budgets) - 1)]
        minded = sensor.sensitivities.astype(np.float64) ** SHARPNESS
        best = np.sort(np.argsort(-sensor.sensitivities * sensor.variances, kind="stable")[:count])
        self.level_indices = allocate(
            ladders, sensor.channels[best], minded[best], sensor.variances[best], budget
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
    """A setting within `budget` that uses only `channels`, and at least one.

    To second order, noise adds `sensitivity × level²` to the loss, and a channel that is off loses
    its whole variance. Each channel takes the level that is best at one price of power, and the
    price is the lowest that keeps within the budget.
    """
    levels, costs = ladders.levels[channels], ladders.costs[channels]
    harm = levels**2
    harm[:, OFF] = variances + 2 * harm[:, OFF - 1]
    harm *= (sensitivities / max(float(sensitivities.max()), 1e-30) + 1e-12)[:, None]
    members = ladders.shared_members[:, channels]
    places = np.arange(len(channels))

    def setting(level_indices: Ints) -> Ints:
        whole = np.full(ladders.channel_count, OFF)
        whole[channels] = np.where(level_indices == costs.shape[1] - 1, OFF, level_indices)
        return whole

    def at_price(price: float) -> Ints:
        totals = harm + price * costs
        level_indices = totals.argmin(axis=1)
        for member, cost in zip(members, ladders.shared_costs, strict=True):
            if np.sum((totals[:, OFF] - totals[places, level_indices])[member]) < price * cost:
                level_indices[member] = OFF
        return setting(level_indices)

    low, high = -60.0, 60.0
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (
            (low, middle) if ladders.power(at_price(2**middle)) <= budget else (middle, high)
        )
    level_indices = at_price(2**high)
    # One price leaves some of the budget unspent.
    is_open = np.ones(len(channels), bool)
    while True:
        now = level_indices[channels]
        quieter = np.where(now == OFF, ladders.level_counts[channels] - 1, np.maximum(now - 1, 0))
        unpaid = ladders.shared_costs * ~(members & (now != OFF)).any(axis=1)
        extra = costs[places, quieter] - costs[places, now] + unpaid @ members
        fits = (
            is_open
            & (extra > 0)
            & (extra <= (budget * 1.000001 - ladders.power(level_indices)) * ladders.full_cost)
        )
        gains = (harm[places, now] - harm[places, quieter]) / np.where(fits, extra, 1)
        fits &= (gains >= MIN_WORTH * 2**high) | np.all(now == OFF)
        if not fits.any():
            return level_indices
        best = np.argmax(np.where(fits, gains, -np.inf))
        level_indices[channels[best]] = quieter[best]
        if ladders.power(level_indices) > budget:  # by a rounding error
            level_indices[channels[best]], is_open[best] = now[best], False
