"""Opening whatever the user names as data."""

import logging
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearsense.data.dataset import Dataset
from nearsense.data.limits import MAX_FILES, check_bytes
from nearsense.data.names import natural_order
from nearsense.errors import InputError, suggestion
from nearsense.io import images, roles
from nearsense.io.npz import read_npz

if TYPE_CHECKING:
    from nearsense.io.table import Table

log = logging.getLogger("nearsense")

Source = Any
"""A path, the name of a public set, a DataFrame or a `Dataset`."""
NAMED_SETS = (
    "digits",
    "mnist",
    "faces",
    "har",
    "pioneer",
    "mhealth",
    "pamap2",
    "dsads",
    "har-signals",
    "wrist",
)
LOG_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".log",
    ".dat",
    ".json",
    ".parquet",
    ".mat",
    ".xlsx",
    ".xls",
)
NOT_LOGS = r"(?i)(^|/)([.~]|__MACOSX|(readme|licen[cs]e|notes?|metadata)\b[^/]*$)"


def open_source(
    source: Source, size: tuple[int, int] | None = None, like: images.Shape | None = None
) -> Dataset | Table:
    """Images are brought to `size`, or to the shape that a model was trained on."""
    if isinstance(source, Dataset):
        return source
    # Polars takes a while to import, so the readers that need it are imported where they are used.
    if hasattr(type(source), "columns"):
        from nearsense.io.table import Table

        return Table.from_frame(source)
    path = path_of(source)
    if path is None:
        from nearsense.datasets.named import load_named

        return load_named(source.lower())
    if is_npz(path):
        arrays: dict[str, Any] = read_npz(path, required=("X", "y"))
        return Dataset.from_arrays(**arrays, source=str(source))
    if holds_images(path):
        return announced(images.read_folder(path, size, like))
    from nearsense.io.formats import read_file
    from nearsense.io.logs import read_logs

    return read_logs(path, log_files(path)) if path.is_dir() else read_file(path)


def log_files(folder: Path) -> list[Path]:
    """The logs under a folder, in the order a file manager shows. A run of ours holds none."""
    runs = [path.parent for path in folder.glob("**/front.json")]
    runs += [path.parent.parent for path in folder.glob("**/extras/export.json")]
    files = [
        file
        for file in (*folder.glob("*"), *folder.glob("*/**/*"))
        if file.suffix.lower() in LOG_SUFFIXES
        and not re.search(NOT_LOGS, file.relative_to(folder).as_posix())
        and not any(map(file.is_relative_to, runs))
    ]
    if len(files) > MAX_FILES:
        raise InputError(f"{folder}: has over {MAX_FILES:,} logs. Join some of them.")
    return sorted(files, key=natural_order)


def path_of(source: Source) -> Path | None:
    """The file or folder that `source` names, or None for a named set."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Cannot load a {type(source).__name__}. Give a path, a named set or a DataFrame, "
            "or wrap arrays with Dataset.from_arrays(X, y)."
        )
    path = Path(source).expanduser()
    if isinstance(source, str) and source.lower() in NAMED_SETS:
        # The user's own data come first, but a run folder called `digits` must not hide the set.
        is_own = path.is_file() or (
            path.is_dir() and bool(images.image_files(path) or log_files(path))
        )
        return path if is_own else None
    if not path.exists():
        beside = [str(other) for other in path.parent.glob(f"*{path.suffix}")]
        raise InputError(
            f"{source}: there is no such file or named set. "
            + suggestion(str(source), [*NAMED_SETS, *beside])
        )
    check_bytes(path, path.stat().st_size)
    return path


def is_npz(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz"


def holds_images(path: Path) -> bool:
    if path.is_dir():
        logs = log_files(path)
        return not logs or len(images.image_files(path)) > len(logs)
    return path.suffix.lower() in images.SUFFIXES


def is_array(data: Any) -> bool:
    """Whether `data` is bare numbers, whose columns have no names to find them by."""
    return not (isinstance(data, str | os.PathLike | Dataset) or hasattr(type(data), "columns"))


def announced[Read: (Dataset, "Table")](read: Read) -> Read:
    for note in read.notes:
        log.warning("%s: %s", read.source, note)
    return read


def regrouped(dataset: Dataset, label: str | None, group: str | None) -> Dataset:
    """Apply `label` and `group` to data that come with their own."""
    if label and label.casefold() not in ("y", *roles.LABEL_NAMES, dataset.label_column):
        raise InputError(f"{dataset.source}: has its own labels. Leave out `label`.")
    if group is None:
        return dataset
    if group.casefold() == roles.NO_GROUPS:
        return dataset.without_groups()
    if dataset.group_column is None:
        raise InputError(f"{dataset.source}: has no groups. Leave out `group`.")
    if group.casefold() not in ("groups", dataset.group_column.casefold()):
        raise InputError(
            f"{dataset.source}: is grouped by {dataset.group_column!r}, not {group!r}. "
            f"Leave out `group`, or use no groups with `group={roles.NO_GROUPS!r}`."
        )
    return dataset
