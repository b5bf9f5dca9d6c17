"""What the linear heads share: the compressive paper's approaches, and retargeting."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats
from nearsense.data.order import blocks
from nearsense.errors import InputError, check_choice
from nearsense.hardware.compressive import CompressiveConfig, MatrixSetting
from nearsense.learners.base import Learner
from nearsense.learners.layers import Layer, Layers
from nearsense.learners.measuring import FloatMeasuring, Measurements, noisy_measurements
from nearsense.learners.moments import Moments
from nearsense.learners.pattern_training import with_learned_matrix
from nearsense.learners.signal_domain import PENALTIES, Head, SignalModel, shrinkage_target
from nearsense.learners.signals import Signals
from nearsense.learners.training_set import TrainingSet

APPROACHES = ("a", "b", "c", "r")
MAX_SIGNAL_CHANNELS = 4096
# Approach C's λ is chosen on the last of this many blocks of each class.
PENALTY_BLOCKS = 5
MAX_PENALTY_ROWS = 2000


@dataclass(frozen=True, kw_only=True, eq=False)
class LinearLearner(Learner):
    """Approach "a" trains on measurements. The others adapt a classifier of whole signals."""

    is_searched = False
    approach: str = "a"

    def __post_init__(self) -> None:
        check_choice("approach", self.approach, APPROACHES)

    def fit_layer(self, training: TrainingSet, measured: Measurements, target: Floats) -> Layer:
        """Return a layer for centred measurements. `target` is what to shrink a covariance to."""
        raise NotImplementedError

    def fit_signal_svm(
        self, training: TrainingSet, signals: Signals, centred: Floats
    ) -> Layer | None:
        """Return the SVM of whole signals, or None for LDA, which needs only their moments."""
        return None

    def fit_measurements(self, training: TrainingSet, setting: MatrixSetting) -> FloatMeasuring:
        if self.approach != "a":
            penalty = self._best_penalty(training, setting) if self.approach == "c" else 0.0
            return self.adapt(self.signal_model(training), setting, penalty, training.seed)
        measured = noisy_measurements(training, with_learned_matrix(training, setting))
        sensor = measured.sensor
        target = shrinkage_target(sensor.sensing.matrix, measured.signals, sensor.error_variances)
        head = Layers((self.fit_layer(training, measured, target),))
        return FloatMeasuring(
            title=self.title,
            signals=measured.signals,
            config=sensor,
            head=head.reading(1, -sensor.centre),
            covariance=measured.moments.total,
        )

    def signal_model(self, training: TrainingSet) -> SignalModel:
        """Return the classifier of whole signals, which all matrices share."""
        n_channels = training.X.shape[1]
        if n_channels > MAX_SIGNAL_CHANNELS:
            raise InputError(
                f"Approach {self.approach} keeps a channels × channels matrix, and takes up to "
                f"{MAX_SIGNAL_CHANNELS:,}; there are {n_channels:,}. Use approach a, or `resize` "
                "images."
            )

        def fit() -> SignalModel:
            signals, centred = Signals.project(training.X, None)
            moments = Moments.of(centred, training.class_index, training.n_classes)
            svm = self.fit_signal_svm(training, signals, centred)
            return SignalModel(signals, moments, svm, training.balanced)

        return training.cache.get(("signal model", self), fit)

    def adapt(
        self, model: SignalModel, setting: MatrixSetting, penalty: float, seed: int
    ) -> FloatMeasuring:
        """Return a classifier of whole signals as one of a matrix's measurements."""
        matrix = setting.sensing.matrix
        covariance = model.moments.measured(matrix).total
        sensor = CompressiveConfig.for_signals(
            setting, model.signals.mean, np.diag(covariance), seed
        )
        head: Head
        match self.approach:
            case "b":
                head = model.projected(matrix)
            case "c":
                head = model.reconstructed(matrix, penalty)
            case _:
                head = model.retargeted(matrix, sensor.error_variances)
        return FloatMeasuring(
            title=self.title,
            hyperparameters={"penalty": penalty},
            signals=model.signals,
            config=sensor,
            head=head.reading(1, -sensor.centre),
            covariance=covariance + np.diag(sensor.error_variances),
        )

    def _best_penalty(self, training: TrainingSet, setting: MatrixSetting) -> float:
        """Return approach C's λ that does best on rows kept from a second signal model."""
        is_held = blocks(training.class_index, PENALTY_BLOCKS) == PENALTY_BLOCKS - 1
        held = np.flatnonzero(is_held)
        if not len(held):
            return 0.0
        held = held[:: len(held) // MAX_PENALTY_ROWS + 1]
        model = training.cache.get(
            ("penalty model", self),
            lambda: self.signal_model(training.subset(np.flatnonzero(~is_held)).copy_of_rows()),
        )
        trial = self.adapt(model, setting, 0.0, training.seed)
        rng = np.random.default_rng(training.seed)
        centred = trial.sensor.convert(trial.project(training.X[held]), rng) - trial.sensor.centre

        def rows_right(penalty: float) -> int:
            head = model.reconstructed(setting.sensing.matrix, penalty)
            return int(np.sum(head.scores(centred).argmax(axis=1) == training.class_index[held]))

        return max(PENALTIES, key=rows_right)
