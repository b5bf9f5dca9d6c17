"""The one splitter: by group, or else in contiguous blocks of each class."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

import numpy as np
from pydantic import BaseModel

from nearsense.arrays import Ints, Mask
from nearsense.data.dataset import GROUPS_TO_TEST, Dataset
from nearsense.data.order import blocks
from nearsense.errors import InputError, listed

FOLDS = 5
TRAINING_ONLY = -1
# One test fold gives a steady figure from this size up. Below it, every fold takes a turn.
STEADY_GROUPS = 5
STEADY_ROWS = 1000
Metric = Literal["accuracy", "balanced"]


class Split(BaseModel, frozen=True):
    """How the test figures of a front were obtained."""

    method: Literal["holdout", "cross-validation", "test set", "untested"]
    by: Literal["groups", "blocks"]
    folds: int
    training_rows: int
    test_rows: int
    test_groups: list[str] = []
    untested_classes: list[str] = []
    description: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """The saved models are made from `training`; the rows of `test` give the test figures.

    With cross-validation, `fold_of_row` is the fold that holds out each row of `training`, and
    `test_fold` the same for each row of `test`.
    """

    split: Split
    training: Dataset
    test: Dataset
    fold_of_row: Ints | None = None
    test_fold: Ints | None = None


def plan_splits(dataset: Dataset, test: Dataset | None, seed: int) -> Plan:
    if test is not None:
        return _with_own_test(dataset, test)
    testable = dataset.testable_classes()
    is_grouped = dataset.group_index is not None
    if np.count_nonzero(testable) < 2:
        fix = "Record more, or use no groups with `group='none'`." if is_grouped else "Record more."
        unit = f"groups of {dataset.group_column!r}" if is_grouped else "rows"
        raise InputError(
            f"{dataset.source}: an honest test needs two classes with at least {GROUPS_TO_TEST} "
            f"{unit} each: to train, validate and test on. {fix}"
        )
    fold = assign_folds(dataset, testable, seed)
    is_tested = testable[dataset.class_index] & (fold != TRAINING_ONLY)
    how = f"by {dataset.group_column}" if is_grouped else "in contiguous blocks of each class"
    for last in range(int(fold.max()), -1, -1):
        held = fold == last
        if _is_steady(dataset, held, testable):
            training, test = dataset.rows(~held), dataset.rows(held)
            text = f"Split {how}: {len(training):,} rows train and validate, {len(test):,} test."
            return Plan(split=_split("holdout", text, training, test), training=training, test=test)
    folds = int(fold.max()) + 1
    text = (
        f"Split {how}. One test set would be too small for a steady figure, so the whole procedure "
        f"was cross-validated in {folds} folds, and the saved models are fitted on all rows."
    )
    test = dataset if is_tested.all() else dataset.rows(is_tested)
    return Plan(
        split=_split("cross-validation", text, dataset, test, folds),
        training=dataset,
        test=test,
        fold_of_row=fold,
        test_fold=fold[is_tested],
    )


def validation_view(training: Dataset) -> tuple[Dataset, Mask]:
    """The data as validation splits them, and the classes that can be validated.

    With a single group for most classes, only blocks are left to split by.
    """
    if training.group_index is not None:
        is_spread = np.count_nonzero(training.rows_per_group_and_class(), axis=0) >= 2
        if np.count_nonzero(is_spread) >= 2:
            return training, is_spread
    return training.without_groups(), training.rows_per_class() >= 2


def assign_folds(dataset: Dataset, dealt: Mask, seed: int) -> Ints:
    """A fold for each row. Rows, or whole groups, with no `dealt` class are `TRAINING_ONLY`."""
    if dataset.group_index is None:
        fold = np.where(dealt[dataset.class_index], blocks(dataset.class_index, FOLDS), -1)
        if dataset.bundle_index is not None:
            _, firsts, bundle = np.unique(dataset.bundle_index, True, True)
            fold = fold[firsts[bundle]]
    else:
        fold = _deal_groups(dataset.rows_per_group_and_class() * dealt, seed)[dataset.group_index]
    # Very small data leave some folds empty.
    used = np.bincount(fold + 1, minlength=1)[1:] > 0
    return np.append(np.cumsum(used) - 1, TRAINING_ONLY)[fold].astype(np.int32)


def _deal_groups(rows: Ints, seed: int) -> Ints:
    """Deal groups, given as `rows[group, class]`, so that each class spreads over the folds."""
    shares = rows / np.maximum(rows.sum(axis=0), 1)
    groups = np.random.default_rng(seed).permutation(np.flatnonzero(rows.any(axis=1)))
    # Groups that carry most of a class go first. Rounding leaves like groups in random order.
    groups = groups[np.argsort(-np.rint(np.log2(shares[groups].max(axis=1))), kind="stable")]
    held = np.zeros((min(FOLDS, len(groups)), rows.shape[1]))
    fold = np.full(len(rows), TRAINING_ONLY)
    for group in groups:
        fold[group] = np.argmin(held @ shares[group] + 1e-9 * held.sum(axis=1))
        held[fold[group]] += shares[group]
    return fold


def _is_steady(dataset: Dataset, held: Mask, testable: Mask) -> bool:
    present = np.bincount(dataset.class_index[held], minlength=len(testable)) > 0
    groups = dataset.group_index
    return bool(
        np.array_equal(present, testable)
        and np.count_nonzero(held) >= STEADY_ROWS
        and (groups is None or len(np.unique(groups[held])) >= STEADY_GROUPS)
    )


def _with_own_test(training: Dataset, test: Dataset) -> Plan:
    test = test.with_classes(training.classes)
    if shared := sorted(set(_group_names(training)) & set(_group_names(test))):
        raise InputError(
            f"{test.source}: {training.group_column} {listed(shared, 4)} is in the training data "
            "too, which would flatter the result. Keep each in one file, or use `group='none'`."
        )
    training = validation_view(training)[0]
    how = f"by {training.group_column}" if training.group_column else "in contiguous blocks"
    text = f"Tested on the {len(test):,} rows of {PurePath(test.source).name}; validated {how}."
    if np.array_equal(training.X, test.X, equal_nan=True):
        text += " Those are the training rows, so the test figures are flattered."
    if unknown := list(test.classes[len(training.classes) :]):
        text += f" Labels that training lacks count as errors: {listed(unknown)}."
    return Plan(split=_split("test set", text, training, test), training=training, test=test)


def _group_names(dataset: Dataset) -> list[str]:
    if dataset.group_names is None or dataset.group_index is None:
        return []
    return [str(name) for name in dataset.group_names[np.unique(dataset.group_index)]]


def _split(
    method: Literal["holdout", "cross-validation", "test set"],
    text: str,
    training: Dataset,
    test: Dataset,
    folds: int = 1,
) -> Split:
    trained = training.rows_per_class() > 0
    untested = list(
        map(str, training.classes[trained & (test.rows_per_class()[: len(trained)] == 0)])
    )
    if untested:
        why = "absent from the test set" if method == "test set" else "too few to hold any out"
        text += f" Trained but untested ({why}), {len(untested)} in all: {listed(untested, 4)}."
    return Split(
        method=method,
        by="blocks" if training.group_index is None else "groups",
        folds=folds,
        training_rows=len(training),
        test_rows=len(test),
        test_groups=_group_names(test),
        untested_classes=untested,
        description=text,
    )
