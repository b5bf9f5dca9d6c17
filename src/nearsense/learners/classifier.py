"""What a learner returns: a float classifier that lowers itself to integer stages."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.framing import Framing
from nearsense.hardware.config import SensorConfig
from nearsense.hardware.ladder import ChannelLevels, LadderConfig
from nearsense.learners.binning import Binning
from nearsense.model.model import AnyStage, IntegerModel
from nearsense.model.scale import InputScale

if TYPE_CHECKING:
    from nearsense.learners.base import Learner


@dataclass(frozen=True, eq=False)
class Lowered:
    """The channels that a classifier reads, their scale, and its integer stages."""

    inputs: Ints
    scale: InputScale
    stages: Sequence[AnyStage]

    def model(
        self, channels: Sequence[str], classes: Array, framing: Framing | None
    ) -> IntegerModel:
        return IntegerModel.assemble(
            channels, self.inputs, classes, self.scale, self.stages, framing
        )


@dataclass(frozen=True, eq=False)
class LearnedLevels:
    """Levels that a learner chose within a budget, and a `learner` of the size that it used."""

    setting: ChannelLevels
    learner: Learner
    share_on: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Classifier(ABC):
    """`title` names it on a front. `hyperparameters` are those that fitting chose."""

    title: str
    learned_levels: LearnedLevels | None = None
    hyperparameters: dict[str, float] = field(default_factory=dict)

    @property
    @abstractmethod
    def sensor(self) -> SensorConfig:
        """The sensor that it was fitted for."""

    @abstractmethod
    def scores(self, X: Floats) -> Floats:
        """Return scores of shape (rows, classes), with no noise added."""

    @abstractmethod
    def lower(self, coefficient_bits: int | None = None) -> Lowered:
        """Round to integers."""


class BinHead(Protocol):
    """From the bins of the channels that are on to the scores of the classes."""

    def scores(self, bins: Ints) -> Floats:
        """Return (rows, classes) for bins of shape (inputs, rows)."""

    def stages(self) -> Sequence[AnyStage]:
        """Return the stages that follow the bins."""


@dataclass(frozen=True, eq=False)
class IntegerHead:
    """A head that has no float form."""

    integer_stages: Sequence[AnyStage]

    def scores(self, bins: Ints) -> Floats:
        values: Ints = bins.astype(np.int32)
        for stage in self.integer_stages:
            values = stage.apply(values)
        return values.T.astype(np.float64)

    def stages(self) -> Sequence[AnyStage]:
        return self.integer_stages


@dataclass(frozen=True, kw_only=True, eq=False)
class ChannelClassifier(Classifier):
    """Sorts each noisy channel into bins, and scores those."""

    binning: Binning
    setting: ChannelLevels
    head: BinHead

    @cached_property
    def sensor(self) -> LadderConfig:
        adc = self.binning.adc(self.setting.on, self.setting.levels)
        return LadderConfig(adc=adc, setting=self.setting)

    def scores(self, X: Floats) -> Floats:
        return self.head.scores(self.binning.bins_of(X)[self.setting.on])

    def lower(self, coefficient_bits: int | None = None) -> Lowered:
        on = self.setting.on
        stages = [self.binning.bins.take(on), *self.head.stages()]
        return Lowered(on, self.binning.scale.take(on), stages)
