"""Noise ladders for the channels of one dataset, and the power of a setting."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.names import Columns
from nearsense.errors import InputError
from nearsense.hardware.files import missing_section, read_hardware

OFF = -1
"""A setting gives each channel a level_index: 0 is the quietest, and this one is off."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Ladders:
    """Each channel's levels and costs, as arrays of shape (channels, level_indices + 1).

    The last column is `OFF`. A ladder shorter than the longest repeats its noisiest level.
    """

    levels: Floats
    costs: Floats
    level_counts: Ints
    adc_bits: Ints
    shared_members: Mask
    shared_costs: Floats

    @classmethod
    def read(cls, hardware: str | os.PathLike[str], channels: Sequence[str]) -> Self:
        file = read_hardware(hardware)
        if file.ladder is None:
            raise missing_section(hardware, "ladder", "tune")
        columns = Columns(str(hardware), channels)

        def matching(section: str, patterns: str | list[str]) -> set[str]:
            try:
                return columns.matching(patterns)[0]
            except InputError as error:
                reason = str(error).removeprefix(f"{hardware}: ")
                raise InputError(f"{hardware}: [{section}]: in the data, {reason}") from None

        specs: dict[str, dict[str, Any]] = {
            name: file.ladder.model_dump() | {"weight": 1.0} for name in channels
        }
        for pattern, section in file.channels.items():
            for name in matching(f"channels.{pattern}", pattern):
                specs[name] |= section.model_dump(exclude_none=True)
        counts = np.array([len(spec["levels"]) for spec in specs.values()])
        levels = np.full((len(channels), counts.max() + 1), np.inf)
        for row, spec in zip(levels, specs.values(), strict=True):
            row[:OFF] = spec["levels"][-1]
            row[: len(spec["levels"])] = spec["levels"]
        weights, exponents, adc_bits = (
            np.array([spec[key] for spec in specs.values()])
            for key in ("weight", "power_exponent", "adc_bits")
        )
        members = [matching(f"shared.{key}", cost.channels) for key, cost in file.shared.items()]
        return cls(
            levels=levels,
            costs=weights[:, None] * (levels[:, :1] / levels) ** exponents[:, None],
            level_counts=counts,
            adc_bits=adc_bits,
            shared_members=np.array(
                [[name in names for name in channels] for names in members], bool
            ).reshape(-1, len(channels)),
            shared_costs=np.array([cost.weight for cost in file.shared.values()]),
        )

    @classmethod
    def on_or_off(cls, level: float, costs: Floats, adc_bits: int) -> Self:
        """One level_index for each channel."""
        count = len(costs)
        return cls(
            levels=np.tile([level, np.inf], (count, 1)),
            costs=np.column_stack([costs, np.zeros(count)]),
            level_counts=np.ones(count, int),
            adc_bits=np.full(count, adc_bits),
            shared_members=np.zeros((0, count), bool),
            shared_costs=np.zeros(0),
        )

    @property
    def channel_count(self) -> int:
        return len(self.levels)

    def uniform(self, level_index: int, channels: Ints | None = None) -> Ints:
        """The setting with `channels`, by default all, on one level_index, and the rest off."""
        on = slice(None) if channels is None else channels
        level_indices = np.full(self.channel_count, OFF)
        level_indices[on] = np.minimum(level_index, self.level_counts[on] - 1)
        return level_indices

    def noisier(self, level_indices: Ints) -> Ints:
        """Each channel's next level_index."""
        return np.where(
            (level_indices == OFF) | (level_indices + 1 == self.level_counts),
            OFF,
            level_indices + 1,
        )

    def levels_of(self, level_indices: Ints) -> Floats:
        """Noise rms over channel range, infinite where off."""
        return self.levels[np.arange(len(level_indices)), level_indices]

    def power(self, level_indices: Ints) -> float:
        """Relative power: 1 is every channel on its quietest level_index."""
        return self._cost(level_indices) / self.full_cost

    @cached_property
    def full_cost(self) -> float:
        return self._cost(self.uniform(0))

    def listed_levels(self, level_indices: Ints) -> list[float | None]:
        """The same as `front.json` has them, with None for off."""
        return [
            None if math.isinf(level) else level for level in self.levels_of(level_indices).tolist()
        ]

    def min_power(self) -> float:
        """The power of the cheapest channel alone, on its noisiest level_index."""
        cheapest = np.argmin(self._least_costs, keepdims=True)
        return self.power(self.uniform(int(self.level_counts.max()), cheapest))

    def budget_grid(self, digits: Sequence[int] = (5, 2, 1)) -> list[float]:
        """1, 0.5, 0.2, 0.1 and so on, down to the least power."""
        least = self.min_power()
        grid = (float(f"{digit}e-{decade}") for decade in range(13) for digit in digits)
        return [budget for budget in grid if least <= budget <= 1]

    def affordable(self, channels: Ints, budget: float) -> Ints:
        """Those that the budget allows, each alone."""
        return channels[self._least_costs[channels] / self.full_cost <= budget]

    def max_channels(self, channels: Ints, budget: float) -> int:
        """No more of them than this can be on within the budget."""
        costs = np.sort(self.costs[self.affordable(channels, budget), OFF - 1])
        return int(np.count_nonzero(costs.cumsum() / self.full_cost <= budget * 1.000001))

    @cached_property
    def refined(self) -> Self:
        """The same ladders with three more level_indices between each two."""
        level_indices = self.levels.shape[1] - 1
        places = np.arange(4 * level_indices - 3) / 4
        between = np.maximum(1 - np.abs(places - np.arange(level_indices)[:, None]), 0)

        def refine(values: Floats) -> Floats:
            finer = np.exp(np.log(values[:, :OFF]) @ between)
            finer[:, ::4] = values[:, :OFF]
            return np.column_stack([finer, values[:, OFF]])

        counts = 4 * self.level_counts - 3
        return replace(
            self, levels=refine(self.levels), costs=refine(self.costs), level_counts=counts
        )

    def cheaper_subsets(self, channels: Ints) -> list[Ints]:
        """Subsets that a search of single moves would miss, as no one move drops a shared cost."""
        members, least = self.shared_members[:, channels], self._least_costs[channels]
        masks = [*~members, *(members.sum(axis=0) == members), ~members.any(axis=0)]
        masks.append(least == least.min())
        distinct = {mask.tobytes(): mask for mask in masks if mask.any() and not mask.all()}
        return [channels[mask] for mask in distinct.values()]

    @property
    def _least_costs(self) -> Floats:
        return self.costs[:, OFF - 1] + self.shared_costs @ self.shared_members

    def savings(self, level_indices: Ints, noisier: Ints) -> Floats:
        """What each channel alone would save by moving to `noisier`, in units of weight."""
        channels = np.arange(len(level_indices))
        saved = self.costs[channels, level_indices] - self.costs[channels, noisier]
        if len(self.shared_costs):
            users = self.shared_members & (level_indices != OFF)
            saved += (noisier == OFF) * ((self.shared_costs * (users.sum(axis=1) == 1)) @ users)
        return saved

    def _cost(self, level_indices: Ints) -> float:
        shared = self.shared_costs[(self.shared_members & (level_indices != OFF)).any(axis=1)]
        return float(self.costs[np.arange(len(level_indices)), level_indices].sum() + shared.sum())
