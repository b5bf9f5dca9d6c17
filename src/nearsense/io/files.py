"""The files under a path, with zip and gzip archives opened."""

import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Self

from nearsense.data.limits import MAX_ARCHIVE_DEPTH, MAX_FILES, check_bytes
from nearsense.data.names import natural_order
from nearsense.errors import InputError, listed

GZIP_BLOCK_BYTES = 2**24
HIDDEN_STARTS = (".", "~", "__MACOSX")
OUR_OWN_FILES = ("front.json", "extras/export.json")
ARCHIVE_ERRORS = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, RuntimeError)


@dataclass(frozen=True, slots=True)
class File:
    """`name` is its path under the user's folder, and `source` is how messages name it.

    A recording that was joined from several files has their names as `parts`. Its rows start
    `skipped_periods` after its first sample, where all sensors have readings.
    """

    name: str
    source: str
    size_bytes: int = 0
    open: Callable[[], IO[bytes]] = io.BytesIO
    parts: tuple[str, ...] = ()
    skipped_periods: float = 0.0

    @classmethod
    def at(cls, path: Path) -> Self:
        size_bytes = path.stat().st_size
        check_bytes(path, size_bytes)
        return cls(path.name, str(path), size_bytes, partial(io.FileIO, path))

    @classmethod
    def holding(cls, name: str, content: bytes, source: str | None = None) -> Self:
        return cls(name, source or name, len(content), partial(io.BytesIO, content))

    @property
    def suffix(self) -> str:
        _, dot, ending = self.name.rpartition(".")
        return f".{ending.lower()}" if dot and "/" not in ending else ""

    def read(self) -> bytes:
        check_bytes(self.source, self.size_bytes)
        with self.open() as stream:
            return stream.read()


@dataclass
class LeftOut:
    """The names of files that are not used, by the reason."""

    harmless: dict[str, list[str]] = field(default_factory=dict)
    suspect: dict[str, list[str]] = field(default_factory=dict)

    def add(self, name: str, reason: str, *, may_be_data: bool = True) -> None:
        (self.suspect if may_be_data else self.harmless).setdefault(reason, []).append(name)

    @property
    def notes(self) -> tuple[str, ...]:
        return _worded(self.harmless)

    @property
    def problems(self) -> tuple[str, ...]:
        return _worded(self.suspect)


def _worded(names_by_reason: dict[str, list[str]]) -> tuple[str, ...]:
    return tuple(f"Left out ({why}): {listed(names)}." for why, names in names_by_reason.items())


def list_files(path: Path, left_out: LeftOut) -> list[File]:
    """Return the files at or under a path, in the order a file manager shows: 2 before 10."""
    if path.is_dir():
        found = list(_walk(os.fspath(path), "", {os.path.realpath(path)}, left_out))
    elif (whole := File.at(path)).suffix == ".zip":
        found = zip_members(whole)
    else:
        found = [whole]
    files: list[File] = []
    has_loose_files = any(file.suffix != ".zip" for file in found if "/" in file.name)
    unpacked_bytes = 0
    for file in found:
        for member in _unpacked(file, has_loose_files, left_out):
            files.append(member)
            if member is not file:
                unpacked_bytes += member.size_bytes
                check_bytes(path, unpacked_bytes)
        _check_count(path, len(files))
    if len(files) > 1:
        files = [file for file in files if not _is_hidden(file, left_out)]
    return sorted(files, key=lambda file: natural_order(file.name))


def zip_members(archive: File) -> list[File]:
    """Return the files in a zip archive, each of which is unpacked when it is read."""
    opened = _guarded(archive, lambda: zipfile.ZipFile(io.BytesIO(archive.read())))
    entries = [entry for entry in opened.infolist() if not entry.is_dir()]
    _check_count(archive.source, len(entries))

    def member(entry: zipfile.ZipInfo) -> File:
        def unpack() -> IO[bytes]:
            check_bytes(archive.source, entry.file_size)
            return io.BytesIO(_guarded(archive, lambda: opened.read(entry)))

        name = entry.filename.replace("\\", "/")
        return File(name, f"{archive.source}/{name}", entry.file_size, unpack)

    return list(map(member, entries))


def _walk(folder: str, prefix: str, seen: set[str], left_out: LeftOut) -> Iterator[File]:
    with os.scandir(folder) as scan:
        entries = list(scan)
    _check_count(folder, len(entries))
    for entry in entries:
        name = prefix + entry.name
        if entry.is_file():
            yield File(name, entry.path, entry.stat().st_size, partial(io.FileIO, entry.path))
        elif not entry.is_dir():
            left_out.add(name, "a broken link, or no regular file")
        elif entry.name.startswith(HIDDEN_STARTS):
            left_out.add(name, "hidden", may_be_data=False)
        elif any(Path(entry.path, own).exists() for own in OUR_OWN_FILES):
            left_out.add(name, "written by nearsense", may_be_data=False)
        elif (real := os.path.realpath(entry.path)) not in seen:
            seen.add(real)
            yield from _walk(entry.path, f"{name}/", seen, left_out)


def _is_hidden(file: File, left_out: LeftOut) -> bool:
    is_hidden = any(part.startswith(HIDDEN_STARTS) for part in file.name.split("/") if part != ".")
    if is_hidden:
        left_out.add(file.name, "hidden", may_be_data=False)
    return is_hidden


def _unpacked(file: File, has_loose_files: bool, left_out: LeftOut, depth: int = 1) -> list[File]:
    suffix = file.suffix
    if suffix not in (".zip", ".gz") or file.name.startswith(HIDDEN_STARTS):
        return [file]
    if depth > MAX_ARCHIVE_DEPTH:
        raise InputError(f"{file.source}: is over {MAX_ARCHIVE_DEPTH} archives deep. Unpack it.")
    check_bytes(file.source, file.size_bytes)
    stem = file.name[: -len(suffix)]
    if suffix == ".gz":
        members = [File.holding(stem, _guarded(file, lambda: _gunzip(file)), file.source)]
    elif len(members := zip_members(file)) == 1:
        ending = members[0].suffix
        members = [replace(members[0], name=stem.removesuffix(ending) + ending)]
    elif has_loose_files and "/" not in stem:
        left_out.add(file.name, "an archive beside folders, so perhaps a copy of them")
        return []
    else:
        members = [replace(member, name=f"{stem}/{member.name}") for member in members]
    unpacked: list[File] = []
    for member in members:
        unpacked += _unpacked(member, False, left_out, depth + 1)
        _check_count(file.source, len(unpacked))
        if unpacked and unpacked[-1] is not member:
            check_bytes(file.source, sum(each.size_bytes for each in unpacked))
    return unpacked


def _gunzip(file: File) -> bytes:
    """Unpack block by block, since the size that gzip states cannot be trusted."""
    content = io.BytesIO()
    with file.open() as packed, gzip.open(packed) as stream:
        while block := stream.read(GZIP_BLOCK_BYTES):
            content.write(block)
            check_bytes(file.source, content.tell())
    return content.getvalue()


def _guarded[Result](archive: File, unpack: Callable[[], Result]) -> Result:
    try:
        return unpack()
    except ARCHIVE_ERRORS as error:
        raise InputError(
            f"{archive.source}: is damaged or locked ({error}). Fetch it again, or unpack it."
        ) from None


def _check_count(source: object, n_files: int) -> None:
    if n_files > MAX_FILES:
        raise InputError(f"{source}: has over {MAX_FILES:,} files. Join some of them.")
