"""Assigning rows to folds: by group, or else in contiguous blocks."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.dataset import Dataset
from nearsense.data.framing import Framing
from nearsense.data.order import blocks
from nearsense.data.windows import place_windows

MAX_FOLDS = 5
TRAINING_ONLY = -1
# One fold gives a reliable figure from this many decisions up.
MIN_FOLD_DECISIONS = 1000
# The group splitter loops over rows in Python, so it gets about this many for a group's class.
SPLITTER_ROWS_PER_CELL = 10
# An interval of fewer windows is kept in one fold with as much background on each side.
MAX_EVENT_WINDOWS = 10


@dataclass(frozen=True, eq=False)
class Folds:
    """The fold of each row, and the classes that are in enough folds to be scored."""

    fold_of_row: Ints
    is_scored_class: Mask
    by_groups: bool

    @property
    def count(self) -> int:
        return int(self.fold_of_row.max()) + 1

    def scored_rows(self, dataset: Dataset, fold: int) -> Ints:
        is_scored = self.is_scored_class[dataset.class_index]
        return np.flatnonzero(is_scored & (self.fold_of_row == fold))

    def is_outside(self, fold: int, first_rows: Ints, last_rows: Ints) -> Mask:
        """Return which stretches, each from a first to a last row, hold no row of the fold."""
        starts = self._run_starts[self.fold_of_row[self._run_starts] == fold]
        n_started = np.searchsorted(starts, [first_rows, last_rows], side="right")
        return (self.fold_of_row[first_rows] != fold) & (n_started[0] == n_started[1])

    @cached_property
    def _run_starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.fold_of_row)) + 1


def assign_folds(
    dataset: Dataset, seed: int, min_class_rows: int, *, splits_single_groups: bool = False
) -> Folds:
    """Assign whole groups if two classes have two each, and otherwise blocks of rows.

    A class with one group stays in training, or with `splits_single_groups` is cut into blocks.
    """
    by_groups = dataset.can_hold_out_groups
    has_enough_rows = dataset.rows_per_class() >= min_class_rows
    if by_groups:
        is_assigned = dataset.testable_classes()
        fold_of_row = _group_folds(dataset, is_assigned, seed)
        if splits_single_groups and np.any(is_single := has_enough_rows & ~is_assigned):
            fold_of_row = _blocks_of_classes(dataset, is_single, fold_of_row.max() + 1, fold_of_row)
            is_assigned |= is_single
    else:
        is_assigned = has_enough_rows
        fold_of_row = np.where(is_assigned[dataset.class_index], _blocks(dataset), TRAINING_ONLY)
    # Very small data leave some folds empty.
    is_used = np.bincount(fold_of_row + 1, minlength=1)[1:] > 0
    fold_of_row = np.append(np.cumsum(is_used) - 1, TRAINING_ONLY)[fold_of_row].astype(np.int32)
    is_spread = _folds_per_class(dataset, fold_of_row + 1) >= 2
    return Folds(fold_of_row, is_assigned & is_spread, by_groups)


def count_decisions(dataset: Dataset, rows: Ints) -> int:
    """Return how many rows these are or, with windows, how many windows they hold."""
    if dataset.windowing is None:
        return len(rows)
    framing = Framing.as_recorded(dataset.windowing, len(dataset.channels))
    return len(place_windows(dataset.recordings.within(rows), framing))


def _group_folds(dataset: Dataset, is_assigned: Mask, seed: int) -> Ints:
    """Groups that have none of the assigned classes stay in training."""
    from sklearn.model_selection import StratifiedGroupKFold

    sizes = dataset.rows_per_group_and_class() * is_assigned
    groups, classes = np.nonzero(sizes)
    rows_per_entry = max(sizes.sum() / (SPLITTER_ROWS_PER_CELL * len(groups)), 1)
    entries = np.ceil(sizes[groups, classes] / rows_per_entry).astype(np.int64)
    groups = np.repeat(groups, entries)
    classes = np.repeat(classes, entries)
    n_folds = min(MAX_FOLDS, int(np.count_nonzero(sizes, axis=0).max()))
    splitter = StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed)
    fold_of_group = np.full(len(sizes), TRAINING_ONLY)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of rare classes
        for fold, (_, held_out) in enumerate(splitter.split(groups, classes, groups)):
            fold_of_group[groups[held_out]] = fold
    return fold_of_group[dataset.group_index]


def _blocks(dataset: Dataset) -> Ints:
    """Where classes take turns in a recording, cut it by time, which keeps their changes."""
    if dataset.windowing is None:
        return blocks(dataset.class_index, MAX_FOLDS)
    by_time = _keep_short_intervals_whole(
        dataset, np.arange(len(dataset)) * MAX_FOLDS // len(dataset), len(dataset) / MAX_FOLDS
    )
    class_rows = dataset.rows_per_class()
    is_present = class_rows > 0
    if np.all(_folds_per_class(dataset, by_time)[is_present] > MAX_FOLDS // 2):
        return by_time
    # Each block must hold a window.
    n_folds = int(np.clip(class_rows[is_present].min() // dataset.windowing.samples, 2, MAX_FOLDS))
    return _blocks_of_classes(dataset, is_present, n_folds, by_time)


def _blocks_of_classes(dataset: Dataset, is_cut: Mask, n_folds: int, fold_of_row: Ints) -> Ints:
    """Cut some classes into blocks. The rows of the others keep their `fold_of_row`."""
    by_class = blocks(dataset.class_index, n_folds)
    is_cut_row = is_cut[dataset.class_index]
    if dataset.windowing is None:
        return np.where(is_cut_row, by_class, fold_of_row)
    block_rows = dataset.rows_per_class()[dataset.class_index] / n_folds
    by_class = _keep_short_intervals_whole(dataset, by_class, block_rows)
    return _background_with_events(dataset, is_cut, np.where(is_cut_row, by_class, fold_of_row))


def _background_with_events(dataset: Dataset, is_cut: Mask, fold_of_row: Ints) -> Ints:
    """Move the background on both sides of each event into its fold, up to halfway to the next.

    Without it, an event that is shorter than a window would give no decision.
    """
    assert dataset.windowing is not None
    intervals = dataset.recordings.intervals
    counts = np.bincount(intervals.class_index)
    background = dataset.windowing.background
    if background is None:
        background = int(counts.argmax())
    is_background = intervals.class_index == background
    is_event = ~is_background & is_cut[intervals.class_index]
    lengths = intervals.stops - intervals.starts
    is_event &= lengths < MAX_EVENT_WINDOWS * dataset.windowing.samples
    follows_on = np.diff(intervals.recording) == 0
    reach = np.minimum((lengths + 1) // 2, MAX_EVENT_WINDOWS * dataset.windowing.samples)
    folds = fold_of_row.copy()
    for before in np.flatnonzero(is_background[:-1] & is_event[1:] & follows_on):
        start = intervals.stops[before]
        folds[start - reach[before] : start] = fold_of_row[start]
    for after in np.flatnonzero(is_event[:-1] & is_background[1:] & follows_on) + 1:
        stop = intervals.starts[after]
        folds[stop : stop + reach[after]] = fold_of_row[stop - 1]
    return folds


def _keep_short_intervals_whole(
    dataset: Dataset, fold_of_row: Ints, block_rows: Floats | float
) -> Ints:
    """Move each event that is shorter than half a block into the fold of its middle."""
    intervals = dataset.recordings.intervals
    lengths = intervals.stops - intervals.starts
    fold_of_middle = np.repeat(fold_of_row[intervals.starts + lengths // 2], lengths)
    return np.where(2 * np.repeat(lengths, lengths) < block_rows, fold_of_middle, fold_of_row)


def _folds_per_class(dataset: Dataset, fold_of_row: Ints) -> Ints:
    is_in_fold = np.zeros((len(dataset.classes), fold_of_row.max() + 1), bool)
    is_in_fold[dataset.class_index, fold_of_row] = True
    return is_in_fold.sum(axis=1)
