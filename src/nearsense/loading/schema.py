"""Reading new data the way the training data were read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nearsense.arrays import Floats
from nearsense.data.dataset import Dataset, as_readings
from nearsense.data.gravity import gravity_problems
from nearsense.data.names import Columns, vectors_among
from nearsense.data.read_options import ReadOptions
from nearsense.data.timing import Origins, Timing
from nearsense.data.units import Conversion, conversion, size_of
from nearsense.errors import InputError, listed
from nearsense.io import images, roles
from nearsense.io.paths import Hints
from nearsense.loading.given_units import Units, with_given_units
from nearsense.loading.options import OpenOptions, PathLike
from nearsense.loading.sources import (
    Source,
    Unlabelled,
    announced,
    is_array,
    log,
    open_source,
    regrouped,
)

if TYPE_CHECKING:
    from nearsense.io.table import Table


@dataclass(frozen=True, eq=False)
class Recorded:
    """Samples with no labels, in the units of training, and each one's time in its file."""

    X: Floats
    timing: Timing
    origins: Origins
    times_s: Floats


@dataclass(frozen=True, kw_only=True)
class Schema:
    """What some training data were like, and what the user says of the new data.

    Attributes
    ----------
    source_columns : int or None
        All columns of the training data, used or not.
    recorded_hz : float or None
        The rate of training, if it had windows.
    given_units, given_hz
        The units and the rate of the new data, where they do not state their own.
    """

    channels: Sequence[str]
    units: Sequence[str | None]
    classes: Sequence[str]
    label_column: str | None
    group_column: str | None
    source_columns: int | None
    read_options: ReadOptions
    recorded_hz: float | None = None
    given_units: Units | None = None
    given_hz: float | None = None

    @classmethod
    def of(cls, source: Any, recorded_hz: float | None) -> Self:
        """From a dataset, or the front made from it."""
        return cls(
            channels=source.channels,
            units=source.units,
            classes=list(map(str, source.classes)),
            label_column=source.label_column,
            group_column=source.group_column,
            source_columns=source.source_columns,
            read_options=source.read_options,
            recorded_hz=recorded_hz,
        )

    def with_rate(self, source: str, timing: Timing) -> Timing:
        """Settle on the rate of new data: the given one, their own, or that of training."""
        if self.read_options.is_rate_assumed:  # so there is none to resample to
            return Timing(ticks=timing.ticks, rate_hz=self.recorded_hz)
        given_hz = self.given_hz
        if given_hz is None and timing.is_guess and timing.rate_hz:
            given_hz = timing.rate_hz * self.read_options.guessed_rate_factor
        return timing.with_rate(source, given_hz, self.recorded_hz)

    def labelled(
        self,
        source: Source,
        needed: Sequence[str],
        label: str | None = None,
        group: str | None = None,
        annotations: PathLike | None = None,
    ) -> Dataset:
        """The `needed` channels, with labels from the usual column unless another is named."""
        remembered = None if label else self.read_options.annotations
        options = replace(
            self._options,
            annotations=annotations or remembered,
            are_annotations_remembered=annotations is None and remembered is not None,
            with_rate=lambda timing: self.with_rate("The recording", timing),
        )
        opened = open_source(source, options)
        assert not isinstance(opened, Unlabelled)
        if isinstance(opened, Dataset):
            names = self._names(opened.source, opened.channels, opened.named)
            dataset = replace(regrouped(opened, label, group), channels=names, test=None)
            dataset = dataset.each_part(lambda part: replace(part, channels=names))
            wanted = self._with_accelerometers(needed, names)
        else:
            wanted = self._with_accelerometers(needed, opened.names)
            dataset = self._labelled_table(opened, wanted, label, group).without_unannotated()
        if not isinstance(source, Dataset):
            announced(dataset)
        return dataset.each_part(lambda part: self._as_in_training(part, wanted).select(needed))

    def readings(
        self, source: Source, needed: Sequence[str], measurements: int | None = None
    ) -> Floats:
        """The `needed` channels, labelled or not. An array is returned with the columns it has.

        So is a source with as many data columns as `measurements`, none of them a channel.
        """
        if is_array(source):
            return self._array(source, needed)
        opened = self._open(source)
        columns = Columns(opened.source, opened.names)
        data = self._data_columns(opened)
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
        return self._numbers(opened, needed)

    def recorded(self, source: Source, needed: Sequence[str]) -> Recorded:
        """The `needed` channels, labelled or not, with rate and gaps if the run has windows."""
        if is_array(source):
            X = self._array(source, needed)
            timing = Timing(ticks=np.arange(len(X)))
            return self._recorded("X", X, timing, Origins.of_one_file("X", len(X)))
        opened = self._open(source)
        wanted = self._with_accelerometers(needed, opened.names)
        found = self._found(opened, wanted)
        X = self._numbers(opened, wanted)
        timing = Timing(ticks=np.arange(len(X)))
        origins = Origins.of_one_file(PurePath(opened.source).name, len(X))
        if isinstance(opened, Unlabelled):
            timing = opened.timing or timing
        elif self.recorded_hz:
            from nearsense.io.clock import Timeline

            known = Columns("", [*self.channels, *self.read_options.ignored_clocks])
            others = [
                name for name in opened.names if name not in found and not known.matches(name)
            ]
            timeline = Timeline.of(opened, others)
            timing = timeline.timing
            origins = timeline.origins
        recorded = self._recorded(opened.source, X[:, : len(needed)], timing, origins)
        if self.recorded_hz:
            samples = Dataset.from_arrays(
                X, np.zeros(len(X)), channels=wanted, source=opened.source
            )
            samples = replace(samples, units=self._units_of(wanted), timing=recorded.timing)
            self._check_gravity(samples, list(map(opened.unit, found)))
        return recorded

    def _recorded(self, source: str, X: Floats, timing: Timing, origins: Origins) -> Recorded:
        if not self.recorded_hz:
            return Recorded(X, timing, origins, origins.periods)
        times_s = origins.times_s(timing, lambda found: self.with_rate(source, found))
        return Recorded(X, self.with_rate(source, timing), origins, times_s)

    def measurements(self, source: Source) -> Floats:
        if is_array(source):
            return as_readings(source, "The measurements")
        opened = self._open(source)
        return opened.numbers(self._data_columns(opened))

    @property
    def _options(self) -> OpenOptions:
        return OpenOptions(
            like=images.Shape.named_by(self.channels),
            pattern=self.read_options.pattern,
            training_path=self.read_options.path,
            hints=Hints([*self.classes, *self.read_options.merge], self.read_options.subject_part),
            ignore=self.read_options.ignored_clocks,
        )

    def _open(self, source: Source) -> Unlabelled | Table:
        opened = open_source(source, replace(self._options, needs_labels=False))
        if not isinstance(opened, Dataset):
            return announced(opened)
        dataset = opened if opened.whole is None else opened.whole
        return Unlabelled(
            source=dataset.source,
            X=dataset.X,
            names=list(dataset.channels),
            named=dataset.named,
            units=dataset.units,
            timing=dataset.timing,
        )

    def _labelled_table(
        self, table: Table, needed: Sequence[str], label: str | None, group: str | None
    ) -> Dataset:
        from nearsense.io.labelled import labelled_table

        others = (label, group, table.label_column, table.group_column, *table.added)
        table = table.renamed(self._names(table.source, table.names, table.named, others))
        columns = table.columns
        usual_label, usual_group = (
            name if name and columns.matches(name) else None
            for name in (self.label_column, self.group_column)
        )
        if table.label_column in table.added:  # annotations, or a pattern
            usual_label = table.label_column
        found = [columns.find(name, "channel") for name in needed]
        ignore = [name for name in self.read_options.ignored_clocks if columns.matches(name)]
        return labelled_table(table, label or usual_label, group or usual_group, found, ignore)

    def _as_in_training(self, dataset: Dataset, needed: Sequence[str]) -> Dataset:
        """Give labelled data the names, units and classes of training."""
        dataset = dataset.select(needed).relabelled(self.read_options.merge)
        X = self._converted(dataset.source, dataset.X, needed, dataset.units)
        converted = replace(dataset, X=X, units=self._units_of(needed))
        if not self.recorded_hz:
            return converted
        timing = self.with_rate(dataset.source, dataset.row_timing)
        self._check_gravity(replace(converted, timing=timing), dataset.units)
        return replace(converted, timing=timing)

    def _units_of(self, names: Sequence[str]) -> tuple[str | None, ...]:
        unit_of = dict(zip(self.channels, self.units, strict=True))
        return tuple(unit_of[name] for name in names)

    def _with_accelerometers(self, needed: Sequence[str], present: Sequence[str]) -> list[str]:
        """Add the axes that a point has switched off, since gravity shows only in all three."""
        columns = Columns("", present)
        names = list(needed)
        for vector in vectors_among(self.channels) if self.read_options.has_gravity else ():
            axes = [self.channels[axis] for axis in vector]
            is_used = any(name in needed for name in axes) and size_of(self.units[vector[0]])
            if is_used and all(len(columns.matches(name)) == 1 for name in axes):
                names += [name for name in axes if name not in needed]
        return names

    def _check_gravity(self, dataset: Dataset, stated: Sequence[str | None]) -> None:
        """Where training had 1 g at rest, gravity shows a unit that a file does not state."""
        if not self.read_options.has_gravity:
            return
        is_stated = bool(self.given_units or any(stated))
        if not is_stated and (wrong_units := gravity_problems(dataset, only_units=True)):
            raise InputError(f"{dataset.source}: {wrong_units[0]}")
        for problem in gravity_problems(dataset):
            log.warning("%s: %s", dataset.source, problem)

    def _array(self, source: Source, needed: Sequence[str]) -> Floats:
        X = as_readings(source, "X")
        names = needed if X.shape[1] == len(needed) else self.channels
        if self.given_units and X.shape[1] == len(names):
            return self._converted("X", X, names, [None] * len(names))
        return X

    def _numbers(self, opened: Unlabelled | Table, needed: Sequence[str]) -> Floats:
        found = self._found(opened, needed)
        stated = list(map(opened.unit, found))
        return self._converted(opened.source, opened.numbers(found), needed, stated)

    def _converted(
        self, source: str, X: Floats, names: Sequence[str], stated: Sequence[str | None]
    ) -> Floats:
        """Return readings in the units of training. Where either is unknown, they are the same."""
        stated_of = dict.fromkeys(self.channels) | dict(zip(names, stated, strict=True))
        units = with_given_units(source, self.channels, list(stated_of.values()), self.given_units)
        pairs = dict(zip(self.channels, zip(units, self.units, strict=True), strict=True))
        changes = []
        for name in names:
            unit, target = pairs[name]
            change = conversion(unit, target, name) if unit and target else Conversion()
            if change is None:
                raise InputError(
                    f"{source}: {name!r} is in {unit}, which does not convert to the {target} of "
                    "training. Correct its unit, or its name."
                )
            changes.append(change)
        if set(changes) == {Conversion()}:
            return X
        return np.column_stack(list(map(Conversion.apply, changes, X.T, strict=True)))

    def _found(self, opened: Unlabelled | Table, needed: Sequence[str]) -> list[str]:
        names = self._names(opened.source, opened.names, opened.named, opened.added)
        return [opened.names[i] for i in Columns(opened.source, names).indices(needed)]

    def _data_columns(self, opened: Unlabelled | Table) -> list[str]:
        """All columns but for labels, groups, times and ids."""
        if not opened.named:
            return [name for name in opened.names if name not in opened.added]
        others = roles.not_sensors(opened.names) | {self.label_column, self.group_column}
        others |= set(opened.added)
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
