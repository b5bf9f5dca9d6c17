"""One file of any tabular format, as a table."""

import json
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from nearsense.arrays import Array
from nearsense.data.limits import check_archive, check_bytes, check_columns
from nearsense.data.names import normalized
from nearsense.errors import InputError, listed
from nearsense.io.table import Table
from nearsense.io.text import MAX_REASON_LENGTH, parse_table, read_table, read_text

RATE_NAMES = ("fs", "rate", "rate_hz", "sample_rate", "samplerate", "sampling_rate")
# A sheet this many times shorter than the longest holds notes.
NOTES_SHEET_RATIO = 10
# A MATLAB array up to this size holds settings, and is left out with no note.
MAX_SETTINGS_SIZE = 20


def read_file(path: Path) -> Table:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        return read_table(path)
    try:
        return replace(reader(path), source=str(path))
    except InputError, MemoryError:
        raise
    except Exception as error:  # each library has different errors for a damaged file
        reason = (str(error).splitlines() or [type(error).__name__])[0][:MAX_REASON_LENGTH]
        raise InputError(f"{path}: cannot be read ({reason}). Save it again, or as CSV.") from None


def _require_extra(module: str, extra: str, path: Path) -> None:
    if not find_spec(module):
        raise InputError(
            f'{path}: reading this needs the {extra} extra: pip install ".[{extra}]" in the '
            "nearsense checkout."
        )


def _parquet(path: Path) -> Table:
    frame = pl.scan_parquet(path, glob=False)
    rows = frame.select(pl.len()).collect().item()
    check_bytes(path, 8 * len(frame.collect_schema()) * rows)
    return Table.from_frame(frame)


def _excel(path: Path) -> Table:
    """Read the one sheet that holds data, as text, so that titles above a header are found."""
    _require_extra("fastexcel", "excel", path)
    import fastexcel

    if path.suffix.lower() != ".xls":
        check_archive(path)
    book = fastexcel.read_excel(path)
    sheets = {
        name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        for name in book.sheet_names
    }
    max_rows = max(map(len, sheets.values()))
    full = [name for name, sheet in sheets.items() if len(sheet) * NOTES_SHEET_RATIO > max_rows]
    if len(full) != 1:
        raise InputError(
            f"{path}: has data in {len(full)} sheets ({listed(full)}). Save one sheet a file."
        )
    return parse_table(str(path), sheets[full[0]].write_csv(include_header=False))


def _edge_impulse(path: Path) -> Table:
    document = json.loads(read_text(path))
    try:
        payload = document["payload"]
        interval_ms = float(payload["interval_ms"])
        names = []
        for sensor in payload["sensors"]:
            unit = sensor.get("units", "N/A")
            names.append(sensor["name"] + ("" if unit == "N/A" else f"[{unit}]"))
        values = np.array(payload["values"], float).reshape(-1, len(names))
    except LookupError, TypeError, AttributeError:
        raise InputError(
            f"{path}: is not Edge Impulse's JSON, whose payload has interval_ms, sensors and "
            "values. Export it so, or as CSV."
        ) from None
    table = Table.from_frame(pl.DataFrame(values, names, orient="row"))
    return replace(table, rate_hz=float(f"{1000 / interval_ms:.3g}"))


def _matlab(path: Path) -> Table:
    """Read the variables that have one entry, row or column for each sample."""
    _require_extra("pymatreader", "mat", path)
    from pymatreader import read_mat

    check_bytes(path, _unpacked_bytes(path))
    arrays = {name: np.asarray(value) for name, value in _variables(read_mat(path))}
    vector_lengths = [len(array) for array in arrays.values() if array.ndim == 1]
    rows = max(vector_lengths or [max(array.shape, default=0) for array in arrays.values()])
    columns: dict[str, Array | list[object]] = {}
    for name, array in arrays.items():
        if array.shape == (rows,):
            columns[name] = array.tolist() if array.dtype.kind in "UO" else array
        elif array.ndim == 2 and rows in array.shape:
            matrix = array.T if len(array) == rows else array
            check_columns(path, len(matrix))
            columns.update(zip(_column_names(name, len(matrix)), matrix, strict=True))
    if not columns:
        raise InputError(f"{path}: has no arrays of samples, only {listed(arrays)}. Save X and y.")
    scalars = {name: array for name, array in arrays.items() if not array.ndim}
    rates = (float(value) for name, value in scalars.items() if normalized(name) in RATE_NAMES)
    left_out = [
        name
        for name, array in arrays.items()
        if array.size > MAX_SETTINGS_SIZE and rows not in array.shape
    ]
    notes = (f"Left out {listed(left_out)}, which lack {rows:,} samples.",) if left_out else ()
    return replace(Table.from_frame(pl.DataFrame(columns)), rate_hz=next(rates, None), notes=notes)


def _column_names(matrix_name: str, count: int) -> list[str]:
    if matrix_name == "X":
        return [f"x{index}" for index in range(count)]
    suffixes = "xyz" if count == 3 else range(count)
    return [f"{matrix_name}_{suffix}" for suffix in suffixes]


def _unpacked_bytes(path: Path) -> int:
    import h5py
    from scipy.io import whosmat

    if not h5py.is_hdf5(path):
        return sum(8 * int(np.prod(shape, dtype=float)) for _, shape, _ in whosmat(path))
    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _variables(struct: dict[str, object]) -> list[tuple[str, object]]:
    """Flatten the variables. With several structs, each field takes its struct's name."""
    struct_count = sum(isinstance(value, dict) for value in struct.values())
    found = []
    for name, value in struct.items():
        if isinstance(value, dict):
            prefix = f"{name}_" if struct_count > 1 else ""
            found += [(prefix + key, field) for key, field in _variables(value)]
        elif not name.startswith("__"):
            found.append((name, value))
    return found


READERS: dict[str, Callable[[Path], Table]] = {
    ".parquet": _parquet,
    ".json": _edge_impulse,
    ".mat": _matlab,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _excel),
}
