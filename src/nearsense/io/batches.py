"""Many small logs with one header, parsed as one text. Parsing each would take far longer."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched

import numpy as np

from nearsense.errors import InputError, listed
from nearsense.io.decoding import decode
from nearsense.io.files import File
from nearsense.io.preamble import stated_rate_hz
from nearsense.io.table import Table
from nearsense.io.text import layout_of, parse_table

MAX_FILE_BYTES = 2**18
MAX_OPEN_BATCHES = 8
PARTS_TO_RETRY = 16
UNCLOSED_QUOTE = re.compile(rb'(?m)^[^"\n]*(?:"[^"\n]*"[^"\n]*)*"[^"\n]*$')
NOT_SEPARATORS = bytes(set(range(256)) - set(b";\t|"))


@dataclass(frozen=True, slots=True)
class _Log:
    file: File
    preamble: bytes
    body: bytes
    is_cut_off: bool


@dataclass
class _Batch:
    """Logs with as many lines above the header, the same header, and the same separator."""

    header_line: int
    header: bytes
    separators: set[int]
    logs: list[_Log] = field(default_factory=list)

    def takes(self, file: File, content: bytes) -> bool:
        rest = content.split(b"\n", self.header_line)[-1] if self.header_line else content
        body = rest[len(self.header) :]
        if not rest.startswith(self.header) or not body.isascii() or not body.strip():
            return False
        preamble = content[: len(content) - len(rest)]
        if not self.header and (preamble or _separators(body) != self.separators):
            return False
        if b"\r" in body or (b'"' in body and UNCLOSED_QUOTE.search(body)):
            return False
        whole_lines, _, tail = body.rpartition(b"\n")
        is_cut_off = bool(tail.strip()) and _n_marks(tail) < _n_marks(body.partition(b"\n")[0])
        if tail:
            body = (whole_lines if is_cut_off else body) + b"\n"
        self.logs.append(_Log(file, preamble, body, is_cut_off))
        return True


def read_in_batches(files: Sequence[File]) -> tuple[list[Table], list[File]]:
    """Return tables of the text files that gave no note or error, and the files to read alone."""
    batches: list[_Batch] = []
    alone = []
    for file in files:
        content = file.read().replace(b"\r\n", b"\n") if file.size_bytes < MAX_FILE_BYTES else b""
        if any(batch.takes(file, content) for batch in batches[-MAX_OPEN_BATCHES:]):
            continue
        batch = _new_batch(file, content)
        if batch and batch.takes(file, content):
            batches.append(batch)
        else:
            alone.append(file)
    tables = []
    for batch in batches:
        for result in _parsed(batch, batch.logs):
            if isinstance(result, Table):
                tables.append(result)
            else:
                alone.append(result)
    return tables, alone


def _n_marks(line: bytes) -> int:
    """Count a line's separators. Commas are those only if it has no others."""
    return len(line.translate(None, NOT_SEPARATORS)) or line.count(b",")


def _separators(body: bytes) -> set[int]:
    return set(body[: body.find(b"\n")].translate(None, NOT_SEPARATORS))


def _new_batch(file: File, content: bytes) -> _Batch | None:
    if b"\0" in content or not content.strip():
        return None
    try:
        layout = layout_of(file.source, decode(content, file.source))
    except InputError, csv.Error:  # reading it alone gives the message
        return None
    lines = content.split(b"\n", layout.first_data_line)[layout.header_line : -1]
    return _Batch(
        layout.header_line, b"".join(line + b"\n" for line in lines), _separators(content)
    )


def _parsed(batch: _Batch, logs: Sequence[_Log]) -> Iterator[Table | File]:
    """Notes and errors must name their file, so a batch that has any is taken apart."""
    if len(logs) == 1:
        yield logs[0].file
    elif table := _as_one_table(batch, logs):
        yield table
    else:
        for some in batched(logs, -(-len(logs) // PARTS_TO_RETRY), strict=False):
            yield from _parsed(batch, some)


def _as_one_table(batch: _Batch, logs: Sequence[_Log]) -> Table | None:
    first = logs[0]
    top = first.preamble + batch.header
    bodies = b"".join([log.body for log in logs])
    try:
        table = parse_table(first.file, decode(top, "") + decode(bodies, ""))
    except InputError:
        return None
    n_top_lines = top.count(b"\n")
    n_lines = np.array([log.body.count(b"\n") for log in logs])
    lines_before = np.cumsum(n_lines) - n_lines
    file_of_row = np.searchsorted(lines_before + n_top_lines, table.lines).astype(np.int32) - 1
    if table.notes or file_of_row[0] < 0 or not np.bincount(file_of_row, minlength=len(logs)).all():
        return None
    rates_hz = [stated_rate_hz(log.preamble.decode("latin-1")) for log in logs]
    cut_off = [log.file.name for log in logs if log.is_cut_off]
    return replace(
        table,
        notes=(f"Skipped the cut-off last line of {listed(cut_off, 3)}.",) if cut_off else (),
        files=[log.file for log in logs],
        file_of_row=file_of_row,
        lines=table.lines - lines_before[file_of_row],
        rates_hz=rates_hz if any(rates_hz) else (),
        is_rate_in_words=True,
    )
