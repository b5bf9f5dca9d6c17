"""Which columns hold the label, the groups, and bookkeeping such as time or an id."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.names import words
from nearsense.errors import InputError, listed

LABEL_NAMES = ("label", "labels", "class", "target", "activity", "gesture")
# Widest first: a subject's trials must stay together too.
GROUP_NAMES = (
    *(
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
    ),
    *("session", "trial", "recording"),
)
CLOCKS_AND_COUNTERS = (
    *(
        "time",
        "times",
        "timestamp",
        "timestamps",
        "date",
        "datetime",
        "epoch",
        "millis",
        "micros",
        "seconds",
        "elapsed",
    ),
    *("ts", "uptime", "tick", "ticks", "index", "idx", "id", "uid", "uuid", "row", "rownames"),
    *("seq", "sequence", "unnamed", "file", "filename"),
)
QUALIFIERS = (
    *("s", "ms", "us", "ns", "sec", "secs", "stamp", "utc", "unix", "local", "system", "sample"),
    *("no", "nr", "num", "number", "name", "0"),
)
# These also name real channels (`t` a temperature), so the values must bear them out.
DOUBTFUL = ("t", "n", "i", "ms", "us", "sec", "secs", "sample", "frame", "counter", "count", "no")
ROWS_TO_JUDGE = 30
NO_GROUPS = "none"


def named_like(role_names: Sequence[str], columns: Sequence[str]) -> list[str]:
    """The columns called by one of a role's usual names, `subject_id` and the like included."""
    endings = ("", "id", "idx", "index", "no", "nr", "num", "number", "name")
    ranks = {
        name + ending: rank
        for rank, (name, ending) in enumerate((n, e) for n in role_names for e in endings)
    }
    spelt = {column: "".join(words(column)) for column in columns}
    return sorted((c for c in columns if spelt[c] in ranks), key=lambda c: ranks[spelt[c]])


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
    """Those whose names alone say that they hold labels, groups, times or ids."""
    return {*named_like(LABEL_NAMES + GROUP_NAMES, columns), *filter(is_bookkeeping_name, columns)}


def is_clock_or_counter(name: str, values: Floats) -> bool:
    """Whether the values count rows or time. Such a column gives away the label of a sorted log."""
    if len(values) < ROWS_TO_JUDGE:
        return False
    is_hinted = any(part in CLOCKS_AND_COUNTERS + DOUBTFUL for part in words(name))
    for rows in (values[:500], values):  # a real channel goes up and down from the start
        steps = np.diff(rows)
        rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if min(rises, falls) > 0.1 * max(rises, falls):
            return _is_shuffled_count(values, is_hinted)
    # A clock may tick more slowly than the rows, and start again with each recording.
    is_clock = rises >= (2 if is_hinted else 20) and rises > falls
    return bool(is_clock or falls == len(steps))


def _is_shuffled_count(values: Floats, is_hinted: bool) -> bool:
    """Whether the values repeat too evenly, or too seldom, to have been measured."""
    first = values[:100]
    if not is_hinted and (np.any(first % 1) or len(np.unique(first)) < len(first)):
        return False
    distinct, counts = np.unique(values, return_counts=True)
    gaps = np.diff(distinct)
    if counts.max() > 1:
        is_even = np.allclose(gaps, gaps[0], rtol=1e-3) and counts.max() <= 1.25 * np.median(counts)
        return bool(is_hinted and len(distinct) >= 20 and is_even)
    steps = np.rint(gaps / gaps.min())
    is_on_grid = np.allclose(gaps / gaps.min(), steps, atol=1e-3)
    return bool(is_on_grid and steps.sum() < max(len(values) ** 2 / 40, len(values)))


def copies_label(values: Floats, class_index: Ints) -> bool:
    """Whether each class has one value, and no two the same."""
    for rows in (slice(None, None, len(values) // 300 + 1), slice(None)):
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
        for name, values in zip(dataset.channels, dataset.X.T, strict=True)
        if name not in named
        and (
            name in by_name
            or is_clock_or_counter(name, values)
            or (label_words & set(words(name)) and copies_label(values, dataset.class_index))
        )
    ]
    left_out = [*dropped, *found]
    kept = [name for name in dataset.channels if name not in found]
    if not kept:
        raise no_channels(dataset.source, left_out)
    note = f"Not sensor channels (time, index, id or label), so left out: {listed(left_out)}."
    return replace(dataset.select(kept), notes=dataset.notes + ((note,) if left_out else ()))


def no_channels(source: str, left_out: Sequence[str]) -> InputError:
    why = f" {listed(left_out)} look like time, index or id columns." if left_out else ""
    return InputError(f"{source}: no sensor channel is left.{why} Name them with `channels`.")
