"""A front as a short table, a recommendation and the next command."""

from pathlib import Path

import numpy as np

from nearsense.api.front import Front
from nearsense.api.points import Point
from nearsense.cli.views import say, show_caveats, show_next, show_table
from nearsense.errors import rounded_up
from nearsense.evaluation.choice import best_within
from nearsense.results.descriptions import (
    BASELINE_TITLES,
    current_facts,
    events_of,
    false_alarm_rate,
    interval,
    percent,
    saving_of,
    sound_level_of,
    summary,
    three_digits,
)
from nearsense.results.run_folder import REPORT

MAX_POINTS_SHOWN = 12
MAX_BASELINES_SHOWN = 2
SHORT_TITLES = {
    "naive Bayes": "Bayes",
    "trained tables": "tables",
    "hidden layers": "MLP",
    "boosted trees": "trees",
}


def show_front(front: Front, folder: Path, data: str) -> None:
    best = front.recommended
    shown = _shown_points(front)
    rows = [_cells(front, point) for point in shown]
    titles = list(dict.fromkeys(title for row in rows for title in row))
    show_table(titles, [[row.get(title, "-") for title in titles] for row in rows])
    say(_legend(front, shown))
    say(front.split.description)
    say()
    say(f"Recommended: {summary(front, best)}")
    by_cause = dict(current_facts(front, best))["Current"]
    lines = (saving_of(front, best), by_cause, sound_level_of(best), events_of(best.events))
    for line in filter(None, lines):
        say(line)
    if front.options.get("background") and best.recall:
        recalls = [f"{name} {percent(share)} %" for name, share in best.recall.items()]
        say(f"Recall: {', '.join(recalls)}")
    show_caveats(best.caveats)
    if best is not front.recommended_point:
        say(f"Without switching: {summary(front, front.recommended_point)}")
    for policy in front.policies:
        if policy is not best:
            say(f"Switching: {summary(front, policy)}")
    say(f"Saved in {folder}; open {folder / REPORT}. Next:")
    show_next("predict", folder, data, "--point", best.id)
    show_next("export", folder, "--point", best.id, "-o", "firmware")


def _shown_points(front: Front) -> list[Point]:
    """Return evenly spaced points, and those that are named below. `compress` shows them all."""
    if front.points[0].measurements is not None:
        return front.points
    places = np.linspace(0, len(front.points) - 1, MAX_POINTS_SHOWN).round()
    named = {front.recommended_point.id}
    named |= {end for policy in front.policies for end in (policy.low, policy.high)}
    return [
        point for place, point in enumerate(front.points) if place in places or point.id in named
    ]


def _legend(front: Front, shown: list[Point]) -> str:
    best = front.recommended_point
    sentences = ["Accuracy in %." if front.metric == "accuracy" else "Balanced accuracy in %."]
    if best.measurements is not None:
        sentences.append("Power is M / N." if front.power_unit == "relative" else "Power is in µW.")
        sentences.append("Weights are count × bits; ops follow the measuring.")
    elif best.mode:
        sentences.append(
            "Currents are in µA; ~ rests on a figure that the datasheet does not print."
        )
    else:
        sentences.append("Power 1 is every channel at its quietest.")
        if front.baselines:
            sentences.append("The last columns test baselines within the same power.")
    if any(_has_own_caveat(front, point) for point in shown):
        sentences.append("! has a caveat of its own, which the report gives.")
    if len(shown) < len(front.points):
        sentences.append(f"{len(shown)} of {len(front.points)} points shown.")
    return " ".join(sentences)


def _has_own_caveat(front: Front, point: Point) -> bool:
    """Whether it has more to be said than the recommended point, whose caveats are printed."""
    return len(point.caveats) > len(front.recommended.caveats)


def _cells(front: Front, point: Point) -> dict[str, object]:
    mark = (
        " *" if point is front.recommended_point else " !" if _has_own_caveat(front, point) else ""
    )
    cells: dict[str, object] = {"point": point.id + mark}
    cells |= _setting_cells(point)
    cells["valid."] = percent(point.validation_accuracy)
    cells["same rec." if front.split.same_recording else "test"] = percent(point.test_accuracy)
    cells["95 %"] = interval(point.test_interval)
    if point.events and point.events.false_alarms_per_hour is not None:
        cells["alarms/h"] = false_alarm_rate(point.events)
    baselines = [] if point.mode else [name for name in BASELINE_TITLES if name in front.baselines]
    for name in baselines[:MAX_BASELINES_SHOWN]:
        baseline = best_within(front.baselines[name], point.power)
        cells[BASELINE_TITLES[name]] = percent(baseline.test_accuracy) if baseline else "-"
    return cells


def _setting_cells(point: Point) -> dict[str, object]:
    power = rounded_up(point.power)
    if point.mode:
        return {
            "power": f"~{power}" if point.estimated else power,
            "sensor": three_digits(point.sensor_ua or 0),
            "MCU": three_digits(point.mcu_ua or 0),
            "mode": point.mode,
            "bytes": point.data_bytes,
        }
    cells: dict[str, object] = {"power": power}
    if point.measurements is None:
        cells["on"] = point.inputs
        cells["model"] = SHORT_TITLES.get(point.classifier, point.classifier)
    else:
        cells["M"] = f"{point.measurements} × {point.bits} b" if point.bits else point.measurements
        if point.energy_nj is not None:
            cells["nJ"] = f"{point.energy_nj:.3g}"
        cells["weights"] = f"{point.coefficients} × {point.coefficient_bits}"
    return cells | {"bytes": point.data_bytes, "ops": point.operations}
