"""A bare matrix of numbers from a file."""

from collections.abc import Sequence
from pathlib import Path

from nearsense.arrays import Array
from nearsense.errors import InputError
from nearsense.io.files import File
from nearsense.io.npz import read_npy


def read_matrix(path: Path, channels: Sequence[str] = ()) -> Array:
    """Read a matrix. Its columns stay in order, unless a header names the `channels`."""
    file = File.at(path)
    if file.suffix == ".npy":
        return read_npy(file)
    if file.suffix == ".npz":
        raise InputError(f"{path}: may hold several arrays. Save the matrix with numpy.save.")
    from nearsense.io.formats import read_file
    from nearsense.io.layout import NUMBER

    table = read_file(file)
    names = [name for name in table.names if name != "unnamed"]
    if channels and any(map(table.columns.matches, channels)):
        return table.numbers([table.columns.find(name, "channel") for name in channels])
    is_number = [bool(NUMBER.fullmatch(name.split("#")[0])) for name in names]
    if any(is_number) and not all(is_number):
        raise InputError(
            f"{path}: its first row has {names[is_number.index(False)]!r} among numbers. Fix it."
        )
    return table.numbers(names)
