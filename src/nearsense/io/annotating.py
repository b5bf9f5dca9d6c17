"""Giving each row of a table the label of the interval that it lies in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import UNANNOTATED
from nearsense.data.names import normalized
from nearsense.data.timing import Timing
from nearsense.errors import InputError, listed
from nearsense.io.annotations import Axis, Interval
from nearsense.io.clock import Timeline
from nearsense.io.files import File
from nearsense.io.suffixes import LOG_SUFFIXES
from nearsense.io.table import Table
from nearsense.io.times import read_times

ANNOTATION = "annotation"
# An interval's ends are rounded, and so are the stamps.
SLACK_PERIODS = 0.01
MAX_OVERRUN_S = 2
MAX_SHARE_OUTSIDE = 0.25
type WithRate = Callable[[Timing], Timing]
"""Settles on a rate where the clock leaves it open."""


class RecordingNames:
    """Finds a file by its path or by an end of that, with or without the extension."""

    def __init__(self, files: Sequence[File]) -> None:
        self._n_files = len(files)
        self._whole: dict[str, set[int]] = {}
        self._ends: dict[str, set[int]] = {}
        for index, file in enumerate(files):
            for name in (file.name, *file.parts):
                self._whole.setdefault(_endings(name)[0], set()).add(index)
            for path in (file.name, *file.parts, str(Path(file.source).absolute())):
                for ending in _endings(path):
                    self._ends.setdefault(ending, set()).add(index)

    def find(self, name: str | None) -> int | None:
        if name is None:
            if self._n_files > 1:
                raise InputError("The annotations name no recording. Add a column `recording`.")
            return 0
        endings = _endings(name)
        found = self._whole.get(endings[0]) or self._ends.get(endings[0])
        if not found and re.match(r"/|\w+:", name):  # a path on another computer
            found = next(filter(None, map(self._ends.get, endings)), None)
        if found and len(found) > 1:
            raise InputError(
                f"The annotations name {name!r}, which could be any of {len(found)} files. Give "
                "each recording's path under the data's folder."
            )
        return min(found) if found else None


def _endings(path: str) -> list[str]:
    """Return `a/b/c`, `b/c` and `c` for `a/b/c.csv`."""
    plain = normalized(path.replace("\\", "/")).removesuffix(".gz")
    stem, _, extension = plain.rpartition(".")
    parts = (stem if f".{extension}" in LOG_SUFFIXES else plain).split("/")
    parts = [part for part in parts if part not in ("", ".")] or [""]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def annotated(timeline: Timeline, intervals: Sequence[Interval], with_rate: WithRate) -> Table:
    """Return the table with a label column. Where intervals overlap, the shorter one counts."""
    table = timeline.table
    by_file, unknown = _by_file(table, intervals)
    axes = {interval.axis for own in by_file.values() for interval in own}
    places = {axis: _places(timeline, axis, with_rate) for axis in axes}
    codes = {UNANNOTATED: 0}
    code_of_row = np.zeros(len(table), np.int32)
    bounds = np.searchsorted(table.file_index, np.arange(len(table.files) + 1))
    outside = []
    overruns = []
    n_overlaps = 0
    for file, own in by_file.items():
        rows = np.arange(bounds[file], bounds[file + 1])
        if Axis.SECONDS in places:
            limit_s = places[Axis.SECONDS][rows].max() + MAX_OVERRUN_S
            if any(each.axis is Axis.SECONDS and float(each.end) > limit_s for each in own):
                overruns.append(table.files[file].name)
        for interval, inside in _rows_inside(own, rows, places):
            code = codes.setdefault(str(interval.label), len(codes))
            n_overlaps += int(np.count_nonzero(~np.isin(code_of_row[inside], (0, code))) > 1)
            code_of_row[inside] = code
            if not len(inside):
                outside.append(f"{table.files[file].name} at {interval.start}")
    if len(outside) > MAX_SHARE_OUTSIDE * len(intervals) + 1 or not code_of_row.any():
        raise InputError(
            f"{table.source}: intervals lie outside their recordings: {listed(outside, 3)}. Give "
            "seconds from each recording's first sample, and check its rate."
        )
    unannotated = [file.name for index, file in enumerate(table.files) if index not in by_file]
    affected = {
        "Annotations name recordings that are not here": unknown,
        "No annotation names these, so they count only as `background`": unannotated,
        "Intervals end after these do; count from their first sample": overruns,
        "These intervals hold no sample": outside,
    }
    problems = [f"{problem}: {listed(names, 4)}." for problem, names in affected.items() if names]
    notes = []
    if n_overlaps:
        notes.append(f"{n_overlaps:,} intervals lie on longer ones, and replace them.")
    labels = pl.Series(list(codes)).gather(code_of_row)
    return replace(
        table.with_columns({ANNOTATION: labels}),
        label_column=ANNOTATION,
        added=(*table.added, ANNOTATION),
        notes=(*table.notes, *notes),
        problems=(*table.problems, *problems),
    )


def _by_file(
    table: Table, intervals: Sequence[Interval]
) -> tuple[dict[int, list[Interval]], list[str]]:
    """Return each file's intervals, and the recordings that are no file."""
    names = RecordingNames(table.files)
    files = {name: names.find(name) for name in dict.fromkeys(i.recording for i in intervals)}
    by_file: dict[int, list[Interval]] = {}
    for interval in intervals:
        if (file := files[interval.recording]) is not None:
            by_file.setdefault(file, []).append(interval)
    unknown = [str(name) for name, file in files.items() if file is None]
    if not by_file:
        raise InputError(
            f"{table.source}: the annotations name {listed(unknown, 3) or 'nothing'}, but its "
            f"recordings are {listed((file.name for file in table.files), 3)}. Give their paths."
        )
    return by_file, unknown


