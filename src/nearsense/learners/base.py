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
from nearsense.learners.sizing import tables_shape
from nearsense.learners.table_training import MAX_BITS, max_channels_on, train_tables
from nearsense.learners.training_set import TrainingSet
from nearsense.model.memory import DEFAULT_FLASH_BYTES, UNLIMITED, Footprint, Memory
from nearsense.model.model import AnyStage
from nearsense.model.projection import Projection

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
    """Training rows as a sensor reads them. `bins` has the shape (inputs, rows).

    Attributes
    ----------
    n_examples, effort
        As in `TrainingSet`.
    is_wide : bool
        Whether the values before the bins take 32 bits.
    front : Footprint
        How much of `memory` the stages before the bins take.
    """

    bins: Ints
    class_index: Ints
    n_bins: int
    n_classes: int
    balanced: bool
    seed: int
    n_examples: int
    effort: float
    is_wide: bool
    front: Footprint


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
    max_noisy_rows : int or None
        The most rows of channels that `fit_bins` has a use for.
    grows_with_channels : bool
        Whether each channel takes memory, so that `memory` limits how many may be on.
    """

    title: ClassVar[str]
    takes_channels: ClassVar[bool] = True
    takes_measurements: ClassVar[bool] = True
    is_searched: ClassVar[bool] = True
    is_slow: ClassVar[bool] = True
    has_probabilities: ClassVar[bool] = False
    grows_with_channels: ClassVar[bool] = True
    max_noisy_rows: ClassVar[int | None] = None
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
        rows = self._noisy_rows(training)
        signals = np.ascontiguousarray(training.X[:, setting.on][rows].T, np.float64)
        noise = np.random.default_rng(training.seed).standard_normal(signals.shape, np.float32)
        readings = binning.adc(setting.on, setting.levels).for_window(1).read(signals, noise)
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
        head = self._fit_head(
            training, training.rows, bins, 1 << self.max_bits, unfitted.projection
        )
        return replace(unfitted, head=head)

    def levels_for(
        self, training: TrainingSet, setting: ChannelLevels | PowerBudget
    ) -> tuple[ChannelLevels, LearnedLevels | None]:
        """Return the levels, which trained tables choose if they are open."""
        if isinstance(setting, ChannelLevels):
            return setting, None
        memory = self.memory if self.grows_with_channels else Memory(DEFAULT_FLASH_BYTES)
        tables = self.trained_tables(training, setting, memory)
        return tables.setting, tables.learned_levels

    def trained_tables(
        self, training: TrainingSet, setting: ChannelLevels | PowerBudget, memory: Memory
    ) -> ChannelClassifier:
        """Return summed tables that fit `memory`. Learners share those trained for a budget."""
        binning = Binning.of(training, setting.ladders, MAX_BITS)
        n_channels = max_channels_on(binning, setting)
        shape = tables_shape(n_channels, binning.bin_count, training.n_classes, memory)
        if isinstance(setting, ChannelLevels):
            return train_tables(training, setting, self, shape)
        budget = (setting.ladders, setting.max_power, setting.max_channels)
        tables = training.cache.get(
            ("tables", budget, shape, training.effort),
            lambda: train_tables(training, setting, self, shape),
        )
        assert tables.learned_levels is not None
        learned = replace(tables.learned_levels, learner=self)
        return replace(tables, title=self.title, learned_levels=learned)

    def _noisy_rows(self, training: TrainingSet) -> Ints:
        """Return the rows to read: a small set several times, or a sample of too large a one."""
        rows = training.rows
        # A sample could miss a rare class that must count as much as any other.
        if self.max_noisy_rows and len(rows) > self.max_noisy_rows and not training.balanced:
            rng = np.random.default_rng(training.seed)
            return np.sort(rng.choice(rows, self.max_noisy_rows, replace=False))
        return np.tile(rows, -(-MIN_NOISY_ROWS // len(rows)))

    def _fit_head(
        self,
        training: TrainingSet,
        rows: Ints,
        bins: Ints,
        n_bins: int,
        projection: Projection | None = None,
    ) -> IntegerHead:
        front = Footprint()
        if projection is not None:
            front = Footprint(projection.data_bytes, projection.ram_bytes)
        noisy = NoisyBins(
            bins=bins,
            class_index=training.class_index[rows],
            n_bins=n_bins,
            n_classes=training.n_classes,
            balanced=training.balanced,
            seed=training.seed,
            n_examples=training.n_examples,
            effort=training.effort,
            is_wide=projection is not None,
            front=front,
        )
        return IntegerHead(self.fit_bins(noisy))
