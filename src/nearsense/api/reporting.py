"""`write_report`: a saved run's report again, or a comparison of several."""

import os
from collections.abc import Sequence
from pathlib import Path

from nearsense.api.front import Front
from nearsense.data.names import numbered
from nearsense.errors import InputError
from nearsense.folders import output_folder, write_whole
from nearsense.report.page import name_of, page
from nearsense.results.run_folder import INDEX, REPORT, is_our_report

type Location = str | os.PathLike[str]


def write_report(runs: Location | Sequence[Location], output: Location | None = None) -> Path:
    """Write the report of one run folder, or compare several: by default in `comparison.html`."""
    paths = [Path(runs)] if isinstance(runs, str | os.PathLike) else list(map(Path, runs))
    if not paths:
        raise InputError("There is no run to report on. Give at least one folder.")
    folders = [path.parent if path.name == INDEX else path for path in paths]
    fronts = dict(zip(numbered(map(name_of, folders)), map(Front.load, folders), strict=True))
    default = folders[0] / REPORT if len(folders) == 1 else "comparison.html"
    path = Path(output or default).expanduser()
    if not is_our_report(path):
        raise InputError(f"{path}: exists and is not a report of ours. Give a new file.")
    output_folder(path.parent).mkdir(parents=True, exist_ok=True)
    write_whole(path, page(fronts))
    return path
