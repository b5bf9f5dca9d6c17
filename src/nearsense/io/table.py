"""Columns of cells, and how they become numbers and labels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from nearsense.arrays import Array, Floats, Ints, Mask
from nearsense.data.limits import check_columns
from nearsense.data.names import Columns, normalized, numbered, unit_of
from nearsense.errors import InputError
from nearsense.io.files import File
from nearsense.io.numbers import BOOLEANS, MISSING_LABELS, MISSING_READINGS, parse_numbers

ROWS_TO_JUDGE_TEXT = 200
SPELT_NUMBER = r"^[+\-−]?(\d[\d.,'\u2019\s]*|[.,]\d+|inf(inity)?)(e[+-]?\d+)?$"
NUMBER_WITH_AFFIX = r"^(?:\D{0,12}[^\w.])?\d+(?:\.\d+)?(?:[^\w.]\D{0,8}|m?g)?$"
ROWS_TO_JUDGE_DATES = 5
MAX_SPELLING_NOTES = 5
# Labels this short keep their case: `a` and `A` are two classes, as are `CO` and `Co`.
MAX_CODE_LENGTH = 2
DATE_OR_TIME = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d:\d\d|\d[ -][a-z]{3,9}\.?[ -]\d\d|[a-z]{3} \d\d?, \d{4}",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """Cells as they were read, from one file or several.

    Attributes
    ----------
    names : list of str
        Column `i` of `cells` is called `names[i]` and keyed `str(i)`. The `path_parts` come last.
    path_parts : mapping
        Columns with one value for each of the `files`.
    added : tuple of str
        The columns that the files do not have.
    units : mapping
        Those that a file states elsewhere than in a column's name.
    rates_hz : sequence
        The rate that each file states, if any do. It `is_rate_in_words` if a preamble gave it.
    label_column, group_column, is_clips, subject_part
        What the format or the paths say of them.
    """

    source: str
    names: list[str]
    cells: pl.DataFrame
    lines: Ints
    files: Sequence[File]
    file_of_row: Ints | None = None
    line_word: str = "line"
    named: bool = True
    ends_abruptly: bool = False
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    path_parts: Mapping[str, Sequence[str]] = field(default_factory=dict)
    added: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    rates_hz: Sequence[float | None] = ()
    is_rate_in_words: bool = False
    label_column: str | None = None
    group_column: str | None = None
    is_clips: bool | None = None
    subject_part: str | None = None

    @classmethod
    def from_frame(cls, frame: Any, file: File | None = None) -> Self:
        """Take a pandas or Polars DataFrame."""
        file = file or File("DataFrame", "DataFrame")
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif not isinstance(frame, pl.DataFrame) and any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)  # the index may hold the subjects
        check_columns(file.source, len(frame.columns))
        if isinstance(frame, pl.DataFrame):
            columns = [_from_polars(column) for column in frame.get_columns()]
        else:
            columns = [_from_pandas(column) for _, column in frame.items()]
        return cls(
            source=file.source,
            files=[file],
            names=numbered(str(name) for name in frame.columns),
            cells=pl.DataFrame({str(index): column for index, column in enumerate(columns)}),
            lines=np.arange(len(frame)),
            line_word="row",
        )

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def columns(self) -> Columns:
        return Columns(self.source, self.names)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @property
    def cell_names(self) -> list[str]:
        return self.names[: self.cells.width]

    @property
    def file_index(self) -> Ints:
        return np.zeros(len(self), np.int32) if self.file_of_row is None else self.file_of_row

    def column(self, name: str) -> pl.Series:
        if name in self.path_parts:
            return pl.Series(self.path_parts[name]).gather(self.file_index)
        return self.cells.to_series(self._places[name])

    def unit(self, name: str) -> str | None:
        return unit_of(name) or self.units.get(name)

    def place(self, row: int, name: str) -> str:
        """Describe where a cell is, for a message."""
        source = self.files[self.file_index[row]].source
        return f"{source}, {self.line_word} {self.lines[row]}, column {name!r}"

    def rows(self, index: Mask | Ints | slice) -> Self:
        is_mask = isinstance(index, np.ndarray) and index.dtype == bool
        return replace(
            self,
            cells=self.cells.filter(np.asarray(index)) if is_mask else self.cells[index],
            lines=self.lines[index],
            file_of_row=None if self.file_of_row is None else self.file_of_row[index],
        )

    def of_files(self, new_files: Mapping[str, File]) -> Self:
        """Return the rows of the files with these names, each as the file given for it."""
        is_kept = np.array([file.name in new_files for file in self.files])
        kept = self if is_kept.all() else self.rows(is_kept[self.file_index])
        return replace(
            kept,
            files=[new_files[file.name] for file in compress(self.files, is_kept)],
            file_of_row=(np.cumsum(is_kept, dtype=np.int32) - 1)[kept.file_index],
            rates_hz=list(compress(self.rates_hz, is_kept)),
        )

    def with_cells(self, columns: Mapping[str, pl.Series]) -> Self:
        """Return the table with these columns, and the path parts, in place of its own."""
        cells = pl.DataFrame({str(index): each for index, each in enumerate(columns.values())})
        return replace(self, names=[*columns, *self.path_parts], cells=cells)

    def with_columns(self, columns: Mapping[str, pl.Series]) -> Self:
        """Return the table with some columns replaced, or new."""
        own = dict(zip(self.names, self.cells.get_columns(), strict=False))
        return self.with_cells(own | dict(columns))

    def renamed(self, names: Sequence[str]) -> Self:
        units = {
            new: unit
            for old, new in zip(self.names, names, strict=True)
            if (unit := self.unit(old))
        }
        return replace(self, names=list(names), units=units)

    def date_columns(self, names: Sequence[str]) -> set[str]:
        """Return those of the columns that start with dates or clock times."""
        starts = {
            name: self.column(name).head(ROWS_TO_JUDGE_DATES).drop_nulls().to_list()
            for name in self._string_columns(names)
        }
        return {
            name for name, cells in starts.items() if cells and all(map(DATE_OR_TIME.search, cells))
        }

    def text_columns(self, names: Sequence[str]) -> set[str]:
        """Return those of the columns that hold more text than numbers."""
        names = self._string_columns(names)
        sample = self.cells.select([str(self._places[name]) for name in names])
        sample = sample.gather_every(len(self) // ROWS_TO_JUDGE_TEXT + 1)
        parsed = sample.select(pl.all().cast(pl.Float64, strict=False))
        n_parsed = parsed.count().row(0) if names else ()
        doubtful = (name for name, n in zip(names, n_parsed, strict=True) if 2 * n <= len(sample))
        return {name for name in doubtful if _is_mostly_text(self.column(name))}

    def _string_columns(self, names: Sequence[str]) -> list[str]:
        is_string = [dtype == pl.String for dtype in self.cells.dtypes]
        own = (name for name in names if name not in self.path_parts)
        return [name for name in own if is_string[self._places[name]]]

    def numbers(self, names: Sequence[str]) -> Floats:
        """Return the columns as floats, with NaN for a missing reading."""
        cells = pl.DataFrame({str(index): self.column(name) for index, name in enumerate(names)})
        parsed = cells.select(pl.all().cast(pl.Float64, strict=False))
        if parsed.null_count().row(0) == cells.null_count().row(0):
            values = parsed.to_numpy()
        else:
            values = parsed.to_numpy(writable=True)
            texts = [index for index, dtype in enumerate(cells.dtypes) if dtype == pl.String]
            values[:, texts] = self._spelt_numbers([names[index] for index in texts])
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise InputError(
                f"{self.place(row, names[column])}: the reading is infinite. "
                "Correct it, or leave the cell empty if it is missing."
            )
        return values

    def _spelt_numbers(self, names: Sequence[str]) -> Floats:
        def place(cell: int) -> str:
            column, row = divmod(cell, len(self))
            return self.place(row, names[column])

        cells = pl.concat(map(self.column, names))
        values = parse_numbers(cells, np.tile(self.file_index, len(names)), place)
        return values.reshape(len(names), -1).T

    def categories(self, name: str) -> tuple[Array, Ints, list[str]]:
        """Return a column's sorted distinct values, each row's index (−1 if empty), and notes."""
        if name not in self.path_parts:
            return categories_of(self.column(name), name)
        values, index, notes = categories_of(pl.Series(self.path_parts[name]), name)
        return values, index[self.file_index], notes


def categories_of(column: pl.Series, name: str) -> tuple[Array, Ints, list[str]]:
    cells = column.cast(pl.String).fill_null("")
    counts = cells.alias("text").value_counts().sort("count", "text", descending=True)
    value_of, notes = _category_values(counts["text"].to_list(), name)
    values = np.unique([value for value in value_of.values() if value is not None])
    index_of_value = {value: index for index, value in enumerate(values.tolist())}
    index_of = {cell: index_of_value.get(value, -1) for cell, value in value_of.items()}
    return values, cells.replace_strict(index_of, return_dtype=pl.Int32).to_numpy(), notes


def _is_mostly_text(column: pl.Series) -> bool:
    filled = column.drop_nulls()
    cells = filled.gather_every(len(filled) // ROWS_TO_JUDGE_TEXT + 1)
    cells = cells.str.strip_chars().str.to_lowercase()
    cells = cells.filter(~cells.is_in(MISSING_READINGS))
    is_number = cells.str.contains(SPELT_NUMBER) | cells.is_in(list(BOOLEANS))
    if 2 * cells.n_unique() > len(cells):  # such readings need a message, and are no remarks
        is_number |= cells.str.contains(NUMBER_WITH_AFFIX)
    return 2 * is_number.sum() < len(cells)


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
