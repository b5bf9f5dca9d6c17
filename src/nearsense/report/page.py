"""`report`: one HTML file that works offline."""

import os
import shlex
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from nearsense.data.names import numbered
from nearsense.errors import InputError
from nearsense.folders import output_folder, write_whole
from nearsense.report.chart import axes_of, chart
from nearsense.report.details import details
from nearsense.results import descriptions as descriptions
from nearsense.results.front import Front
from nearsense.results.run_folder import REPORT, index_of

MARK = b'<meta name="generator" content="nearsense">'
Run = str | os.PathLike[str]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("nearsense.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["quoted"] = shlex.quote
    environment.globals |= {"descriptions": descriptions, "details": details}
    return environment


def page(fronts: Mapping[str, Front]) -> bytes:
    """For fronts by the name of their folder."""
    charts = [
        chart(
            {name: front for name, front in fronts.items() if axes_of(front) == axes},
            len(fronts) > 1,
        )
        for axes in dict.fromkeys(
            axes_of(each) for each in fronts.values() if each.split.method != "untested"
        )
    ]
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    context = {"fronts": fronts, "charts": charts, "plotly": Path(str(script)).read_text("utf-8")}
    return _templates().get_template("report.html.j2").render(context).encode(errors="replace")


def summary_html(front: Front) -> str:
    return _templates().get_template("front.html.j2").render(front=front, run=None)


def write_report(runs: Run | Sequence[Run], output: Run | None = None) -> Path:
    """Write the report of one run folder, or compare several: by default in `comparison.html`."""
    given = [runs] if isinstance(runs, str | os.PathLike) else runs
    folders = [
        Path(run).parent if index_of(Path(run)).name == Path(run).name else Path(run)
        for run in given
    ]
    fronts = dict(zip(numbered(map(name_of, folders)), map(Front.load, folders), strict=True))
    if not fronts:
        raise InputError("There is no run to report on. Give at least one folder.")
    own = Path(folders[0]).expanduser() / REPORT
    path = Path(output or (own if len(fronts) == 1 else "comparison.html")).expanduser()
    if not is_replaceable(path):
        raise InputError(f"{path}: exists and is not a report of ours. Give a new file.")
    output_folder(path.parent).mkdir(parents=True, exist_ok=True)
    write_whole(path, page(fronts))
    return path


def name_of(folder: Run) -> str:
    """Without the folders above it that a full path has, as reports get passed on."""
    path = Path(folder).expanduser()
    name = path.resolve().name if path.is_absolute() or not path.name else str(path)
    return "./" * name.startswith("-") + name.encode(errors="replace").decode()


def is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        return MARK in file.read(400)
