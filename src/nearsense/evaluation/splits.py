"""Which rows train and which test, and what must be said of the figures that they give."""

import logging
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

import numpy as np
from pydantic import BaseModel

from nearsense.arrays import Ints
from nearsense.data.dataset import MIN_GROUPS_TO_TEST, MIN_ROWS_TO_TEST, Dataset
from nearsense.data.read_options import ReadOptions
from nearsense.errors import InputError, listed
from nearsense.evaluation import leaks
from nearsense.evaluation.folds import MIN_FOLD_DECISIONS, Folds, assign_folds, count_decisions

log = logging.getLogger("nearsense")

# One test fold gives a reliable figure from this many groups up. Below it, every fold takes a turn.
MIN_TEST_GROUPS = 5
SAME_RECORDING = (
    "Tested on other parts of the same recordings that it was trained on, so expect less on a new "
    "one. Two recordings of each class would show how much."
)
SAME_LOG = (
    "Tested on other stretches of the same log, which no column tells apart as subjects or "
    "sessions. Expect less on new ones."
)
GROUPS_OFF = "Grouping was turned off, so test subjects may be known ones. Expect less on new ones."
CLIPS = (
    "Tested on clips that were cut out beforehand. The device must start a window where a clip "
    "would start, and repeat the last sample of a short one to the window's end."
)
ASSUMED_RATE = (
    "The clips state no rate, so rates and times here are nominal. Sample as fast as the clips "
    "were, or give their rate."
)
type Method = Literal["holdout", "cross-validation", "test set", "untested"]
type Unit = Literal["groups", "recordings", "blocks"]


class SplitSummary(BaseModel, frozen=True):
    """How the test figures of a front were obtained."""

    method: Method
    by: Unit
    folds: int
    training_rows: int
    test_rows: int
    test_groups: list[str] = []
    untested_classes: list[str] = []
    same_recording: bool = False
    description: str
    caveats: list[str] = []


@dataclass(frozen=True, kw_only=True, eq=False)
class Split:
    """The saved models are made from `training`, and the rows of `test` give the test figures.

    With cross-validation both are the whole data, and `folds` take turns.
    """

    summary: SplitSummary
    training: Dataset
    test: Dataset
    folds: Folds | None = None


def split(dataset: Dataset, test: Dataset | None, seed: int) -> Split:
    """Hold out a fifth of the data, or cross-validate, unless the user gives a test set."""
    caveats = []
    if test is not None:
        test = test.with_classes(dataset.classes)
        caveats = leaks.check_test_set(dataset, test)
    by_recordings = _has_recordings_to_hold_out(dataset)
    if by_recordings:
        dataset = _grouped_by_recording(dataset)
    dataset, notes = leaks.without_copies(dataset)
    for note in notes:
        log.warning("%s: %s", dataset.source, note)
    caveats += leaks.check_missing_readings(dataset)
    caveats += _reading_caveats(dataset.read_options)
    by: Unit = "blocks"
    how = "in contiguous blocks"
    if dataset.can_hold_out_groups:
        by = "recordings" if by_recordings else "groups"
        how = "by recording" if by_recordings else f"by {dataset.group_column}"
    if test is not None:
        summary = _summary("test set", by, dataset, test, np.arange(len(test)), caveats)
        description = " ".join([_own_test_text(summary, dataset, test, how), *notes])
        summary = summary.model_copy(update={"description": description})
        return Split(summary=summary, training=dataset, test=test)
    folds = assign_folds(dataset, seed, MIN_ROWS_TO_TEST)
    if np.count_nonzero(folds.is_scored_class) < 2:
        raise InputError(
            f"{dataset.source}: an honest test needs two classes with at least {MIN_ROWS_TO_TEST} "
            "rows each: to train, validate and test on. Record more."
        )
    same_recording = by == "blocks" and _is_recorded(dataset)
    if same_recording or by == "recordings":
        caveats.insert(0, SAME_RECORDING if same_recording else SAME_LOG)
    held_out = _holdout_fold(dataset, folds)
    if held_out is None:
        test_rows = np.flatnonzero(folds.is_scored_class[dataset.class_index])
        summary = _summary("cross-validation", by, dataset, dataset, test_rows, caveats)
        text = (
            f"Split {how}. One test set would be too small for a reliable figure, so the whole "
            f"procedure was cross-validated in {folds.count} folds, and the saved models are "
            "fitted on all rows."
        )
        planned = Split(summary=summary, training=dataset, test=dataset, folds=folds)
    else:
        training = dataset.rows(folds.fold_of_row != held_out)
        test = dataset.rows(folds.fold_of_row == held_out)
        summary = _summary("holdout", by, training, test, np.arange(len(test)), caveats)
        text = (
            f"Split {how}: {summary.training_rows:,} {row_word(dataset)} train and validate, "
            f"{summary.test_rows:,} test."
        )
        planned = Split(summary=summary, training=training, test=test)
    details = {
        "folds": folds.count if planned.folds else 1,
        "same_recording": same_recording,
        "description": " ".join([text, *notes]),
    }
    return replace(planned, summary=summary.model_copy(update=details))


