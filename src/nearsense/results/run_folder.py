"""The run folder on disk.

Model files are named by their content, so a new run's never replace an earlier run's. Renaming
`front.json` into place is then the one step that switches runs, and files that the user keeps in
the folder are never touched.
"""

import hashlib
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from nearsense.errors import InputError
from nearsense.folders import is_marked, not_ours, output_folder, write_together, write_whole
from nearsense.model.stored import damaged

log = logging.getLogger("nearsense")

INDEX = "front.json"
REPORT = "report.html"
MODELS = "models"
LOCK = ".nearsense.lock"
MODEL_FILE = rf"^{MODELS}/[0-9a-f]{{16}}\.json$"
PARTIAL_FILE = rf"^{MODELS}/[0-9a-f]{{32}}\.partial$"
REPORT_MARK = b'<meta name="generator" content="nearsense">'
REPORT_MARK_WITHIN_BYTES = 400
LOCK_TIMEOUT_S = 120


def model_file(content: bytes) -> str:
    """Return the path, within a run folder, of the model file with this content."""
    return f"{MODELS}/{hashlib.sha256(content).hexdigest()[:16]}.json"


def index_of(folder: Path) -> Path:
    """Return the `front.json` of a run, which may be named by its folder or by that file."""
    folder = folder.expanduser()
    path = folder if folder.name == INDEX else folder / INDEX
    if not path.is_file():
        raise InputError(
            f"{folder}: is not a run folder, as it has no {INDEX}. "
            "Give the folder that the run was saved in."
        )
    return path.absolute()


def read[Run](folder: Path, parse: Callable[[Path, bytes], Run]) -> Run:
    """Return `parse` of the index, which is read again if another run replaced it meanwhile."""
    path = index_of(folder)
    while True:
        content = path.read_bytes()
        try:
            return parse(path, content)
        except InputError:
            if path.read_bytes() == content:
                raise


def read_model(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise damaged(path, "the file is missing") from None


def check_content(path: Path, content: bytes) -> None:
    """Refuse a model file that no longer matches its name, though it may be valid JSON."""
    if not _is_named_by_content(path, content):
        raise damaged(path, "its content has changed")


def check_writable(folder: Path) -> None:
    """Refuse any place but a new folder, an empty one, or an earlier run, which may be damaged."""
    folder = output_folder(folder)
    if is_marked(folder / INDEX, "nearsense"):
        return
    # Only we name a file by its content, and a damaged index says nothing.
    for path in _files_like(folder, MODEL_FILE):
        with suppress(FileNotFoundError):
            if _is_named_by_content(path, path.read_bytes()):
                return
    leftovers = {folder / MODELS, folder / LOCK, *_files_like(folder, PARTIAL_FILE)}
    if any(path not in leftovers for path in folder.rglob("*")):
        raise not_ours(folder, "a nearsense run")


def is_our_report(path: Path) -> bool:
    """Whether a report may be written here: there is nothing, or one of ours."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        return REPORT_MARK in file.read(REPORT_MARK_WITHIN_BYTES)


def write(folder: Path, index: bytes, models: Sequence[bytes], report: bytes) -> None:
    """Replace any run in the folder, whole or not at all. Writers take turns."""
    from filelock import SoftFileLock, Timeout

    folder = output_folder(folder)
    is_new = not folder.exists()
    try:
        with SoftFileLock(folder / LOCK, timeout=LOCK_TIMEOUT_S):
            check_writable(folder)
            _replace_run(folder, index, {model_file(each): each for each in models}, report)
    except Timeout:
        raise InputError(
            f"{folder}: another run is being saved there. If none is, delete {LOCK} in it."
        ) from None
    except OSError as error:
        error.filename = error.filename or str(folder)  # a full disk names no file
        raise
    finally:
        with suppress(OSError):  # they are empty only if the first run in them failed
            (folder / MODELS).rmdir()
            if is_new:
                folder.rmdir()


def _replace_run(folder: Path, index: bytes, models: dict[str, bytes], report: bytes) -> None:
    scratch = folder / MODELS
    scratch.mkdir(exist_ok=True)
    files = {folder / INDEX: index}
    if is_our_report(folder / REPORT):
        files[folder / REPORT] = report
    else:
        log.warning("Kept your own %s. `nearsense report -o FILE` writes ours.", folder / REPORT)
    kept = set(_files_like(folder, MODEL_FILE))
    try:
        for name, content in models.items():
            write_whole(folder / name, content)
        write_together(files, scratch)
        kept = {folder / name for name in models}
    finally:
        for path in {*_files_like(folder, MODEL_FILE), *_files_like(folder, PARTIAL_FILE)} - kept:
            path.unlink()


def _files_like(folder: Path, pattern: str) -> list[Path]:
    paths = folder.glob(f"{MODELS}/*")
    return [path for path in paths if re.match(pattern, f"{MODELS}/{path.name}")]


def _is_named_by_content(path: Path, content: bytes) -> bool:
    """Version control and editors may change line endings, and add one at the end."""
    return path.name == Path(model_file(content.replace(b"\r\n", b"\n").rstrip())).name
