"""What every setting of a sensor offers: what it does to the signal, and what it costs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from nearsense.arrays import Floats
from nearsense.hardware.adc import NoisyAdc
from nearsense.hardware.sampling import Sampling

type InstructionCount = Callable[[str], float]
"""Gives a model's instructions from one decision to the next, on a named core."""


@dataclass(frozen=True)
class Cost:
    """A mean power, and what `front.json` says of the setting."""

    power: float
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class SensorConfig(ABC):
    """Ladder levels, a sensing matrix, or chips in a mode."""

    gives_measurements: ClassVar[bool] = False
    sampling: Sampling = field(default_factory=Sampling)

    @property
    @abstractmethod
    def noise_sources(self) -> int:
        """How many rows of standard normal noise `simulate` needs."""

    @abstractmethod
    def simulate(self, signals: Floats, noise: Floats) -> Floats:
        """Return what a model is given for signals of shape (values, rows).

        The noise may hold several draws for each row, one draw after another. So will the result.
        """

    @abstractmethod
    def cost(self, instructions: InstructionCount) -> Cost:
        """Return the power, with that of computing where the hardware prices it."""

    @property
    def part_names(self) -> frozenset[str]:
        """The names of the real parts that it reads."""
        return frozenset()

    @property
    def switching_power(self) -> float:
        """What changing to this setting adds to the power of one window."""
        return 0.0


class AsRecorded(SensorConfig):
    """No sensor: the data are readings already."""

    @property
    def noise_sources(self) -> int:
        return 0

    def simulate(self, signals: Floats, noise: Floats) -> Floats:
        return signals

    def cost(self, instructions: InstructionCount) -> Cost:
        return Cost(0.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class AdcConfig(SensorConfig):
    """A noisy converter on each channel that is on."""

    adc: NoisyAdc

    @property
    def noise_sources(self) -> int:
        return self._adc_of_values.noise_sources

    def simulate(self, signals: Floats, noise: Floats) -> Floats:
        return self._adc_of_values.read(signals, noise)

    @cached_property
    def _adc_of_values(self) -> NoisyAdc:
        framing = self.sampling.framing
        return self.adc if framing is None else self.adc.for_window(framing.samples)
