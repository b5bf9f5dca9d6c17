"""The hardware behind one point, whole, so that a saved run needs no hardware file to export."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from nearsense.hardware.board import Board
from nearsense.hardware.chips import ChipConfig


class Setup(BaseModel):
    """Chips that run at one rate, on a board."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    format: Literal[1] = 1
    board: Board
    chips: Annotated[tuple[ChipConfig, ...], Field(min_length=1)]

    @property
    def channels(self) -> list[int]:
        """The data's channels that it reads, in the order of a model's inputs."""
        return sorted(channel for chip in self.chips for channel in chip.channels)

    @property
    def has_drivers(self) -> bool:
        return all(chip.binding.part.driver for chip in self.chips)

    @property
    def init_data_bytes(self) -> int:
        parts = {chip.binding.part.name: chip.binding.part for chip in self.chips}
        return sum(part.init_data_bytes for part in parts.values())

    def has_chips_of(self, other: Setup) -> bool:
        """Whether it is the same device, with perhaps more of its chips on."""
        return {chip.binding.key for chip in other.chips} <= {c.binding.key for c in self.chips}

    def senses_as(self, other: Setup) -> bool:
        return [(chip.binding.key, str(chip)) for chip in self.chips] == [
            (chip.binding.key, str(chip)) for chip in other.chips
        ]


def discarded_samples(chips: Sequence[ChipConfig]) -> int:
    """Return how many samples the first chip gives before those of all chips have settled."""
    first = chips[0]
    return max(
        chip.unsettled_samples + max(math.ceil((chip.delay_s - first.delay_s) * chip.rate_hz), 0)
        for chip in chips
    )


def min_sleep_s(chips: Sequence[ChipConfig]) -> float:
    drivers = [chip.binding.part.driver_or_typical for chip in chips]
    rate_hz = chips[0].rate_hz
    return max(max(each.min_sleep_ms / 1000, each.min_sleep_samples / rate_hz) for each in drivers)


def restart_s(chips: Sequence[ChipConfig]) -> float:
    """Return the shortest time without samples in which chips can sleep and start again."""
    return min_sleep_s(chips) + chips[0].delay_s + discarded_samples(chips) / chips[0].rate_hz
