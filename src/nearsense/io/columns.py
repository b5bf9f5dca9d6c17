"""What the columns of a table are, as far as that shows without its labels."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearsense.arrays import Floats
from nearsense.data.limits import MAX_CLASSES
from nearsense.io import roles
from nearsense.io.table import Table

ROWS_TO_JUDGE = 2000
# A subject's number stays the same for this many rows, on average.
MIN_ROWS_PER_GROUP_RUN = 20


def with_unnamed_roles(table: Table) -> Table:
    """With no header, the one column of words is the label, and a number before it the group."""
    if table.named or table.label_column:
        return table
    own = [name for name in table.cell_names if name not in table.added]
    texts = table.text_columns(own) - table.date_columns(own)
    if len(texts) != 1 or table.column(label := texts.pop()).n_unique() > MAX_CLASSES:
        return table
    first = table.column(own[0])
    is_whole = first.cast(pl.UInt32, strict=False).null_count() == 0
    n_runs = first.rle_id()[-1] + 1
    is_group = own.index(label) == 1 and is_whole and MIN_ROWS_PER_GROUP_RUN * n_runs <= len(table)
    return replace(table, label_column=label, group_column=own[0] if is_group else None)


def named_non_sensors(table: Table, names: list[str]) -> set[str]:
    """Return those of the columns that hold labels, groups, times or ids."""
    found = {*roles.not_sensors(names), *table.date_columns(names), *table.added}
    with_roles = (table.label_column, table.group_column)
    return {name for name in names if name in found or name in with_roles}


def remark_columns(table: Table, names: list[str]) -> set[str]:
    """Return those of the columns that hold text, or are named for it."""
    named = roles.named_like(roles.REMARK_NAMES, names)
    # A column of musical notes may well be a channel.
    mostly_empty = {name for name in named if 2 * table.column(name).null_count() > len(table)}
    return table.text_columns(names) | mostly_empty


def sensor_columns(table: Table) -> list[str]:
    """Return the columns that may be channels."""
    table = with_unnamed_roles(table)
    names = table.cell_names
    others = named_non_sensors(table, names) | remark_columns(table, names)
    head = table.cells.head(ROWS_TO_JUDGE).cast(pl.Float64, strict=False).to_numpy()

    def is_counter(name: str, values: Floats) -> bool:
        is_physical = roles.is_physical(name, table.unit(name))
        return not is_physical and roles.is_clock_or_counter(name, values[~np.isnan(values)])

    return [
        name
        for name, values in zip(names, head.T, strict=True)
        if name not in others and not is_counter(name, values)
    ]
