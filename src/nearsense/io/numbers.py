"""Numbers as people and spreadsheets spell them. Each file may have its own way."""

from collections.abc import Callable

import numpy as np
import polars as pl

from nearsense.arrays import Floats, Ints
from nearsense.errors import InputError

MISSING_LABELS = ("", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "<NA>", "?")
# `none` and `null` are missing readings, but common names for the background class.
MISSING_READINGS = (
    *map(str.lower, MISSING_LABELS),
    *("none", "null", "-", "--", "–", "—", ".", "-nan"),
)
BOOLEANS = {"true": "1", "false": "0"}
MAX_QUOTED_LENGTH = 40
COMMA_GROUPED = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
DOT_GROUPED = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?$"
SPACE_GROUPED = r"^[+-]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d+)?$"
COMMA_DECIMAL = r"^[+-]?[\d.]*,\d+(e[+-]?\d+)?$"


def parse_numbers(cells: pl.Series, file_index: Ints, place: Callable[[int], str]) -> Floats:
    """Return text cells as floats. `place` says where a cell is, for a message."""
    text = cells.str.strip_chars()
    parsed = text.cast(pl.Float64, strict=False)
    unparsed = (parsed.is_null() & text.is_not_null()).arg_true()
    cleaned = text.gather(unparsed).str.to_lowercase().str.replace("−", "-", literal=True)
    unspaced = cleaned.str.replace_all(r"[\s'\u2019]", "")
    cleaned = unspaced.zip_with(cleaned.str.contains(SPACE_GROUPED), cleaned)

    def refuse(cell: int, reason: str) -> InputError:
        return InputError(f"{place(cell)}: {cells[cell][:MAX_QUOTED_LENGTH]!r} {reason}")

    def in_files_of(some_cells: pl.Series) -> pl.Series:
        """Mark every cell of the files that hold these cells."""
        return pl.Series(np.isin(file_index, file_index[some_cells.to_numpy()], kind="table"))

    if cleaned.str.contains(",", literal=True).any():
        is_grouped = cleaned.str.contains(COMMA_GROUPED)
        is_decimal = cleaned.str.contains(COMMA_DECIMAL) & ~is_grouped
        has_commas = in_files_of(unparsed.filter(is_decimal))
        is_doubtful = is_grouped & ~has_commas.gather(unparsed)
        if is_doubtful.any():
            has_points = in_files_of(text.str.contains(r"\.\d|,\d{3},").arg_true())
            undecided = unparsed.filter(is_doubtful & ~has_points.gather(unparsed))
            if len(undecided) and not is_decimal.any():
                raise refuse(
                    undecided[0],
                    "could have a decimal comma or a thousands separator. "
                    "Save the file with decimal points and no thousands separators.",
                )
            has_commas |= in_files_of(undecided)
        if has_commas.any():
            # Among decimal commas `1.234` is 1234, unless the file also has decimal points.
            has_dot = text.str.contains(".", literal=True) & parsed.is_not_null()
            is_dotted = has_dot & text.str.contains(DOT_GROUPED)
            is_whole = is_dotted & has_commas & ~in_files_of((has_dot & ~is_dotted).arg_true())
            whole = text.filter(is_whole).str.replace_all(".", "", literal=True)
            parsed = parsed.scatter(is_whole.arg_true(), whole.cast(pl.Float64))
        undotted = cleaned.str.replace_all(".", "", literal=True)
        with_points = undotted.zip_with(cleaned.str.contains(DOT_GROUPED), cleaned)
        ungrouped = cleaned.str.replace_all(",", "").zip_with(is_grouped, cleaned)
        cleaned = with_points.str.replace(",", ".").zip_with(has_commas.gather(unparsed), ungrouped)
    reparsed = cleaned.replace(BOOLEANS).cast(pl.Float64, strict=False)
    unread = unparsed.filter(reparsed.is_null() & ~cleaned.is_in(MISSING_READINGS))
    if len(unread):
        raise refuse(
            unread[0],
            "is not a number. Correct the cell, leave it empty if the reading is missing, "
            "or leave the column out with `ignore`.",
        )
    return parsed.scatter(unparsed, reparsed).to_numpy()
