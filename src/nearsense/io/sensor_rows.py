"""Logs in which each row holds one sensor's event, turned into rows of all sensors."""

from dataclasses import replace

import numpy as np
import polars as pl

from nearsense.arrays import Mask
from nearsense.data.names import axis_of, vectors_among
from nearsense.io import roles
from nearsense.io.columns import sensor_columns
from nearsense.io.loggers import MOTION_SENSORS
from nearsense.io.sensor_names import in_usual_order, sensor_named_in
from nearsense.io.sensors import join_sensors
from nearsense.io.table import Table
from nearsense.io.times import time_columns

SENSOR_COLUMN_NAMES = ("sensor", "sensortype", "type", "source", "stream", "channel", "kind")
MAX_SENSORS = 30
ROWS_TO_JUDGE = 2000
# Events of two sensors seldom share a row, and they take turns often.
MAX_SHARED_SHARE = 0.05
MIN_TURNS = 10
MIN_TURN_SHARE = 0.02


def with_sensor_rows_joined(table: Table) -> Table:
    """Return the table as it is, unless its rows are the events of several sensors."""
    if not time_columns(table, table.cell_names):
        return table
    column = _sensor_column(table)
    if column is None and not _has_events_side_by_side(table):
        return table
    bare = replace(table, notes=())
    joined = join_sensors(_side_by_side(bare) if column is None else _by_name(bare, column))
    notes = (*table.notes, "Joined rows of different sensors on time.", *joined.notes)
    return replace(joined, notes=notes)


def _sensor_column(table: Table) -> str | None:
    """Return the column that names each row's sensor, such as `ACC` or `GYRO`."""
    for name in table.text_columns(roles.named_like(SENSOR_COLUMN_NAMES, table.cell_names)):
        values = table.column(name).drop_nulls().unique()
        sensors = set(map(sensor_named_in, values.head(MAX_SENSORS))) - {None}
        if len(sensors) > 1 and sensors & MOTION_SENSORS:
            return name
    return None


def _by_name(table: Table, column: str) -> dict[str, Table]:
    cells = table.column(column)
    values = cells.drop_nulls().unique().to_list()
    names = [sensor_named_in(value) or value.strip() for value in values]
    if len(set(names)) < len(names):  # such as `acc_left` and `acc_right`
        names = [value.strip() for value in values]
    sensors = {}
    for name, value in sorted(zip(names, values, strict=True), key=lambda p: in_usual_order(p[0])):
        rows = table.rows((cells == value).fill_null(False).to_numpy())
        channels = sensor_columns(rows)
        columns = {other: rows.column(other) for other in rows.cell_names if other != column}
        sensors[name] = rows.with_cells(
            {
                other: each
                for other, each in columns.items()
                if other not in channels or each.null_count() < len(each)
            }
        )
    return sensors


def _has_events_side_by_side(table: Table) -> bool:
    """Whether each sensor has its own columns, which other sensors' rows repeat or leave empty."""
    names = table.cell_names
    vectors = [[names[index] for index in vector] for vector in vectors_among(names)]
    if not 1 < len(vectors) <= MAX_SENSORS:
        return False
    head = table.rows(slice(ROWS_TO_JUDGE))
    is_new = sorted((_is_new(head, vector) for vector in vectors), key=np.count_nonzero)
    *_, second, first = is_new
    is_second = second[first | second]
    n_turns = np.count_nonzero(np.diff(is_second))
    is_apart = np.count_nonzero(first & second) < MAX_SHARED_SHARE * np.count_nonzero(second)
    return bool(is_apart and n_turns >= max(MIN_TURNS, MIN_TURN_SHARE * len(head)))


def _is_new(table: Table, names: list[str]) -> Mask:
    """Mark the rows in which these columns hold a reading that is not just repeated."""
    cells = pl.DataFrame({name: table.column(name) for name in names})
    is_filled = pl.any_horizontal(pl.all().cast(pl.String).str.contains(r"\d").fill_null(False))
    is_changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    return cells.select(is_filled & is_changed).to_series().to_numpy()


def _side_by_side(table: Table) -> dict[str, Table]:
    channels = sensor_columns(table)
    others = [name for name in table.cell_names if name not in channels]
    by_stem: dict[str, list[str]] = {}
    for name in channels:
        by_stem.setdefault(axis_of(name)[0], []).append(name)
    sensors = {}
    for stem, names in by_stem.items():
        is_new = _is_new(table, names)
        if not is_new.any():  # a sensor that the phone lacks
            is_new = np.diff(table.file_index, prepend=-1) != 0
        rows = table.rows(is_new)
        sensors[stem] = rows.with_cells({name: rows.column(name) for name in (*others, *names)})
    return sensors
