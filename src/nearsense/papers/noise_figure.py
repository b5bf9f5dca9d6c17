"""Figure 2 of the noise-tuning paper: the fronts, and two operating points in detail."""

from typing import Any

import numpy as np
from plotly.subplots import make_subplots

from nearsense.papers.results import COLOURS

DETAILED_STEPS = (5, 30)
"""A third and a thousandth of full power, the two points that the paper draws."""


def draw_figure(sets: dict[str, dict[str, Any]]) -> Any:
    """Return the Plotly figure: noise levels by channel on the left, the fronts on the right."""
    detailed = "pioneer" if "pioneer" in sets else next(iter(sets))
    powers = sets[detailed]["powers"]
    titles = [f"{detailed}, first fold, at P/{1 / powers[step]:.0f}" for step in DETAILED_STEPS]
    figure = make_subplots(
        rows=2,
        cols=2,
        specs=[[{}, {"rowspan": 2}], [{}, None]],
        subplot_titles=[titles[0], "Power against accuracy", titles[1]],
        shared_xaxes=True,
        vertical_spacing=0.1,
    )
    for row, step in enumerate(DETAILED_STEPS, 1):
        levels = sets[detailed]["first_fold_levels"][step]
        figure.add_bar(
            x=sets[detailed]["channels"],
            y=[level or 0 for level in levels],
            text=["off" if level is None else f"{level:g}" for level in levels],
            textposition="outside",
            marker_color=COLOURS[0],
            showlegend=False,
            row=row,
            col=1,
        )
        figure.update_yaxes(title="noise rms / range", range=[0, 0.105], row=row, col=1)
    for (name, result), colour in zip(sets.items(), COLOURS, strict=False):
        figure.add_scatter(
            x=result["powers"],
            y=100 * np.array(result["mean"]),
            error_y={"array": 100 * np.array(result["spread"]), "thickness": 1, "width": 0},
            name=f"{name}, paper's protocol",
            line_color=colour,
            row=1,
            col=2,
        )
        figure.add_scatter(
            x=result["honest_powers"],
            y=100 * np.array(result["honest_curve"]),
            name=f"{name}, honest protocol",
            line={"color": colour, "dash": "dash"},
            row=1,
            col=2,
        )
    figure.update_xaxes(type="log", title="power / P", showticklabels=True, row=1, col=2)
    figure.update_yaxes(title="accuracy, %", row=1, col=2)
    return figure.update_layout(template="plotly_white", title="Figure 2, reproduced")
