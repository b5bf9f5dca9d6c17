"""CSV, TSV and aligned text, read into a table."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from itertools import chain, islice, pairwise

import numpy as np
import polars as pl

from nearsense.arrays import Mask
from nearsense.data.limits import check_columns
from nearsense.data.names import numbered
from nearsense.errors import InputError
from nearsense.io.decoding import decode, encoding_of
from nearsense.io.files import File
from nearsense.io.layout import COMMENT_MARKS, Layout, find_layout, is_message
from nearsense.io.preamble import stated_rate_hz
from nearsense.io.serial import plain_lines
from nearsense.io.table import Table

LINES_TO_JUDGE = 120
BYTES_TO_JUDGE_QUOTES = 4096
MAX_NUMBER_LENGTH = 50
MAX_REASON_LENGTH = 200
CUT_EXPONENT = r"\d\.\d+[eE][+-]?$"
LINE = re.compile(r"(?s:(?=.))(.*)\n?")
LEADING_COMMENTS = r"(?:(?:(?:#|//|%).*)?\n)*"
MONITOR_CLOCK = "monitor clock"


class NoRowsError(InputError):
    """A file has nothing in it, or only a header."""


class Skip(StrEnum):
    """Why rows hold no readings, as the notes say it."""

    STRAY = "cut-off or stray lines"
    EMPTY = "rows of empty cells"
    COMMENT = "rows behind a comment mark"


def read_table(file: File) -> Table:
    content = file.read()
    encoding = encoding_of(content)
    table = parse_table(file, decode(content, file.source, encoding))
    if encoding.lower().startswith(("ascii", "utf")):
        return table
    note = f"Read as {encoding}. If a name looks wrong, save it as UTF-8."
    return replace(table, notes=(*table.notes, note))


def parse_table(file: File, text: str) -> Table:
    if not text or text.isspace():
        raise NoRowsError(f"{file.source}: the file is empty. Give a header and one row a reading.")
    plain = plain_lines(text)
    whole_lines = plain.text[: _cut_line_start(plain.text) or None]
    try:
        table = _parse(file, whole_lines, plain.names)
    except (csv.Error, pl.exceptions.PolarsError) as error:
        raise _unreadable(file.source, text, error) from None
    if len(whole_lines) < len(plain.text):
        table = replace(table, notes=(*table.notes, "Skipped the last line, which is cut off."))
    if plain.units:
        table = replace(table, units=plain.units)
    if plain.stamps is not None:
        stamps = plain.stamps.gather(table.lines - 1, null_on_oob=True)
        table = replace(table.with_columns({MONITOR_CLOCK: stamps}), added=(MONITOR_CLOCK,))
        table = replace(table, units={**table.units, MONITOR_CLOCK: "ms"})  # where it is a number
    if rate_hz := stated_rate_hz("\n".join(text.split("\n", table.lines[0] - 1)[:-1])):
        return replace(table, rates_hz=[rate_hz], is_rate_in_words=True)
    return table


def _unreadable(source: str, text: str, error: Exception) -> InputError:
    for number, line in enumerate(text.split("\n"), 1):
        if line.count('"') % 2:
            return InputError(
                f"{source}, line {number}: a quote is opened and not closed. Close or remove it."
            )
    reason = str(error).splitlines()[0][:MAX_REASON_LENGTH]
    return InputError(f"{source}: cannot be read as a table: {reason}. Save it as CSV.")


def _parse(file: File, text: str, given_names: list[str] | None) -> Table:
    source = file.source
    stream = io.BytesIO(text.encode())
    layout = layout_of(source, text)
    if given_names and len(given_names) == layout.width:
        layout = replace(layout, header=given_names, first_data_line=layout.header_line)
    body, separator = _body(stream, layout)
    *keys, spare_key = (str(index) for index in range(layout.width + 1))
    cells = pl.read_csv(
        body,
        has_header=False,
        separator=separator,
        schema=dict.fromkeys([*keys, spare_key], pl.String),
        truncate_ragged_lines=True,
    )[1:]
    keep, notes = _data_rows(source, cells, body, separator, layout)
    if not keep.any():
        raise NoRowsError(
            f"{source}: found no rows of numbers. Give a header, then one row a reading."
        )
    cells = cells.drop(spare_key)
    if not keep.all():
        cells = cells.filter(keep)
    names = layout.header or [f"column_{index + 1}" for index in range(layout.width)]
    is_last_named = bool(layout.header and layout.header[-1])
    if not is_last_named and cells[keys[-1]].null_count() == len(cells):  # a trailing separator
        names = names[:-1]
        cells = cells.drop(keys[-1])
    names = numbered(name or "unnamed" for name in names)
    return Table(
        source=source,
        files=[file],
        names=names,
        units={name: unit for name, unit in zip(names, layout.units, strict=False) if unit},
        cells=cells,
        lines=np.flatnonzero(keep) + layout.first_data_line + 1,
        named=layout.header is not None,
        ends_abruptly=not text.endswith("\n"),
        notes=notes,
    )


def _cut_line_start(text: str) -> int:
    """Return where the last line starts if it stops inside quotes or an exponent, or else 0.

    Such a line cannot be parsed. One that only lacks fields can, and is found by `_data_rows`.
    """
    start = text.rfind("\n") + 1
    last_line = text[start:]
    is_in_quotes = last_line.count('"') % 2 and text.count('"') % 2
    is_in_exponent = re.search(CUT_EXPONENT, last_line[-MAX_NUMBER_LENGTH:])
    return start if is_in_quotes or is_in_exponent else 0


def layout_of(source: str, text: str) -> Layout:
    """Find the layout from the first lines after any leading comments."""
    comments = re.match(LEADING_COMMENTS, text)
    comment_lines = comments[0].count("\n") if comments else 0
    head = [line[1] for line in islice(LINE.finditer(text), comment_lines + LINES_TO_JUDGE)]
    check_columns(source, max(line.count(mark) for line in head for mark in ",;\t"))
    layout = find_layout(head)
    check_columns(source, layout.width)
    return layout


def _body(stream: io.BytesIO, layout: Layout) -> tuple[bytes, str]:
    """Return the data lines, under an empty line that is one field too wide, and their separator.

    The spare column shows which lines have too many fields.
    """
    start = sum(map(len, islice(stream, layout.first_data_line)))
    lines = memoryview(stream.getvalue())[start:]
    stream.close()
    separator = layout.separator
    if separator == " ":
        separator = "\t"
        fields = pl.Series(str(lines, "utf-8").split("\n")).str.extract_all(r'"[^"]*"|\S+')
        lines = fields.list.join(separator).str.join("\n").item().encode()
    elif f'{separator} "'.encode() in bytes(lines[:BYTES_TO_JUDGE_QUOTES]):
        # Polars needs a quote to come first in its field.
        mark = separator.encode()
        lines = memoryview(re.sub(re.escape(mark) + b' +"', mark + b'"', lines))
    return (separator * layout.width + "\n").encode() + lines, separator


def _data_rows(
    source: str, cells: pl.DataFrame, body: bytes, separator: str, layout: Layout
) -> tuple[Mask, tuple[str, ...]]:
    """Mark the rows that hold readings, and return notes on the others."""
    is_comment = cells["0"].str.contains(r"^(#|//|%)\s").fill_null(False).to_numpy()
    is_suspect = _suspect_rows(cells, layout)
    keep = ~is_comment & ~_repeated_headers(cells, layout)
    skipped: dict[Skip, list[int]] = {reason: [] for reason in Skip}
    skipped[Skip.COMMENT] = np.flatnonzero(is_comment & ~is_suspect).tolist()
    for row, reason in _rows_to_skip(source, cells, body, separator, layout, is_suspect & keep):
        keep[row] = False
        if reason:
            skipped[reason].append(row)
    notes = tuple(
        f"Skipped {len(rows):,} {reason}, from line {layout.first_data_line + rows[0] + 1}."
        for reason, rows in skipped.items()
        if rows
    )
    return keep, notes


def _repeated_headers(cells: pl.DataFrame, layout: Layout) -> Mask:
    """Mark the rows that repeat the header, as files that were joined do."""
    is_header = np.zeros(len(cells), bool)
    header = layout.header
    if header and any(character.isalpha() for character in "".join(header)):
        starts_alike = cells["0"].fill_null("") == header[0]
        ends_alike = cells[str(layout.width - 1)].fill_null("") == header[-1]
        for row in (starts_alike & ends_alike).arg_true():
            is_header[row] = [(cell or "").strip() for cell in cells.row(row)[:-1]] == header
    return is_header


def _suspect_rows(cells: pl.DataFrame, layout: Layout) -> Mask:
    """Mark the rows that may have too few or too many fields, or be a device's message."""
    is_short = cells[str(layout.width - 1)].str.strip_chars().fill_null("") == ""
    is_long = cells[str(layout.width)].is_not_null()
    is_suspect = is_short | is_long
    if layout.first_number is not None:  # a message may have as many commas as the data
        starts_with_text = cells[str(layout.first_number)].str.contains(r"^\s*[^-+−.,\d\s]")
        is_suspect |= starts_with_text.fill_null(False)
    return is_suspect.to_numpy()


