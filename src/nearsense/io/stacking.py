"""Tables with the same columns, one under the other."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nearsense.data.names import natural_order
from nearsense.data.units import Conversion, conversion
from nearsense.errors import InputError, listed
from nearsense.io.table import Table
from nearsense.io.text import MONITOR_CLOCK

MAX_NOTES = 5


def stacked(source: str, tables: Sequence[Table]) -> Table:
    """Return the rows of all tables in the order of their files, in the first table's units."""
    if any(MONITOR_CLOCK not in table.added for table in tables):
        tables = [_without_monitor_clock(table) for table in tables]
    first = tables[0]
    found = [_matching_names(table, first) for table in tables]
    tables, unit_notes = _in_first_units(tables, found)
    frames = [_in_order(table, names) for table, names in zip(tables, found, strict=True)]
    files = {file.name: file for table in tables for file in table.files}
    files = {name: files[name] for name in sorted(files, key=natural_order)}
    places = {name: index for index, name in enumerate(files)}
    rates_hz: list[float | None] = [None] * len(files)
    file_of_row = []
    for table in tables:
        own_places = [places[file.name] for file in table.files]
        file_of_row.append(np.array(own_places, np.int32)[table.file_index])
        for place, rate_hz in zip(own_places, table.rates_hz, strict=False):
            rates_hz[place] = rate_hz
    whole = replace(
        first,
        source=source,
        cells=pl.concat(frames, how="vertical_relaxed", rechunk=True),
        lines=np.concatenate([table.lines for table in tables]),
        files=list(files.values()),
        file_of_row=np.concatenate(file_of_row),
        rates_hz=rates_hz if any(rates_hz) else (),
        is_rate_in_words=any(table.is_rate_in_words and table.rates_hz for table in tables),
        ends_abruptly=False,
        notes=(*unit_notes, *_notes(tables)),
    )
    is_in_order = np.all(np.diff(whole.file_index) >= 0)
    return whole if is_in_order else whole.rows(np.argsort(whole.file_index, kind="stable"))


def has_columns_of(table: Table, other: Table) -> bool:
    names = table.cell_names
    return len(names) == len(other.cell_names) and all(map(other.columns.matches, names))


def _without_monitor_clock(table: Table) -> Table:
    if MONITOR_CLOCK not in table.added:
        return table
    own = {name: table.column(name) for name in table.cell_names if name != MONITOR_CLOCK}
    note = "Left out the serial monitor's clock, which other files lack."
    return replace(table.with_cells(own), added=(), notes=(*table.notes, note))


def _matching_names(table: Table, first: Table) -> list[str]:
    """Return a table's name for each column of the first."""
    if table.names == first.names:
        return table.names
    found = [table.columns.matches(name) for name in first.names]
    if len(table.names) != len(found) or any(len(names) != 1 for names in found):
        raise InputError(
            f"{table.files[0].source}: has the columns {listed(table.names)}, but "
            f"{first.files[0].source} has {listed(first.names)}. Give all logs the same columns, "
            "and move other files out or choose the logs with `pattern`."
        )
    return [names[0] for names in found]


def _in_order(table: Table, names: list[str]) -> pl.DataFrame:
    if names == table.names:
        return table.cells
    return table.with_cells({name: table.column(name) for name in names}).cells


def _in_first_units(
    tables: Sequence[Table], found: Sequence[list[str]]
) -> tuple[Sequence[Table], list[str]]:
    units = [list(map(table.unit, names)) for table, names in zip(tables, found, strict=True)]
    targets = units[0]
    mixed = [
        column
        for column, target in enumerate(targets)
        if any(conversion(unit, target) != Conversion() for unit in {own[column] for own in units})
    ]
    if not mixed:
        return tables, []
    converted = []
    for table, names, own_units in zip(tables, found, units, strict=True):
        values = table.numbers([names[column] for column in mixed])
        columns = {}
        for column, readings in zip(mixed, values.T, strict=True):
            change = conversion(own_units[column], targets[column], names[column])
            if change is None:
                raise InputError(
                    f"{table.files[0].source}: {names[column]!r} is in "
                    f"{own_units[column] or 'no stated unit'}, but {tables[0].files[0].source} has "
                    f"it in {targets[column] or 'no stated unit'}. State units that convert, or "
                    "choose the logs with `pattern`."
                )
            columns[names[column]] = pl.Series(change.apply(readings), nan_to_null=True)
        converted.append(table.with_columns(columns))
    names = [found[0][column] for column in mixed]
    return converted, [f"Converted files in other units to those of the first: {listed(names)}."]


def _notes(tables: Sequence[Table]) -> list[str]:
    """Return each note once, with the first file that has it if it is about one."""
    files_by_note: dict[str, list[str]] = {}
    shared = [note for table in tables if len(table.files) > 1 for note in table.notes]
    for table in tables:
        for note in table.notes if len(table.files) == 1 else ():
            files_by_note.setdefault(note, []).append(table.files[0].name)
    notes = [
        f"{first} and {len(rest):,} more: {note}" if rest else f"{first}: {note}"
        for note, (first, *rest) in files_by_note.items()
    ]
    if len(notes) > MAX_NOTES:
        shown = MAX_NOTES - 1
        notes[shown:] = [f"There are {len(notes) - shown:,} more notes on skipped lines."]
    return [*dict.fromkeys(shared), *notes]
