"""Figure 2 of the compressive paper: error rates against measurements, noise and bit flips."""

from typing import Any

import numpy as np
from plotly.subplots import make_subplots

from nearsense.papers.compressive_claims import AXES, Errors
from nearsense.papers.results import COLOURS

SYMBOLS = {"LDA": "circle", "SVM": "x"}
# Each row's panel letters (for faces, then MNIST), its solid and dashed curves, and its axis.
PANELS = (
    (("a", "b"), ("rademacher", "gaussian"), "M / N; solid Rademacher, dashed Gaussian"),
    (("c", "c"), ("snr",), "SNR, dB"),
    (
        ("d", "d"),
        ("known flips", "unknown flips"),
        "share of bits flipped; solid known, dashed unknown",
    ),
)


def draw_figure(sets: dict[str, Errors]) -> Any:
    """Return the Plotly figure, with one column for each data set."""
    titles = [
        f"({mnist_letter if name == 'mnist' else letter}) {name}"
        for (letter, mnist_letter), _, _ in PANELS
        for name in sets
    ]
    figure = make_subplots(rows=3, cols=len(sets), subplot_titles=titles, vertical_spacing=0.09)
    for column, errors in enumerate(sets.values(), 1):
        for row, (_, axes, title) in enumerate(PANELS, 1):
            for axis, dash in zip(axes, ("solid", "dash"), strict=False):
                for name, draws in errors[axis].items():
                    head, approach = name.split()
                    figure.add_scatter(
                        x=AXES[axis],
                        y=np.mean(draws, axis=0),
                        error_y={"array": np.std(draws, axis=0), "thickness": 1, "width": 2},
                        name=name,
                        legendgroup=name,
                        showlegend=(row, column, dash) == (1, 1, "solid"),
                        line={"color": COLOURS["ABCR".index(approach)], "dash": dash, "width": 1.5},
                        marker_symbol=SYMBOLS[head],
                        row=row,
                        col=column,
                    )
            figure.update_xaxes(
                title=title, type="log" if row == 1 else "linear", row=row, col=column
            )
    figure.update_yaxes(title="error rate, %", range=[0, 100])
    return figure.update_layout(template="plotly_white", title="Figure 2, reproduced", height=1300)
