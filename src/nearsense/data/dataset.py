"""The one dataset type."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nearsense.arrays import Array, Floats, Ints, Mask, extremes
from nearsense.data.framing import Windowing
from nearsense.data.limits import MAX_CLASSES, MAX_MAGNITUDE, MIN_MAGNITUDE, check_columns
from nearsense.data.names import Columns, normalized, numbered, unit_of
from nearsense.data.order import unique_inverse
from nearsense.data.read_options import ReadOptions
from nearsense.data.recordings import Recordings
from nearsense.data.streams import Samples
from nearsense.data.timing import Timing
from nearsense.errors import InputError, listed, suggestion

# One to train on, and one to test on.
MIN_GROUPS_TO_TEST = 2
# One to train on, one to validate on and one to test on.
MIN_ROWS_TO_TEST = 3
UNANNOTATED = "(not annotated)"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset:
    """Labelled readings in the order they were recorded. Make one with `load` or `from_arrays`.

    Attributes
    ----------
    X : ndarray of shape (rows, channels)
        Readings in the user's units. NaN is a missing reading.
    class_index, group_index : ndarray of shape (rows,)
        Each row's place in `classes` and in `group_names`. Without groups the second is None.
    named : bool
        Whether the source named its channels, or we numbered them.
    test : Dataset or None
        The publisher's own test set.
    whole : Dataset or None
        The same with the time that no annotation covers, as the class `UNANNOTATED`.
    notes, problems : tuple of str
        What reading left out or decided. A problem is what the user should look into.
    is_clips : bool or None
        Whether each recording is one gesture or word, where the source says so.
    has_only_sensors : bool
        False while the channels of an `.npz` may still include clocks and ids.
    timing : Timing or None
        The rate and the gaps. Without it, each row follows on from the one before.
    windowing : Windowing or None
        With it, decisions are made on windows, and the rows are the samples of `recordings`.
    """

    source: str
    X: Floats
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    classes: Array
    class_index: Ints
    group_names: Array | None = None
    group_index: Ints | None = None
    label_column: str | None = None
    group_column: str | None = None
    named: bool = True
    source_columns: int | None = None
    test: Dataset | None = None
    whole: Dataset | None = None
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    read_options: ReadOptions = field(default_factory=ReadOptions)
    is_clips: bool | None = None
    has_only_sensors: bool = True
    timing: Timing | None = None
    windowing: Windowing | None = None

    @classmethod
    def from_arrays(
        cls,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        channels: Sequence[str] | None = None,
        source: str = "arrays",
    ) -> Self:
        """Wrap readings of shape (rows, channels) with one label, and perhaps one group, a row."""
        readings = as_readings(X, source)
        if channels is None and hasattr(X, "columns"):
            channels = list(X.columns)
        names = channel_names(channels, readings.shape[1], source)
        if np.isinf(readings).any():
            row, column = np.argwhere(np.isinf(readings))[0]
            raise InputError(
                f"{source}: X[{row}, {column}] is infinite. Use NaN for a missing reading."
            )
        classes, class_index = _encode(y, "y", len(readings), source)
        group_names, group_index = (
            (None, None) if groups is None else _encode(groups, "groups", len(readings), source)
        )
        return cls(
            source=source,
            X=readings,
            channels=names,
            units=tuple(map(unit_of, names)),
            classes=classes,
            class_index=class_index,
            group_names=group_names,
            group_index=group_index,
            group_column=None if groups is None else "group",
            named=channels is not None,
            source_columns=len(names),
        )

    def __len__(self) -> int:
        return len(self.X)

    def __repr__(self) -> str:
        return (
            f"<Dataset {self.source!r}: {len(self):,} rows, {len(self.channels)} channels, "
            f"{len(self.classes)} classes>"
        )

    @property
    def y(self) -> Array:
        return self.classes[self.class_index]

    @property
    def groups(self) -> Array | None:
        return None if self.group_names is None else self.group_names[self.group_index]

    @property
    def row_timing(self) -> Timing:
        return self.timing or Timing(ticks=np.arange(len(self)))

    def windowed(self, windowing: Windowing) -> Self:
        """Return the rows recording by recording at one rate, to be decided on in such windows."""
        samples = Samples.of(self.X, self.row_timing, self.group_index, windowing)
        return replace(
            self,
            X=samples.X,
            class_index=self.class_index[samples.rows],
            group_index=None if self.group_index is None else self.group_index[samples.rows],
            test=None,
            whole=None,
            timing=Timing(ticks=np.cumsum(1 + samples.is_first), rate_hz=windowing.rate_hz),
            windowing=windowing,
        )

    def each_part(self, change: Callable[[Dataset], Dataset]) -> Dataset:
        """Apply a change to the dataset, and to its `test` and its `whole`."""
        test = None if self.test is None else change(self.test)
        whole = None if self.whole is None else change(self.whole)
        return replace(change(self), test=test, whole=whole)

    @cached_property
    def recordings(self) -> Recordings:
        """The unbroken stretches of a dataset that is `windowed`."""
        assert self.timing is not None
        assert self.windowing is not None
        is_first = np.diff(self.timing.ticks, prepend=-1) != 1
        return Recordings.from_rows(self.X, is_first, self.windowing.rate_hz, self.class_index)

    def rows(self, index: Ints | Mask | slice) -> Self:
        """Return some of the rows, with the same classes and groups to index."""
        return replace(
            self,
            X=self.X[index],
            class_index=self.class_index[index],
            group_index=None if self.group_index is None else self.group_index[index],
            test=None,
            whole=None,
            timing=self.timing and self.timing.rows(index),
        )

    def select(self, channels: Sequence[str]) -> Self:
        """The named channels, in the order and the spelling given."""
        if tuple(channels) == self.channels:
            return self
        index = Columns(self.source, self.channels).indices(channels)
        return replace(
            self,
            X=self.X[:, index],
            channels=tuple(channels),
            units=tuple(self.units[i] for i in index),
            test=None if self.test is None else self.test.select(channels),
            whole=None if self.whole is None else self.whole.select(channels),
        )

    def without_groups(self) -> Self:
        """Each group's recordings stay apart."""
        timing = self.timing
        if timing is None and self.group_index is not None:
            jumps = np.cumsum(np.diff(self.group_index, prepend=0) != 0)
            timing = Timing.of_stretches(jumps)
        whole = None if self.whole is None else self.whole.without_groups()
        ungrouped = replace(self, group_names=None, group_index=None, group_column=None)
        return replace(ungrouped, timing=timing, whole=whole)

    def relabelled(self, new_names: Mapping[str, str]) -> Self:
        """Rename some classes, however they are spelt. Those with one new name become one."""
        by_likeness = {_likeness(old): new for old, new in new_names.items()}
        names = [by_likeness.get(_likeness(name), name) for name in map(str, self.classes)]
        if names == list(map(str, self.classes)):
            return self
        classes, moved = np.unique(as_labels(names), return_inverse=True)
        return replace(self, classes=classes, class_index=moved.astype(np.int32)[self.class_index])

    def without_unannotated(self) -> Dataset:
        """Return the annotated rows. All rows stay as `whole`, for a background class."""
        is_kept = self.classes.astype(str) != UNANNOTATED
        if is_kept.all():
            return self
        classes, moved = np.unique(as_labels(self.classes[is_kept].tolist()), return_inverse=True)
        annotated = self.rows(is_kept[self.class_index])
        class_index = moved.astype(np.int32)[(np.cumsum(is_kept) - 1)[annotated.class_index]]
        note = (
            f"{1 - len(annotated) / len(self):.0%} of the samples are in no interval. They count "
            "only as a `background` class."
        )
        notes = (*self.notes, note)
        return replace(annotated, classes=classes, class_index=class_index, whole=self, notes=notes)

    def with_background(self, label: object) -> Dataset:
        """Give the time that no annotation covers to this class, which may be a new one."""
        if label is None or self.whole is None:
            return self
        spellings = {_likeness(name): name for name in map(str, self.classes)}
        name = spellings.get(_likeness(str(label)), str(label))
        return replace(self.whole.relabelled({UNANNOTATED: name}), read_options=self.read_options)

    def with_classes(self, known: Array) -> Self:
        """Index the labels as in `known`. Labels that it lacks follow its own."""
        names = [str(label) for label in known]
        place = {_likeness(name): index for index, name in enumerate(names)}
        place |= {name: index for index, name in enumerate(names)}
        moved = []
        for label in map(str, self.classes):
            index = place.get(label, place.get(_likeness(label), len(names)))
            if index == len(names):
                names.append(label)
            moved.append(index)
        if min(moved) >= len(known):
            raise InputError(
                f"{self.source}: none of its labels ({listed(self.classes, 4)}) is a trained class "
                f"({listed(known, 4)}). Check `label`, and spell the labels as in training."
            )
        classes = known if len(names) == len(known) else np.array(names)
        class_index = np.array(moved, np.int32)[self.class_index]
        return replace(self, classes=classes, class_index=class_index)

    def place_of(self, label: object) -> int:
        """The index of a class, however its label is spelt."""
        names = list(map(str, self.classes))
        for place, name in sorted(enumerate(names), key=lambda pair: pair[1] != str(label)):
            if _likeness(name) == _likeness(str(label)):
                return place
        raise InputError(
            f"{self.source}: there is no class {label!r}. {suggestion(str(label), names)}"
        )

    def rows_per_class(self) -> Ints:
        return np.bincount(self.class_index, minlength=len(self.classes))

    def rows_per_group_and_class(self) -> Ints:
        assert self.group_index is not None
        assert self.group_names is not None
        shape = (len(self.group_names), len(self.classes))
        cell = self.group_index.astype(np.int64) * shape[1] + self.class_index
        return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape)

    def testable_classes(self) -> Mask:
        """Return the classes with enough groups, or without groups enough rows, to be held out."""
        if self.group_index is None:
            return self.rows_per_class() >= MIN_ROWS_TO_TEST
        return np.count_nonzero(self.rows_per_group_and_class(), axis=0) >= MIN_GROUPS_TO_TEST

    @property
    def can_hold_out_groups(self) -> bool:
        return self.group_index is not None and int(self.testable_classes().sum()) >= 2

    def check_trainable(self) -> None:
        place = f"{self.source}: " + (f"column {self.label_column!r}" if self.label_column else "y")
        present = self.classes[self.rows_per_class() > 0]
        if len(present) < 2:
            raise InputError(
                f"{place} holds one class, {listed(present)}. "
                "Add rows of a second class, or choose another column with `label`."
            )
        if len(present) > MAX_CLASSES:
            raise InputError(
                f"{place} holds {len(present):,} different labels, over the limit of "
                f"{MAX_CLASSES} classes. Choose the column of class names with `label`."
            )
        low, high = (values.astype(np.float64) for values in extremes(self.X))
        magnitudes = np.maximum(-low, high)
        is_extreme = (magnitudes > MAX_MAGNITUDE) | (
            (magnitudes > 0) & (magnitudes < MIN_MAGNITUDE)
        )
        if is_extreme.any():
            channel = is_extreme.argmax()
            raise InputError(
                f"{self.source}: {self.channels[channel]!r} reaches {magnitudes[channel]:.3g}, "
                f"outside the limits of {MIN_MAGNITUDE:g} to {MAX_MAGNITUDE:g}. Save it in another "
                "unit, empty the cells that are wrong, or leave it out with `ignore`."
            )


