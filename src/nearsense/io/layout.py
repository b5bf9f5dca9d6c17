"""Finding the separator and the header in the first lines of a text file."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from functools import partial

from nearsense.io.roles import LABEL_NAMES, named_like
from nearsense.io.table import BOOLEANS, DATE_OR_TIME, MISSING_READINGS

SEPARATORS = (",", ";", "\t", "|", " ")
COMMENT_MARKS = ("#", "//", "%")
NUMBER = re.compile(r"[+\-−]?(\d[\d.,']*|[.,]\d+)(?<!,)(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Layout:
    separator: str
    width: int
    header: list[str] | None
    first_data_line: int
    """Counted from 0."""
    first_number: int | None
    """The first column that holds numbers."""


def find_layout(lines: list[str]) -> Layout:
    """Work out how a table is laid out, given lines of which at least one is not blank."""
    body = [line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS)] or lines
    separator = max(SEPARATORS, key=lambda separator: _fit(body[-20:], separator))
    rows = [_cells(line, separator) for line in lines]
    filled = [row for line in body if any(row := _cells(line, separator))] or [[""]]
    width = _usual_width(filled)
    full = [row for row in filled if len(row) == width]
    numeric = [
        column
        for column, cells in enumerate(zip(*full[len(full) // 2 :][-20:], strict=True))
        if sum(map(_is_number, cells)) > sum(map(_is_text, cells))
    ]

    def is_data(index: int) -> bool:
        row = rows[index]
        if len(row) != width or lines[index].startswith(COMMENT_MARKS):
            return False
        numbers = sum(_is_number(row[column]) for column in numeric)
        texts = sum(_is_text(row[column]) for column in numeric)
        is_title = sum(map(bool, row)) * 2 <= width and index < header_hint
        return numbers > 0 and numbers >= texts and not is_title

    # A spreadsheet pads `Rate,100` above the header to full width; it is not a row of data.
    header_hint = next(
        (i for i, row in enumerate(rows[:20]) if len(row) == width and all(map(_is_text, row))), 0
    )
    first = next(filter(is_data, range(len(rows))), len(rows))
    above = {index: _as_header(rows[index], width, full) for index in range(first)}
    named = [
        index
        for index, header in above.items()
        if sum(map(bool, header)) * 2 > width and not re.search(r"[:=] ?0x", lines[index])
    ]
    layout = partial(
        Layout, separator=separator, width=width, first_number=next(iter(numeric), None)
    )
    if named:
        # The fullest line holds the names. Of equals the one with a label does, or else the first,
        # since units come second.
        at = max(
            named,
            key=lambda i: (
                not lines[i].startswith(COMMENT_MARKS),
                len(rows[i]) == width,
                len(set(above[i]) - {""}),
                bool(named_like(LABEL_NAMES, above[i])),
                -sum(map(_is_number, above[i])),
            ),
        )
        start = first if at + 2 == first and _is_units(rows[at + 1], full[2:]) else at + 1
        return layout(header=above[at], first_data_line=start)
    if first < len(rows) and _is_header_of_numbers(rows[first], full[1:], numeric):
        return layout(header=rows[first], first_data_line=first + 1)
    return layout(header=None, first_data_line=first)


def is_message(fields: list[str]) -> bool:
    """Whether a line is all words, as a device prints when it starts."""
    cells = [cell.strip() for cell in fields if cell.strip()]
    is_wordy = all(_is_text(cell) and cell.casefold() not in BOOLEANS for cell in cells)
    return is_wordy and any(re.search(r"[:=.]|\w \w", cell) for cell in cells)


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def _is_text(cell: str) -> bool:
    return not _is_number(cell) and cell.casefold() not in MISSING_READINGS


def _usual_width(rows: list[list[str]]) -> int:
    # Counted from the end, so that the data wins a tie with the lines above it.
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _fit(lines: list[str], separator: str) -> float:
    """How well a separator cuts lines into equal rows of numbers."""
    rows = [_cells(line, separator) for line in lines]
    width = _usual_width(rows)
    if width < 2:
        return 0
    cells = [cell for row in rows if len(row) == width for cell in row]
    # A wrong separator leaves the right one inside its cells, as in `5;2` of `1,5;2,5`.
    whole = sum(not re.search(r"[;\t|]", cell) for cell in cells)
    numbers = sum(_is_number(c) or bool(DATE_OR_TIME.fullmatch(c)) for c in cells)
    fit = (whole + numbers / 4) / (len(rows) * width)
    return fit / 2 if separator == " " else fit


def _as_header(row: list[str], width: int, data: list[list[str]]) -> list[str]:
    """The row as one name a column, or nothing if it cannot be that."""
    if row and row[0].startswith(COMMENT_MARKS):  # as NumPy's savetxt writes a header
        first = row[0].lstrip("#/% ")
        row = [first, *row[1:]] if first or len(row) == width else row[1:]
    if len(row) > width:  # with spaces for separators, `acc (mg)` falls in two
        row = re.sub(r"\n(?=[(\[]\S+[)\]](\n|$))", " ", "\n".join(row)).split("\n")
    if len(row) == width - 1 > 0:
        # Either the data end in a separator, or they start with row names as R writes them.
        has_trailing_separator = not any(cells[-1] for cells in data)
        has_row_names = len({cells[0] for cells in data}) == len(data)
        return [*row, ""] if has_trailing_separator else ["", *row] if has_row_names else []
    return row[:width] if len(row) >= width and not any(row[width:]) else []


def _is_units(row: list[str], data: list[list[str]]) -> bool:
    """Whether the row under the header gives units. A row of data would repeat some label."""
    pairs = zip(row, zip(*data, strict=True), strict=False)
    return any(_is_text(cell) and not DATE_OR_TIME.search(cell) for cell in row) and not any(
        _is_number(cell) or (cell and cell in column) for cell, column in pairs
    )


def _is_header_of_numbers(row: list[str], data: list[list[str]], numeric: list[int]) -> bool:
    """Whether a first row such as `400,410,420,label` or `0,1,2` names the columns."""
    if len(row) > 2 and row == [str(index) for index in range(len(row))]:
        return True
    is_numeric = set(numeric)
    return any(
        column in is_numeric or (cell not in below and len(below) * 2 < len(data))
        for column, cell in enumerate(row)
        if _is_text(cell) and (below := {cells[column] for cells in data})
    )
