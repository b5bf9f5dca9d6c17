"""The sensor configurations that some hardware offers for windows."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

from nearsense.codegen.loop_cost import cycles_of
from nearsense.data.dataset import Dataset
from nearsense.evaluation.candidate import WindowSensor
from nearsense.hardware.config import Counts
from nearsense.hardware.mcu import McuSection
from nearsense.learners.selection import select_forward

MAX_SENSORS_ON = 6
MAX_SENSORS_TRIED = 11
# Another sensor must raise the quick score by this much.
MIN_SENSOR_GAIN = 0.005
# What a model is taken to cost before there is one.
ROUGH_CYCLES_PER_VALUE = 80

type QuickScore = Callable[[WindowSensor], float]


@dataclass(frozen=True, eq=False)
class Explored:
    """The configurations to rank, and any that is how the hardware is run without a search."""

    sensors: list[WindowSensor]
    full_rate: WindowSensor | None = None


class ConfigSpace(Protocol):
    @property
    def prices_computing(self) -> bool: ...

    def explore(self, dataset: Dataset, score: QuickScore) -> Explored:
        """Return the configurations to rank, guided by a quick `score` on the training data."""


def rough_power(sensor: WindowSensor) -> float:
    """Return the power with a model of typical size."""
    features = sensor.features
    return sensor.config.cost(_RoughWorkload(features.framing.samples, len(features.inputs))).power


@dataclass(frozen=True)
class _RoughWorkload:
    samples: int
    n_inputs: int
    n_classes: int = 0

    @property
    def used_inputs(self) -> Collection[int]:
        return range(self.n_inputs)

    def decision_cycles(self, mcu: McuSection) -> float:
        return 0

    def sample_cycles(self, mcu: McuSection) -> float:
        return ROUGH_CYCLES_PER_VALUE * self.samples * self.n_inputs

    def loop_cycles(self, mcu: McuSection, steps: Counts) -> float:
        return cycles_of(steps, mcu)


def growing_sets(count: int, score: Callable[[list[int]], float]) -> list[list[int]]:
    """Return sets of sensors, each with the one more that helps most, for as long as that helps."""
    if count == 1:
        return [[0]]
    order, _ = select_forward(
        lambda chosen, remaining: [score(sorted([*chosen, each])) for each in remaining],
        range(count),
        MAX_SENSORS_ON,
        patience=1,
        min_gain=MIN_SENSOR_GAIN,
        max_candidates=MAX_SENSORS_TRIED,
    )
    return [sorted(order[:length]) for length in range(1, len(order) + 1)]