def _reading_caveats(options: ReadOptions) -> list[str]:
    applies = {
        GROUPS_OFF: options.are_groups_off,
        CLIPS: options.pads_clips,
        ASSUMED_RATE: options.is_rate_assumed,
    }
    return [caveat for caveat, is_true in applies.items() if is_true]


def _has_recordings_to_hold_out(dataset: Dataset) -> bool:
    """Whether there are no usable groups, but each class is in two stretches that hold a window."""
    if dataset.windowing is None or dataset.can_hold_out_groups:
        return False
    recordings = dataset.recordings
    intervals = recordings.intervals
    is_long = (recordings.stops - recordings.starts >= dataset.windowing.samples)[
        intervals.recording
    ]
    pairs = np.unique([intervals.class_index[is_long], intervals.recording[is_long]], axis=1)
    counts = np.bincount(pairs[0], minlength=len(dataset.classes))
    return bool(np.all(counts[dataset.rows_per_class() > 0] >= MIN_GROUPS_TO_TEST))


def _grouped_by_recording(dataset: Dataset) -> Dataset:
    recordings = dataset.recordings
    numbers = np.arange(len(recordings), dtype=np.int32)
    return replace(
        dataset,
        group_names=np.array([f"recording {number + 1}" for number in numbers]),
        group_index=np.repeat(numbers, recordings.stops - recordings.starts),
    )


def _is_recorded(dataset: Dataset) -> bool:
    """Whether the rows are known to come from recordings, and so to be alike within each."""
    is_timed = dataset.timing is not None and dataset.timing.is_recorded
    return is_timed or dataset.group_index is not None


def _holdout_fold(dataset: Dataset, folds: Folds) -> int | None:
    """Return the last fold that has every scored class, and enough groups and decisions."""
    for fold in reversed(range(folds.count)):
        rows = np.flatnonzero(folds.fold_of_row == fold)
        is_present = np.bincount(dataset.class_index[rows], minlength=len(dataset.classes)) > 0
        has_groups = not folds.by_groups or len(_group_names(dataset, rows)) >= MIN_TEST_GROUPS
        has_classes = np.array_equal(is_present, folds.is_scored_class)
        if has_classes and has_groups and count_decisions(dataset, rows) >= MIN_FOLD_DECISIONS:
            return fold
    return None


def _own_test_text(summary: SplitSummary, training: Dataset, test: Dataset, how: str) -> str:
    text = (
        f"Tested on the {summary.test_rows:,} {row_word(test)} of {PurePath(test.source).name}; "
        f"validated {how}."
    )
    if unknown := list(test.classes[len(training.classes) :]):
        return f"{text} Labels that training lacks count as errors: {listed(unknown)}."
    return text


def _summary(
    method: Method, by: Unit, training: Dataset, test: Dataset, test_rows: Ints, caveats: list[str]
) -> SplitSummary:
    n_classes = len(training.classes)
    is_tested = np.bincount(test.class_index[test_rows], minlength=n_classes)[:n_classes] > 0
    untested = list(map(str, training.classes[(training.rows_per_class() > 0) & ~is_tested]))
    if untested:
        why = "absent from the test set" if method == "test set" else "too few to hold any out"
        caveat = f"Trained but untested ({why}), {len(untested)} in all: {listed(untested, 4)}."
        caveats = [*caveats, caveat]
    return SplitSummary(
        method=method,
        by=by,
        folds=1,
        training_rows=count_decisions(training, np.arange(len(training))),
        test_rows=count_decisions(test, test_rows),
        test_groups=_group_names(test, test_rows),
        untested_classes=untested,
        description="",
        caveats=[*caveats, *_short_recordings(test)],
    )


def _short_recordings(test: Dataset) -> list[str]:
    if test.windowing is None:
        return []
    lengths = test.recordings.stops - test.recordings.starts
    count = np.count_nonzero(lengths < test.windowing.samples)
    if not count:
        return []
    return [
        f"{count:,} of {len(lengths):,} recordings are shorter than a window. Where they give no "
        "decision they count as missed, but not in the accuracy."
    ]


def _group_names(dataset: Dataset, rows: Ints) -> list[str]:
    if dataset.group_names is None or dataset.group_index is None:
        return []
    return list(map(str, dataset.group_names[np.unique(dataset.group_index[rows])]))


def row_word(dataset: Dataset) -> str:
    return "rows" if dataset.windowing is None else "windows"
