"""Excel and OpenDocument spreadsheets."""

import re
from dataclasses import replace

import fastexcel

from nearsense.data.limits import MAX_SHEET_CELLS, check_bytes
from nearsense.errors import InputError, listed
from nearsense.io.files import File, zip_members
from nearsense.io.table import Table
from nearsense.io.text import parse_table

# A sheet this many times shorter than the longest holds notes.
NOTES_SHEET_RATIO = 10
FILLED_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]+)(\d+)[^>]*(?<!/)>""")
ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)\b(?!-)([^>]*)>")
ODS_REPEATS = re.compile(rb"""number-(?:rows|columns)-repeated=["'](\d+)""")


def read_excel(file: File) -> Table:
    """Read the one sheet that holds data, as text, so that titles above a header are found."""
    if file.suffix != ".xls":
        _check_size(file)
    book = fastexcel.read_excel(file.read())
    sheets = {
        name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        for name in book.sheet_names
    }
    max_rows = max(map(len, sheets.values()))
    full = [name for name, sheet in sheets.items() if len(sheet) * NOTES_SHEET_RATIO > max_rows]
    if len(full) != 1:
        raise InputError(
            f"{file.source}: has data in {len(full)} sheets ({listed(full)}). "
            "Save one sheet a file."
        )
    table = parse_table(file, sheets[full[0]].write_csv(include_header=False))
    if short := [name for name, sheet in sheets.items() if len(sheet) and name not in full]:
        return replace(table, notes=(*table.notes, f"Left out short sheets: {listed(short)}."))
    return table


def _check_size(file: File) -> None:
    """The library makes room for every cell up to the furthest, and aborts if it cannot."""
    members = zip_members(file)
    check_bytes(file.source, sum(member.size_bytes for member in members))
    for member in members:
        if member.suffix != ".xml":
            continue
        extent = _ods_extent if member.name == "content.xml" else _xlsx_extent
        n_rows, n_columns = extent(member.read())
        if n_rows * n_columns > MAX_SHEET_CELLS:
            raise InputError(
                f"{file.source}: a sheet reaches row {n_rows:,} and column {n_columns:,}, over the "
                f"limit of {MAX_SHEET_CELLS:,} cells. Delete any stray cell far from the table, "
                "or save it as CSV."
            )


def _xlsx_extent(xml: bytes) -> tuple[int, int]:
    n_rows = 0
    columns = {b""}
    for cell in FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        n_rows = max(n_rows, int(cell[2]))
    last = max(columns, key=lambda letters: (len(letters), letters))
    return n_rows, sum((code - ord("@")) * 26**place for place, code in enumerate(reversed(last)))


def _ods_extent(xml: bytes) -> tuple[int, int]:
    n_rows = n_columns = row = column = 0
    for tag in ODS_TAG.finditer(xml):
        repeats = int(found[1]) if (found := ODS_REPEATS.search(tag[2])) else 1
        if tag[1] == b"table":
            row = 0
        elif tag[1] == b"table-row":
            row += repeats
            column = 0
        else:
            column += repeats
            if b"value-type" in tag[2]:
                n_rows = max(n_rows, row)
                n_columns = max(n_columns, column)
    return n_rows, n_columns