def _places(timeline: Timeline, axis: Axis, with_rate: WithRate) -> Floats:
    """Return where each row lies on an axis."""
    table = timeline.table
    if axis is Axis.SECONDS:
        origins = timeline.origins
        origins = replace(origins, periods=origins.periods + SLACK_PERIODS)
        return origins.times_s(timeline.timing, with_rate)
    if axis is Axis.TIME_COLUMN and timeline.clock is not None:
        return read_times(table, timeline.clock.name)[0]
    first_rows = np.searchsorted(table.file_index, table.file_index)
    return (np.arange(len(table)) - first_rows).astype(np.float64)


def _rows_inside(
    intervals: Sequence[Interval], rows: Ints, places: dict[Axis, Floats]
) -> list[tuple[Interval, Ints]]:
    """Return each interval with its rows, the longest first."""
    found = []
    for axis in {interval.axis for interval in intervals}:
        own = [interval for interval in intervals if interval.axis is axis]
        in_order = rows[np.argsort(places[axis][rows], kind="stable")]
        times = places[axis][in_order]
        starts, ends = _ends(own)
        firsts = np.searchsorted(times, starts)
        # A span of seconds stops before its end, and one of samples includes it.
        stops = np.searchsorted(times, ends, "left" if axis is Axis.SECONDS else "right")
        stops = np.where(starts == ends, firsts + 1, stops)
        found += [(each, in_order[a:b]) for each, a, b in zip(own, firsts, stops, strict=True)]
    return sorted(found, key=lambda pair: -len(pair[1]))


def _ends(intervals: Sequence[Interval]) -> Floats:
    """Return the starts and the ends. Those that quote the time column are read as it is."""
    ends = [interval.start for interval in intervals] + [interval.end for interval in intervals]
    if intervals[0].axis is not Axis.TIME_COLUMN:
        return np.reshape(ends, (2, -1))
    quoted = Table.from_frame(pl.DataFrame({"time": ends}), File("", "The annotations"))
    return read_times(quoted, "time")[0].reshape(2, -1)
