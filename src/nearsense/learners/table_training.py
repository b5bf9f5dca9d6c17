"""Look-up tables and hidden layers, trained together with each channel's noise level."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.errors import InputError
from nearsense.hardware.ladder import ChannelLevels, PowerBudget
from nearsense.learners.binning import Binning
from nearsense.learners.classifier import ChannelClassifier, LearnedLevels
from nearsense.learners.layers import Inputs, Layers, lower_layers
from nearsense.learners.selection import most_informative
from nearsense.learners.sizing import FEATURES_PER_CHANNEL, NetworkShape, tables_shape
from nearsense.learners.training.allocation import Allocator
from nearsense.learners.training.batches import Examples
from nearsense.learners.training.descent import Schedule, descend
from nearsense.learners.training.network import Network
from nearsense.learners.training.tables import NoisyTables, summed_rows
from nearsense.learners.training_set import TrainingSet
from nearsense.model.lookup import Lookup
from nearsense.model.model import AnyStage
from nearsense.model.tables import TableSum

if TYPE_CHECKING:
    from nearsense.learners.base import Learner

MAX_BITS = 6
MAX_STARTING_CHANNELS = 768
SAMPLE_ROWS = 1500
MAX_PASSES = 150
MIN_STEPS = 600
HIDDEN = Schedule(steps=4000, rate=0.006, decay=0.08, smoothing=0.1, dropout=0.1)
SUMMED = Schedule(steps=1200, rate=0.03, decay=0.05, smoothing=0.0)


class OverBudgetError(InputError):
    """No channel that varies can be on within a budget."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainedTables:
    """`tables[i, bin]` feeds the `head` or, without one, holds class scores.

    `sample` holds the bins, of shape (inputs, rows), of some noisy training rows.
    """

    tables: Floats
    head: Layers | None
    sample: Ints

    def scores(self, bins: Ints) -> Floats:
        if self.head is None:
            return summed_rows(self.tables, np.zeros(self.tables.shape[2]), bins)
        inputs, size, width = self.tables.shape
        features = self.tables.reshape(-1, width).take(bins.T + size * np.arange(inputs), axis=0)
        return self.head.scores(features.reshape(len(features), -1))

    def stages(self) -> list[AnyStage]:
        return self._summed() if self.head is None else self._layered(self.head)

    def _summed(self) -> list[AnyStage]:
        # Only differences between classes matter, and what all bins share goes to the bias.
        common = self.tables.mean(axis=1)
        centred = self.tables - common[:, None]
        below_best = centred.max(axis=2, keepdims=True) - centred
        step = max(below_best.max() / 255, 1e-6)
        bias = np.rint(common.sum(axis=0) / step)
        return [TableSum(tables=255 - np.rint(below_best / step), bias=bias - bias.max())]

    def _layered(self, head: Layers) -> list[AnyStage]:
        zero = self.tables.min(axis=1, keepdims=True)
        step = np.maximum(self.tables.max(axis=1, keepdims=True) - zero, 1e-6) / 255
        lookup = Lookup(tables=np.rint((self.tables - zero) / step))
        inputs = Inputs.like(lookup.apply(self.sample), 255)
        return [lookup, *lower_layers(head.reading(step.ravel(), zero.ravel()), inputs, 8)[0]]


def max_channels_on(binning: Binning, setting: ChannelLevels | PowerBudget) -> int:
    """Return how many channels the setting may have on, which is at least one."""
    if isinstance(setting, ChannelLevels):
        return len(setting.on)
    if not len(binning.varying):
        raise OverBudgetError("Every channel is constant. Check the data.")
    count = setting.ladders.max_channels(binning.varying, setting.max_power)
    if not count:
        raise OverBudgetError(
            f"No channel that varies fits a budget of {setting.max_power:g}. Raise it."
        )
    return min(count, setting.max_channels or count)


def train_tables(
    training: TrainingSet,
    setting: ChannelLevels | PowerBudget,
    learner: Learner,
    shape: NetworkShape | None = None,
) -> ChannelClassifier:
    """Return a network of this shape, by default summed tables. It learns any open levels."""
    ladders = setting.ladders
    binning = Binning.of(training, ladders, MAX_BITS)
    shape = shape or tables_shape(
        max_channels_on(binning, setting), binning.bin_count, training.n_classes, learner.memory
    )
    examples = Examples.of(training, binning.fill)
    full = HIDDEN if shape.hidden else SUMMED
    schedule = full.shortened(training.n_examples, MAX_PASSES, MIN_STEPS, training.effort)
    allocator = None
    if isinstance(setting, PowerBudget):
        channels = _starting_channels(
            examples, ladders.affordable(binning.varying, setting.max_power)
        )
        allocator = Allocator(
            ladders, setting.max_power, channels, shape.n_channels, schedule.steps
        )
        levels = allocator.first_levels
    else:
        channels = setting.on
        levels = setting.levels
    rng = np.random.default_rng(training.seed)
    tables = NoisyTables(
        channels=channels,
        ranges=(binning.low[channels], binning.high[channels], 1 << binning.bits[channels]),
        bin_of_code=binning.bin_of_code[channels],
        levels=levels,
        examples=examples,
        features=FEATURES_PER_CHANNEL if shape.hidden else None,
        rng=rng,
    )
    inputs = [len(channels) * FEATURES_PER_CHANNEL] if shape.hidden else []
    network = Network([*inputs, *shape.hidden, training.n_classes], rng)
    learned = None
    if allocator is None:
        descend(tables, network, examples, schedule, rng)
    else:
        descend(tables, network, examples, schedule, rng, allocator.steering(tables, network))
        setting = ChannelLevels(ladders, allocator.level_indices)
        learned = LearnedLevels(setting, learner, len(setting.on) / len(binning.varying))
    assert isinstance(setting, ChannelLevels)
    return ChannelClassifier(
        title=learner.title,
        learned_levels=learned,
        binning=binning,
        setting=setting,
        head=_trained(tables, network, examples, rng),
    )


def _starting_channels(examples: Examples, channels: Ints) -> Ints:
    if len(channels) <= MAX_STARTING_CHANNELS:
        return channels
    signals, labels = examples.sample(SAMPLE_ROWS, channels)
    return channels[most_informative(signals, labels, MAX_STARTING_CHANNELS)]


def _trained(
    tables: NoisyTables, network: Network, examples: Examples, rng: np.random.Generator
) -> TrainedTables:
    count = len(tables.channels)
    head = None
    if not tables.is_summed:
        # Training lays features out feature by feature, and the model channel by channel.
        by_channel = np.arange(count * FEATURES_PER_CHANNEL).reshape(-1, count).T.ravel()
        layers = network.layers()
        layers[0] = layers[0][[*by_channel, -1]]
        head = Layers.of(layers)
    signals = np.resize(examples.sample(SAMPLE_ROWS, tables.channels)[0], (SAMPLE_ROWS, count))
    return TrainedTables(
        tables=tables.tables().astype(np.float64),
        head=head,
        sample=tables.noisy_bins(signals, rng).T.astype(np.int32, order="C"),
    )
