"""From the files of logs to one table, with the labels that paths and annotations give."""

from collections.abc import Sequence
from pathlib import Path

from nearsense.errors import InputError
from nearsense.io.files import File, LeftOut
from nearsense.io.logs import matching_files, read_log, read_logs, with_path_parts
from nearsense.io.pattern import Pattern
from nearsense.io.sensor_rows import with_sensor_rows_joined
from nearsense.io.suffixes import AUDIO_SUFFIXES, DOCUMENT_SUFFIXES, LOG_SUFFIXES, UNREAD_ARCHIVES
from nearsense.io.table import Table
from nearsense.loading.intervals import Intervals
from nearsense.loading.options import OpenOptions


def open_logs(path: Path, files: Sequence[File], left_out: LeftOut, options: OpenOptions) -> Table:
    """Read the one file at `path`, or the logs among the files under it."""
    intervals = Intervals.find(path, files, options)
    files = intervals.other_files(files, left_out)
    is_one_file = len(files) == 1 and path.is_file() and files[0].suffix not in UNREAD_ARCHIVES
    logs = files if is_one_file else _logs_among(path, files, left_out)
    pattern = Pattern(options.pattern) if options.pattern else None
    if pattern and options.training_path and not any(map(pattern.match, logs)):
        pattern = None  # new data may lie in another way
    if pattern:
        logs = matching_files(str(path), logs, pattern, left_out)
    if is_one_file and not pattern and logs[0].suffix not in AUDIO_SUFFIXES:
        table = read_log(logs[0])
    else:
        table = with_path_parts(read_logs(str(path), logs, left_out), pattern, options.hints)
    return intervals.apply(table) if options.needs_labels else table


def open_frame(frame: object, options: OpenOptions) -> Table:
    """Take a DataFrame as one recording."""
    table = with_sensor_rows_joined(Table.from_frame(frame))
    if options.pattern and not options.training_path:
        raise InputError("A DataFrame has no paths. Leave out `pattern`.")
    if options.are_annotations_remembered:
        return table
    return Intervals.find(Path(), [], options).apply(table)


def _logs_among(path: Path, files: Sequence[File], left_out: LeftOut) -> list[File]:
    logs = []
    for file in files:
        if (suffix := file.suffix) in LOG_SUFFIXES:
            logs.append(file)
        elif suffix in UNREAD_ARCHIVES:
            left_out.add(file.name, "an archive that you must unpack first")
        else:
            is_document = suffix in DOCUMENT_SUFFIXES
            left_out.add(file.name, "no format of logs that we read", may_be_data=not is_document)
    if not logs:
        raise InputError(
            f"{path}: holds no logs or images. Give a table, or a folder with one folder of logs "
            f"or images for each class. {' '.join((*left_out.problems, *left_out.notes))}".strip()
        )
    return logs
