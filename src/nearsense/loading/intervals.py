"""Which labelled intervals apply to some logs: the user's, a run's, or those of an export."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from nearsense.errors import InputError
from nearsense.io import roles
from nearsense.io.annotating import RecordingNames, annotated
from nearsense.io.annotations import Axis, Interval, is_audacity, read_annotations
from nearsense.io.clock import Timeline
from nearsense.io.columns import sensor_columns
from nearsense.io.decoding import decode
from nearsense.io.files import File, LeftOut, list_files
from nearsense.io.table import Table
from nearsense.loading.options import Names, OpenOptions

EDGE_IMPULSE_LABELS = ".labels"


@dataclass(frozen=True)
class Intervals:
    """Those that the user gave, now or in training, and those that Edge Impulse `exported`."""

    path: Path
    options: OpenOptions
    sources: set[Path]
    given: list[Interval]
    exported: list[Interval]

    @classmethod
    def find(cls, path: Path, files: Sequence[File], options: OpenOptions) -> Self:
        given = _annotation_files(path, options)
        exported = [file for file in files if file.suffix == EDGE_IMPULSE_LABELS]
        return cls(
            path,
            options,
            {Path(file.source).resolve() for file in given},
            [each for file in given for each in read_annotations(file)],
            [each for file in exported for each in read_annotations(file)],
        )

    def other_files(self, files: Sequence[File], left_out: LeftOut) -> list[File]:
        """Return the files that are no annotations, and no samples that lack a label."""
        is_export = self.options.needs_labels and not self.given
        unlabelled = {each.recording for each in self.exported if is_export and not each.label}
        others = []
        for file in files:
            if file.name in unlabelled:
                left_out.add(file.name, "Edge Impulse lists no label")
            elif file.suffix == EDGE_IMPULSE_LABELS:
                continue
            elif not self.sources or Path(file.source).resolve() not in self.sources:
                others.append(file)
        return others

    def apply(self, table: Table) -> Table:
        """Return the table with a column of their labels, if any apply."""
        options = self.options
        intervals = self.given
        has_own_labels = any(roles.named_like(roles.LABEL_NAMES, table.cell_names))
        if options.are_annotations_remembered:
            intervals = _those_of_new_data(self.path, table, intervals, options)
            if not intervals and not has_own_labels and not self.exported:
                raise InputError(
                    f"{table.source}: has no labels, and the run's came from annotations. Give its "
                    "own `annotations`, or name its classes with `label`."
                )
        elif options.annotations and not intervals:
            raise InputError(f"{options.annotations}: holds no interval. Check its format.")
        if not intervals and self.exported and not has_own_labels and not table.label_column:
            intervals = _with_names_as_labels(table, self.exported)
        if not intervals:
            return table
        timeline = _timeline(table, options.ignore)
        return annotated(timeline, _labelled(table, intervals), options.with_rate)


def _timeline(table: Table, ignore: Names) -> Timeline:
    """Return the timeline of a table whose channels have not been chosen."""
    ignored: set[str] = set()
    with suppress(InputError):  # `load` says so, and new data need not have them
        ignored = table.columns.matching(ignore)[0]
    others = {*sensor_columns(table), *ignored}
    others -= set(roles.named_like(roles.GROUP_NAMES, table.names))
    return Timeline.of(table, [name for name in table.names if name not in others])


def _annotation_files(path: Path, options: OpenOptions) -> list[File]:
    """Return the one file of annotations, or the label tracks in a folder."""
    if options.annotations is None:
        return []
    place = Path(options.annotations).expanduser()
    if options.are_annotations_remembered and options.training_path:
        if place.is_relative_to(options.training_path):
            beside = path / place.relative_to(options.training_path)
            place = beside if beside.exists() else place
        if not place.exists():
            return []
    if not place.exists():
        raise InputError(f"{place}: there is no such file of annotations. Check `annotations`.")
    files = list_files(place, LeftOut())
    if not place.is_dir():
        return files
    texts = [file for file in files if file.suffix == ".txt"]
    return [file for file in texts if is_audacity(decode(file.read(), file.source))]


def _those_of_new_data(
    path: Path, table: Table, intervals: list[Interval], options: OpenOptions
) -> list[Interval]:
    """Return the remembered intervals that apply. A new file may have the name of an old one."""
    training = Path(options.training_path or "")
    place = Path(options.annotations or "")
    has_own = place.is_relative_to(training) and (path / place.relative_to(training)).exists()
    if path.resolve() == training or has_own:
        return intervals
    if not training.exists():
        return []
    here = RecordingNames(table.files)
    old = RecordingNames(
        [] if path.resolve().is_relative_to(training) else list_files(training, LeftOut())
    )
    names = {interval.recording for interval in intervals} - {None}
    new_names = {name for name in names if here.find(name) is not None and old.find(name) is None}
    return [interval for interval in intervals if interval.recording in new_names]


def _labelled(table: Table, intervals: list[Interval]) -> list[Interval]:
    """A DataFrame, or the lone recording of a label track, is whichever one they name."""
    is_unnamed = not table.files[0].size_bytes or all(each.is_name_assumed for each in intervals)
    if is_unnamed and len(table.files) == 1 == len({each.recording for each in intervals}):
        return [replace(interval, recording=None) for interval in intervals]
    return [interval for interval in intervals if interval.label is not None]


def _with_names_as_labels(table: Table, exported: list[Interval]) -> list[Interval]:
    """Add an interval for each file that an export does not list, with the class of its path."""
    present = {file.name for file in table.files}
    intervals = [each for each in exported if each.recording in present]
    missing = present - {interval.recording for interval in intervals}
    labels = zip(table.files, table.path_parts.get("label", ()), strict=False)
    return intervals + [
        Interval(file.name, 0, math.inf, label, Axis.SAMPLES)
        for file, label in labels
        if file.name in missing
    ]
