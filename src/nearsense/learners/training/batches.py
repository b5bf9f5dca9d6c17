"""Batches of training rows, varied as new subjects and new frames would vary them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.kernels import float_kernel, kernel
from nearsense.learners.training_set import TrainingSet

BATCH_ROWS = 128
CELLS_FOR_OFFSETS = 5_000_000
# A made-up subject differs by this much of what real ones do, on top of its own.
GROUP_SHIFT = 0.6
# How far an image is moved, and how much farther its edges are by stretching and shearing it.
MAX_MOVE_PIXELS = (0.7, 1.1, 1.1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Examples:
    """Some `rows` of `X`, which is shared and never copied whole.

    Attributes
    ----------
    fill : ndarray
        What stands in for each channel's missing readings. Batches and samples have it taken off.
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
            some = rows[:: len(rows) * X.shape[1] // CELLS_FOR_OFFSETS + 1]
            part = X[some]
            filled = np.where(np.isnan(part), fill, part)
            offsets = _group_offsets(filled, training.class_index[some], training.group_index[some])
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
        """At most `count` evenly spread rows, not varied, and their labels."""
        rows = self.rows[np.linspace(0, len(self.rows) - 1, min(count, len(self.rows)), dtype=int)]
        channels = np.arange(len(self.fill)) if channels is None else channels
        return _gather(self.X, rows, channels, self.fill), self.class_index[rows]

    def order(self, steps: int, rng: np.random.Generator) -> Iterator[Ints]:
        """Each step's rows. Balanced classes are drawn equally often."""
        count, rows = steps * BATCH_ROWS, self.rows
        if self.balanced:
            weights = 1 / np.bincount(self.class_index[rows])[self.class_index[rows]]
            drawn = rng.choice(rows, count, p=weights / weights.sum())
        else:
            drawn = rng.permuted(np.tile(rows, (-(-count // len(rows)), 1)), axis=1).ravel()
        return iter(drawn[:count].reshape(steps, BATCH_ROWS))

    def batch(self, rows: Ints, channels: Ints, rng: np.random.Generator) -> tuple[Floats, Ints]:
        labels = self.class_index[rows]
        signals = _gather(self.X, rows, channels, self.fill)
        if len(self.offsets):
            _shift_groups(signals, channels, self.offsets, rng.random((len(rows), 4)), GROUP_SHIFT)
        if self.image_width:
            moves = rng.uniform(-1, 1, (len(rows), 2, 3)) * MAX_MOVE_PIXELS
            _move_images(signals, self.fill, self.image_width, moves)
        return signals, labels


def _group_offsets(X: Floats, labels: Ints, groups: Ints) -> Floats:
    cells = labels.astype(np.int64) << 32 | groups
    order = np.argsort(cells, kind="stable")
    cells, starts, sizes = np.unique(cells[order], return_index=True, return_counts=True)
    means = np.add.reduceat(X[order], starts, dtype=np.float64) / sizes[:, None]
    for part in np.split(means, np.flatnonzero(np.diff(cells >> 32)) + 1):
        part -= part.mean(axis=0)
    # A group with a few rows in a class, such as one row, shows their spread and not its own.
    return (means * np.sqrt((sizes - 1) / (sizes + 1))[:, None]).astype(np.float32)


@kernel
def _gather(X: Floats, rows: Ints, channels: Ints, fill: Floats) -> Floats:
    signals = np.empty((len(rows), len(channels)), np.float32)
    for index in range(len(rows)):
        source, signal = X[rows[index]], signals[index]
        if len(channels) == len(fill):
            for channel in range(len(fill)):
                value = np.float32(source[channel] - fill[channel])
                signal[channel] = value if value == value else 0
            continue
        for place in range(len(channels)):
            column = np.uint64(channels[place])
            value = np.float32(source[column] - fill[column])
            signal[place] = value if value == value else 0
    return signals


@kernel
def _shift_groups(
    signals: Floats, channels: Ints, offsets: Floats, draws: Floats, size: float
) -> None:
    """Make up a subject for each row, from the ways in which real ones differ."""
    for row in range(len(signals)):
        one = offsets[int(draws[row, 0] * len(offsets))]
        two = offsets[int(draws[row, 1] * len(offsets))]
        of_one = np.float32((draws[row, 2] - 0.5) * 6**0.5 * size)
        of_two = np.float32((draws[row, 3] - 0.5) * 6**0.5 * size)
        for place in range(len(channels)):
            channel = np.uint64(channels[place])
            signals[row, place] += of_one * one[channel] + of_two * two[channel]


@float_kernel
def _move_images(images: Floats, mean: Floats, width: int, moves: Floats) -> None:
    """Blend each pixel with a neighbour across, then down. An edge has none, and stays.

    `moves[row, axis]` gives the move at the centre, and its change to the right and bottom edges.
    """
    size, level, zero = images.shape[1], mean.astype(np.float32), np.float32(0)
    across = (np.arange(size) % width * 2 / (width - 1) - 1).astype(np.float32)
    down = (np.arange(size) // width * 2 / (size // width - 1) - 1).astype(np.float32)
    has_next = np.ones((2, size), np.float32)
    has_next[0, width - 1 :: width] = 0
    has_next[1, size - width :] = 0
    old, rises = np.zeros(size + width, np.float32), np.zeros(size + width, np.float32)
    ahead = rises[width:]
    for row in range(len(images)):
        image = images[row]
        for axis in range(2):
            step, is_inside = width if axis else 1, has_next[axis]
            later, behind = old[step:], rises[width - step :]
            centre, per_across, per_down = moves[row, axis].astype(np.float32)
            for pixel in range(size):
                old[pixel] = image[pixel] + level[pixel]
            for pixel in range(size):
                ahead[pixel] = is_inside[pixel] * (later[pixel] - old[pixel])
            for pixel in range(size):
                move = centre + per_across * across[pixel] + per_down * down[pixel]
                image[pixel] += max(move, zero) * ahead[pixel] + min(move, zero) * behind[pixel]
