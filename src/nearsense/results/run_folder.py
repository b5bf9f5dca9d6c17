"""The run folder on disk.

IntegerModel files are named by their content, so a new run's never replace an earlier run's. Renaming
`front.json` into place is then the one step that switches runs, and files that the user keeps in
the folder are never touched.
"""

import hashlib
import re
import shutil
from pathlib import Path
from uuid import uuid4

from nearsense.errors import InputError
from nearsense.folders import is_marked, not_ours, output_folder, write_whole
from nearsense.model.stored import damaged

INDEX = "front.json"
REPORT = "report.html"
MODEL_FILE = r"^models/[0-9a-f]{16}\.json$"


def model_file(content: bytes) -> str:
    return f"models/{hashlib.sha256(content).hexdigest()[:16]}.json"


def index_of(folder: Path) -> Path:
    folder = folder.expanduser()
    path = folder if folder.name == INDEX else folder / INDEX
    if not path.is_file():
        raise InputError(
            f"{folder}: is not a run folder, as it has no {INDEX}. "
            "Give the folder that the run was saved in."
        )
    return path.absolute()


def read_model(path: Path) -> tuple[Path, bytes]:
    if not path.is_file():
        raise damaged(path, "the file is missing")
    return path, path.read_bytes()


def checked[Opened](opened: Opened, path: Path, content: bytes) -> Opened:
    """Damage that leaves valid JSON still shows in the name. A newer format is reported first."""
    if path.name != Path(model_file(content.replace(b"\r\n", b"\n").rstrip())).name:
        raise damaged(path, "its content has changed")
    return opened


def check_writable(folder: Path) -> None:
    """Refuse any place but a new folder, an empty one, or an earlier run."""
    folder = output_folder(folder)
    if folder.exists() and not is_marked(folder / INDEX, "nearsense"):
        files = (path for path in folder.rglob("*") if path != folder / "models")
        if not all(_is_ours(folder, path) for path in files):
            raise not_ours(folder, "a nearsense run")


def write(folder: Path, index: bytes, contents: list[bytes]) -> None:
    check_writable(folder)
    folder, models = output_folder(folder), {model_file(content): content for content in contents}
    if folder.exists():
        _write_into(folder, index, models)
        return
    staging = folder.with_name(f".{folder.name}.{uuid4().hex}.partial")
    try:
        _write_into(staging, index, models)
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _write_into(folder: Path, index: bytes, models: dict[str, bytes]) -> None:
    (folder / "models").mkdir(parents=True, exist_ok=True)
    for name, content in (*models.items(), (INDEX, index)):
        write_whole(folder / name, content, scratch=folder / "models")
    for path in (folder / "models").iterdir():
        if _is_ours(folder, path) and f"models/{path.name}" not in models:
            path.unlink()


def _is_ours(folder: Path, path: Path) -> bool:
    name = path.relative_to(folder).as_posix()
    return bool(re.match(rf"{MODEL_FILE}|models/[0-9a-f]{{32}}\.partial$", name))
