"""One file of any tabular format, as a table."""

from importlib import import_module
from importlib.util import find_spec

import polars as pl

from nearsense.data.limits import check_bytes
from nearsense.errors import InputError
from nearsense.io.files import File
from nearsense.io.suffixes import READERS
from nearsense.io.table import Table
from nearsense.io.text import MAX_REASON_LENGTH, NoRowsError, read_table

# For a reader's module: the library that it needs, and the extra that installs it.
EXTRA_LIBRARIES = {"excel": "fastexcel", "matlab": "pymatreader"}
EXTRAS = {"excel": "excel", "matlab": "mat"}


def read_file(file: File) -> Table:
    """Read a file by its suffix, and as text if we do not know that."""
    if file.suffix not in READERS:
        return read_table(file)
    module, function = READERS[file.suffix]
    if module in EXTRA_LIBRARIES and not find_spec(EXTRA_LIBRARIES[module]):
        extra = EXTRAS[module]
        raise InputError(
            f'{file.source}: reading this needs the {extra} extra: pip install ".[{extra}]" in the '
            "nearsense checkout."
        )
    try:
        table: Table = getattr(import_module(f"nearsense.io.{module}"), function)(file)
    except InputError, MemoryError:
        raise
    except Exception as error:  # each library has different errors for a damaged file
        reason = (str(error).splitlines() or [type(error).__name__])[0][:MAX_REASON_LENGTH]
        raise InputError(
            f"{file.source}: cannot be read ({reason}). Save it again, or as CSV."
        ) from None
    if not len(table):
        raise NoRowsError(f"{file.source}: holds no samples. Record it again.")
    return table


def read_parquet(file: File) -> Table:
    frame = pl.scan_parquet(file.read())
    n_rows = frame.select(pl.len()).collect().item()
    check_bytes(file.source, 8 * len(frame.collect_schema()) * n_rows)
    return Table.from_frame(frame, file)
