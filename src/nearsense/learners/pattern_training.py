"""Sensing patterns and the network behind them, trained together."""

from dataclasses import replace
from functools import partial
from math import isqrt

import numpy as np

from nearsense.arrays import Floats
from nearsense.hardware.compressive import CompressiveConfig, MatrixSetting
from nearsense.hardware.sensing import LEARNED, Sensing
from nearsense.learners.layers import Layers
from nearsense.learners.measuring import FloatMeasuring
from nearsense.learners.moments import Moments, variance_ratios
from nearsense.learners.selection import select_forward
from nearsense.learners.signals import Signals
from nearsense.learners.training.batches import BATCH_ROWS, Examples
from nearsense.learners.training.descent import Schedule, descend
from nearsense.learners.training.network import Network
from nearsense.learners.training.patterns import Patterns
from nearsense.learners.training_set import TrainingSet

SAMPLE_ROWS = 4000
MAX_PASSES = 100
MIN_STEPS = 1200
HIDDEN = Schedule(steps=40_000, rate=0.006, decay=0.03, smoothing=0.03)
LINEAR = Schedule(steps=24_000, rate=0.015, decay=0.0, smoothing=0.0)
# Shares of the steps: entries are real at first, are pulled to −1, 0 and +1, and at last are fixed.
HARDENING = (0.5, 0.85)
FIXED_FROM = 0.9
FIRST_SPREAD = 0.3
# Channels are uneven if one varies this many times more than the median one.
UNEVEN_RATIO = 2
IMAGE_SAMPLE_ROWS = 500
MIN_PIXELS = 256
MIN_NEIGHBOUR_CORRELATION = 0.6


def train_patterns(
    training: TrainingSet, setting: MatrixSetting, hidden: tuple[int, ...]
) -> FloatMeasuring:
    """Return a head with these `hidden` layers, and any matrix that is to be learned."""
    signals = Signals.of(training)
    trainer = _PatternTrainer(training, setting, hidden)
    if setting.sensing.kind == LEARNED:
        patterns, head = trainer.learn_matrix()
        matrix = patterns.columns.T.astype(np.float64, order="C") + 0.0  # no negative zeros
        setting = replace(setting, sensing=Sensing(LEARNED, matrix))
    else:
        patterns, head = trainer.train(setting.sensing.matrix, is_learning=False)
    centred = trainer.sample @ setting.sensing.matrix.T
    covariance = np.atleast_2d(np.cov(centred.T, bias=True))
    sensor = CompressiveConfig.for_signals(
        setting, signals.mean, np.diag(covariance), training.seed
    )
    samples = sensor.convert(centred + sensor.centre, np.random.default_rng(training.seed))
    head = head.reading(1 / patterns.deviations, np.zeros(len(covariance)))
    return FloatMeasuring(
        title="mlp" if hidden else "softmax",
        signals=signals,
        config=sensor,
        head=head.reading(1, -sensor.centre),
        covariance=covariance + np.diag(sensor.error_variances),
        samples=samples if hidden else None,
    )


def with_learned_matrix(training: TrainingSet, setting: MatrixSetting) -> MatrixSetting:
    """Return the setting with its matrix, which a softmax head learns if it is open."""
    if setting.sensing.kind != LEARNED:
        return setting
    return train_patterns(training, setting, hidden=()).sensor.setting


class _PatternTrainer:
    def __init__(
        self, training: TrainingSet, setting: MatrixSetting, hidden: tuple[int, ...]
    ) -> None:
        self.setting = setting
        self.hidden = hidden
        self.signals = Signals.of(training)
        self.rng = np.random.default_rng(training.seed)
        full = HIDDEN if hidden else LINEAR
        self.schedule = full.shortened(training.n_examples, MAX_PASSES, MIN_STEPS, training.effort)
        # Entries have as far to go in a short schedule as in a long one.
        self.pace = (full.steps / self.schedule.steps) ** 0.5
        self.examples = Examples.of(training, self.signals.mean)
        self.sample, self.labels = self.examples.sample(SAMPLE_ROWS)
        if hidden:  # a linear head is too weak to gain from moved images
            images = self.examples.sample(IMAGE_SAMPLE_ROWS)[0]
            width = smooth_image_width(images, training.image_width)
            self.examples = replace(self.examples, image_width=width)

    def train(self, matrix: Floats, is_learning: bool) -> tuple[Patterns, Layers]:
        impairments = self.setting.impairments
        patterns = Patterns(
            matrix, self.signals.mean, self.sample, impairments, self.pace, self.rng
        )
        network = Network([len(matrix), *self.hidden, self.examples.classes], self.rng)
        start, end = HARDENING

        def harden(step: int) -> None:
            done = step / self.schedule.steps
            patterns.is_learning = is_learning and done < FIXED_FROM
            patterns.hardness = min(max((done - start) / (end - start), 0.0), 1.0)

        descend(patterns, network, self.examples, self.schedule, self.rng, harden)
        return patterns, Layers.of(network.layers())

    def learn_matrix(self) -> tuple[Patterns, Layers]:
        # A sensor adds channels up as they are, so a large one would drown the others.
        deviations = np.sqrt(self.signals.variances)
        median = np.median(deviations[deviations > 0]) if deviations.any() else 1
        spreads = FIRST_SPREAD * median / np.maximum(deviations, median)
        first_matrix = spreads * self.rng.standard_normal(self.setting.sensing.matrix.shape)
        learned = self.train(first_matrix, is_learning=True)
        if deviations.max() <= UNEVEN_RATIO * median or len(deviations) >= MIN_PIXELS:
            return learned
        # Whole entries cannot weigh such channels, and taking them one by one may do better.
        singles = self.train(self._single_channels(), is_learning=False)
        return max(learned, singles, key=self._rows_right)

    def _single_channels(self) -> Floats:
        """Return a matrix that takes the channels which part the classes best, one a row."""
        count, n_channels = self.setting.sensing.matrix.shape
        moments = Moments.of(self.sample, self.labels, self.examples.classes)
        varying = np.flatnonzero(np.diag(moments.total) > 0).tolist() or [0]
        best, _ = select_forward(partial(variance_ratios, moments), varying, count)
        return np.eye(n_channels)[np.resize(best, count)]

    def _rows_right(self, trained: tuple[Patterns, Layers]) -> int:
        patterns, head = trained
        batches = np.array_split(self.sample, -(-len(self.sample) // BATCH_ROWS))
        read = np.vstack([patterns.read(batch.copy(), self.rng) for batch in batches])
        return int(np.sum(head.scores(read).argmax(axis=1) == self.labels))


def smooth_image_width(sample: Floats, known_width: int | None) -> int:
    """The width of grey images so smooth that a pixel's move is a small change; otherwise 0.

    A known width of 0 says that they are none. Without one, rows are tried as squares.
    """
    pixels = sample.shape[1]
    width = isqrt(pixels) if known_width is None else known_width
    if (
        not width
        or pixels < MIN_PIXELS
        or pixels % width
        or (not known_width and width**2 != pixels)
    ):
        return 0
    images = (sample - sample.mean(axis=0)).reshape(len(sample), -1, width)
    across, down = images[:, :, 1:] * images[:, :, :-1], images[:, 1:] * images[:, :-1]
    if not across.size or not down.size:
        return 0
    is_smooth = min(across.mean(), down.mean()) > MIN_NEIGHBOUR_CORRELATION * np.mean(images**2)
    return width if is_smooth else 0
