"""Writing into the folders that users name without harming what is there."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from nearsense.errors import InputError


def output_folder(folder: Path) -> Path:
    """The folder's real path, once it is known that we can write there."""
    folder = folder.expanduser().resolve()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest}: is a file. Give a new folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: you may not write there. Give another folder.")
    return folder


def is_marked(path: Path, generator: str) -> bool:
    """Whether this is a JSON file that names us as its generator."""
    try:
        return bool(json.loads(path.read_bytes())["generator"] == generator)
    except OSError, ValueError, LookupError, TypeError, RecursionError:
        return False


def not_ours(folder: Path, what: str) -> InputError:
    return InputError(
        f"{folder}: exists and is not {what}, so it was left alone. Give a new folder."
    )


def write_whole(path: Path, content: bytes) -> None:
    """Write a file in one step, so that an interruption leaves the earlier one."""
    with staged(content, path.parent) as partial:
        partial.replace(path)


@contextmanager
def staged(content: bytes, folder: Path) -> Iterator[Path]:
    """Give a new file that is wholly on disk. Unless it is renamed, it is removed afterwards."""
    partial = folder / f"{uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield partial
    finally:
        partial.unlink(missing_ok=True)
