"""What a search proposes, and what fitting makes of it."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from nearsense.codegen.loop_cost import ModelWorkload
from nearsense.hardware.config import Cost, SensorConfig
from nearsense.learners.base import FeatureBudget, Learner, Setting
from nearsense.learners.features import FeatureSet
from nearsense.model.device import Device
from nearsense.model.model import IntegerModel

POINTS = "points"
"""The series that becomes the front. Any other is a baseline."""


@dataclass(frozen=True, eq=False)
class WindowSensor:
    """A sensor that reads windows, with the features on offer for them.

    If it `is_augmented`, learners also get warped, shifted and scaled copies of its windows.
    """

    config: SensorConfig
    features: FeatureSet
    is_augmented: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Candidate:
    """A sensor and a learner.

    Attributes
    ----------
    setting : Setting or FeatureBudget
        What the learner is fitted for. Behind `windows`, its channels are their features.
    key : hashable, optional
        The same for a candidate that was proposed alike on other rows, where its power may differ.
    """

    setting: Setting | FeatureBudget
    learner: Learner
    windows: WindowSensor | None = None
    coefficient_bits: int | None = None
    key: Hashable = None


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedCandidate:
    """`classifier` is its title on a front. `hyperparameters` are those that fitting chose."""

    candidate: Candidate
    device: Device
    classifier: str
    hyperparameters: dict[str, float]

    @property
    def model(self) -> IntegerModel:
        return self.device.model

    @cached_property
    def cost(self) -> Cost:
        return self.device.sensor.cost(ModelWorkload(self.model))

    @property
    def power(self) -> float:
        return self.cost.power
