"""From a table of cells to a dataset: which columns are label, groups and channels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nearsense.arrays import Array, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.read_options import ReadOptions
from nearsense.errors import InputError, listed
from nearsense.io import roles
from nearsense.io.clock import Timeline
from nearsense.io.columns import named_non_sensors, remark_columns
from nearsense.io.table import Table
from nearsense.io.times import time_columns

MIN_LABELLED_SHARE = 0.99


def labelled_table(
    table: Table,
    label: str | None,
    group: str | None,
    channels: str | Sequence[str],
    ignore: str | Sequence[str],
) -> Dataset:
    columns = table.columns
    kept, named = columns.select(channels, ignore)
    label = _usual_label(table) if label is None else columns.find(label, "label column")
    classes, class_index, notes = table.categories(label)
    if not len(classes):
        raise InputError(f"{table.source}: column {label!r} is empty. Choose another with `label`.")
    if table.ends_abruptly and _last_label_is_cut(classes, class_index):
        table = table.rows(np.arange(len(class_index)) < len(class_index) - 1)
        classes, class_index, notes = table.categories(label)
        notes.append("Skipped the last line, whose label is cut off.")
    whole, is_labelled = table, class_index >= 0
    if not is_labelled.all():
        lines = table.lines[class_index < 0]
        notes.append(
            f"Skipped {len(lines):,} rows with no label, from {table.line_word} {lines[0]}."
        )
        table, class_index = table.rows(class_index >= 0), class_index[class_index >= 0]

    others = [name for name in table.names if name != label and name not in named]
    likely_groups = [name for name in others if name == table.group_column]
    likely_groups += roles.named_like(roles.GROUP_NAMES, others)
    likely_groups += [name for name in table.added if name == "file"]
    finds_groups = group is None
    if group is None or (group.casefold() == roles.NO_GROUPS and not columns.matches(group)):
        group = None
    else:
        group = columns.find(group, "group column")
        if group == label:
            raise InputError(
                f"{table.source}: column {label!r} cannot be both label and group. "
                "Give `group` the column of subjects or trials."
            )
    # A second label column, such as `activity_id` beside `activity`, would give the answer away.
    not_sensors = named_non_sensors(table, others) | {*table.added}
    dropped = [name for name in kept if name in not_sensors and name != group]
    kept = [name for name in kept if name not in not_sensors and name not in (label, group)]
    remarks = remark_columns(table, [name for name in kept if name not in named])
    if remarks and len(remarks) < len(kept):
        notes.append(f"Left out columns of text: {listed(n for n in kept if n in remarks)}.")
        kept = [name for name in kept if name not in remarks]
    if not kept:
        raise roles.no_channels(table.source, dropped)
    dataset = Dataset(
        source=table.source,
        X=table.numbers(kept),
        channels=tuple(kept),
        units=tuple(map(table.unit, kept)),
        classes=classes,
        class_index=class_index,
        label_column=label,
        named=table.named,
        source_columns=len(table.names) - len(table.added),
        notes=(*table.notes, *notes),
        problems=table.problems,
        # A device would not know where unlabelled time starts, as it does a clip's end.
        is_clips=table.is_clips or (None if is_labelled.mean() > MIN_LABELLED_SHARE else False),
    )
    if group is not None:
        dataset = _grouped(dataset, table, group)
    elif finds_groups:
        dataset = _grouped_by_first_usable(dataset, table, likely_groups)
    dropped = [name for name in dropped if name not in (dataset.group_column, *table.added)]
    dataset = roles.only_sensors(dataset, named, dropped)
    # Ignoring a column of subjects keeps it from the model. It does not join the subjects.
    ignored = columns.matching(ignore)[0] - set(likely_groups)
    unused = [name for name in others if name not in dataset.channels and name not in ignored]
    timing = Timeline.of(whole, unused).timing
    reading = ReadOptions(
        subject_part=table.subject_part,
        ignored_clocks=tuple(time_columns(table, sorted(ignored))),
    )
    return replace(dataset, timing=timing.rows(is_labelled), read_options=reading)


def _last_label_is_cut(classes: Array, class_index: Ints) -> bool:
    *_, before, last = -1, -1, *class_index[-2:]
    is_new = min(before, last) >= 0 and np.count_nonzero(class_index == last) == 1
    return bool(is_new and str(classes[before]).startswith(str(classes[last])))


def _usual_label(table: Table) -> str:
    likely = roles.named_like(roles.LABEL_NAMES, table.names)
    if not likely and not table.columns.matches("x"):
        likely = table.columns.matches("y")
    if table.label_column and (table.label_column in table.added or not likely):
        return table.label_column
    if len(likely) == 1:
        return likely[0]
    parts = [name for name in table.path_parts if name not in ("file", "subject")]
    if not likely and parts:
        examples = (f"{name} ({listed(table.categories(name)[0], 2)})" for name in parts)
        raise InputError(
            f"{table.source}: its paths do not say which part is the class. Give `label` one of "
            f"{' or '.join(examples)}, and `group` any that names the subject. Or give a "
            "`pattern`, or `annotations`."
        )
    problem = "more than one column could be the label" if likely else "no column is called 'label'"
    choices = likely or [*table.names[-1:], *table.names[:-1]]
    raise InputError(
        f"{table.source}: {problem}. Name the column of classes with `label`: "
        f"one of {listed(choices)}. For labelled intervals, give `annotations`."
    )


def _grouped(dataset: Dataset, table: Table, column: str) -> Dataset:
    names, index, notes = table.categories(column)
    if (index < 0).any():
        raise InputError(
            f"{table.place(int(np.argmin(index)), column)}: the group is missing. "
            f"Fill it in on every row, or use no groups with `group={roles.NO_GROUPS!r}`."
        )
    return replace(
        dataset,
        group_names=names,
        group_index=index,
        group_column=column,
        notes=(*dataset.notes, *notes),
    )


def _grouped_by_first_usable(dataset: Dataset, table: Table, likely: Sequence[str]) -> Dataset:
    """Keep subjects apart without being asked: testing on a trained subject flatters a model."""
    for column in likely:
        grouped = _grouped(dataset, table, column)
        if grouped.can_hold_out_groups:
            note = f"Grouped by column {column!r}; `group={roles.NO_GROUPS!r}` turns that off."
            return replace(grouped, notes=(*grouped.notes, note))
    # Too few to split by, but they still show what a test set shares with these data.
    return _grouped(dataset, table, likely[0]) if likely else dataset
