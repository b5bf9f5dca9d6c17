"""Columns of cells, and how they become numbers and labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.limits import check_columns
from nearsense.data.names import Columns, normalized, numbered
from nearsense.errors import InputError

MISSING_LABELS = ("", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "<NA>", "?")
# `none` and `null` are missing readings, but common names for the background class.
MISSING_READINGS = (
    *map(str.lower, MISSING_LABELS),
    *("none", "null", "-", "--", "–", "—", ".", "-nan"),
)
BOOLEANS = {"true": "1", "false": "0"}
ROWS_TO_JUDGE_DATES = 5
MAX_QUOTED_LENGTH = 40
MAX_SPELLING_NOTES = 5
# Labels this short keep their case: `a` and `A` are two classes, as are `CO` and `Co`.
MAX_CODE_LENGTH = 2
COMMA_GROUPED = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
DOT_GROUPED = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"
SPACE_GROUPED = r"^[+-]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d+)?$"
COMMA_DECIMAL = r"^[+-]?[\d.]*,\d+(e[+-]?\d+)?$"
DATE_OR_TIME = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d:\d\d|\d[ -][a-z]{3,9}\.?[ -]\d\d|[a-z]{3} \d\d?, \d{4}",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Table:
    """Cells as they were read. Column `i` of `cells` is called `names[i]` and keyed `str(i)`.

    A table that joins several `files` has `added` columns for what their paths say.
    """

    source: str
    names: list[str]
    cells: pl.DataFrame
    lines: Ints
    line_word: str = "line"
    named: bool = True
    ends_abruptly: bool = False
    notes: tuple[str, ...] = ()
    rate_hz: float | None = None
    files: Sequence[str] = ()
    file_of_row: Ints | None = None
    added: tuple[str, ...] = ()

    @classmethod
    def from_frame(cls, frame: Any) -> Self:
        """Take a pandas or Polars DataFrame."""
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif not isinstance(frame, pl.DataFrame) and any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)  # the index may hold the subjects
        check_columns("DataFrame", len(frame.columns))
        if isinstance(frame, pl.DataFrame):
            columns = [_from_polars(column) for column in frame.get_columns()]
        else:
            columns = [_from_pandas(column) for _, column in frame.items()]
        return cls(
            source="DataFrame",
            names=numbered(str(name) for name in frame.columns),
            cells=pl.DataFrame({str(index): column for index, column in enumerate(columns)}),
            lines=np.arange(len(frame)),
            line_word="row",
        )

    @property
    def columns(self) -> Columns:
        return Columns(self.source, self.names)

    @property
    def file_index(self) -> Ints:
        return np.zeros(len(self.lines), np.int32) if self.file_of_row is None else self.file_of_row

    def column(self, name: str) -> pl.Series:
        return self.cells[str(self.names.index(name))]

    def place(self, row: int, name: str) -> str:
        """Describe where a cell is, for a message."""
        source = self.files[self.file_index[row]] if self.files else self.source
        return f"{source}, {self.line_word} {self.lines[row]}, column {name!r}"

    def rows(self, keep: Array) -> Self:
        return replace(
            self,
            cells=self.cells.filter(keep),
            lines=self.lines[keep],
            file_of_row=self.file_index[keep],
        )

    def date_columns(self, names: Sequence[str]) -> set[str]:
        """Return those of the columns that start with dates or clock times."""
        first_rows = self.cells.head(ROWS_TO_JUDGE_DATES)
        head = dict(zip(self.names, first_rows.get_columns(), strict=True))
        starts = {name: head[name].drop_nulls().cast(pl.String).to_list() for name in names}
        return {
            name
            for name, cells in starts.items()
            if cells and all(DATE_OR_TIME.search(cell) for cell in cells)
        }

    def numbers(self, names: Sequence[str]) -> Floats:
        """Return the columns as floats, with NaN for a missing reading."""
        key_of = {name: str(index) for index, name in enumerate(self.names)}
        cells = self.cells.select([key_of[name] for name in names])
        parsed = cells.select(pl.all().cast(pl.Float64, strict=False))
        if parsed.null_count().row(0) != cells.null_count().row(0):
            values = self._formatted_numbers(cells, names)
        else:
            values = parsed.to_numpy()
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise InputError(
                f"{self.place(row, names[column])}: the reading is infinite. "
                "Correct it, or leave the cell empty if it is missing."
            )
        return values

    def _formatted_numbers(self, cells: pl.DataFrame, names: Sequence[str]) -> Floats:
        """Read numbers as people and spreadsheets spell them."""
        original = pl.concat(cells.cast(pl.String).get_columns())
        text = original.str.strip_chars()
        parsed = text.cast(pl.Float64, strict=False)

        def refuse(cell: int, reason: str) -> InputError:
            column, row = divmod(cell, len(cells))
            quoted = original[cell][:MAX_QUOTED_LENGTH]
            return InputError(f"{self.place(row, names[column])}: {quoted!r} {reason}")

        unparsed = (parsed.is_null() & text.is_not_null()).arg_true()
        cleaned = text.gather(unparsed).str.to_lowercase().str.replace("−", "-", literal=True)
        unspaced = cleaned.str.replace_all(r"[\s'\u2019]", "")
        cleaned = unspaced.zip_with(cleaned.str.contains(SPACE_GROUPED), cleaned)
        grouped = cleaned.str.contains(COMMA_GROUPED)
        if (cleaned.str.contains(COMMA_DECIMAL) & ~grouped).any():
            parsed = _with_dots_as_thousands(text, parsed)
            undotted = cleaned.str.replace_all(".", "", literal=True)
            cleaned = undotted.zip_with(cleaned.str.contains(DOT_GROUPED), cleaned).str.replace(
                ",", "."
            )
        elif grouped.any():
            if not text.str.contains(r"\.\d|,\d{3},").any():
                raise refuse(
                    unparsed.filter(grouped)[0],
                    "could have a decimal comma or a thousands separator. "
                    "Save the file with decimal points and no thousands separators.",
                )
            cleaned = cleaned.str.replace_all(",", "").zip_with(grouped, cleaned)
        reparsed = cleaned.replace(BOOLEANS).cast(pl.Float64, strict=False)
        unread = unparsed.filter(reparsed.is_null() & ~cleaned.is_in(MISSING_READINGS))
        if len(unread):
            raise refuse(
                unread[0],
                "is not a number. Correct the cell, leave it empty if the reading is missing, "
                "or leave the column out with `ignore`.",
            )
        return parsed.scatter(unparsed, reparsed).to_numpy().reshape(len(names), -1).T

    def categories(self, name: str) -> tuple[Array, Ints, list[str]]:
        """Return a column's sorted distinct values, each row's index (−1 if empty), and notes."""
        cells = self.column(name).cast(pl.String).fill_null("")
        counts = cells.alias("text").value_counts().sort("count", "text", descending=True)
        value_of, notes = _category_values(counts["text"].to_list(), name)
        values = np.unique([value for value in value_of.values() if value is not None])
        index_of_value = {value: index for index, value in enumerate(values.tolist())}
        index_of = {cell: index_of_value.get(value, -1) for cell, value in value_of.items()}
        return values, cells.replace_strict(index_of, return_dtype=pl.Int32).to_numpy(), notes


def _from_polars(column: pl.Series) -> pl.Series:
    """Return a column as numbers or as text."""
    if column.dtype.is_numeric() or column.dtype == pl.String:
        return column
    if column.dtype in (pl.Datetime, pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    return pl.Series([None if cell is None else str(cell) for cell in column], dtype=pl.String)


def _from_pandas(column: Any) -> pl.Series:
    """Return a pandas Series as floats or as text."""
    if column.dtype.kind == "f":
        return pl.Series(column.to_numpy(np.float64, na_value=np.nan))
    text = pl.Series(column.astype(str).to_list(), dtype=pl.String, strict=False)
    return text.scatter(np.flatnonzero(column.isna()), None)


def _with_dots_as_thousands(text: pl.Series, parsed: pl.Series) -> pl.Series:
    """Read `1.234` as 1234 among decimal commas, unless some other cell has a decimal point."""
    is_grouped = text.str.contains(DOT_GROUPED).fill_null(False)
    has_decimal_point = text.str.contains(".", literal=True) & parsed.is_not_null() & ~is_grouped
    if has_decimal_point.any():
        return parsed
    whole = text.str.replace_all(".", "", literal=True).cast(pl.Float64, strict=False)
    return whole.zip_with(is_grouped, parsed)


def _category_values(
    commonest_first: list[str], column: str
) -> tuple[dict[str, str | float | None], list[str]]:
    """Map each cell to its value: `Walk ` is `walk`, and `1.0` is 1."""
    text = {cell: cell.strip() for cell in commonest_first if cell.strip() not in MISSING_LABELS}
    values: dict[str, str | float | None] = dict.fromkeys(commonest_first)
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,17})([.,]0+)?", value) for value in text.values()):
        return values | {cell: int(re.split("[.,]", value)[0]) for cell, value in text.items()}, []
    if set(text.values()) <= {"True", "False"}:
        return values | {cell: value == "True" for cell, value in text.items()}, []
    if all(re.fullmatch(r"-?\d+\.\d+", v) and str(float(v)) == v for v in text.values()):
        return values | {cell: float(value) for cell, value in text.items()}, []
    commonest_spelling: dict[str, str] = {}
    notes = []
    for cell, value in text.items():
        key = normalized(value) if len(value) > MAX_CODE_LENGTH else value
        values[cell] = commonest_spelling.setdefault(key, value)
        if values[cell] != value:
            notes.append(f"Read {value!r} in column {column!r} as {values[cell]!r}.")
    return values, notes[:MAX_SPELLING_NOTES]
