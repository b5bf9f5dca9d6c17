"""Sensing patterns and the network behind them, trained together."""

from dataclasses import replace
from math import isqrt

import numpy as np

from nearsense.arrays import Floats
from nearsense.hardware.compressive import Impairments
from nearsense.hardware.sensing import LEARNED, Sensing
from nearsense.learners.layers import Layers
from nearsense.learners.lda import Moments, most_telling
from nearsense.learners.signals import Signals
from nearsense.learners.training.batches import BATCH_ROWS, Examples
from nearsense.learners.training.descent import Schedule, descend
from nearsense.learners.training.network import Network
from nearsense.learners.training.patterns import Patterns

SAMPLE_ROWS = 4000
MAX_PASSES = 100
MIN_STEPS = 1200
HIDDEN = Schedule(steps=40_000, rate=0.006, decay=0.03, smoothing=0.03)
LINEAR = Schedule(steps=24_000, rate=0.015, decay=0.0, smoothing=0.0)
# Shares of the steps: entries are real at first, are pulled to −1, 0 and +1, and at last are fixed.
HARDENING = (0.5, 0.85)
FIXED_FROM = 0.9
FIRST_SPREAD = 0.3
UNEVEN = 2
MIN_PIXELS = 256
MIN_NEIGHBOUR_CORRELATION = 0.6


def train_sensing(
    examples: Examples,
    signals: Signals,
    sensing: Sensing,
    impairments: Impairments,
    hidden: tuple[int, ...],
    seed: int,
    effort: float,
) -> tuple[Sensing, Layers]:
    """The matrix, learned if its kind says so, and a head for its centred measurements."""
    rng, usual = np.random.default_rng(seed), HIDDEN if hidden else LINEAR
    schedule = usual.shortened(len(examples.rows), MAX_PASSES, MIN_STEPS, effort)
    sample, labels = examples.sample(SAMPLE_ROWS)
    # Entries have as far to go in a short schedule as in a long one.
    pace = (usual.steps / schedule.steps) ** 0.5
    # A linear head is too weak to gain from moved images.
    varied = examples if hidden else replace(examples, image_width=0)

    def train(matrix: Floats, is_learning: bool) -> tuple[Patterns, Layers]:
        sensor = Patterns(matrix, signals.mean, sample, impairments, pace, rng)
        network = Network([len(matrix), *hidden, examples.classes], rng)

        def harden(step: int) -> None:
            done, (start, end) = step / schedule.steps, HARDENING
            sensor.is_learning = is_learning and done < FIXED_FROM
            sensor.hardness = min(max((done - start) / (end - start), 0.0), 1.0)

        descend(sensor, network, varied, schedule, rng, harden)
        return sensor, Layers.of(network.layers())

    def rows_right(trained: tuple[Patterns, Layers]) -> int:
        batches = np.array_split(sample, -(-len(sample) // BATCH_ROWS))
        read = np.vstack([trained[0].read(batch.copy(), rng) for batch in batches])
        return int(np.sum(trained[1].scores(read).argmax(axis=1) == labels))

    count, channels = sensing.matrix.shape
    if sensing.kind != LEARNED:
        sensor, head = train(sensing.matrix, False)
    else:
        # A sensor adds channels up as they are, so a large one would drown the others.
        deviations = np.sqrt(signals.variances)
        usual_size = np.median(deviations[deviations > 0]) if deviations.any() else 1
        spreads = FIRST_SPREAD * usual_size / np.maximum(deviations, usual_size)
        sensor, head = train(spreads * rng.standard_normal((count, channels)), True)
        # Whole entries cannot weigh such channels, and taking them one by one may do better.
        if deviations.max() > UNEVEN * usual_size and channels < MIN_PIXELS:
            best = most_telling(Moments.of(sample, labels, examples.classes), count)
            singles = train(np.eye(channels)[np.resize(best, count)], False)
            sensor, head = max((sensor, head), singles, key=rows_right)
        sensing = Sensing(LEARNED, sensor.columns.T.astype(np.float64, order="C") + 0.0)
    return sensing, head.reading(1 / sensor.deviations, np.zeros(count))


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
