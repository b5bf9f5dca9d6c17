"""What every setting of a sensor offers: what it does to the signal, and what it costs."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol

from nearsense.arrays import Floats
from nearsense.hardware.adc import NoisyAdc
from nearsense.hardware.mcu import McuSection
from nearsense.hardware.sampling import Sampling
from nearsense.hardware.setup import Setup

type Counts = dict[str, float]
"""How often some code takes each kind of step."""


class Workload(Protocol):
    """What a model of windows asks of a microcontroller, from one decision to the next."""

    @property
    def n_classes(self) -> int: ...

    @property
    def used_inputs(self) -> Collection[int]: ...

    def decision_cycles(self, mcu: McuSection) -> float: ...

    def sample_cycles(self, mcu: McuSection) -> float:
        """Return those of taking in all its samples."""

    def loop_cycles(self, mcu: McuSection, steps: Counts) -> float:
        """Return those of these steps of the sensor loop."""


@dataclass(frozen=True)
class Cost:
    """A mean power, and what `front.json` says of the setting."""

    power: float
    figures: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class SensorConfig(ABC):
    """Ladder levels, a sensing matrix, or chips or a microphone in a mode."""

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
    def cost(self, workload: Workload) -> Cost:
        """Return the power, with that of computing where the hardware prices it."""

    @property
    def setup(self) -> Setup | None:
        """The real parts that a sensor loop drives, if it has any."""
        return None


class AsRecorded(SensorConfig):
    """No sensor: the data are readings already."""

    @property
    def noise_sources(self) -> int:
        return 0

    def simulate(self, signals: Floats, noise: Floats) -> Floats:
        return signals

    def cost(self, workload: Workload) -> Cost:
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
