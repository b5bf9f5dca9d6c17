"""Which columns hold the label, the groups, and bookkeeping such as time or an id."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.names import words
from nearsense.data.units import parse_unit
from nearsense.errors import InputError, listed

LABEL_NAMES = ("label", "labels", "class", "target", "activity", "gesture")
# Widest first: a subject's trials must stay together too.
GROUP_NAMES = (
    "subject",
    "subj",
    "participant",
    "pid",
    "volunteer",
    "person",
    "patient",
    "user",
    "group",
    "groups",
    "session",
    "trial",
    "recording",
)
DEVICE_NAMES = (
    "device",
    "node",
    "mac",
    "macaddress",
    "address",
    "board",
    "sensorid",
    "imu",
    "tracker",
)
# `hour` alone may be a feature, but these together are a clock.
CLOCK_FIELDS = ("year", "month", "day", "hour", "minute", "second", "millisecond")
MIN_CLOCK_FIELDS = 3
REMARK_NAMES = ("remark", "remarks", "comment", "comments", "note", "notes", "description")
# A channel with such a word is a sensor's, even if it only rises.
PHYSICAL_WORDS = re.compile(
    r"temp(erature)?\d*|humid(ity)?|rh|press(ure)?|baro|alt(itude)?|volt(age|s)?|current|co2|t?voc"
    r"|lux|light|weight|mass|force|strain|level|depth|speed|flow|moisture|ph|gas|resistance"
)
CLOCKS_AND_COUNTERS = (
    *("time", "times", "timestamp", "timestamps", "date", "datetime", "epoch", "elapsed", "ts"),
    *("millis", "micros", "seconds", "uptime", "tick", "ticks"),
    *("index", "idx", "id", "uid", "uuid", "row", "rownames"),
    *("seq", "sequence", "unnamed", "file", "filename"),
)
QUALIFIERS = (
    *("s", "ms", "us", "ns", "sec", "secs", "stamp", "utc", "unix", "local", "system", "sample"),
    *("no", "nr", "num", "number", "name", "0"),
)
# These also name real channels (`t` a temperature), so the values must bear them out.
AMBIGUOUS = ("t", "n", "i", "ms", "us", "sec", "secs", "sample", "frame", "counter", "count", "no")
NO_GROUPS = "none"
ROWS_TO_JUDGE = 30
# The checks look at this many rows first, which settles most columns.
QUICK_ROWS_FOR_STEPS = 500
QUICK_ROWS_FOR_REPEATS = 100
QUICK_ROWS_FOR_LABELS = 300
# A clock or counter steps backwards at most this often, for each step forwards.
MAX_REVERSAL_RATIO = 0.1
MIN_TICKS = 20
MIN_TICKS_WITH_HINT = 2
GRID_TOLERANCE = 1e-3
MAX_REPEAT_RATIO = 1.25
# n readings on a grid of fewer than n² / this many points would all but surely repeat one.
COLLISION_FACTOR = 40


def named_like(role_names: tuple[str, ...], columns: Sequence[str]) -> list[str]:
    """Return the columns with one of a role's names, `subject_id` and the like included."""
    ranks = _ranks(role_names)
    keys = {column: "".join(words(column)) for column in columns}
    found = [column for column in columns if keys[column] in ranks]
    return sorted(found, key=lambda column: ranks[keys[column]])


@cache
def _ranks(role_names: tuple[str, ...]) -> dict[str, int]:
    endings = ("", "id", "idx", "index", "no", "nr", "num", "number", "name")
    return {name + end: rank for rank, (name, end) in enumerate(product(role_names, endings))}


def is_id_name(name: str) -> bool:
    return words(name)[-1:] == ["id"]


def is_physical(name: str, unit: str | None) -> bool:
    """Whether its name or its unit says that a column was measured."""
    known = parse_unit(unit)
    if known is not None:
        return known.quantity != "time"
    parts = words(name)
    is_counted = any(part in CLOCKS_AND_COUNTERS for part in parts)
    return any(map(PHYSICAL_WORDS.fullmatch, parts)) and not is_counted


def is_bookkeeping_name(name: str) -> bool:
    parts = words(name)
    core = [part for part in parts if part not in QUALIFIERS]
    return (
        not parts
        or parts[-1] in ("id", "timestamp")
        or "".join(parts) in CLOCKS_AND_COUNTERS
        or (bool(core) and all(part in CLOCKS_AND_COUNTERS for part in core))
    )


