"""A folder of logs as one table, with the class and the subject that each file's path gives."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from nearsense.data.limits import check_bytes
from nearsense.data.names import natural_order
from nearsense.errors import InputError, listed
from nearsense.io import roles
from nearsense.io.batches import read_in_batches
from nearsense.io.columns import with_unnamed_roles
from nearsense.io.files import File, LeftOut
from nearsense.io.formats import read_file
from nearsense.io.loggers import OTHER_FILES
from nearsense.io.paths import Hints, guess_from_paths
from nearsense.io.pattern import Pattern
from nearsense.io.sensor_files import with_sensor_files_joined
from nearsense.io.sensor_rows import with_sensor_rows_joined
from nearsense.io.stacking import has_columns_of, stacked
from nearsense.io.suffixes import TEXT_SUFFIXES
from nearsense.io.table import Table
from nearsense.io.text import NoRowsError

MAX_EMPTY_BYTES = 1000
PERHAPS_NO_LOG = re.compile(rf"(?:^|/)(?:{'|'.join(OTHER_FILES.values())})$", re.IGNORECASE)


def read_log(file: File) -> Table:
    return with_sensor_rows_joined(with_unnamed_roles(read_file(file)))


def read_logs(source: str, files: Sequence[File], left_out: LeftOut) -> Table:
    """Read and join the files, and say in `left_out` which were not used."""
    check_bytes(source, sum(file.size_bytes for file in files))
    files = _without_other_forms(files, left_out)
    doubtful = [file for file in files if PERHAPS_NO_LOG.search(file.name)]
    if len(doubtful) == len(files):
        doubtful = []
    doubtful_names = {file.name for file in doubtful}
    tables = _read_each([file for file in files if file.name not in doubtful_names], left_out)
    for file in doubtful:
        if table := _if_like(file, tables[0]):
            tables.append(table)
        else:
            left_out.add(file.name, "named like a document, and no log", may_be_data=False)
    tables = with_sensor_files_joined(list(map(with_sensor_rows_joined, tables)), left_out)
    if not tables:
        raise InputError(f"{source}: no recording has all its sensors. {left_out.problems[-1]}")
    tables.sort(key=lambda table: natural_order(table.files[0].name))
    return with_unnamed_roles(stacked(source, tables))


def matching_files(
    source: str, files: Sequence[File], pattern: Pattern, left_out: LeftOut
) -> list[File]:
    matching = []
    for file in files:
        if pattern.match(file) is None:
            is_document = bool(PERHAPS_NO_LOG.search(file.name))
            left_out.add(file.name, "not matching the pattern", may_be_data=not is_document)
        else:
            matching.append(file)
    if not matching:
        raise InputError(
            f"{source}: no file matches the pattern {pattern.text!r}. Its files are such as "
            f"{listed((file.name for file in files), 3)}."
        )
    return matching


def with_path_parts(table: Table, pattern: Pattern | None, hints: Hints) -> Table:
    """Add the columns `file`, `folder`, `name`, `label` and `subject`, or a pattern's fields."""
    paths = [file.name for file in table.files]
    matches = [pattern.match(file) or {} for file in table.files] if pattern else []
    fields = (
        {name: [match[name] for match in matches] for name in pattern.fields} if pattern else {}
    )
    has_label = table.label_column or roles.named_like(roles.LABEL_NAMES, table.names)
    needs_label = not has_label and "label" not in fields
    guess = guess_from_paths(PurePath(table.source).name, paths, hints, needs_label)
    parts = {"file": paths, **guess.parts}
    if guess.labels is not None:
        parts["label"] = guess.labels
    has_group = table.group_column or roles.named_like(roles.GROUP_NAMES, table.names)
    if guess.subjects is not None and not has_group:
        parts["subject"] = guess.subjects
    parts = {name: values for name, values in parts.items() if not table.columns.matches(name)}
    # A field keeps its braces where the files have a column of its name.
    names = {name: f"{{{name}}}" if table.columns.matches(name) else name for name in fields}
    parts |= {names[name]: values for name, values in fields.items() if name != "file"}
    return replace(
        table,
        names=[*table.names, *parts],
        path_parts=parts,
        added=(*table.added, *parts),
        label_column=names.get("label", table.label_column),
        group_column=names.get("subject", table.group_column),
        subject_part=guess.subject_part,
        notes=(*table.notes, *guess.notes),
    )


def _without_other_forms(files: Sequence[File], left_out: LeftOut) -> list[File]:
    """The UEA archive has each set as `.ts`, as `.arff`, and as an `.arff` for each channel."""
    if not any(file.suffix == ".ts" for file in files):
        return list(files)
    for file in files:
        if file.suffix != ".ts":
            left_out.add(file.name, "beside .ts files, which hold the set", may_be_data=False)
    return [file for file in files if file.suffix == ".ts"]


def _read_each(files: Sequence[File], left_out: LeftOut) -> list[Table]:
    tables, alone = read_in_batches([file for file in files if file.suffix in TEXT_SUFFIXES])
    alone += [file for file in files if file.suffix not in TEXT_SUFFIXES]
    for file in alone:
        try:
            tables.append(read_file(file))
        except NoRowsError:
            # A logger leaves a short one after a reset. In a long one, we have missed the rows.
            if file.size_bytes > MAX_EMPTY_BYTES or (file is alone[-1] and not tables):
                raise
            left_out.add(file.name, "no rows", may_be_data=False)
    return tables


def _if_like(file: File, other: Table) -> Table | None:
    try:
        table = read_file(file)
    except InputError:
        return None
    return table if has_columns_of(table, other) and table.named == other.named else None
