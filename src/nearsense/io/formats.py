"""One file of any tabular format, as a table."""

import json
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nearsense.data.limits import check_archive, check_bytes, check_columns
from nearsense.data.names import folded
from nearsense.errors import InputError, listed
from nearsense.io.table import Table
from nearsense.io.text import parse_table, read_table, read_text

RATE_NAMES = ("fs", "rate", "rate_hz", "sample_rate", "samplerate", "sampling_rate")


def read_file(path: Path) -> Table:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        return read_table(path)
    try:
        return replace(reader(path), source=str(path))
    except InputError, MemoryError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        reason = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise InputError(f"{path}: cannot be read ({reason}). Save it again, or as CSV.") from None


def _need(module: str, extra: str, path: Path) -> None:
    if not find_spec(module):
        raise InputError(
            f'{path}: reading this needs the {extra} extra: pip install ".[{extra}]" in the '
            "nearsense checkout."
        )


def _parquet(path: Path) -> Table:
    frame = pl.scan_parquet(path, glob=False)
    check_bytes(path, 8 * len(frame.collect_schema()) * frame.select(pl.len()).collect().item())
    return Table.from_frame(frame)


def _excel(path: Path) -> Table:
    """The one sheet that holds data, by way of text, so that titles above a header are found."""
    _need("fastexcel", "excel", path)
    import fastexcel

    if path.suffix.lower() != ".xls":
        check_archive(path)
    book = fastexcel.read_excel(path)
    sheets = {
        name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
        for name in book.sheet_names
    }
    most = max(map(len, sheets.values()))
    if len(full := [name for name, sheet in sheets.items() if len(sheet) * 10 > most]) != 1:
        raise InputError(
            f"{path}: has data in {len(full)} sheets ({listed(full)}). Save one sheet a file."
        )
    return parse_table(str(path), sheets[full[0]].write_csv(include_header=False))


def _edge_impulse(path: Path) -> Table:
    document = json.loads(read_text(path))
    try:
        payload = document["payload"]
        sensors, interval_ms = payload["sensors"], float(payload["interval_ms"])
        names = [
            sensor["name"] + (f"[{unit}]" if (unit := sensor.get("units", "N/A")) != "N/A" else "")
            for sensor in sensors
        ]
        values = np.array(payload["values"], float).reshape(-1, len(names))
    except LookupError, TypeError, AttributeError:
        raise InputError(
            f"{path}: is not Edge Impulse's JSON, whose payload has interval_ms, sensors and "
            "values. Export it so, or as CSV."
        ) from None
    table = Table.from_frame(pl.DataFrame(values, names, orient="row"))
    return replace(table, rate_hz=float(f"{1000 / interval_ms:.3g}"))


def _matlab(path: Path) -> Table:
    """Each variable with one entry, or one row or column, for each sample gives columns."""
    _need("pymatreader", "mat", path)
    from pymatreader import read_mat

    check_bytes(path, _unpacked_bytes(path))
    arrays = {name: np.asarray(value) for name, value in _variables(read_mat(path))}
    vectors = [len(array) for array in arrays.values() if array.ndim == 1]
    rows = max(vectors or [max(array.shape, default=0) for array in arrays.values()])
    columns: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.shape == (rows,):
            columns[name] = array.tolist() if array.dtype.kind in "UO" else array
        elif array.ndim == 2 and rows in array.shape:
            matrix = array.T if len(array) == rows else array
            check_columns(path, len(matrix))
            endings = "xyz" if len(matrix) == 3 and name != "X" else range(len(matrix))
            prefix = "x" if name == "X" else f"{name}_"
            columns |= {f"{prefix}{end}": row for end, row in zip(endings, matrix, strict=True)}
    if not columns:
        raise InputError(f"{path}: has no arrays of samples, only {listed(arrays)}. Save X and y.")
    rates = (float(a) for name, a in arrays.items() if folded(name) in RATE_NAMES and not a.ndim)
    others = [name for name, array in arrays.items() if array.size > 20 and rows not in array.shape]
    notes = (f"Left out {listed(others)}, which lack {rows:,} samples.",) * bool(others)
    return replace(Table.from_frame(pl.DataFrame(columns)), rate_hz=next(rates, None), notes=notes)


def _unpacked_bytes(path: Path) -> int:
    import h5py
    from scipy.io import whosmat

    if not h5py.is_hdf5(path):
        return sum(8 * int(np.prod(shape, dtype=float)) for _, shape, _ in whosmat(path))
    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)


def _variables(struct: dict[str, Any]) -> list[tuple[str, Any]]:
    """The fields of structs too. With several structs, each field takes its struct's name."""
    found, structs = [], sum(isinstance(value, dict) for value in struct.values())
    for name, value in struct.items():
        if isinstance(value, dict):
            found += [(f"{name}_" * (structs > 1) + key, own) for key, own in _variables(value)]
        elif not name.startswith("__"):
            found.append((name, value))
    return found


READERS: dict[str, Callable[[Path], Table]] = {
    ".parquet": _parquet,
    ".json": _edge_impulse,
    ".mat": _matlab,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _excel),
}
