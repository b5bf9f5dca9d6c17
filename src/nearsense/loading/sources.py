"""Opening whatever the user names as data."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearsense.arrays import Floats
from nearsense.data.dataset import Dataset, as_readings, channel_names
from nearsense.data.names import Columns, unit_of
from nearsense.data.timing import Timing
from nearsense.datasets.names import NAMED_SETS
from nearsense.errors import InputError, suggestion
from nearsense.io import images, roles
from nearsense.io.files import OUR_OWN_FILES, File, LeftOut, list_files
from nearsense.io.npz import read_npy, read_npz
from nearsense.io.suffixes import IMAGE_SUFFIXES, LOG_SUFFIXES
from nearsense.loading.options import OpenOptions

if TYPE_CHECKING:
    from nearsense.io.table import Table

log = logging.getLogger("nearsense")

Source = Any
"""A path, the name of a public set, a DataFrame or a `Dataset`."""
ARRAY_SUFFIXES = (".npz", ".npy")


@dataclass(frozen=True, kw_only=True, eq=False)
class Unlabelled:
    """An array of readings, with the part of `Table` that finding columns needs."""

    source: str
    X: Floats
    names: list[str]
    named: bool = True
    units: Sequence[str | None] = ()
    timing: Timing | None = None
    added: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()

    def numbers(self, names: Sequence[str]) -> Floats:
        is_all = names == self.names
        return self.X if is_all else self.X[:, Columns(self.source, self.names).indices(names)]

    def unit(self, name: str) -> str | None:
        return self.units[self.names.index(name)] if self.units else unit_of(name)


def open_source(source: Source, options: OpenOptions) -> Dataset | Table | Unlabelled:
    """Return `Unlabelled` arrays only if the options need no labels."""
    # Polars takes a while to import, so the readers that need it are imported where they are used.
    is_frame = hasattr(type(source), "columns")
    path = None if isinstance(source, Dataset) or is_frame else path_of(source)
    if path is not None:
        left_out = LeftOut()
        opened = _open_path(path, list_files(path, left_out), left_out, options)
        notes = (*opened.notes, *left_out.notes)
        return replace(opened, notes=notes, problems=(*opened.problems, *left_out.problems))
    if is_frame:
        from nearsense.loading.log_tables import open_frame

        return open_frame(source, options)
    _refuse_log_options(source.source if isinstance(source, Dataset) else source, options)
    if isinstance(source, Dataset):
        return source
    from nearsense.datasets.named import load_named

    return load_named(source.lower())


def _open_path(
    path: Path, files: Sequence[File], left_out: LeftOut, options: OpenOptions
) -> Dataset | Table | Unlabelled:
    source = str(path)
    if len(files) == 1 and files[0].suffix in ARRAY_SUFFIXES:
        _refuse_log_options(source, options)
        return _open_arrays(replace(files[0], source=source), options.needs_labels)
    suffixes = [file.suffix for file in files]
    pictures = [file for file, end in zip(files, suffixes, strict=True) if end in IMAGE_SUFFIXES]
    if len(pictures) <= sum(suffix in LOG_SUFFIXES for suffix in suffixes):
        from nearsense.loading.log_tables import open_logs

        return open_logs(path, files, left_out, options)
    _refuse_log_options(source, options)
    for file in files:
        if file.suffix not in IMAGE_SUFFIXES:
            left_out.add(file.name, "no image", may_be_data=False)
    if options.needs_labels:
        return images.read_folder(source, pictures, options.size, options.like)
    X, shape, notes = images.read_images(source, pictures, None, options.like)
    return Unlabelled(source=source, X=X, names=shape.channels, notes=notes)


def _open_arrays(file: File, needs_labels: bool) -> Dataset | Unlabelled:
    arrays: dict[str, Any]
    if file.suffix == ".npy" and not needs_labels:
        arrays, notes = {"X": read_npy(file)}, tuple[str, ...]()
    else:
        arrays, notes = read_npz(file, required=("X", "y") if needs_labels else ("X",))
    if needs_labels:
        dataset = Dataset.from_arrays(**arrays, source=file.source)
        return replace(dataset, notes=notes, has_only_sensors=False)
    X = as_readings(arrays["X"], file.source)
    given = arrays.get("channels")
    names = channel_names(None if given is None else list(given), X.shape[1], file.source)
    return Unlabelled(source=file.source, X=X, names=list(names), named=given is not None)


def _refuse_log_options(source: str, options: OpenOptions) -> None:
    is_given = options.annotations and not options.are_annotations_remembered
    if is_given or (options.pattern and not options.training_path):
        raise InputError(f"{source}: holds no logs. Leave out `pattern` and `annotations`.")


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
        is_run = any(Path(path, own).exists() for own in OUR_OWN_FILES)
        files = list_files(path, LeftOut()) if path.is_dir() and not is_run else []
        has_data = any(file.suffix in LOG_SUFFIXES | IMAGE_SUFFIXES for file in files)
        return path if has_data or path.is_file() else None
    if not path.exists():
        beside = [str(other) for other in path.parent.glob(f"*{path.suffix}")]
        raise InputError(
            f"{source}: there is no such file or named set. "
            + suggestion(str(source), [*NAMED_SETS, *beside])
        )
    return path


def is_array(data: Any) -> bool:
    """Whether `data` is bare numbers, whose columns have no names to find them by."""
    return not (isinstance(data, str | os.PathLike | Dataset) or hasattr(type(data), "columns"))


def announced[Read: Dataset | Table | Unlabelled](read: Read) -> Read:
    for note in (*read.notes, *read.problems):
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
