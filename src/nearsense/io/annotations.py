"""Labelled intervals: a plain CSV, and those of Audacity, Label Studio and Edge Impulse."""

import csv
import io
import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

import polars as pl

from nearsense.data.names import words
from nearsense.errors import InputError, listed
from nearsense.io import roles
from nearsense.io.decoding import decode
from nearsense.io.files import File
from nearsense.io.formats import read_file
from nearsense.io.suffixes import LOG_SUFFIXES, TEXT_SUFFIXES
from nearsense.io.table import Table
from nearsense.io.times import stated_unit_s

COLUMN_WORDS = {
    "start": ("start", "begin", "onset", "from"),
    "end": ("end", "stop", "offset", "to"),
    "recording": ("recording", "file", "filename", "path"),
    "label": (*roles.LABEL_NAMES, "event"),
}
SAMPLE_WORDS = ("sample", "samples", "index", "row")
AUDACITY_LINE = re.compile(r"(\d+[.,]?\d*)\t(\d+[.,]?\d*)\t(.*)")
# Label Studio puts this before the name of an upload.
UPLOAD_PREFIX = re.compile(r"(?<![^/])[0-9a-f]{8}-(?=[^/]*$)")
MINUTES = r"^\s*(?:(\d+):)?(\d+):(\d+(?:[.,]\d+)?)\s*$"


class Axis(Enum):
    """What an interval's ends count."""

    SECONDS = auto()
    SAMPLES = auto()
    TIME_COLUMN = auto()


@dataclass(frozen=True, slots=True)
class Interval:
    """It has no `recording` where its file names none, and no `label` if it is to be left out."""

    recording: str | None
    start: float | str
    end: float | str
    label: str | None
    axis: Axis = Axis.SECONDS
    is_name_assumed: bool = False


def read_annotations(file: File) -> list[Interval]:
    if file.suffix in LOG_SUFFIXES and file.suffix not in (*TEXT_SUFFIXES, ".json"):
        return _of_table(read_file(file))
    text = decode(file.read(), file.source)
    try:
        if text.lstrip().startswith(("[", "{")):
            return list(_of_json(json.loads(text), file))
        if '""start""' in text:  # Label Studio's CSV has JSON in its cells
            return list(_label_studio(list(map(_with_json, csv.DictReader(io.StringIO(text))))))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise InputError(
            f"{file.source}: is no export of Label Studio or Edge Impulse ({error!r}). Export it "
            "again, or give a CSV with the columns recording, start_s, end_s and label."
        ) from None
    return _audacity(text, file) if is_audacity(text) else _of_table(read_file(file))


def is_audacity(text: str) -> bool:
    """Whether it is a label track, which is empty if its recording has no event."""
    first = AUDACITY_LINE.fullmatch(text.lstrip().partition("\n")[0])
    return not text.strip() or bool(first and "\t" not in first[3])


def _audacity(text: str, file: File) -> list[Interval]:
    recording = re.sub(r"(?i)[ _.-]*(labels?|annotations?)?\.\w+$", "", file.name) or None
    intervals = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.startswith("\\"):  # the frequencies of a spectral selection
            continue
        if not (match := AUDACITY_LINE.fullmatch(line)) or not match[3].strip():
            raise InputError(f"{file.source}, line {number}: needs a start, an end and a label.")
        start_s, end_s = (float(match[place].replace(",", ".")) for place in (1, 2))
        intervals.append(
            Interval(recording, start_s, end_s, match[3].strip(), is_name_assumed=True)
        )
    return intervals


