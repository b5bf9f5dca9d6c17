"""Trained tables: one row of class scores for each channel's bin, added up as in naive Bayes."""

from dataclasses import dataclass

from nearsense.hardware.ladder import ChannelLevels, PowerBudget
from nearsense.learners.base import Learner
from nearsense.learners.classifier import ChannelClassifier
from nearsense.learners.training_set import TrainingSet


@dataclass(frozen=True, kw_only=True, eq=False)
class Tables(Learner):
    title = "trained tables"
    takes_measurements = False
    has_probabilities = True

    def fit_channels(
        self, training: TrainingSet, setting: ChannelLevels | PowerBudget
    ) -> ChannelClassifier:
        return self.trained_tables(training, setting, self.memory)
