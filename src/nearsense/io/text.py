"""CSV, TSV and aligned text, read into a table."""

import csv
import io
import re
from dataclasses import replace
from itertools import chain, islice, pairwise
from pathlib import Path

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from nearsense.arrays import Mask
from nearsense.data.limits import check_columns
from nearsense.data.names import numbered
from nearsense.errors import InputError
from nearsense.io.layout import COMMENT_MARKS, Layout, find_layout, is_message
from nearsense.io.table import Table

LINES_TO_JUDGE = 120
CUT_EXPONENT = r"\d\.\d+[eE][+-]?$"
# When the Arduino IDE showed a line, which is not when it was sampled.
MONITOR_STAMP = r"\d\d:\d\d:\d\d\.\d{3} -> "


class NoRowsError(InputError):
    """A file has nothing in it, or only a header."""


def read_text(path: Path) -> str:
    """Decode a file that a person or a spreadsheet saved, with `\\n` ending each line."""
    # The threshold is off because rows of figures look like noise to the library's prose model.
    matches = from_bytes(
        path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1e9
    )
    # Nearly any bytes are valid Windows-1252, so that is the last choice.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    # Files that were joined keep their byte-order marks, and memory cards pad with zeros.
    text = "\0" if match is None else str(match).replace("\ufeff", "").rstrip("\0")
    if "\0" in text:
        raise InputError(f"{path}: this is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_table(path: Path) -> Table:
    return parse_table(str(path), read_text(path))


def parse_table(path: str, text: str) -> Table:
    if not text or text.isspace():
        raise NoRowsError(f"{path}: the file is empty. Give a header and one row a reading.")
    if re.match(MONITOR_STAMP, text):
        text = re.sub(f"(?m)^{MONITOR_STAMP}", "", text)
    start = text.rfind("\n") + 1
    is_in_quotes = text.count('"', start) % 2 and text.count('"') % 2
    if start and (is_in_quotes or re.search(CUT_EXPONENT, text[max(start, len(text) - 50) :])):
        table = parse_table(path, text[:start])
        return replace(table, notes=(*table.notes, "Skipped the last line, which is cut off."))
    try:
        return _parse(path, text)
    except (csv.Error, pl.exceptions.PolarsError) as error:
        odd = (n for n, line in enumerate(text.split("\n"), 1) if line.count('"') % 2)
        if line := next(odd, None):
            raise InputError(
                f"{path}, line {line}: a quote is opened and not closed. Close or remove it."
            ) from None
        reason = str(error).splitlines()[0][:200]
        raise InputError(f"{path}: cannot be read as a table: {reason}. Save it as CSV.") from None


def _parse(source: str, text: str) -> Table:
    stream = io.BytesIO(text.encode())
    comments = re.match(r"(?:(?:(?:#|//|%).*)?\n)*", text)
    count = LINES_TO_JUDGE + (comments[0].count("\n") if comments else 0)
    head = [line.decode().rstrip("\n") for line in islice(stream, count)]
    check_columns(source, max(line.count(mark) for line in head for mark in ",;\t"))
    layout = find_layout(head)
    check_columns(source, layout.width)
    body, separator = _body(stream, layout)
    keys = [str(index) for index in range(layout.width + 1)]
    cells = pl.read_csv(
        body,
        has_header=False,
        separator=separator,
        schema=dict.fromkeys(keys, pl.String),
        truncate_ragged_lines=True,
    )[1:]
    keep, notes = _data_rows(source, cells, body, separator, layout)
    if not keep.any():
        raise NoRowsError(
            f"{source}: found no rows of numbers. Give a header, then one row a reading."
        )
    cells = cells.drop(keys[-1]) if keep.all() else cells.drop(keys[-1]).filter(keep)
    names = layout.header or [f"column_{index + 1}" for index in range(layout.width)]
    if cells[keys[-2]].null_count() == len(cells) and not (layout.header and names[-1]):
        names, cells = names[:-1], cells.drop(keys[-2])
    return Table(
        source=source,
        names=numbered(name or "unnamed" for name in names),
        cells=cells,
        lines=np.flatnonzero(keep) + layout.first_data_line + 1,
        named=layout.header is not None,
        ends_abruptly=not text.endswith("\n"),
        notes=notes,
    )


def _body(stream: io.BytesIO, layout: Layout) -> tuple[bytes, str]:
    """The data lines and their separator, under an empty line that is one field too wide.

    The spare column shows which lines have too many fields.
    """
    stream.seek(0)
    start = sum(map(len, islice(stream, layout.first_data_line)))
    lines, separator = memoryview(stream.getvalue())[start:], layout.separator
    stream.close()
    if separator == " ":
        fields = pl.Series(str(lines, "utf-8").split("\n")).str.extract_all(r'"[^"]*"|\S+')
        lines, separator = fields.list.join("\t").str.join("\n").item().encode(), "\t"
    elif f'{separator} "'.encode() in bytes(lines[:4096]):  # Polars needs a quote to come first
        mark = separator.encode()
        lines = memoryview(re.sub(re.escape(mark) + b' +"', mark + b'"', lines))
    return (separator * layout.width + "\n").encode() + lines, separator


def _data_rows(
    source: str, cells: pl.DataFrame, body: bytes, separator: str, layout: Layout
) -> tuple[Mask, tuple[str, ...]]:
    """Mark the rows that hold readings, and refuse one with too few or too many fields."""
    first, last, spare = (cells[str(index)] for index in (0, layout.width - 1, layout.width))
    keep = np.ones(len(cells), bool)
    if layout.header:  # files that were joined repeat their header
        ends = (first.fill_null("") == layout.header[0]) & (last.fill_null("") == layout.header[-1])
        for row in ends.arg_true() if any(c.isalpha() for c in "".join(layout.header)) else ():
            keep[row] = [(cell or "").strip() for cell in cells.row(row)[:-1]] != layout.header
    is_comment = first.str.contains(r"^(#|//|%)\s").fill_null(False).to_numpy()
    is_odd = (last.str.strip_chars().fill_null("") == "") | spare.is_not_null()
    if layout.first_number is not None:  # a message may have as many commas as the data
        is_odd |= cells[str(layout.first_number)].str.contains(r"^\s*[^-+−.,\d\s]").fill_null(False)
    keep &= ~is_comment
    odd = is_odd.to_numpy() & keep
    skipped: dict[str, list[int]] = {
        "cut-off or stray lines": [],
        "rows of empty cells": [],
        "rows behind a comment mark": np.flatnonzero(is_comment & ~is_odd.to_numpy()).tolist(),
    }
    # Polars pads a short line with empty cells, so count the fields of the doubtful ones.
    lines = body.decode().partition("\n")[2] if odd.any() else ""
    reader = csv.reader(io.StringIO(lines), delimiter=separator)
    numbered_rows = chain(
        ((f, layout.first_data_line + reader.line_num) for f in reader), [([], 0)]
    )
    needed = layout.width - (last.null_count() == len(last))
    last_filled = len(odd) - 1 - first.is_not_null().to_numpy()[::-1].argmax() if len(odd) else 0
    for row, ((fields, line), (following, _)) in enumerate(pairwise(numbered_rows)):
        if row >= len(odd) or not odd[row]:
            continue
        filled = [field for field in fields if field.strip()]
        is_fitting = len(fields) >= needed and not "".join(fields[layout.width :]).strip()
        is_last = row >= last_filled or is_message(following)
        if not filled or (fields[0].startswith(COMMENT_MARKS) and not is_fitting):
            keep[row] = False
            skipped["rows of empty cells"] += [row] * (len(fields) > 1 and not filled)
        elif is_message(fields) or (len(fields) < needed and (len(fields) == 1 or is_last)):
            keep[row] = False
            skipped["cut-off or stray lines"].append(row)
        elif not is_fitting:
            raise InputError(
                f"{source}, line {line}: has {len(fields)} fields where the other lines have "
                f"{needed}. Correct the line, and put quotes around text that holds a separator."
            )
    return keep, tuple(
        f"Skipped {len(rows):,} {what}, from line {layout.first_data_line + rows[0] + 1}."
        for what, rows in skipped.items()
        if rows
    )
