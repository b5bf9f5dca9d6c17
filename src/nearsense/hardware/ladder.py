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
from nearsense.hardware.config import AdcConfig, Cost, Workload
from nearsense.hardware.files import missing_section, read_hardware

OFF = -1
"""A setting gives each channel the index of its level: 0 is the quietest, and this one is off."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Ladders:
    """Each channel's levels and costs, as arrays of shape (channels, levels + 1).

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
    def on_or_off(cls, levels: Floats | float, costs: Floats, adc_bits: Ints | int) -> Self:
        """Return ladders with one level for each channel."""
        count = len(costs)
        return cls(
            levels=np.column_stack([np.full(count, levels), np.full(count, np.inf)]),
            costs=np.column_stack([costs, np.zeros(count)]),
            level_counts=np.ones(count, int),
            adc_bits=np.full(count, adc_bits),
            shared_members=np.zeros((0, count), bool),
            shared_costs=np.zeros(0),
        )

    @property
    def channel_count(self) -> int:
        return len(self.levels)

    @property
    def n_levels(self) -> int:
        """The length of the longest ladder."""
        return self.levels.shape[1] - 1

    def uniform(self, level_index: int, channels: Ints | None = None) -> Ints:
        """The setting with `channels`, by default all, on one level, and the rest off."""
        on = slice(None) if channels is None else channels
        level_indices = np.full(self.channel_count, OFF)
        level_indices[on] = np.minimum(level_index, self.level_counts[on] - 1)
        return level_indices

    def noisier(self, level_indices: Ints) -> Ints:
        """Return each channel's next level."""
        return np.where(
            (level_indices == OFF) | (level_indices + 1 == self.level_counts),
            OFF,
            level_indices + 1,
        )

    def levels_of(self, level_indices: Ints) -> Floats:
        """Noise rms over channel range, infinite where off."""
        return self.levels[np.arange(len(level_indices)), level_indices]

    def power(self, level_indices: Ints) -> float:
        """Relative power: 1 is every channel on its quietest level."""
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
        """The power of the cheapest channel alone, on its noisiest level."""
        cheapest = np.argmin(self._min_costs, keepdims=True)
        return self.power(self.uniform(self.n_levels, cheapest))

    def budget_grid(self, digits: Sequence[int] = (5, 2, 1)) -> list[float]:
        """1, 0.5, 0.2, 0.1 and so on, down to the lowest power."""
        min_power = self.min_power()
        grid = (float(f"{digit}e-{decade}") for decade in range(13) for digit in digits)
        return [budget for budget in grid if min_power <= budget <= 1]

    def affordable(self, channels: Ints, budget: float) -> Ints:
        """Those that the budget allows, each alone."""
        return channels[self._min_costs[channels] / self.full_cost <= budget]

    def max_channels(self, channels: Ints, budget: float) -> int:
        """No more of them than this can be on within the budget."""
        costs = np.sort(self.costs[self.affordable(channels, budget), OFF - 1])
        return int(np.count_nonzero(costs.cumsum() / self.full_cost <= budget * 1.000001))

    @cached_property
    def refined(self) -> Self:
        """The same ladders with three more levels between each two."""
        places = np.arange(4 * self.n_levels - 3) / 4
        between = np.maximum(1 - np.abs(places - np.arange(self.n_levels)[:, None]), 0)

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
        members = self.shared_members[:, channels]
        min_costs = self._min_costs[channels]
        masks = [*~members, *(members.sum(axis=0) == members), ~members.any(axis=0)]
        masks.append(min_costs == min_costs.min())
        distinct = {mask.tobytes(): mask for mask in masks if mask.any() and not mask.all()}
        return [channels[mask] for mask in distinct.values()]

    @property
    def _min_costs(self) -> Floats:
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


@dataclass(frozen=True, eq=False)
class ChannelLevels:
    """A level, or `OFF`, for each channel."""

    ladders: Ladders
    level_indices: Ints

    @property
    def on(self) -> Ints:
        return np.flatnonzero(self.level_indices != OFF)

    @property
    def levels(self) -> Floats:
        """Noise rms over range, for the channels that are on."""
        return self.ladders.levels_of(self.level_indices)[self.on]

    @property
    def power(self) -> float:
        return self.ladders.power(self.level_indices)


@dataclass(frozen=True, eq=False)
class PowerBudget:
    """Levels that are left to the learner, within a power and perhaps a number of channels."""

    ladders: Ladders
    max_power: float
    max_channels: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class LadderConfig(AdcConfig):
    """Levels on converters that span the training ranges. Computing is not priced."""

    setting: ChannelLevels

    def cost(self, workload: Workload) -> Cost:
        levels = self.setting.ladders.listed_levels(self.setting.level_indices)
        return Cost(self.setting.power, {"levels": levels})
