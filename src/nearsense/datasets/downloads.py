"""Where a named set's files come from: `$NEARSENSE_DATA`, or the publisher by way of a cache."""

import io
import logging
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from nearsense.data.limits import check_bytes
from nearsense.errors import InputError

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
        try:
            for member in _unpack(path, wanted):
                found = True
                yield member
        except (zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{path}: is damaged: {error}. Delete it and try again.") from None
    if not found:
        raise InputError(f"{path}: lacks the files of {folder}. Replace it with {url}.")


def _unpack(path: Path, wanted: re.Pattern[str]) -> Iterator[tuple[str, bytes]]:
    if path.suffix == ".zip":
        yield from _unzip(path, path, wanted, may_nest=True)
    else:
        check_bytes(path, path.stat().st_size)
        yield path.as_posix(), path.read_bytes()


def _unzip(
    source: Path, file: Path | io.BytesIO, wanted: re.Pattern[str], *, may_nest: bool
) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(file) as archive:
        chosen = [
            member
            for member in sorted(archive.infolist(), key=lambda member: member.filename)
            if "__MACOSX" not in member.filename
            and (wanted.search(member.filename) or (may_nest and member.filename.endswith(".zip")))
        ]
        check_bytes(source, sum(member.file_size for member in chosen))
        for member in chosen:
            if member.filename.endswith(".zip"):
                yield from _unzip(source, io.BytesIO(archive.read(member)), wanted, may_nest=False)
            else:
                yield member.filename, archive.read(member)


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
