"""Reading new data the way the training data were read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from nearsense.arrays import Floats
from nearsense.data.dataset import Dataset, as_readings, channel_names
from nearsense.data.names import Columns
from nearsense.data.timing import Timing
from nearsense.errors import InputError, listed
from nearsense.io import images, roles
from nearsense.io.npz import read_npy, read_npz
from nearsense.loading.sources import (
    Source,
    announced,
    holds_images,
    is_array,
    is_npz,
    log,
    open_source,
    path_of,
    regrouped,
)

if TYPE_CHECKING:
    from nearsense.io.table import Table


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """An array of readings, with the part of `Table` that finding columns needs."""

    source: str
    X: Floats
    names: list[str]
    named: bool
    timing: Timing | None = None

    def numbers(self, names: Sequence[str]) -> Floats:
        is_all = names == self.names
        return self.X if is_all else self.X[:, Columns(self.source, self.names).indices(names)]


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The columns of some training data. `source_columns` counts them all, used or not."""

    channels: Sequence[str]
    label_column: str | None = None
    group_column: str | None = None
    source_columns: int | None = None

    @classmethod
    def of(cls, source: Any) -> Self:
        """From anything with these four attributes: a dataset, or the front made from it."""
        return cls(
            channels=source.channels,
            label_column=source.label_column,
            group_column=source.group_column,
            source_columns=source.source_columns,
        )

    def labelled(
        self,
        source: Source,
        needed: Sequence[str],
        label: str | None = None,
        group: str | None = None,
    ) -> Dataset:
        """The `needed` channels, with labels from the usual column unless another is named."""
        opened = open_source(source, like=images.Shape.named_by(self.channels))
        if isinstance(opened, Dataset):
            names = self._names(opened.source, opened.channels, opened.named)
            return replace(regrouped(opened, label, group), channels=names, test=None).select(
                needed
            )
        from nearsense.io.labelled import labelled_table

        names = self._names(
            opened.source, opened.names, opened.named, (label, group, *opened.added)
        )
        table = replace(opened, names=list(names))
        columns = table.columns
        usual_label, usual_group = (
            name if name and columns.matches(name) else None
            for name in (self.label_column, self.group_column)
        )
        found = [columns.find(name, "channel") for name in needed]
        dataset = labelled_table(table, label or usual_label, group or usual_group, found, ())
        return replace(announced(dataset).select(found), channels=tuple(needed))

    def readings(
        self, source: Source, needed: Sequence[str], measurements: int | None = None
    ) -> Floats:
        """The `needed` channels, labelled or not. An array is returned with the columns it has.

        So is a source with as many data columns as `measurements`, none of them a channel.
        """
        if is_array(source):
            return as_readings(source, "X")
        opened = self._open(source)
        columns, data = Columns(opened.source, opened.names), self._data_columns(opened)
        is_signal = opened.named and any(map(columns.matches, needed))
        if len(data) == measurements != len(needed) and not is_signal:
            return opened.numbers(data)
        if (
            measurements
            and not is_signal
            and len(data) not in (len(self.channels), self.source_columns)
        ):
            raise InputError(
                f"{opened.source}: has {len(data)} columns of data. Give the {len(self.channels)} "
                f"channels of a signal, or the point's {measurements} measurements."
            )
        return opened.numbers(self._found(opened, needed))

    def recording(
        self, source: Source, needed: Sequence[str], timed: bool
    ) -> tuple[Floats, Timing | None]:
        """The `needed` channels of samples, labelled or not, and if `timed` their rate and gaps."""
        if is_array(source):
            return as_readings(source, "X"), None
        opened = self._open(source)
        X = opened.numbers(self._found(opened, needed))
        if isinstance(opened, Unlabelled):
            return X, opened.timing
        if not timed:
            return X, None
        from nearsense.io.clock import timing_of

        others = [name for name in opened.names if not Columns("", self.channels).matches(name)]
        return X, timing_of(opened, others)

    def _found(self, opened: Unlabelled | Table, needed: Sequence[str]) -> list[str]:
        added = getattr(opened, "added", ())
        names = self._names(opened.source, opened.names, opened.named, added)
        return [opened.names[i] for i in Columns(opened.source, names).indices(needed)]

    def measurements(self, source: Source) -> Floats:
        if is_array(source):
            return as_readings(source, "The measurements")
        opened = self._open(source)
        return opened.numbers(self._data_columns(opened))

    def _open(self, source: Source) -> Unlabelled | Table:
        path = path_of(source) if isinstance(source, str | Path) else None
        if path and is_npz(path):
            arrays = read_npz(path, required=("X",))
            X, given = as_readings(arrays["X"], str(path)), arrays.get("channels")
            names = channel_names(None if given is None else list(given), X.shape[1], str(path))
            return Unlabelled(str(path), X, list(names), given is not None)
        if path and path.suffix.lower() == ".npy":
            X = as_readings(read_npy(path), str(path))
            return Unlabelled(str(path), X, list(channel_names(None, X.shape[1], "")), False)
        if path and holds_images(path):
            like = images.Shape.named_by(self.channels)
            X, shape, notes = images.read_images(path, images.image_files(path), None, like)
            for note in notes:
                log.warning("%s: %s", path, note)
            return Unlabelled(str(path), X, shape.channels, True)
        opened = open_source(source)
        if isinstance(opened, Dataset):
            return Unlabelled(
                opened.source, opened.X, list(opened.channels), opened.named, opened.timing
            )
        return announced(opened)

    def _data_columns(self, opened: Unlabelled | Table) -> list[str]:
        """All columns but for labels, groups, times and ids."""
        if not opened.named:
            return opened.names
        others = roles.not_sensors(opened.names) | {self.label_column, self.group_column}
        return [name for name in opened.names if name not in others]

    def _names(
        self, source: str, names: Sequence[str], named: bool, others: Sequence[str | None] = ()
    ) -> tuple[str, ...]:
        """Columns without names, but for `others`, are the channels, if there are as many."""
        own = [name for name in names if name.startswith("column_")] or names
        if named or (len(own) == self.source_columns and set(self.channels) <= set(names)):
            return tuple(names)
        unnamed = [name for name in names if name not in others]
        if len(unnamed) != len(self.channels):
            raise InputError(
                f"{source}: has {len(unnamed)} columns without names, where {len(self.channels)} "
                f"are expected ({listed(self.channels, 3)}). Give those in order, or name them."
            )
        channel_of = dict(zip(unnamed, self.channels, strict=True))
        return tuple(channel_of.get(name, name) for name in names)
