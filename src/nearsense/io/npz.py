"""NumPy's `.npz` archives and `.npy` arrays."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from numpy.lib import format as npy

from nearsense.arrays import Array
from nearsense.data.limits import check_bytes
from nearsense.errors import InputError, listed
from nearsense.io.files import File
from nearsense.io.roles import GROUP_NAMES, named_like

KEYS = ("X", "y", "groups", "channels")
# Readings become floats of at least this size.
MIN_BYTES_PER_VALUE = 4


def read_npz(file: File, required: tuple[str, ...]) -> tuple[dict[str, Array], tuple[str, ...]]:
    """Return those of `X`, `y`, `groups` and `channels` that the file holds, and any note."""
    advice = "numpy.savez(path, X=X, y=y), with text labels as y.astype(str)"
    with _named_errors(file, advice), file.open() as opened, zipfile.ZipFile(opened) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        found = _stored_names(list(members))
        if missing := [key for key in required if key not in found]:
            raise InputError(
                f"{file.source}: has no array {missing[0]!r}, only {listed(members)}. "
                "Save it with numpy.savez(path, X=X, y=y)."
            )
        streams = {key: archive.open(members[name]) for key, name in found.items()}
        check_bytes(f"{file.source}, read as floats", sum(map(_bytes_as_floats, streams.values())))
        arrays = {key: npy.read_array(stream) for key, stream in streams.items()}
    unused = [name for name in members if name not in found.values()]
    return arrays, (f"Left out other arrays: {listed(unused)}.",) if unused else ()


def read_npy(file: File) -> Array:
    with _named_errors(file, "numpy.save"), file.open() as stream:
        check_bytes(f"{file.source}, read as floats", _bytes_as_floats(stream))
        return npy.read_array(stream)


def _bytes_as_floats(stream: IO[bytes]) -> int:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    stream.seek(0)
    return math.prod(shape) * max(dtype.itemsize, MIN_BYTES_PER_VALUE)


@contextmanager
def _named_errors(file: File, advice: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{file.source}: cannot be read: {error}. Save it with {advice}."
        ) from None


def _stored_names(names: list[str]) -> dict[str, str]:
    """Return the archive's name for each of `KEYS` that it has. An exact name wins."""
    spellings = {name.casefold(): name for name in names} | {name: name for name in names}
    found = {}
    for key in KEYS:
        if name := spellings.get(key) or spellings.get(key.casefold()):
            found[key] = name
    if "groups" not in found and (group_names := named_like(GROUP_NAMES, names)):
        found["groups"] = group_names[0]
    return found