def not_sensors(columns: Sequence[str]) -> set[str]:
    """Return the columns whose names alone say that they hold labels, groups, times or ids."""
    with_roles = named_like(LABEL_NAMES + GROUP_NAMES + DEVICE_NAMES, columns)
    fields = named_like(CLOCK_FIELDS, columns)
    with_roles += fields if len(fields) >= MIN_CLOCK_FIELDS else []
    return {*with_roles, *filter(is_bookkeeping_name, columns)}


def is_clock_or_counter(name: str, values: Floats) -> bool:
    """Whether the values count rows or time. Such a column gives away the label of a sorted log."""
    if len(values) < ROWS_TO_JUDGE:
        return False
    is_hinted = any(part in CLOCKS_AND_COUNTERS + AMBIGUOUS for part in words(name))
    for rows in (values[:QUICK_ROWS_FOR_STEPS], values):
        steps = np.diff(rows)
        rises = np.count_nonzero(steps > 0)
        falls = np.count_nonzero(steps < 0)
        if min(rises, falls) > MAX_REVERSAL_RATIO * max(rises, falls):
            return _is_shuffled_count(values, is_hinted)
    # A clock may tick more slowly than the rows, and start again with each recording.
    min_ticks = MIN_TICKS_WITH_HINT if is_hinted else MIN_TICKS
    is_clock = rises >= min_ticks and rises > falls
    return bool(is_clock or falls == len(steps))


def _is_shuffled_count(values: Floats, is_hinted: bool) -> bool:
    """Whether the values repeat too evenly, or too seldom, to have been measured."""
    first = values[:QUICK_ROWS_FOR_REPEATS]
    if not is_hinted and (np.any(first % 1) or len(np.unique(first)) < len(first)):
        return False
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct)
    if counts.max() > 1:
        is_evenly_spaced = np.allclose(gaps, gaps[0], rtol=GRID_TOLERANCE)
        repeats_evenly = counts.max() <= MAX_REPEAT_RATIO * np.median(counts)
        is_even = is_evenly_spaced and repeats_evenly
        return bool(is_hinted and len(distinct) >= MIN_TICKS and is_even)
    steps = np.rint(gaps / gaps.min())
    is_on_grid = np.allclose(gaps / gaps.min(), steps, atol=GRID_TOLERANCE)
    max_grid_points = max(len(values) ** 2 / COLLISION_FACTOR, len(values))
    return bool(is_on_grid and steps.sum() < max_grid_points)


def copies_label(values: Floats, class_index: Ints) -> bool:
    """Whether each class has one value, and no two the same."""
    for stride in (len(values) // QUICK_ROWS_FOR_LABELS + 1, 1):
        rows = slice(None, None, stride)
        value_of = np.full(class_index.max() + 1, np.nan)
        value_of[class_index[rows]] = values[rows]
        if not np.array_equal(value_of[class_index[rows]], values[rows]):
            return False
    return len(np.unique(value_of)) == len(value_of) > 1


def only_sensors(dataset: Dataset, named: set[str], dropped: Sequence[str] = ()) -> Dataset:
    """Take out clocks, ids and coded labels, unless the user `named` them, and say so."""
    label_words = {*LABEL_NAMES, "y", "code", *words(dataset.label_column or "")}
    by_name = not_sensors(dataset.channels)
    found = [
        name
        for name, unit, values in zip(dataset.channels, dataset.units, dataset.X.T, strict=True)
        if name not in named
        and (
            name in by_name
            or (is_clock_or_counter(name, values) and not is_physical(name, unit))
            or (label_words & set(words(name)) and copies_label(values, dataset.class_index))
        )
    ]
    left_out = [*dropped, *found]
    kept = [name for name in dataset.channels if name not in found]
    if not kept:
        raise no_channels(dataset.source, left_out)
    notes = dataset.notes
    if left_out:
        notes += (
            f"Not sensor channels (time, index, id or label), so left out: {listed(left_out)}.",
        )
    return replace(dataset.select(kept), notes=notes, has_only_sensors=True)


def no_channels(source: str, left_out: Sequence[str]) -> InputError:
    why = f" {listed(left_out)} look like time, index or id columns." if left_out else ""
    return InputError(f"{source}: no sensor channel is left.{why} Name them with `channels`.")
