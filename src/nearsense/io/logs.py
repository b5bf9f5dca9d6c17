"""A folder of logs as one table, with the class and the subject that each file's path gives."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np
import polars as pl

from nearsense.data.limits import check_bytes
from nearsense.data.names import normalized, unit_of
from nearsense.errors import InputError, listed
from nearsense.io import roles
from nearsense.io.formats import read_file
from nearsense.io.table import Table
from nearsense.io.text import NoRowsError

SUBJECT = re.compile(
    r"(?<![a-z])(s|p|u|sub|subj|subject|user|person|participant|volunteer)[ _-]?(\d+)(?![a-z\d])",
    re.IGNORECASE,
)
MAX_EMPTY_BYTES = 1000
MAX_NOTES = 5
SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")
DATE = r"\d{4}[-._]?\d\d[-._]?\d\d([T_ -]\d[\d:_-]*)?"
TAKE_WORDS = r"log|rec|recording|take|trial|rep|sample|data|file|part|session|day|batch"
NO_CLASS = re.compile(
    rf"({TAKE_WORDS})([ _-]*(\d+|[a-z]))?|{DATE}|{SUBJECT.pattern}", re.IGNORECASE
)
# Where a path has two parts that could be the class, one with such a word is.
COMMON_CLASSES = re.compile(
    r"(?<![a-z])(walk|run|jog|sit|stand|ly|lay|idle|still|rest|stationar|cycl|stair|fall|jump|wav|shak"
    r"|nod|tap|swipe|circle|normal|fault|background|none|other)(e|s|y|.?ing)?(?![a-z])",
    re.IGNORECASE,
)


def read_logs(folder: Path, files: Sequence[Path]) -> Table:
    check_bytes(folder, sum(file.stat().st_size for file in files))
    tables: dict[PurePath, Table] = {}
    empty: list[PurePath] = []
    for file in files:
        try:
            tables[file.relative_to(folder)] = read_file(file)
        except NoRowsError:
            # A logger leaves a short one after a reset. In a long one, we have missed the rows.
            if file.stat().st_size > MAX_EMPTY_BYTES or len(empty) == len(files) - 1:
                raise
            empty.append(file.relative_to(folder))
    table = joined(str(folder), list(tables.values()), list(tables), _edge_impulse_labels(folder))
    if empty:
        return replace(table, notes=(*table.notes, f"Skipped logs with no rows: {listed(empty)}."))
    return table


def joined(
    source: str, tables: Sequence[Table], paths: Sequence[PurePath], labels: dict[str, str]
) -> Table:
    """Join tables, and add from their paths `file`, `folder`, `name`, `label` and `subject`."""
    first = tables[0]
    file_of_row = np.repeat(np.arange(len(tables)), [len(table.lines) for table in tables])
    added = _from_paths(source, paths, labels, first.names)
    added = {name: values for name, values in added.items() if not first.columns.matches(name)}

    frames = [_aligned(table, first) for table in tables]
    cells = pl.concat(frames, how="vertical_relaxed").with_columns(
        pl.Series(str(index), values).gather(file_of_row)
        for index, values in enumerate(added.values(), len(first.names))
    )
    rates = {table.rate_hz for table in tables}
    if len(rates) > 1:
        raise InputError(f"{source}: its files have rates of {listed(rates)} Hz. Keep one rate.")
    notes = [f"{path}: {note}" for path, t in zip(paths, tables, strict=True) for note in t.notes]
    if len(notes) > MAX_NOTES:
        shown = MAX_NOTES - 1
        notes[shown:] = [
            f"There are {len(notes) - shown:,} more notes on skipped lines in its files."
        ]
    return replace(
        first,
        source=source,
        names=[*first.names, *added],
        cells=cells,
        lines=np.concatenate([table.lines for table in tables]),
        files=[table.source for table in tables],
        file_of_row=file_of_row,
        added=tuple(added),
        ends_abruptly=False,
        notes=tuple(notes),
    )


def _from_paths(
    source: str, paths: Sequence[PurePath], labels: dict[str, str], columns: Sequence[str]
) -> dict[str, list[str]]:
    """Return new columns, with a value for each file. `columns` may have the label or group."""
    parts = _path_parts(paths)
    crossing = None
    added = {"file": [path.as_posix() for path in paths], **parts}
    if not roles.named_like(roles.LABEL_NAMES, columns):
        part, crossing = _class_part(parts)
        if part is not None:
            added["label"] = parts.get(part, [PurePath(source).name] * len(paths))
    if all(path.name in labels for path in paths):
        added["label"] = [labels[path.name] for path in paths]
    if not roles.named_like(roles.GROUP_NAMES, columns):
        subjects = [SUBJECT.search(path.as_posix()) for path in paths]
        are_labels_subjects = "label" in added and all(map(SUBJECT.fullmatch, added["label"]))
        if all(subjects) and not are_labels_subjects:
            added["subject"] = [f"{match[1].lower()}{int(match[2])}" for match in subjects if match]
        elif crossing:
            added["subject"] = parts[crossing]
    return added


def _aligned(table: Table, first: Table) -> pl.DataFrame:
    """Return a file's columns in the order of the first file's."""
    columns = table.columns
    found = [columns.matches(name) for name in first.names]
    is_alike = all(
        len(names) == 1 and normalized(unit_of(names[0]) or "") == normalized(unit_of(name) or "")
        for names, name in zip(found, first.names, strict=True)
    )
    if len(table.names) != len(found) or not is_alike:
        raise InputError(
            f"{table.source}: has the columns {listed(table.names)}, but {first.source} has "
            f"{listed(first.names)}. Give all logs the same columns, and move other files out."
        )
    keys = [str(table.names.index(names[0])) for names in found]
    return table.cells.select(pl.col(key).alias(str(index)) for index, key in enumerate(keys))


def _path_parts(paths: Sequence[PurePath]) -> dict[str, list[str]]:
    """Return the parts that every path has: its folders, and its name or the two ends of that."""
    folders = [[part for part in path.parts[:-1] if part.lower() not in SPLITS] for path in paths]
    parts = {}
    for depth, level in enumerate(zip(*folders, strict=False), 1):
        parts["folder" if depth == 1 else f"folder{depth}"] = list(level)
    names = [_bare_name(path) for path in paths]
    words = [re.split(r"[ _-]+", name) for name in names]
    starts = [name_words[0] for name_words in words]
    ends = [name_words[-1] for name_words in words]
    are_distinct = len(set(names)) == len(names)
    if are_distinct and min(map(len, words)) > 1 and _are_crossed(starts, ends):
        parts["name_start"] = starts
        parts["name_end"] = ends
    else:
        parts["name"] = names
    return {key: values for key, values in parts.items() if all(values)}


def _bare_name(path: PurePath) -> str:
    """Return the `walk` of `walk.3.csv`, `walk_03.csv`, `2_walk.csv` or `s1_walk_trial2.csv`."""
    undated = re.sub(DATE, "", path.name)
    stem = undated.lstrip("._").split(".")[0]
    stem = SUBJECT.sub("", stem).strip(" _-")
    take = rf"^\d+[ _-]+|([ _-]+({TAKE_WORDS}))?[ _-]*\(?\d+\)?$"
    return re.sub(take, "", stem, flags=re.IGNORECASE).strip(" _-")


def _are_crossed(one: list[str], other: list[str]) -> bool:
    """Whether neither part determines the other, as with classes and subjects."""
    return len(set(zip(one, other, strict=True))) > max(len(set(one)), len(set(other)))


def _class_part(parts: dict[str, list[str]]) -> tuple[str | None, str | None]:
    """Return the part that is the class, and any that cuts across it.

    The first is None if two could be, and empty if the top folder names the class of all files.
    """
    varying = [key for key, values in parts.items() if len(set(values)) > 1]
    likely = [key for key in varying if not all(map(NO_CLASS.fullmatch, parts[key]))]
    familiar = [key for key in likely if any(map(COMMON_CLASSES.search, parts[key]))]
    options = familiar or likely or [key for key in varying if key.startswith("folder")]
    if not options:
        if "folder" in parts:
            return "folder", None
        if "name" in parts and not NO_CLASS.fullmatch(parts["name"][0]):
            return "name", None
        return "", None
    crossing = [key for key in varying if _are_crossed(parts[options[0]], parts[key])]
    if set(crossing) & set(options):
        return None, None
    return options[0], next((key for key in crossing if key in likely or key != "name"), None)


def _edge_impulse_labels(folder: Path) -> dict[str, str]:
    """Return the labels that an export lists by file name. They may have changed since upload."""
    labels = {}
    for path in sorted(folder.rglob("info.labels")):
        try:
            for entry in json.loads(path.read_bytes())["files"]:
                labels[PurePath(entry["path"]).name] = str(entry["label"]["label"])
        except ValueError, LookupError, TypeError:
            raise InputError(
                f"{path}: needs one label for each file. Correct or remove it."
            ) from None
    return labels
