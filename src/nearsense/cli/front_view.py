"""A front as a short table, a recommendation and the next command."""

from pathlib import Path

import numpy as np

from nearsense.cli.views import say, show_next, show_table
from nearsense.errors import rounded_up
from nearsense.results.descriptions import (
    BASELINE_TITLES,
    events_of,
    interval,
    percent,
    saving_of,
    summary,
)
from nearsense.results.front import Front
from nearsense.results.points import Point
from nearsense.results.run_folder import REPORT
from nearsense.search.choice import best_within

MAX_POINTS_SHOWN = 12
CLASSIFIER_TITLES = {"naive Bayes": "Bayes", "trained tables": "tables", "hidden layers": "MLP"}


def show_front(front: Front, folder: Path, data: str) -> None:
    best, count = front.recommended, len(front.points)
    is_compressive = best.measurements is not None
    most = count if is_compressive else min(count, MAX_POINTS_SHOWN)
    spaced = np.linspace(0, count - 1, most).round()
    rows = [_cells(front, p) for i, p in enumerate(front.points) if i in spaced or p is best]
    show_table(list(rows[0]), [list(row.values()) for row in rows])
    legend = "Accuracy in %." if front.metric == "accuracy" else "Balanced accuracy in %."
    if is_compressive:
        legend += " Power is M / N." if front.power_unit == "relative" else " Power is in µW."
        legend += " Weights are count × bits; ops follow the measuring."
    elif best.mode:
        legend += " Currents are in µA; ~ rests on a figure that the datasheet does not print."
    elif not front.baselines:
        legend += " Power 1 is every channel at its quietest."
    else:
        legend += (
            " Power 1 is every channel at its quietest. The last columns are the test figures of "
            "baselines within the same power."
        )
    say(legend + f" {len(rows)} of {count} points shown." * (len(rows) < count))
    say(front.split.description)
    say()
    say(f"Recommended: {summary(front, best)}")
    for line in filter(None, (saving_of(front, best), events_of(best))):
        say(line)
    if front.options.get("background") and best.recall:
        say(
            "Recall: "
            + ", ".join(f"{name} {percent(share)} %" for name, share in best.recall.items())
        )
    for policy in front.policies:
        say(f"Switching: {summary(front, policy)}")
    if best.test_interval[0] <= front.chance_accuracy:
        say(f"Beware: always naming one class scores {percent(front.chance_accuracy)} %.")
    say(f"Saved in {folder}; open {folder / REPORT}. Next:")
    show_next("predict", folder, data, "--point", best.id)
    show_next("export", folder, "--point", best.id, "-o", "firmware")


def _cells(front: Front, point: Point) -> dict[str, object]:
    cells: dict[str, object] = {
        "point": point.id + " *" * (point is front.recommended),
        "power": rounded_up(point.power),
    }
    if point.mode:
        cells["power"] = "~" * bool(point.estimated) + rounded_up(point.power)
        cells |= {
            "sensor": f"{point.sensor_ua:.3g}",
            "MCU": f"{point.mcu_ua:.3g}",
            "mode": point.mode,
        }
    elif point.measurements is None:
        cells |= {"on": point.inputs, "model": CLASSIFIER_TITLES.get(point.classifier, "TAN")}
    else:
        cells["M"] = f"{point.measurements} × {point.bits} b" if point.bits else point.measurements
        if point.energy_nj is not None:
            cells["nJ"] = f"{point.energy_nj:.3g}"
        cells["weights"] = f"{point.coefficients} × {point.coefficient_bits}"
    cells |= {"bytes": point.data_bytes} | ({} if point.mode else {"ops": point.operations})
    cells["valid."] = percent(point.validation_accuracy)
    cells["test"] = percent(point.test_accuracy)
    cells["95 %"] = interval(point.test_interval)
    if point.events and point.events.false_alarms_per_hour is not None:
        cells["alarms/h"] = f"{point.events.false_alarms_per_hour:.3g}"
    for name in [name for name in BASELINE_TITLES if name in front.baselines and not point.mode][
        :2
    ]:
        rival = best_within(front.baselines[name], point.power)
        cells[BASELINE_TITLES[name]] = percent(rival.test_accuracy) if rival else "-"
    return cells