def _rows_to_skip(
    source: str, cells: pl.DataFrame, body: bytes, separator: str, layout: Layout, is_suspect: Mask
) -> Iterator[tuple[int, Skip | None]]:
    """Yield each suspect row that holds no readings, with a reason if it deserves a note.

    Any other row with too few or too many fields is refused.
    """
    if not is_suspect.any():
        return
    # Polars pads a short line with empty cells, so the fields are counted again here.
    reader = csv.reader(io.StringIO(body.decode().partition("\n")[2]), delimiter=separator)
    records = ((fields, layout.first_data_line + reader.line_num) for fields in reader)
    has_trailing_separator = cells[str(layout.width - 1)].null_count() == len(cells)
    min_fields = layout.width - 1 if has_trailing_separator else layout.width
    blank_rows_at_end = cells["0"].is_not_null().to_numpy()[::-1].argmax()
    last_row = len(cells) - 1 - blank_rows_at_end
    for row, ((fields, line), (next_fields, _)) in enumerate(pairwise(chain(records, [([], 0)]))):
        if row >= len(is_suspect) or not is_suspect[row]:
            continue
        is_short = len(fields) < min_fields
        is_long = bool("".join(fields[layout.width :]).strip())
        # A logger cuts a line off when it stops, or when it restarts and prints a message.
        is_cut_off = is_short and (
            len(fields) == 1 or not 0 < row < last_row or is_message(next_fields)
        )
        if not "".join(fields).strip():
            yield row, Skip.EMPTY if len(fields) > 1 else None
        elif fields[0].startswith(COMMENT_MARKS) and (is_short or is_long):
            yield row, None
        elif is_cut_off or is_message(fields):
            yield row, Skip.STRAY
        elif is_short or is_long:
            raise InputError(
                f"{source}, line {line}: has {len(fields)} fields where the other lines have "
                f"{min_fields}. Correct the line, and put quotes around text that holds a "
                "separator."
            )
