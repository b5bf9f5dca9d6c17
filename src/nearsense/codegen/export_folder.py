"""`export`: writing the C library into a folder, without harming what the user keeps there."""

import hashlib
import logging
import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from nearsense.arrays import Ints
from nearsense.codegen.facts import Facts
from nearsense.codegen.text import checked_name
from nearsense.errors import InputError
from nearsense.folders import is_marked, not_ours, output_folder, write_whole
from nearsense.model.model import IntegerModel
from nearsense.model.record import Record
from nearsense.model.stored import parse_versioned
from nearsense.model.switch import Switch

log = logging.getLogger("nearsense")

MANIFEST = "extras/export.json"


class Manifest(Record):
    """What an export wrote: each file's SHA-256 by its path, and for a switch its margin."""

    format: Literal[1] = 1
    generator: Literal["nearsense export"] = "nearsense export"
    name: Annotated[str, AfterValidator(checked_name)]
    margin: int | None = None
    files: dict[str, str]


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / MANIFEST).is_file():
        raise InputError(
            f"{folder}: is not exported firmware, as it has no {MANIFEST}. "
            "Give the folder that it was exported to."
        )
    return parse_versioned(Manifest, path, path.read_bytes(), 1)


def export(
    model: IntegerModel | Switch,
    folder: str | os.PathLike[str],
    *,
    name: str = "model",
    facts: Facts | None = None,
    rows: Ints | None = None,
) -> Path:
    """Write a model, such as an estimator's `to_model()`, as a C library.

    Parameters
    ----------
    name : str
        Starts every file and symbol, so that several models can share one firmware.
    facts, rows
        What `Point.export` adds: text for the header, and scaled inputs to test with.
    """
    from nearsense.codegen.library import library_files

    folder = output_folder(Path(folder))
    earlier: dict[str, str] = {}
    if is_marked(folder / MANIFEST, "nearsense export"):
        if (old := read_manifest(folder)).name != name:
            raise InputError(
                f"{folder}: holds the library {old.name!r}. Give {name!r} a folder of its own."
            )
        earlier = old.files
    elif folder.exists() and any(folder.iterdir()):
        raise not_ours(folder, "exported firmware")
    files = library_files(model, name, facts or Facts(), rows)
    hashes = {path: digest(text.encode()) for path, text in files.items()}
    present = {
        key: digest(path.read_bytes())
        for path in folder.rglob("*")
        if (key := path.relative_to(folder).as_posix()) in hashes | earlier and path.is_file()
    }
    changed = {
        path for path, own in present.items() if own not in (earlier.get(path), hashes.get(path))
    }
    if clashes := [path for path in sorted(changed - set(earlier)) if is_generated(path)]:
        raise not_ours(folder / clashes[0], "ours")

    def record(files: dict[str, str]) -> None:
        margin = model.margin if isinstance(model, Switch) else None
        manifest = Manifest(name=name, margin=margin, files=files)
        _write(folder, MANIFEST, manifest.model_dump_json(indent=1, exclude_none=True).encode())

    record(hashes | earlier)  # first, so that an interrupted export can be done again
    for path in sorted(hashes | earlier):
        if path in changed and not is_generated(path):
            log.warning("Kept your changed %s. Delete it to get the new one.", folder / path)
        elif path in files:
            _write(folder, path, files[path].encode())
        elif path in present:
            log.warning("Removed %s, which was for the earlier export.", folder / path)
            (folder / path).unlink()
    record(hashes)
    return folder


def is_generated(path: str) -> bool:
    """Whether a file must match the model. Examples and build files are the user's to change."""
    return path.startswith(("src/", "model", "extras/")) and path != "extras/main.c"


def digest(content: bytes) -> str:
    """Version control may change line ends, which is no edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()


def _write(folder: Path, path: str, content: bytes) -> None:
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    write_whole(folder / path, content)
