"""What a reproduction gives: tables, notes, a figure and the numbers behind them."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nearsense.folders import is_marked, not_ours, output_folder, write_whole

MARK = "nearsense reproduce"
FIGURE = "figure2.html"
RESULTS = "results.json"
COLOURS = ("#1f77b4", "#2ca02c", "#d62728", "#9467bd")


@dataclass(frozen=True, kw_only=True)
class ResultTable:
    title: str
    columns: list[str]
    rows: list[list[str]]


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    """`figure` is a Plotly figure. `numbers` holds what it and the tables show, unrounded."""

    tables: list[ResultTable]
    notes: list[str]
    figure: Any
    numbers: dict[str, Any]

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the figure, as one offline HTML file, and the numbers."""
        check_writable(Path(folder))
        target = output_folder(Path(folder))
        target.mkdir(parents=True, exist_ok=True)
        tables = [asdict(table) for table in self.tables]
        content = {"generator": MARK, "tables": tables, "notes": self.notes, **self.numbers}
        write_whole(target / RESULTS, json.dumps(content, indent=1).encode())
        write_whole(target / FIGURE, self.figure.to_html(include_plotlyjs=True).encode())
        return [Path(folder, FIGURE), Path(folder, RESULTS)]


def check_writable(folder: Path) -> None:
    """Raise unless the folder is missing, empty, or holds an earlier reproduction."""
    folder = output_folder(folder)
    if folder.exists() and any(folder.iterdir()) and not is_marked(folder / RESULTS, MARK):
        raise not_ours(folder, "from `nearsense reproduce`")
