"""From the files of logs to one table, with the labels that paths and annotations give."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from nearsense.errors import InputError
from nearsense.io import roles
from nearsense.io.annotating import RecordingNames, annotated
from nearsense.io.annotations import Axis, Interval, is_audacity, read_annotations
from nearsense.io.clock import Timeline
from nearsense.io.columns import sensor_columns
from nearsense.io.decoding import decode
from nearsense.io.files import File, LeftOut, list_files
from nearsense.io.logs import matching_files, read_log, read_logs, with_path_parts
from nearsense.io.pattern import Pattern
from nearsense.io.sensor_rows import with_sensor_rows_joined
from nearsense.io.suffixes import AUDIO_SUFFIXES, DOCUMENT_SUFFIXES, LOG_SUFFIXES
from nearsense.io.table import Table
from nearsense.loading.options import Names, OpenOptions

EDGE_IMPULSE_LABELS = ".labels"


def open_logs(path: Path, files: Sequence[File], left_out: LeftOut, options: OpenOptions) -> Table:
    """Read the one file at `path`, or the logs among the files under it."""
    annotation_files = _annotation_files(path, options)
    own_sources = {str(Path(file.source).resolve()) for file in annotation_files}
    if own_sources:
        files = [file for file in files if str(Path(file.source).resolve()) not in own_sources]
    label_lists = [file for file in files if file.suffix == EDGE_IMPULSE_LABELS]
    pattern = Pattern(options.pattern) if options.pattern else None
    is_one_file = len(files) == 1 and path.is_file()
    logs = files if is_one_file else _logs_among(path, files, left_out)
    if pattern and options.training_path and not all(map(pattern.match, logs)):
        # New data may lie in another way, and need no labels.
        pattern = pattern if options.needs_labels and any(map(pattern.match, logs)) else None
    if pattern:
        logs = matching_files(str(path), logs, pattern, left_out)
    intervals = [each for file in annotation_files for each in read_annotations(file)]
    listed = [each for file in label_lists for each in read_annotations(file)]
    if options.needs_labels and not intervals:
        logs = _without_unlabelled(logs, listed, left_out)

    if is_one_file and not pattern and logs[0].suffix not in AUDIO_SUFFIXES:
        table = read_log(logs[0])
    else:
        table = with_path_parts(read_logs(str(path), logs, left_out), pattern, options.hints)
    if not options.needs_labels:
        return table
    has_own_labels = any(roles.named_like(roles.LABEL_NAMES, table.cell_names))
    if options.are_annotations_remembered:
        intervals = _those_of_new_data(path, table, intervals, options)
        if not intervals and not has_own_labels and not listed:
            raise InputError(
                f"{path}: has no labels, and the run's came from annotations. Give its own "
                "`annotations`, or name its classes with `label`."
            )
    elif options.annotations and not intervals:
        raise InputError(f"{options.annotations}: holds no labelled interval. Check its format.")
    if not intervals and listed and not has_own_labels and not table.label_column:
        intervals = _with_names_as_labels(table, listed)
    if not intervals:
        return table
    return annotated(timeline_of(table, options.ignore), _for(table, intervals), options.with_rate)


def open_frame(frame: object, options: OpenOptions) -> Table:
    """Take a DataFrame as one recording."""
    table = with_sensor_rows_joined(Table.from_frame(frame))
    if options.pattern and not options.training_path:
        raise InputError("A DataFrame has no paths. Leave out `pattern`.")
    if options.are_annotations_remembered or not options.annotations:
        return table
    files = _annotation_files(Path(), options)
    intervals = [each for file in files for each in read_annotations(file)]
    if len({interval.recording for interval in intervals}) == 1:
        intervals = [replace(interval, recording=None) for interval in intervals]
    return annotated(timeline_of(table, options.ignore), intervals, options.with_rate)


def timeline_of(table: Table, ignore: Names) -> Timeline:
    """Return the timeline of a table whose channels have not been chosen."""
    ignored: set[str] = set()
    with suppress(InputError):  # `load` says so, and new data need not have them
        ignored = table.columns.matching(ignore)[0]
    others = {*sensor_columns(table), *ignored}
    others -= set(roles.named_like(roles.GROUP_NAMES, table.names))
    return Timeline.of(table, [name for name in table.names if name not in others])


def _logs_among(path: Path, files: Sequence[File], left_out: LeftOut) -> list[File]:
    logs = []
    for file in files:
        if (suffix := file.suffix) in LOG_SUFFIXES:
            logs.append(file)
        elif suffix != EDGE_IMPULSE_LABELS:
            is_document = suffix in DOCUMENT_SUFFIXES
            left_out.add(file.name, "no format of logs that we read", may_be_data=not is_document)
    if not logs:
        raise InputError(
            f"{path}: holds no logs or images. Give a table, or a folder with one folder of logs "
            f"or images for each class. {' '.join((*left_out.problems, *left_out.notes))}".strip()
        )
    return logs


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


def _for(table: Table, intervals: list[Interval]) -> list[Interval]:
    """A label track of any name is that of a lone recording."""
    if len(table.files) == 1 and all(interval.is_name_assumed for interval in intervals):
        is_one_track = len({interval.recording for interval in intervals}) == 1
        return [replace(each, recording=None) for each in intervals] if is_one_track else intervals
    return [interval for interval in intervals if interval.label is not None]


def _without_unlabelled(
    logs: Sequence[File], listed: Sequence[Interval], left_out: LeftOut
) -> list[File]:
    unlabelled = {interval.recording for interval in listed if interval.label is None}
    kept = [file for file in logs if file.name not in unlabelled]
    if not kept:
        raise InputError(f"{logs[0].source}: Edge Impulse lists no label for it, or any other.")
    for file in logs:
        if file.name in unlabelled:
            left_out.add(file.name, "Edge Impulse lists no label")
    return kept


def _with_names_as_labels(table: Table, listed: list[Interval]) -> list[Interval]:
    """Add an interval for each file that an export does not list, with the class of its path."""
    present = {file.name for file in table.files}
    intervals = [each for each in listed if each.recording in present]
    missing = present - {interval.recording for interval in intervals}
    labels = zip(table.files, table.path_parts.get("label", ()), strict=False)
    return intervals + [
        Interval(file.name, 0, math.inf, label, Axis.SAMPLES)
        for file, label in labels
        if file.name in missing
    ]