def as_labels(names: Sequence[str]) -> Array:
    """Return class names as an array: of whole numbers, if that is what they all are."""
    is_numbered = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", name) for name in names)
    return np.array(names, str).astype(np.int64 if is_numbered else str)


def as_readings(X: Any, source: str) -> Floats:
    """A 2-D float array: float32 where that loses nothing, as for images, else float64."""
    try:
        array = np.asarray(X)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        is_narrow = array.dtype == np.float32 or (
            array.dtype.kind in "biuf" and array.dtype.itemsize <= 2
        )
        array = array.astype(np.float32 if is_narrow else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: X must hold real numbers only: {error}.") from None
    if array.ndim < 2 or array.size == 0:
        raise InputError(
            f"{source}: X has shape {array.shape}. Give one row a reading and one column a "
            "channel; a single reading is X.reshape(1, -1)."
        )
    array = array.reshape(len(array), -1)
    check_columns(source, array.shape[1])
    return array


def channel_names(given: Sequence[str] | None, count: int, source: str) -> tuple[str, ...]:
    names = [f"x{index}" for index in range(count)] if given is None else list(map(str, given))
    if len(names) != count:
        raise InputError(
            f"{source}: X has {count} channels but {len(names)} names. Name each once."
        )
    return tuple(numbered(names))


def _likeness(label: str) -> str | float:
    """The form in which `Walk` is `walk`, and `1` is `1.0`."""
    return (
        float(label.replace(",", "."))
        if re.fullmatch(r"-?\d{1,15}([.,]\d+)?", label)
        else normalized(label)
    )


def _encode(values: ArrayLike, role: str, rows: int, source: str) -> tuple[Array, Ints]:
    array = np.asarray(values)
    if array.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"{source}: {role} has shape {array.shape} and X has {rows} rows. "
            f"Give one value of {role} a row."
        )
    array = array.ravel()
    if array.dtype.kind in "fO":
        missing = np.flatnonzero((array != array) | np.equal(array, np.array(None)))
        if missing.size:
            raise InputError(f"{source}: {role}[{missing[0]}] is missing. Fill or drop that row.")
        array = np.array(array.tolist()) if array.dtype.kind == "O" else array
    if array.dtype.kind not in "biuf":
        array = array.astype(str, copy=False)
    distinct, index = unique_inverse(array)
    if distinct.dtype.kind == "f" and np.all(np.abs(distinct) < 2**53) and not np.any(distinct % 1):
        distinct = distinct.astype(np.int64)
    return distinct, index