def _of_table(table: Table) -> list[Interval]:
    found = {
        role: next((name for name in table.names if set(words(name)) & set(options)), None)
        for role, options in COLUMN_WORDS.items()
    }
    if not table.named and len(table.names) == len(COLUMN_WORDS):
        found = dict(zip(("recording", "start", "end", "label"), table.names, strict=True))
    if found["start"] and not found["end"]:
        table, found["end"] = _with_ends(table, found["start"])
    start, end, label = found["start"], found["end"], found["label"]
    if start is None or end is None or label is None:
        raise InputError(
            f"{table.source}: has the columns {listed(table.names)}. Annotations need recording, "
            "start_s, end_s and label."
        )
    is_dated = table.column(start).cast(pl.String).str.contains(r"\d{4}-\d\d-\d\d").any()
    counts_samples = set(words(start)) & set(SAMPLE_WORDS)
    axis = Axis.TIME_COLUMN if is_dated else Axis.SAMPLES if counts_samples else Axis.SECONDS
    ends = [table.column(name) if is_dated else _seconds(table, name) for name in (start, end)]
    recordings = table.column(found["recording"]) if found["recording"] else [None] * len(table)
    intervals = []
    for row, cells in enumerate(zip(recordings, *ends, table.column(label), strict=True)):
        recording, first, last, name = cells
        if first is None or last is None or last < first or not str(name or "").strip():
            raise InputError(
                f"{table.place(row, end)}: needs a start, an end that is no earlier, and a label."
            )
        path = None if recording is None else str(recording).strip()
        intervals.append(Interval(path, first, last, str(name).strip(), axis))
    return intervals


def _with_ends(table: Table, start: str) -> tuple[Table, str | None]:
    """Add a column of ends to a table that has durations."""
    for name in table.names:
        if "duration" in words(name):
            ends = _seconds(table, start) + _seconds(table, name)
            return table.with_columns({"end_s": ends}), "end_s"
    return table, None


def _seconds(table: Table, name: str) -> pl.Series:
    """Return a column of numbers, or of times such as `1:02.5`."""
    cells = table.column(name).cast(pl.String)
    if not cells.str.contains(MINUTES).all():
        values = table.numbers([name])[:, 0] * (stated_unit_s(table, name) or 1)
        return pl.Series(values, nan_to_null=True)
    parts = cells.str.replace(",", ".").str.extract_groups(MINUTES).struct.unnest()
    hours, minutes, seconds = parts.cast(pl.Float64).get_columns()
    return 3600 * hours.fill_null(0) + 60 * minutes + seconds


def _of_json(document: Any, file: File) -> Iterator[Interval]:
    if isinstance(document, list):
        yield from _label_studio(document)
        return
    folder = PurePosixPath(file.name).parent
    for name, spans in document.get("structuredLabels", {}).items():
        yield from _edge_impulse_spans(str(folder / name), spans)
    for entry in document["files"] if "structuredLabels" not in document else ():
        path = str(folder / entry["path"])
        label = entry["label"]
        if "labels" in label:
            yield from _edge_impulse_spans(path, label["labels"])
        else:
            name = None if label.get("type") == "unlabeled" else str(label["label"])
            yield Interval(path, 0, math.inf, name, Axis.SAMPLES)


def _edge_impulse_spans(path: str, spans: list[Any]) -> Iterator[Interval]:
    for span in spans:
        start, end = int(span["startIndex"]), int(span["endIndex"])
        yield Interval(path, start, end, str(span["label"]), Axis.SAMPLES)


def _with_json(row: dict[str, str]) -> dict[str, Any]:
    return {key: json.loads(cell) if cell.startswith("[{") else cell for key, cell in row.items()}


def _label_studio(tasks: list[Any]) -> Iterator[Interval]:
    for task in tasks:
        cells = [value for value in task.get("data", task).values() if isinstance(value, str)]
        paths = (PurePosixPath(unquote(cell)) for cell in cells)
        path = next((path for path in paths if path.suffix.lower() in LOG_SUFFIXES), None)
        recording = None if path is None else UPLOAD_PREFIX.sub("", str(path))
        for region in _regions(task):
            series_labels = region.get("timeserieslabels")
            axis = Axis.TIME_COLUMN if series_labels else Axis.SECONDS
            label = str((series_labels or region["labels"])[0])
            number = str if series_labels else float
            yield Interval(recording, number(region["start"]), number(region["end"]), label, axis)


def _regions(task: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the labelled regions of a task's last annotation, or of a task in the short form."""
    if "annotations" in task:
        done = [each for each in task["annotations"] if not each.get("was_cancelled")]
        values = [result.get("value", {}) for result in done[-1]["result"]] if done else []
    else:
        values = [value for cell in task.values() if isinstance(cell, list) for value in cell]
    return [value for value in values if isinstance(value, dict) and "start" in value]
