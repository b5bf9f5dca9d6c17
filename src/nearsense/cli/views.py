"""Results as text and tables on stdout."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from nearsense.cli.terminal import printable
from nearsense.results.descriptions import causes_of, events_of, interval, percent, three_digits

if TYPE_CHECKING:
    from nearsense.evaluation.metrics import Evaluation
    from nearsense.papers.results import Reproduction
    from nearsense.verification.verifier import ReplayVerification, Verification


def say(text: str = "") -> None:
    console = Console()
    console.print(Text(printable(text)), soft_wrap=not console.is_terminal)


def show_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = [
        Column(Text(title), justify="right" if index else "left", overflow="fold")
        for index, title in enumerate(titles)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def show_caveats(caveats: Iterable[str]) -> None:
    for caveat in caveats:
        say(f"Caveat: {caveat}")


def show_evaluation(point_id: str, evaluation: Evaluation) -> None:
    unit = "rows" if evaluation.events is None else "windows"
    say(
        f"{point_id}: accuracy {percent(evaluation.accuracy)} % ({interval(evaluation.interval)}) "
        f"on {evaluation.rows:,} {unit}; balanced {percent(evaluation.balanced_accuracy)} %."
    )
    if events := events_of(evaluation.events):
        say(events)
    rows = []
    for index in np.flatnonzero(evaluation.confusion.any(axis=1)):
        counts = evaluation.confusion[index]
        wrong = np.where(np.arange(len(counts)) == index, 0, counts)
        taken_for = f"{evaluation.classes[wrong.argmax()]} ({wrong.max()})" if wrong.any() else ""
        name = evaluation.classes[index]
        if index >= evaluation.trained_classes:
            name += " (not trained)"
        rows.append([name, counts.sum(), percent(counts[index] / counts.sum()), taken_for])
    show_table(["class", unit, "recall %", "most often taken for"], rows)


def show_verification(result: Verification) -> None:
    from nearsense.verification.verifier import ReplayVerification

    if result.edited:
        say(f"Changed since the export: {', '.join(result.edited)}.")
    if result.fault:
        say(f"FAILED on {result.cpu}: {result.fault}")
        if result.mismatches and not isinstance(result, ReplayVerification):
            say(f"{result.mismatches:,} of {result.rows:,} rows differ.")
        if isinstance(result, ReplayVerification) and result.currents_ua:
            say(causes_of(result.currents_ua))
        if result.edited:
            say("Export again to undo the changes.")
        return
    say(f"Bit-exact on {result.cpu}: every score matches on all {result.rows:,} rows.")
    say(f"Flash {result.flash_bytes:,} bytes, peak RAM {result.ram_bytes:,} bytes.")
    for function, count in result.calls.items():
        say(f"{function}: {count:,} instructions.")
    if isinstance(result, ReplayVerification):
        _show_replay(result)


def _show_replay(result: ReplayVerification) -> None:
    say(
        f"Replayed {result.decisions:,} decisions: all match Python's, no sample was lost, and "
        f"{percent(result.accuracy or 0)} % are right."
    )
    stated = "The run was priced for another core."
    if result.stated_power:
        share = f", with {result.high_share:.0%} of decisions high" if result.high_share else ""
        stated = f"The run gives {three_digits(result.stated_power)}{share}."
    say(f"Counted {three_digits(result.power or 0)} µA. {stated}")
    say(causes_of(result.currents_ua))


def show_next(*words: object) -> None:
    print("  " + printable(shlex.join(["nearsense", *map(str, words)])))


def show_reproduction(result: Reproduction, files: Sequence[Path]) -> None:
    for table in result.tables:
        say(table.title)
        show_table(table.columns, table.rows)
    for note in result.notes:
        say(note)
    say(f"Wrote {' and '.join(map(str, files))}")
