"""`export`: writing the C library into a folder, without harming what the user keeps there."""

import hashlib
import logging
import os
from collections.abc import Container
from itertools import count
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from nearsense.arrays import Ints
from nearsense.codegen.facts import Facts
from nearsense.codegen.text import checked_name
from nearsense.errors import InputError
from nearsense.folders import is_marked, not_ours, output_folder, write_whole
from nearsense.hardware.mcu import Core
from nearsense.model.model import IntegerModel
from nearsense.model.record import Record
from nearsense.model.stored import parse_versioned
from nearsense.model.switch import Switch

log = logging.getLogger("nearsense")

MANIFEST = "extras/export.json"
GENERATOR = "nearsense export"


class Manifest(Record):
    """What an export wrote: each file's SHA-256 by its path, and for a switch its margin.

    `cpu` is the core that it was priced for, where no sensor loop says so.
    """

    format: Literal[1] = 1
    generator: Literal["nearsense export"] = "nearsense export"
    name: Annotated[str, AfterValidator(checked_name)]
    margin: int | None = None
    stops_early: bool | None = None
    cpu: Core | None = None
    files: dict[str, str]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise InputError(
            f"{folder}: is not exported firmware, as it has no {MANIFEST}. "
            "Give the folder that it was exported to."
        )
    return parse_versioned(Manifest, path, path.read_bytes())


def export(
    model: IntegerModel | Switch,
    folder: str | os.PathLike[str],
    *,
    name: str = "model",
    facts: Facts | None = None,
    rows: Ints | None = None,
) -> Path:
    """Write a model, such as an estimator's `to_model()`, as a C library.

    Exporting again replaces the generated files. One that was edited is first copied to a name
    that ends in `.edited`.

    Parameters
    ----------
    name : str
        Starts every file and symbol, so that several models can share one firmware.
    facts, rows
        What `Point.export` adds: text for the header, and scaled inputs to test with.
    """
    from nearsense.codegen.library import library_files

    folder = output_folder(Path(folder))
    old_hashes = _previous_hashes(folder, name)
    facts = facts or Facts()
    files = library_files(model, name, facts, rows)
    new_hashes = {path: digest(text.encode()) for path, text in files.items()}
    all_hashes = new_hashes | old_hashes
    on_disk = _hashes_on_disk(folder, all_hashes)
    edited = {
        path
        for path, found in on_disk.items()
        if found not in (old_hashes.get(path), new_hashes.get(path))
    }
    for path in sorted(edited - set(old_hashes)):
        if is_generated(path):
            raise not_ours(folder / path, "ours")

    manifest = Manifest.model_validate({"name": name, "cpu": facts.cpu, "files": all_hashes})
    if isinstance(model, Switch):
        switch = {"margin": model.margin, "stops_early": model.stops_early}
        manifest = manifest.model_copy(update=switch)
    # The manifest comes first, so that an interrupted export can be done again.
    _write_manifest(folder, manifest)
    for path in sorted(all_hashes):
        if path in edited:
            if not is_generated(path):
                log.warning("Kept your changed %s. Delete it to get the new one.", folder / path)
                continue
            backup = _back_up(folder / path)
            log.warning("Saved your changed %s as %s.", folder / path, backup)
        if path in files:
            _write(folder, path, files[path].encode())
        elif path in on_disk:
            log.warning("Removed %s, which was for the earlier export.", folder / path)
            (folder / path).unlink()
    _write_manifest(folder, manifest.model_copy(update={"files": new_hashes}))
    return folder


def is_generated(path: str) -> bool:
    """Whether a file must match the model. Examples and build files are the user's to change."""
    is_example = path.startswith(("extras/main.c", "extras/zephyr/"))
    return path.startswith(("src/", "model", "extras/")) and not is_example


def digest(content: bytes) -> str:
    """Return a SHA-256 that ignores line endings, since version control may change them."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _previous_hashes(folder: Path, name: str) -> dict[str, str]:
    """Return the hashes of the last export, and refuse a folder that holds anything else."""
    if is_marked(folder / MANIFEST, GENERATOR):
        manifest = read_manifest(folder)
        if manifest.name != name:
            raise InputError(
                f"{folder}: holds the library {manifest.name!r}. Give {name!r} a folder of its own."
            )
        return manifest.files
    if (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder / MANIFEST}: is damaged or not ours, so edits there cannot be told from "
            "generated code. Give a new folder."
        )
    if folder.exists() and any(folder.iterdir()):
        raise not_ours(folder, "exported firmware")
    return {}


def _hashes_on_disk(folder: Path, paths: Container[str]) -> dict[str, str]:
    """Return the hash of each of the paths that is a file in the folder."""
    hashes = {}
    # Walk the folder, so that a path in a changed manifest cannot lead out of it.
    for file in folder.rglob("*"):
        path = file.relative_to(folder).as_posix()
        if path in paths and file.is_file():
            hashes[path] = digest(file.read_bytes())
    return hashes


def _back_up(file: Path) -> Path:
    """Copy a file to the first free name of `.edited`, `.edited2` and so on, and return that."""
    backup = file.with_name(f"{file.name}.edited")
    numbers = count(2)
    while backup.exists(follow_symlinks=False):
        backup = file.with_name(f"{file.name}.edited{next(numbers)}")
    write_whole(backup, file.read_bytes())
    return backup


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    _write(folder, MANIFEST, manifest.model_dump_json(indent=1, exclude_none=True).encode())


def _write(folder: Path, path: str, content: bytes) -> None:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    write_whole(folder / path, content)
