"""Training rows with their validation folds, as the tables that learners fit."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.framing import Framing, Windowing
from nearsense.data.glitches import without_glitches
from nearsense.data.limits import check_bytes
from nearsense.data.windows import Windows, label_windows, place_windows
from nearsense.errors import InputError, listed
from nearsense.evaluation.candidate import WindowSensor
from nearsense.evaluation.folds import Folds, assign_folds
from nearsense.hardware.noise import Purpose, Seed
from nearsense.hardware.sampling import Sampling, WindowSignals
from nearsense.io.images import Shape
from nearsense.kernels import MAX_BLOCK_CELLS, rows_per_block
from nearsense.learners.training_set import Cache, TrainingSet
from nearsense.threads import map_blocks

# One to train on and one to validate on.
MIN_CLASS_ROWS = 2
# Few windows are read several times, each time shifted and by another chip, up to these limits.
MIN_TRAINING_WINDOWS = 5000
MAX_COPIES = 40
MAX_COPIED_VALUES = 20_000_000
# With augmentation there are about this many rows, of which each read gives at most so many.
AUGMENTED_ROWS = 6000
MAX_WARPED_COPIES = 3
THRESHOLD_WINDOWS = 128
# Features need only this share of the training steps that noisy channels do.
FEATURE_EFFORT = 0.4


@dataclass(frozen=True, eq=False)
class Table:
    """A training set, each of whose rows was read from `first_rows` to `last_rows` of a dataset.

    Its last `n_warped` rows are warped copies of the others.
    """

    training: TrainingSet
    first_rows: Ints
    last_rows: Ints
    n_warped: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingData:
    """A dataset that holds no test row. Tables are made once, for all candidates and folds."""

    dataset: Dataset
    folds: Folds
    balanced: bool = False
    seed: int = 0
    cache: Cache = field(default_factory=Cache)

    @classmethod
    def of(cls, dataset: Dataset, balanced: bool, seed: int) -> Self:
        folds = assign_folds(dataset, seed, MIN_CLASS_ROWS, splits_single_groups=True)
        if not folds.is_scored_class.any():
            raise InputError(f"{dataset.source}: no class has two rows to validate on. Add rows.")
        # Test rows keep their glitches, as the device will meet them.
        if (X := without_glitches(dataset.X, dataset.class_index)) is not dataset.X:
            dataset = replace(dataset, X=X)
        return cls(dataset=dataset, folds=folds, balanced=balanced, seed=seed)

    def with_windowing(self, windowing: Windowing) -> Self:
        """Return the same rows and folds with other windows, at the same rate."""
        return replace(self, dataset=replace(self.dataset, windowing=windowing), cache=Cache())

    def training_set(
        self, fold: int | None = None, sensor: WindowSensor | None = None
    ) -> TrainingSet:
        """Return all rows, or those outside a fold: as recorded, or as a sensor's features."""
        table = self.cache.get(("table", sensor), lambda: self._table(sensor))
        if fold is None:
            return table.training

        def subset() -> TrainingSet:
            rows = np.flatnonzero(self.folds.is_outside(fold, table.first_rows, table.last_rows))
            if not len(rows):
                raise too_short_error(self.dataset)
            return table.training.subset(rows)

        return self.cache.get(("fold", sensor, fold), subset)

    def forget(self, sensor: WindowSensor | None) -> None:
        """Free a sensor's tables of features, which can be large, once its models are fitted."""
        if sensor is not None:
            self.cache.discard(("table", sensor))
            for fold in range(self.folds.count):
                self.cache.discard(("fold", sensor, fold))

    def count_windows(self) -> int:
        """Return how many windows there are to train on, not counting copies."""
        count = len(training_grid(self.dataset, self._framing_as_recorded()))
        if not count:
            raise too_short_error(self.dataset)
        return count

    def feature_table(self, sensor: WindowSensor, count: int, purpose: Purpose) -> Table:
        """Return the features of `count` evenly spread windows, after the simulated sensor.

        With augmentation, fewer windows are read, and warped copies make up at least the rest.
        """
        seed = (self.seed, purpose)
        n_warped_copies = 0
        if sensor.is_augmented:
            n_read = min(max(count // (1 + MAX_WARPED_COPIES), self.count_windows()), count)
            n_warped_copies = min(max(count // n_read - 1, 1), MAX_WARPED_COPIES)
            count = n_read
        signals = self._varied_windows(sensor.config.sampling, count, seed)

        def extract(block: slice) -> Floats:
            readings = _readings(sensor, signals, block, seed)
            if not n_warped_copies:
                return sensor.features.extract(readings)[None]
            rng = np.random.default_rng((*seed, block.start))
            return sensor.features.extract_warped(readings, n_warped_copies, rng)

        X = np.concatenate(map_blocks(extract, count, rows_per_block(signals.width)), axis=1)
        windows = signals.windows[np.tile(np.arange(count), len(X))]
        table = self._table_of_windows(X.reshape(len(windows), -1), windows, FEATURE_EFFORT)
        return replace(table, n_warped=count * n_warped_copies)

    def with_kernels(self, sensor: WindowSensor, n_kernels: int) -> WindowSensor:
        """Return the sensor with random kernels among its features, if their family has any."""
        if not sensor.features.catalogue.kernel_groups:
            return sensor
        seed = (self.seed, Purpose.SEARCH)
        sampling = sensor.config.sampling
        count = min(THRESHOLD_WINDOWS, MAX_BLOCK_CELLS // sensor.features.framing.samples + 1)
        readings = _readings(
            sensor, self._varied_windows(sampling, count, seed), slice(0, count), seed
        )
        features = sensor.features.with_kernels(n_kernels, readings, np.random.default_rng(seed))
        return replace(sensor, features=features)

    def _table(self, sensor: WindowSensor | None) -> Table:
        dataset = self.dataset
        if dataset.windowing is None:
            rows = np.arange(len(dataset))
            return Table(self._training_set(dataset.X, dataset.class_index, rows), rows, rows)
        n_windows = self.count_windows()
        width = dataset.windowing.samples * len(dataset.channels)
        with_copies = min(MIN_TRAINING_WINDOWS, MAX_COPIES * n_windows, MAX_COPIED_VALUES // width)
        count = max(n_windows, with_copies)
        if sensor is not None:
            count = max(count, AUGMENTED_ROWS) if sensor.is_augmented else count
            return self.feature_table(sensor, count, Purpose.TRAINING)
        check_bytes(f"{dataset.source}, cut into windows", count * width * dataset.X.itemsize)
        sampling = Sampling(framing=self._framing_as_recorded())
        signals = self._varied_windows(sampling, count, (self.seed, Purpose.TRAINING))
        X = np.empty((count, width), dataset.X.dtype)
        map_blocks(
            lambda block: np.copyto(X[block], signals.read(block).T), count, rows_per_block(width)
        )
        return self._table_of_windows(X, signals.windows, 1.0)

    def _varied_windows(self, sampling: Sampling, count: int, seed: Seed) -> WindowSignals:
        """Return windows at any phase, as a device meets them, each read by a chip of its own."""
        framing = sampling.framing
        assert framing is not None
        recordings = self.dataset.recordings
        grid = training_grid(self.dataset, framing)
        if not len(grid):
            raise too_short_error(self.dataset)
        windows = grid[np.arange(count) * len(grid) // count]
        reach = grid.period_s * recordings.rate_hz / 2
        lengths = windows.stop - windows.start
        earliest = np.maximum(windows.start - reach, recordings.starts[windows.recording])
        latest = np.minimum(windows.start + reach, recordings.stops[windows.recording] - lengths)
        start = np.rint(earliest + np.random.default_rng(seed).random(count) * (latest - earliest))
        windows = replace(windows, stream=np.arange(count), start=start, stop=start + lengths)
        chips = None
        if sampling.spread:
            chips = sampling.spread.draw(count, seed)
            windows = replace(windows, step=windows.step / (1 + chips.clock_errors))
        channels = sampling.channel_index(len(self.dataset.channels))
        return WindowSignals(recordings, windows, framing, channels, chips)

    def _table_of_windows(self, X: Floats, windows: Windows, effort: float) -> Table:
        windowing = self.dataset.windowing
        assert windowing is not None
        labels = label_windows(self.dataset.recordings, windows, windowing.background)
        first_rows = windows.start.astype(np.int64)
        last_rows = np.ceil(windows.stop).astype(np.int64) - 1
        training = replace(
            self._training_set(X, labels, first_rows),
            image_width=0,
            n_copies=max(len(X) / self.count_windows(), 1),
            effort=effort,
        )
        return Table(training, first_rows, last_rows)

    def _training_set(self, X: Floats, class_index: Ints, rows: Ints) -> TrainingSet:
        dataset = self.dataset
        shape = Shape.named_by(dataset.channels)
        image_width = None
        if shape is not None:
            image_width = 0 if shape.is_colour else shape.width
        return TrainingSet(
            X=X,
            class_index=class_index,
            n_classes=len(dataset.classes),
            group_index=None if dataset.group_index is None else dataset.group_index[rows],
            balanced=self.balanced,
            seed=self.seed,
            image_width=image_width,
        )

    def _framing_as_recorded(self) -> Framing:
        assert self.dataset.windowing is not None
        return Framing.as_recorded(self.dataset.windowing, len(self.dataset.channels))


def _readings(sensor: WindowSensor, signals: WindowSignals, block: slice, seed: Seed) -> Floats:
    noise = signals.noise(block, sensor.config.noise_sources, 1, seed)
    return sensor.config.simulate(signals.read(block), noise)


def training_grid(dataset: Dataset, framing: Framing) -> Windows:
    """Return windows that leave nothing out, though the device may sleep between its own."""
    period_s = min(framing.hop_s, framing.window_s)
    return place_windows(dataset.recordings, framing, period_s=period_s)


def windows_per_class(dataset: Dataset, windowing: Windowing) -> Ints:
    grid = training_grid(dataset, Framing.as_recorded(windowing, len(dataset.channels)))
    if not len(grid):
        return np.zeros(len(dataset.classes), np.int64)
    labels = label_windows(dataset.recordings, grid, windowing.background)
    return np.bincount(labels, minlength=len(dataset.classes))


def check_classes_have_windows(dataset: Dataset) -> None:
    windowing = dataset.windowing
    assert windowing is not None
    is_short = (dataset.rows_per_class() > 0) & (windows_per_class(dataset, windowing) == 0)
    if short := list(dataset.classes[is_short]):
        raise InputError(
            f"{dataset.source}: {listed(short)} never lasts {windowing.window_s:g} s "
            f"({windowing.samples} rows) without a gap. Shorten `window_s`, and keep the rows in "
            "the order they were recorded."
        )


def too_short_error(dataset: Dataset) -> InputError:
    return InputError(
        f"{dataset.source}: its recordings are too short to train, validate and test on different "
        "windows. Shorten `window_s`, or record more."
    )
