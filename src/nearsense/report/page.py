"""The report: one HTML file that works offline."""

import os
import shlex
from collections.abc import Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from nearsense.report.chart import axes_of, chart
from nearsense.report.details import details
from nearsense.results import descriptions
from nearsense.results.front import AnyFront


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


def page(fronts: Mapping[str, AnyFront]) -> bytes:
    """Return the report on some fronts, which are given by the name of their folder."""
    by_axes: dict[tuple[str, str], dict[str, AnyFront]] = {}
    for name, front in fronts.items():
        if front.split.method != "untested":
            by_axes.setdefault(axes_of(front), {})[name] = front
    charts = [chart(alike, is_named=len(fronts) > 1) for alike in by_axes.values()]
    script = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    context = {"fronts": fronts, "charts": charts, "plotly": Path(str(script)).read_text("utf-8")}
    return _templates().get_template("report.html.j2").render(context).encode(errors="replace")


def summary_html(front: AnyFront) -> str:
    return _templates().get_template("front.html.j2").render(front=front, run=None)


def name_of(folder: str | os.PathLike[str]) -> str:
    """Return a run's name without the folders that a full path has, as reports get passed on."""
    path = Path(folder).expanduser()
    name = path.resolve().name if path.is_absolute() or not path.name else str(path)
    name = name.encode(errors="replace").decode()
    return f"./{name}" if name.startswith("-") else name
