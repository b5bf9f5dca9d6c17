"""Fronts as a Plotly figure, in plain data so that the report need not import Plotly."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

from nearsense.results.descriptions import BASELINE_TITLES, POWER_UNITS, accuracy_title, percent
from nearsense.results.front import AnyFront
from nearsense.results.points import RatedRecord, TestedRecord

COLOURS = ("#1f5fbf", "#c2410c", "#15803d", "#7e22ce", "#a16207", "#0e7490", "#be185d")
TICK_DIGITS = ((0.8, (1, 1.5, 2, 3, 5, 7)), (2, (1, 2, 5)), (3, (1, 3)), (math.inf, (1,)))
DASHES = {"paper": "dash", "on_off": "dashdot"}


def axes_of(front: AnyFront) -> tuple[str, str]:
    """Return the titles of its axes. Only fronts that share them can share a chart."""
    relative = "1 is full sensing" if front.points[0].measurements is None else "M / N"
    return f"Power ({POWER_UNITS.get(front.power_unit, relative)})", f"{accuracy_title(front)} (%)"


def chart(fronts: Mapping[str, AnyFront], is_named: bool = False) -> dict[str, Any]:
    """Return the figure of fronts with the same axes. `customdata` is a point's run and id."""
    traces: list[dict[str, Any]] = []
    first = next(iter(fronts.values()))
    for index, (name, front) in enumerate(fronts.items()):
        colour = COLOURS[index % len(COLOURS)]
        prefix = f"{html.escape(name)}: " if is_named else ""
        for key, series in front.baselines.items() if len(fronts) == 1 else ():
            title = html.escape(BASELINE_TITLES.get(key, key))
            line = {"color": "#8a8f98", "dash": DASHES.get(key, "dot"), "width": 1.5}
            mode = "lines" if len(series) > 4 else "lines+markers"
            traces.append(_trace(title, series) | {"mode": mode, "line": line})
        sizes = [13 if point is front.recommended else 8 for point in front.points]
        points = _choosable(f"{prefix}fixed settings", name, front.points, colour)
        traces.append(
            points | {"mode": "lines+markers", "marker": {"color": colour, "size": sizes}}
        )
        if front.policies:
            marker = {
                "color": COLOURS[1] if len(fronts) == 1 else colour,
                "symbol": "diamond",
                "size": [15 if each is front.recommended else 10 for each in front.policies],
            }
            policies = _choosable(f"{prefix}switching", name, front.policies, marker["color"])
            traces.append(policies | {"mode": "markers", "marker": marker})
    across, up = axes_of(first)
    axis = {"gridcolor": "#e7e9ec", "automargin": True, "zeroline": False}
    layout = {
        "xaxis": axis
        | {
            "type": "log",
            "title": {"text": across},
            **_ticks([power for trace in traces for power in trace["x"]]),
        },
        "yaxis": axis | {"title": {"text": up}},
        "showlegend": True,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "plot_bgcolor": "white",
        "hovermode": "closest",
    }
    return {"data": traces, "layout": layout}


def _ticks(powers: Sequence[float]) -> dict[str, Any]:
    """Plotly's own crowd each other on a log axis of about two decades."""
    decades = math.log10(max(powers) / min(powers))
    if decades < 0.3:
        return {}
    digits = next(digits for max_decades, digits in TICK_DIGITS if decades < max_decades)
    values = [digit * 10.0**power for power in range(-12, 7) for digit in digits]
    return {"tickvals": values, "ticktext": [f"{v:g}".replace("e-0", "e-") for v in values]}


def _trace(title: str, series: Sequence[RatedRecord]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "name": title,
        "x": [each.power for each in series],
        "y": [_percentage(each.test_accuracy) for each in series],
    }


def _choosable(
    title: str, run: str, series: Sequence[TestedRecord], colour: object
) -> dict[str, Any]:
    ends = [[abs(end - each.test_accuracy) for end in each.test_interval] for each in series]
    below, above = ([_percentage(pair[side]) for pair in ends] for side in (0, 1))
    return _trace(title, series) | {
        "customdata": [[run, each.id] for each in series],
        "text": [
            html.escape(f"{e.id}: {percent(e.test_accuracy)} % at {e.power:.3g}") for e in series
        ],
        "hoverinfo": "text",
        "error_y": {
            "array": above,
            "arrayminus": below,
            "thickness": 1,
            "width": 0,
            "color": colour,
        },
    }


def _percentage(share: float) -> float | None:
    return None if math.isnan(share) else 100 * share
