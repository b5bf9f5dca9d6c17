"""Where a named set's files come from: `$NEARSENSE_DATA`, or the publisher by way of a cache."""

import logging
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nearsense.data.limits import check_bytes
from nearsense.errors import InputError
from nearsense.io.files import File, zip_members

log = logging.getLogger("nearsense")


class UnavailableError(InputError):
    """A named set is neither on this computer nor within reach."""


def members(folder: str, url: str, ending: str) -> Iterator[tuple[str, bytes]]:
    """Yield the set's files whose paths end in the pattern `ending`, loose or in zip archives."""
    wanted = re.compile(rf"(?:^|/)(?:{ending})$")
    local = []
    if root := os.environ.get("NEARSENSE_DATA"):
        local = sorted(Path(root).expanduser().joinpath(folder).rglob("*"))
    loose = [path for path in local if wanted.search(path.as_posix())]
    archives = [path for path in local if path.suffix == ".zip"]
    found = False
    for path in loose or archives or [_download(folder, url)]:
        whole = replace(File.at(path), name=path.as_posix())
        for file in _unzipped(whole, wanted, may_nest=True) if whole.suffix == ".zip" else [whole]:
            found = True
            yield file.name, file.read()
    if not found:
        raise InputError(f"{path}: lacks the files of {folder}. Replace it with {url}.")


def _unzipped(archive: File, wanted: re.Pattern[str], *, may_nest: bool) -> Iterator[File]:
    chosen = [
        file
        for file in sorted(zip_members(archive), key=lambda file: file.name)
        if "__MACOSX" not in file.name
        and (wanted.search(file.name) or (may_nest and file.suffix == ".zip"))
    ]
    check_bytes(archive.source, sum(file.size_bytes for file in chosen))
    for file in chosen:
        yield from _unzipped(file, wanted, may_nest=False) if file.suffix == ".zip" else [file]


def _download(folder: str, url: str) -> Path:
    import pooch

    cache = Path(pooch.os_cache("nearsense")) / folder
    name = url.rsplit("/", 1)[1]
    if not (cache / name).exists():
        log.info("Downloading %s into %s", url, cache)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        # The publishers state no hashes, and repack their archives.
        return Path(pooch.retrieve(url, known_hash=None, fname=name, path=cache))
    except OSError as error:
        raise UnavailableError(
            f"Could not download {url} ({type(error).__name__}). Fetch it yourself, put it in a "
            f"folder named {folder}, and set NEARSENSE_DATA to the folder above that."
        ) from None
