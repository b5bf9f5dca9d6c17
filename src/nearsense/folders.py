"""Writing into the folders that users name without harming what is there."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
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
    with _staged(content, path.parent) as partial:
        partial.replace(path)


def write_together(contents: Mapping[Path, bytes], scratch: Path) -> None:
    """Replace several files, or on any failure none. The first is never missing.

    If the process is killed, later files may be missing, but none is older than the first.
    """
    with ExitStack() as stack:
        # All that can fill the disk comes before the first change.
        new = {path: stack.enter_context(_staged(contents[path], scratch)) for path in contents}
        old = {
            path: stack.enter_context(_staged(path.read_bytes(), scratch))
            for path in contents
            if path.exists()
        }
        try:
            for path in list(contents)[1:]:
                path.unlink(missing_ok=True)
            for path, partial in new.items():
                partial.replace(path)
        except BaseException:
            for path in contents:
                if path in old:
                    old[path].replace(path)
                else:
                    path.unlink(missing_ok=True)
            raise


@contextmanager
def _staged(content: bytes, folder: Path) -> Iterator[Path]:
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
