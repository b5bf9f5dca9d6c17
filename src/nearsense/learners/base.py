"""The one fitting interface, which the searches and the estimators share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from nearsense.arrays import Ints
from nearsense.hardware.compressive import MatrixSetting
from nearsense.hardware.ladder import ChannelLevels, PowerBudget
from nearsense.learners.binning import Binning
from nearsense.learners.classifier import ChannelClassifier, Classifier, IntegerHead, LearnedLevels
from nearsense.learners.measuring import BinnedMeasurements, Measuring, noisy_measurements
from nearsense.learners.pattern_training import with_learned_matrix
from nearsense.learners.table_training import MAX_BITS, train_tables
from nearsense.learners.training_set import TrainingSet
from nearsense.model.memory import UNLIMITED, Memory
from nearsense.model.model import AnyStage

type Setting = ChannelLevels | PowerBudget | MatrixSetting

# Small sets are read several times, each with fresh noise, up to this many rows.
MIN_NOISY_ROWS = 5000


@dataclass(frozen=True)
class FeatureBudget:
    """One size of model for windows: its features, their share of the mean cost, and its bytes."""

    max_features: int
    cost_share: float
    max_flash_bytes: float = math.inf
    max_instructions: float = math.inf


@dataclass(frozen=True, kw_only=True, eq=False)
class NoisyBins:
    """Training rows as a sensor reads them. `bins` has the shape (inputs, rows)."""

    bins: Ints
    class_index: Ints
    n_bins: int
    n_classes: int
    balanced: bool
    seed: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Learner:
    """A kind of classifier with its hyperparameters.

    A new learner needs only a `title` and `fit_bins`. One that can use more than noisy bins, or
    that learns its setting, overrides `fit_channels` or `fit_measurements`.

    Attributes
    ----------
    is_searched : bool
        Whether `tune` tries it at each budget, and on windows in each of its `feature_budgets`.
    is_slow : bool
        Whether a fit is worth sending to a cluster and keeping for a resumed run.
    has_probabilities : bool
        Whether its float scores are log probabilities.
    """

    title: ClassVar[str]
    takes_channels: ClassVar[bool] = True
    takes_measurements: ClassVar[bool] = True
    is_searched: ClassVar[bool] = True
    is_slow: ClassVar[bool] = True
    has_probabilities: ClassVar[bool] = False
    max_bits: ClassVar[int] = MAX_BITS
    feature_budgets: ClassVar[Sequence[FeatureBudget]] = (
        FeatureBudget(6, 0.7),
        FeatureBudget(20, 0.8),
    )
    memory: Memory = UNLIMITED

    def fit(self, training: TrainingSet, setting: Setting) -> Classifier:
        """Return a classifier for the setting. Raises `DoesNotFitError` if none fits `memory`."""
        if isinstance(setting, MatrixSetting):
            return self.fit_measurements(training.copy_of_rows(), setting)
        return self.fit_channels(training, setting)

    def fit_bins(self, noisy: NoisyBins) -> Sequence[AnyStage]:
        """Return integer stages from bins to the scores of the classes."""
        raise NotImplementedError

    def fit_channels(
        self, training: TrainingSet, setting: ChannelLevels | PowerBudget
    ) -> ChannelClassifier:
        """Fit noisy channels, or window features."""
        setting, learned = self.levels_for(training, setting)
        binning = Binning.of(training, setting.ladders, self.max_bits)
        rows = _repeated(training.rows)
        signals = np.ascontiguousarray(training.X[rows].T, np.float64)
        noise = np.random.default_rng(training.seed).standard_normal(signals.shape, np.float32)
        readings = binning.adc(setting.on, setting.levels).read(signals, noise)
        bins = binning.bins.take(setting.on).apply(binning.scale.take(setting.on).apply(readings))
        return ChannelClassifier(
            title=self.title,
            learned_levels=learned,
            binning=binning,
            setting=setting,
            head=self._fit_head(training, rows, bins, binning.bin_count),
        )

    def fit_measurements(self, training: TrainingSet, setting: MatrixSetting) -> Measuring:
        """Fit a compressive sensor's measurements. A softmax head learns any open matrix."""
        measured = noisy_measurements(training, with_learned_matrix(training, setting))
        unfitted = BinnedMeasurements.spanning(measured, self.title, self.max_bits)
        bins = unfitted.bins_of(measured.centred + measured.sensor.centre)
        head = self._fit_head(training, training.rows, bins, 1 << self.max_bits)
        return replace(unfitted, head=head)

    def levels_for(
        self, training: TrainingSet, setting: ChannelLevels | PowerBudget
    ) -> tuple[ChannelLevels, LearnedLevels | None]:
        """Return the levels, which trained tables choose if they are open."""
        if isinstance(setting, ChannelLevels):
            return setting, None
        tables = train_tables(training, setting, self)
        return tables.setting, tables.learned_levels

    def _fit_head(self, training: TrainingSet, rows: Ints, bins: Ints, n_bins: int) -> IntegerHead:
        noisy = NoisyBins(
            bins=bins,
            class_index=training.class_index[rows],
            n_bins=n_bins,
            n_classes=training.n_classes,
            balanced=training.balanced,
            seed=training.seed,
        )
        return IntegerHead(self.fit_bins(noisy))


def _repeated(rows: Ints) -> Ints:
    return np.tile(rows, -(-MIN_NOISY_ROWS // len(rows)))
