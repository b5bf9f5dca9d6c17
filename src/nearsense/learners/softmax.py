"""A linear head on measurements, trained by gradient descent with any learned matrix."""

from dataclasses import dataclass

from nearsense.hardware.compressive import MatrixSetting
from nearsense.learners.base import Learner
from nearsense.learners.measuring import Measuring
from nearsense.learners.pattern_training import train_patterns
from nearsense.learners.training_set import TrainingSet


@dataclass(frozen=True, kw_only=True, eq=False)
class Softmax(Learner):
    title = "softmax"
    takes_channels = False
    is_searched = False
    has_probabilities = True

    def fit_measurements(self, training: TrainingSet, setting: MatrixSetting) -> Measuring:
        return train_patterns(training, setting, hidden=())
