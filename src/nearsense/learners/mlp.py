"""Hidden ReLU layers, behind look-up tables on noisy channels or behind a sensing matrix."""

from dataclasses import dataclass, replace

from nearsense.hardware.compressive import MatrixSetting
from nearsense.hardware.ladder import ChannelLevels, PowerBudget
from nearsense.learners.base import FeatureBudget, Learner
from nearsense.learners.binning import Binning
from nearsense.learners.classifier import ChannelClassifier
from nearsense.learners.measuring import Measuring
from nearsense.learners.pattern_training import train_patterns
from nearsense.learners.sizing import NetworkShape, head_layers, hidden_shape
from nearsense.learners.table_training import max_channels_on, train_tables
from nearsense.learners.training_set import TrainingSet


@dataclass(frozen=True, kw_only=True, eq=False)
class Mlp(Learner):
    """Without a `shape`, it is as large as `memory` allows with weights of `weight_bits`."""

    title = "hidden layers"
    has_probabilities = True
    feature_budgets = (FeatureBudget(24, 1.0, 4500), FeatureBudget(60, 1.0, 14_000))
    weight_bits: int = 8
    shape: NetworkShape | None = None

    def fit_channels(
        self, training: TrainingSet, setting: ChannelLevels | PowerBudget
    ) -> ChannelClassifier:
        binning = Binning.of(training, setting.ladders, self.max_bits)
        shape = self.shape or hidden_shape(
            max_channels_on(binning, setting), binning.bin_count, training.n_classes, self.memory
        )
        return train_tables(training, setting, replace(self, shape=shape), shape)

    def fit_measurements(self, training: TrainingSet, setting: MatrixSetting) -> Measuring:
        hidden = head_layers(setting.sensing, training.n_classes, self.memory, self.weight_bits)
        return train_patterns(training, setting, hidden)
