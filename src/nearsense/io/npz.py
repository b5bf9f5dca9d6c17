"""NumPy's `.npz` archives."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from nearsense.arrays import Array
from nearsense.data.limits import check_archive
from nearsense.errors import InputError, listed
from nearsense.io.roles import GROUP_NAMES, named_like

KEYS = ("X", "y", "groups", "channels")


def read_npz(path: Path, required: tuple[str, ...]) -> dict[str, Array]:
    """Read those of `X`, `y`, `groups` and `channels` that the file holds, in any letter case."""
    try:
        check_archive(path)
        with np.load(path, allow_pickle=False) as stored:
            names = stored.files
            arrays = {key: stored[name] for key, name in _stored_names(names).items()}
    except InputError:
        raise
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path}: cannot be read: {error}. Save it with numpy.savez(path, X=X, y=y), "
            "with text labels as y.astype(str)."
        ) from None
    for key in required:
        if key not in arrays:
            raise InputError(
                f"{path}: has no array {key!r}, only {listed(names)}. "
                "Save it with numpy.savez(path, X=X, y=y)."
            )
    return arrays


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


def read_npy(path: Path) -> Array:
    try:
        return np.load(path, allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path}: cannot be read: {error}. Save it with numpy.save.") from None
