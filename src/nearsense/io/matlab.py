"""MATLAB files, those of version 7.3 too."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import polars as pl
from pymatreader import read_mat
from scipy.io import whosmat

from nearsense.arrays import Array
from nearsense.data.limits import check_bytes, check_columns
from nearsense.data.names import normalized
from nearsense.errors import InputError, listed
from nearsense.io.files import File
from nearsense.io.table import Table

RATE_NAMES = ("fs", "rate", "rate_hz", "sample_rate", "samplerate", "sampling_rate")
# An array up to this size holds settings, and is left out with no note.
MAX_SETTINGS_SIZE = 20


def read_matlab(file: File) -> Table:
    """Read the variables that have one entry, row or column for each sample."""
    with TemporaryDirectory() as folder:  # the library takes only paths
        path = Path(folder, "copy.mat")
        path.write_bytes(file.read())
        check_bytes(file.source, _unpacked_bytes(path))
        arrays = {name: np.asarray(value) for name, value in _variables(read_mat(path))}
    vector_lengths = [len(array) for array in arrays.values() if array.ndim == 1]
    rows = max(vector_lengths or [max(array.shape, default=0) for array in arrays.values()])
    columns: dict[str, Array | list[object]] = {}
    for name, array in arrays.items():
        if array.shape == (rows,):
            columns[name] = array.tolist() if array.dtype.kind in "UO" else array
        elif array.ndim == 2 and rows in array.shape:
            matrix = array.T if len(array) == rows else array
            check_columns(file.source, len(matrix))
            columns.update(zip(_column_names(name, len(matrix)), matrix, strict=True))
    if not columns:
        raise InputError(
            f"{file.source}: has no arrays of samples, only {listed(arrays)}. Save X and y."
        )
    scalars = {name: array for name, array in arrays.items() if not array.ndim}
    rates_hz = [float(value) for name, value in scalars.items() if normalized(name) in RATE_NAMES]
    left_out = [
        name
        for name, array in arrays.items()
        if array.size > MAX_SETTINGS_SIZE and rows not in array.shape
    ]
    notes = (f"Left out {listed(left_out)}, which lack {rows:,} samples.",) if left_out else ()
    table = Table.from_frame(pl.DataFrame(columns), file)
    return replace(table, rates_hz=rates_hz[:1], notes=notes)


def _column_names(matrix_name: str, count: int) -> list[str]:
    if matrix_name == "X":
        return [f"x{index}" for index in range(count)]
    suffixes = "xyz" if count == 3 else range(count)
    return [f"{matrix_name}_{suffix}" for suffix in suffixes]


def _unpacked_bytes(path: Path) -> int:
    if not h5py.is_hdf5(path):
        return sum(8 * int(np.prod(shape, dtype=float)) for _, shape, _ in whosmat(path))
    sizes: list[int] = []
    with h5py.File(path) as stored:
        stored.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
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
