"""What `inspect` prints."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from nearsense.cli.terminal import with_flags
from nearsense.cli.views import say, show_table
from nearsense.results.descriptions import duration

if TYPE_CHECKING:
    from nearsense.loading.summary import Summary

MAX_ROWS_SHOWN = 50


def print_json(summary: Summary) -> None:
    messages = {"notes": summary.notes, "problems": summary.problems}
    flagged = {key: list(map(with_flags, texts)) for key, texts in messages.items()}
    print(json.dumps(summary.as_json() | flagged))


def show_summary(summary: Summary) -> None:
    groups = f"{len(summary.groups)} groups ({summary.group_column})"
    say(
        f"{summary.source}: {summary.rows:,} rows, {len(summary.channels):,} channels, "
        f"{len(summary.classes)} classes, {groups if summary.groups else 'no groups'}"
    )
    say(_recordings(summary))
    _show_first(
        ["channel", "unit", "min", "max", "missing", "clipped"],
        [
            [c.name, c.unit or "", f"{c.minimum:.6g}", f"{c.maximum:.6g}", c.missing, c.clipped]
            for c in summary.channels
        ],
    )
    _show_first(
        ["class", "rows", "time", "recordings", "groups"],
        [
            [c.name, c.rows, duration(c.seconds) if c.seconds else "", c.recordings, len(c.groups)]
            for c in summary.class_details
        ],
    )
    if sizes := summary.groups.values():
        say(f"Groups have {min(sizes):,} to {max(sizes):,} rows.")
    for note in summary.notes:
        say(f"Note: {with_flags(note)}")
    for problem in summary.problems:
        say(f"Problem: {with_flags(problem)}")
    if not summary.problems:
        say("No problems found.")


def _recordings(summary: Summary) -> str:
    kind = "clips" if summary.is_clips else "recordings"
    text = f"Unbroken {kind}: {summary.recordings:,}. Gaps: {summary.gaps:,}."
    if summary.seconds is None:
        return f"{text} The rate is unknown."
    rates = ", ".join(f"{rate_hz:,g}" for rate_hz in summary.rates_hz)
    return f"{text} In all {duration(summary.seconds)} at {rates} Hz."


def _show_first(titles: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    rest = len(rows) - MAX_ROWS_SHOWN
    show_table(titles, [*rows[:MAX_ROWS_SHOWN], *([[f"and {rest:,} more"]] if rest > 0 else [])])
