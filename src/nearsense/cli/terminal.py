"""Progress on stderr, and users' text made safe to print."""

import csv
import logging
import re
import shlex
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

log = logging.getLogger("nearsense")

FLAGS = {
    name: "--" + name.replace("_", "-")
    for name in (
        *("approach", "background", "battery_mah", "channels", "group", "hardware", "ignore"),
        *("label", "max_flash", "max_ram", "mcu", "method", "metric", "name", "network"),
        *("other_ua", "resize", "scheduler", "self_discharge", "sensing", "test", "vectors"),
        *("annotations", "merge", "pattern", "bus", "replay", "shelf_life_years"),
    )
} | {
    "full_scale_db_spl": "--full-scale-spl",
    "hop_s": "--hop",
    "pull_up_ohms": "--pull-up",
    "rate_hz": "--rate",
    "smoothing": "--smooth",
    "tilt_deg": "--tilt",
    "units": "--unit",
    "window_s": "--window",
}
# The library writes `window_s`, or with a value `group='none'`.
PARAMETER = re.compile(rf"`(?P<parameter>{'|'.join(FLAGS)})(='(?P<value>[^`]*)')?`")


def printable(text: object) -> str:
    """Spell out control characters, which could break a line or drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda c: ascii(c[0])[1:-1], str(text))


def with_flags(message: str) -> str:
    """Spell the Python parameters that a library message names as the command's options."""

    def as_flag(match: re.Match[str]) -> str:
        flag, value = FLAGS[match["parameter"]], match["value"]
        return flag if value is None else f"{flag} {shlex.quote(value)}"

    return PARAMETER.sub(as_flag, message)


def lines(labels: Sequence[object]) -> str:
    spelt = {label: printable(label) + "\n" for label in set(labels)}
    return "".join(map(spelt.__getitem__, labels))


def print_decisions(columns: Mapping[str, Any]) -> None:
    """Print the columns of `predict_times` as CSV."""
    times_s = columns["time_s"].round(6).tolist()
    recordings, labels = (map(_as_cell, columns[key].tolist()) for key in ("recording", "label"))
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(recordings, times_s, labels, strict=True))


@cache
def _as_cell(value: object) -> str:
    """Keep a spreadsheet from taking a user's text for a formula."""
    text = printable(value)
    return f"'{text}" if isinstance(value, str) and re.match(r"[=+\-@]", text) else text


class _Timed(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.started = time.time()

    def emit(self, record: logging.LogRecord) -> None:
        elapsed_s = record.created - self.started
        print(f"{elapsed_s:5.1f} s  {printable(with_flags(record.getMessage()))}", file=sys.stderr)


@contextmanager
def progress(level: int = logging.INFO) -> Iterator[None]:
    """Print the library's messages as they come, above a spinner if a person is watching."""
    with ExitStack() as stack:
        handler = _Timed()
        log.addHandler(handler)
        stack.callback(log.removeHandler, handler)
        stack.callback(log.setLevel, log.level)
        log.setLevel(level)
        if sys.stderr.isatty():
            from rich.console import Console

            stack.enter_context(Console(stderr=True).status("Working"))
        yield
