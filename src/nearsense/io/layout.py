"""Finding the separator and the header in the first lines of a text file."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from nearsense.data.units import parse_unit
from nearsense.io.numbers import BOOLEANS, MISSING_READINGS
from nearsense.io.roles import LABEL_NAMES, named_like
from nearsense.io.table import DATE_OR_TIME

SEPARATORS = (",", ";", "\t", "|", " ")
COMMENT_MARKS = ("#", "//", "%")
ROWS_TO_JUDGE = 20
# Rows such as of types and of units, under the header.
MAX_UNIT_ROWS = 2
NUMBER_BONUS = 0.25
# Spaces also occur inside the cells of other separators.
SPACE_DISCOUNT = 0.5
REGISTER_SETTING = r"[:=] ?0x"
NUMBER = re.compile(r"[+\-−]?(\d[\d.,']*|[.,]\d+)(?<!,)(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Layout:
    separator: str
    width: int
    header: list[str] | None
    units: list[str]
    header_line: int
    """Where the header starts or, without one, the data. Lines are counted from 0."""
    first_data_line: int
    first_number: int | None
    """The first column that holds numbers."""


def find_layout(lines: list[str]) -> Layout:
    """Work out how a table is laid out, given lines of which at least one is not blank."""
    body = [line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS)] or lines
    separator = max(SEPARATORS, key=lambda mark: _separator_score(body[-ROWS_TO_JUDGE:], mark))
    rows = [_cells(line, separator) for line in lines]
    body_rows = [_cells(line, separator) for line in body]
    filled_rows = [row for row in body_rows if any(row)] or [[""]]
    width = _commonest_width(filled_rows)
    full_rows = [row for row in filled_rows if len(row) == width]
    numeric = _numeric_columns(full_rows)
    first_data_line = _first_data_line(lines, rows, width, numeric)

    header = None
    units: list[str] = []
    candidates = [_as_header(row, width, full_rows) for row in rows[:first_data_line]]
    header_line = _header_line(lines, rows, candidates, width)
    start = first_data_line if header_line is None else header_line
    if header_line is not None:
        header = candidates[header_line]
        below = header_line + 1
        between = [row for row in rows[below:first_data_line] if any(row)]
        if 0 < len(between) <= MAX_UNIT_ROWS and all(_is_units(r, full_rows[4:]) for r in between):
            units = [_bare_unit(cell) for cell in max(between, key=_count_known_units)]
        else:
            first_data_line = below
    elif first_data_line < len(rows) and _is_header_of_numbers(
        rows[first_data_line], full_rows[1:], numeric
    ):
        header = rows[first_data_line]
        first_data_line += 1
    return Layout(
        separator=separator,
        width=width,
        header=header,
        units=units,
        header_line=start,
        first_data_line=first_data_line,
        first_number=numeric[0] if numeric else None,
    )


def _numeric_columns(rows: list[list[str]]) -> list[int]:
    """Return the columns with more numbers than text in the last rows, clear of any header."""
    last_rows = rows[len(rows) // 2 :][-ROWS_TO_JUDGE:]
    return [
        column
        for column, cells in enumerate(zip(*last_rows, strict=True))
        if sum(map(_is_number, cells)) > sum(map(_is_text, cells))
    ]


def _first_data_line(
    lines: list[str], rows: list[list[str]], width: int, numeric: list[int]
) -> int:
    """Return the index of the first line of readings, or the number of lines if there is none."""
    text_lines = (
        index
        for index, row in enumerate(rows[:ROWS_TO_JUDGE])
        if len(row) == width and all(map(_is_text, row))
    )
    likely_header_line = next(text_lines, 0)
    for index, row in enumerate(rows):
        if len(row) != width or lines[index].startswith(COMMENT_MARKS):
            continue
        numbers = sum(_is_number(row[column]) for column in numeric)
        texts = sum(_is_text(row[column]) for column in numeric)
        # A spreadsheet pads `Rate,100` above the header to full width; it is not a row of data.
        is_title = index < likely_header_line and not _is_mostly_filled(row, width)
        if numbers > 0 and numbers >= texts and not is_title:
            return index
    return len(rows)


def _header_line(
    lines: list[str], rows: list[list[str]], candidates: list[list[str]], width: int
) -> int | None:
    """Return which of the lines above the data, read as `candidates`, names the columns."""

    def preference(index: int) -> tuple[int, ...]:
        # The fullest line wins. Of equals the one with a label does, or else the first, since
        # units come second. Of comments, the last does.
        names = candidates[index]
        return (
            not lines[index].startswith(COMMENT_MARKS),
            len(rows[index]) == width,
            len(set(names) - {""}),
            bool(named_like(LABEL_NAMES, names)),
            -sum(map(_is_number, names)),
            index if lines[index].startswith(COMMENT_MARKS) else 0,
        )

    possible = [
        index
        for index, names in enumerate(candidates)
        if _is_mostly_filled(names, width) and not re.search(REGISTER_SETTING, lines[index])
    ]
    return max(possible, key=preference, default=None)


def _is_mostly_filled(row: list[str], width: int) -> bool:
    return sum(map(bool, row)) > width / 2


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


def _commonest_width(rows: list[list[str]]) -> int:
    # Counted from the end, so that the data wins a tie with the lines above it.
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _separator_score(lines: list[str], separator: str) -> float:
    """Score how well a separator cuts lines into equal rows of numbers."""
    rows = [_cells(line, separator) for line in lines]
    width = _commonest_width(rows)
    if width < 2:
        return 0
    cells = [cell for row in rows if len(row) == width for cell in row]
    # A wrong separator leaves the right one inside its cells, as in `5;2` of `1,5;2,5`.
    whole = sum(not re.search(r"[;\t|]", cell) for cell in cells)
    numbers = sum(_is_number(cell) or bool(DATE_OR_TIME.fullmatch(cell)) for cell in cells)
    score = (whole + NUMBER_BONUS * numbers) / (len(rows) * width)
    return SPACE_DISCOUNT * score if separator == " " else score


def _as_header(row: list[str], width: int, data: list[list[str]]) -> list[str]:
    """Return the row as one name a column, or an empty list if it cannot be that."""
    if row and row[0].startswith(COMMENT_MARKS):  # as NumPy's savetxt writes a header
        first = row[0].lstrip("#/% ")
        row = [first, *row[1:]] if first or len(row) == width else row[1:]
    if len(row) > width:  # with spaces for separators, `acc (mg)` falls in two
        row = re.sub(r"\n(?=[(\[]\S+[)\]](\n|$))", " ", "\n".join(row)).split("\n")
    if len(row) == width - 1 > 0:
        # Either the data end in a separator, or they start with row names as R writes them.
        if not any(cells[-1] for cells in data):
            return [*row, ""]
        has_row_names = len({cells[0] for cells in data}) == len(data)
        return ["", *row] if has_row_names else []
    return row[:width] if len(row) >= width and not any(row[width:]) else []


def _is_units(row: list[str], data: list[list[str]]) -> bool:
    """Whether the row under the header gives units. A row of data would repeat some label."""
    has_words = any(_is_text(cell) and not DATE_OR_TIME.search(cell) for cell in row)
    pairs = zip(row, zip(*data, strict=True), strict=False)
    has_data = any(_is_number(cell) or (cell and cell in column) for cell, column in pairs)
    return has_words and not has_data


def _bare_unit(cell: str) -> str:
    """Return the `mg` of `[mg]`, and nothing for a cell that says there is no unit."""
    unit = re.sub(r"^[(\[<](.*)[)\]>]$", r"\1", cell.lstrip("#/% ") or cell).strip()
    return "" if unit.casefold() in (*MISSING_READINGS, "no_units", "no units") else unit


def _count_known_units(row: list[str]) -> int:
    return sum(bool(parse_unit(_bare_unit(cell))) for cell in row)


def _is_header_of_numbers(row: list[str], data: list[list[str]], numeric: list[int]) -> bool:
    """Whether a first row such as `400,410,420,label` or `0,1,2` names the columns."""
    if len(row) > 2 and row == [str(index) for index in range(len(row))]:
        return True
    if not data:
        return False
    numeric_columns = set(numeric)
    for column, cell in enumerate(row):
        if _is_text(cell):
            below = {cells[column] for cells in data}
            is_categorical = len(below) < len(data) / 2
            if column in numeric_columns or (is_categorical and cell not in below):
                return True
    return False
