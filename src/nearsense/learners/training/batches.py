"""Batches of training rows, augmented to resemble new subjects and new frames."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import float_kernel, kernel
from nearsense.learners.training_set import TrainingSet

BATCH_ROWS = 128
CELLS_FOR_OFFSETS = 5_000_000
# The random offset added to each row, as a share of how much real groups differ.
GROUP_SHIFT = 0.6
# How far an image is moved, and how much farther its edges are by stretching and shearing it.
MAX_MOVE_PIXELS = (0.7, 1.1, 1.1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Examples:
    """Some `rows` of `X`, which is shared and never copied whole.

    Attributes
    ----------
    fill : ndarray
        The value for each channel's missing readings. It is subtracted from batches and samples.
    offsets : ndarray
        For each group in each class, how far its mean lies from the class's.
    image_width : int
        If not 0, the rows are images that may be warped by about a pixel.
    """

    X: Floats
    class_index: Ints
    classes: int
    rows: Ints
    n_examples: int
    fill: Floats
    balanced: bool
    offsets: Floats
    image_width: int = 0

    @classmethod
    def of(cls, training: TrainingSet, fill: Floats) -> Self:
        """Return the training set's examples, which all fits with this `fill` share."""
        return training.cache.get(("examples", fill.tobytes()), lambda: cls._of(training, fill))

    @classmethod
    def _of(cls, training: TrainingSet, fill: Floats) -> Self:
        X = training.whole.cache.get("by rows", lambda: np.ascontiguousarray(training.X))
        rows = training.rows
        offsets: Floats = np.zeros((0, X.shape[1]), np.float32)
        if training.group_index is not None:
            stride = len(rows) * X.shape[1] // CELLS_FOR_OFFSETS + 1
            sampled = rows[::stride]
            sample = X[sampled]
            filled = np.where(np.isnan(sample), fill, sample)
            labels = training.class_index[sampled]
            offsets = _group_offsets(filled, labels, training.group_index[sampled])
        return cls(
            X=X,
            class_index=training.class_index,
            classes=training.n_classes,
            rows=rows,
            n_examples=training.n_examples,
            fill=fill.astype(np.float64),
            balanced=training.balanced,
            offsets=offsets,
        )

    def sample(self, count: int, channels: Ints | None = None) -> tuple[Floats, Ints]:
        """Return at most `count` evenly spaced rows, not augmented, and their labels."""
        rows = self.rows[np.linspace(0, len(self.rows) - 1, min(count, len(self.rows)), dtype=int)]
        channels = np.arange(len(self.fill)) if channels is None else channels
        return _gather(self.X, rows, channels, self.fill), self.class_index[rows]

    def order(self, steps: int, rng: np.random.Generator) -> Iterator[Ints]:
        """Return each step's rows. Balanced classes are drawn equally often."""
        count = steps * BATCH_ROWS
        rows = self.rows
        if self.balanced:
            weights = 1 / np.bincount(self.class_index[rows])[self.class_index[rows]]
            drawn = rng.choice(rows, count, p=weights / weights.sum())
        else:
            epochs = math.ceil(count / len(rows))
            drawn = rng.permuted(np.tile(rows, (epochs, 1)), axis=1).ravel()
        return iter(drawn[:count].reshape(steps, BATCH_ROWS))

    def batch(self, rows: Ints, channels: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Return the augmented signals of these rows, and their labels."""
        labels = self.class_index[rows]
        signals = _gather(self.X, rows, channels, self.fill)
        if len(self.offsets):
            _shift_groups(signals, channels, self.offsets, rng.random((len(rows), 4)), GROUP_SHIFT)
        if self.image_width:
            moves = rng.uniform(-1, 1, (len(rows), 2, 3)) * MAX_MOVE_PIXELS
            _move_images(signals, self.fill, self.image_width, moves)
        return signals, labels


def _group_offsets(X: Floats, labels: Ints, groups: Ints) -> Floats:
    """Return the mean of each group in each class, minus the average of those in that class."""
    cells = (labels.astype(np.int64) << 32) | groups
    order = np.argsort(cells, kind="stable")
    cells, starts, sizes = np.unique(cells[order], return_index=True, return_counts=True)
    means = np.add.reduceat(X[order], starts, dtype=np.float64) / sizes[:, None]
    class_starts = np.flatnonzero(np.diff(cells >> 32)) + 1
    for class_means in np.split(means, class_starts):
        class_means -= class_means.mean(axis=0)
    # The mean of a few rows is mostly sampling noise, so shrink it.
    return (means * np.sqrt((sizes - 1) / (sizes + 1))[:, None]).astype(np.float32)


@kernel
def _gather(X: Floats, rows: Ints, channels: Ints, fill: Floats) -> Floats:
    """Return `X − fill` at these rows and channels, with 0 for NaN."""
    signals = np.empty((len(rows), len(channels)), np.float32)
    for index in range(len(rows)):
        source = X[rows[index]]
        signal = signals[index]
        if len(channels) == len(fill):
            for channel in range(len(fill)):
                value = np.float32(source[channel] - fill[channel])
                signal[channel] = value if value == value else 0
            continue
        for position in range(len(channels)):
            column = np.uint64(channels[position])
            value = np.float32(source[column] - fill[column])
            signal[position] = value if value == value else 0
    return signals


@kernel
def _shift_groups(
    signals: Floats, channels: Ints, offsets: Floats, draws: Floats, size: float
) -> None:
    """Add to each row a random mix of two groups' offsets, which simulates a new subject."""
    for row in range(len(signals)):
        first = offsets[int(draws[row, 0] * len(offsets))]
        second = offsets[int(draws[row, 1] * len(offsets))]
        # With √6, the variances of the two uniform weights add up to size².
        first_weight = np.float32((draws[row, 2] - 0.5) * 6**0.5 * size)
        second_weight = np.float32((draws[row, 3] - 0.5) * 6**0.5 * size)
        for position in range(len(channels)):
            channel = np.uint64(channels[position])
            signals[row, position] += (
                first_weight * first[channel] + second_weight * second[channel]
            )


@float_kernel
def _move_images(images: Floats, mean: Floats, width: int, moves: Floats) -> None:
    """Blend each pixel with a neighbour across, then down. Edges are not extrapolated.

    `moves[row, axis]` gives the move at the centre, and its change to the right and bottom edges.
    """
    size = images.shape[1]
    mean_image = mean.astype(np.float32)
    zero = np.float32(0)
    across = (np.arange(size) % width * 2 / (width - 1) - 1).astype(np.float32)
    down = (np.arange(size) // width * 2 / (size // width - 1) - 1).astype(np.float32)
    has_next = np.ones((2, size), np.float32)
    has_next[0, width - 1 :: width] = 0
    has_next[1, size - width :] = 0
    old = np.zeros(size + width, np.float32)
    differences = np.zeros(size + width, np.float32)
    forward = differences[width:]
    for row in range(len(images)):
        image = images[row]
        for axis in range(2):
            step = width if axis else 1
            is_inside = has_next[axis]
            next_pixels = old[step:]
            backward = differences[width - step :]
            centre, per_across, per_down = moves[row, axis].astype(np.float32)
            for pixel in range(size):
                old[pixel] = image[pixel] + mean_image[pixel]
            for pixel in range(size):
                forward[pixel] = is_inside[pixel] * (next_pixels[pixel] - old[pixel])
            for pixel in range(size):
                move = centre + per_across * across[pixel] + per_down * down[pixel]
                image[pixel] += max(move, zero) * forward[pixel] + min(move, zero) * backward[pixel]
