"""Look-up tables and hidden layers, trained together with each channel's noise level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Array, Floats, Ints
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.learners.binning import Binning
from nearsense.learners.layers import Inputs, Layers, lower_layers
from nearsense.learners.naive import summed_rows
from nearsense.learners.sizing import FEATURES_PER_CHANNEL, Shape
from nearsense.learners.training.allocation import Allocator
from nearsense.learners.training.batches import Examples
from nearsense.learners.training.descent import Schedule, descend
from nearsense.learners.training.network import Network
from nearsense.learners.training.tables import NoisyTables
from nearsense.model.lookup import Lookup
from nearsense.model.model import AnyStage, IntegerModel
from nearsense.model.tables import TableSum

MAX_BITS = 6
MAX_STARTING_CHANNELS = 768
SAMPLE_ROWS = 1500
MAX_PASSES = 150
MIN_STEPS = 600
HIDDEN = Schedule(steps=4000, rate=0.006, decay=0.08, smoothing=0.1, dropout=0.1)
SUMMED = Schedule(steps=1200, rate=0.03, decay=0.05, smoothing=0.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedTables:
    """`tables[i, bin]` feeds the `head` or, without one, holds class scores.

    `sample` holds the bins, of shape (inputs, rows), of some noisy training rows.
    """

    binning: Binning
    level_indices: Ints
    tables: Floats
    head: Layers | None
    sample: Ints

    @property
    def on(self) -> Ints:
        return np.flatnonzero(self.level_indices != OFF)

    def scores(self, bins: Ints) -> Floats:
        """Of shape (rows, classes), for the bins (inputs, rows) of the channels that are on."""
        if self.head is None:
            return summed_rows(self.tables, np.zeros(self.tables.shape[2]), bins)
        inputs, size, width = self.tables.shape
        features = self.tables.reshape(-1, width).take(bins.T + size * np.arange(inputs), axis=0)
        return self.head.scores(features.reshape(len(features), -1))

    def lower(self, channels: Sequence[str], classes: Array) -> IntegerModel:
        return self.binning.model(channels, self.on, classes, self.stages())

    def stages(self) -> list[AnyStage]:
        """Those that follow the bins."""
        return self._summed() if self.head is None else self._layered(self.head)

    def _summed(self) -> list[AnyStage]:
        # Only differences between classes matter, and what all bins share goes to the bias.
        common = self.tables.mean(axis=1)
        below_best = (own := self.tables - common[:, None]).max(axis=2, keepdims=True) - own
        step = max(below_best.max() / 255, 1e-6)
        bias = np.rint(common.sum(axis=0) / step)
        return [TableSum(tables=255 - np.rint(below_best / step), bias=bias - bias.max())]

    def _layered(self, head: Layers) -> list[AnyStage]:
        zero = self.tables.min(axis=1, keepdims=True)
        step = np.maximum(self.tables.max(axis=1, keepdims=True) - zero, 1e-6) / 255
        lookup = Lookup(tables=np.rint((self.tables - zero) / step))
        inputs = Inputs.like(lookup.apply(self.sample), 255)
        return [lookup, *lower_layers(head.reading(step.ravel(), zero.ravel()), inputs, 8)[0]]


@dataclass(frozen=True, kw_only=True, eq=False)
class TableTrainer:
    binning: Binning
    ladders: Ladders
    shape: Shape
    seed: int

    def fit(self, examples: Examples, budget: float, effort: float = 1) -> TrainedTables:
        """Learn the setting too. The budget must allow one varying channel."""
        channels = self._most_telling(
            examples, self.ladders.affordable(self.binning.varying, budget)
        )
        schedule = self._schedule(examples, effort)
        allocator = Allocator(self.ladders, budget, channels, self.shape.channels, schedule.steps)
        return self._fit(examples, channels, allocator.first_levels, schedule, allocator)

    def fit_setting(
        self, examples: Examples, level_indices: Ints, effort: float = 1
    ) -> TrainedTables:
        """Train for a given setting, for a share of the usual steps."""
        on = np.flatnonzero(level_indices != OFF)
        levels = self.ladders.levels_of(level_indices)[on]
        return self._fit(examples, on, levels, self._schedule(examples, effort), level_indices)

    def _schedule(self, examples: Examples, effort: float) -> Schedule:
        usual = HIDDEN if self.shape.hidden else SUMMED
        return usual.shortened(len(examples.rows), MAX_PASSES, MIN_STEPS, effort)

    def _fit(
        self,
        examples: Examples,
        channels: Ints,
        levels: Floats,
        schedule: Schedule,
        setting: Allocator | Ints,
    ) -> TrainedTables:
        binning, hidden, rng = self.binning, self.shape.hidden, np.random.default_rng(self.seed)
        sensor = NoisyTables(
            channels=channels,
            ranges=(binning.low[channels], binning.high[channels], 1 << binning.bits[channels]),
            bin_of_code=binning.bin_of_code[channels],
            levels=levels,
            examples=examples,
            features=FEATURES_PER_CHANNEL if hidden else None,
            rng=rng,
        )
        features = [len(channels) * FEATURES_PER_CHANNEL] if hidden else []
        network = Network([*features, *hidden, examples.classes], rng)
        if isinstance(setting, Allocator):
            descend(sensor, network, examples, schedule, rng, setting.steering(sensor, network))
            setting = setting.level_indices
        else:
            descend(sensor, network, examples, schedule, rng)
        layers, count = network.layers(), len(sensor.channels)
        if hidden:  # the sensor lays its features out feature by feature, and the model by channel
            by_channel = np.arange(count * FEATURES_PER_CHANNEL).reshape(-1, count).T.ravel()
            layers[0] = layers[0][[*by_channel, -1]]
        signals = np.resize(examples.sample(SAMPLE_ROWS, sensor.channels)[0], (SAMPLE_ROWS, count))
        return TrainedTables(
            binning=binning,
            level_indices=setting,
            tables=sensor.tables().astype(np.float64),
            head=Layers.of(layers) if hidden else None,
            sample=sensor.noisy_bins(signals, rng).T.astype(np.int32, order="C"),
        )

    def _most_telling(self, examples: Examples, channels: Ints) -> Ints:
        """Of thousands of channels, start from those whose class means or spreads differ most."""
        if len(channels) <= MAX_STARTING_CHANNELS:
            return channels
        signals, labels = examples.sample(SAMPLE_ROWS, channels)
        members = np.eye(examples.classes, dtype=np.float32)[labels].T
        explained = np.zeros(len(channels))
        for values in (signals, np.abs(signals - signals.mean(axis=0))):
            centred = values - values.mean(axis=0)
            between = (members @ centred) ** 2 / np.maximum(members.sum(axis=1), 1)[:, None]
            explained += between.sum(axis=0) / np.maximum(np.sum(centred**2, axis=0), 1e-30)
        return np.sort(channels[np.argsort(-explained, kind="stable")[:MAX_STARTING_CHANNELS]])
