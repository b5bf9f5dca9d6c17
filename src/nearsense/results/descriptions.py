"""A point in words, for people: in the terminal, a C header or a report."""

import math
from pathlib import PurePath
from typing import TYPE_CHECKING

from nearsense.codegen.facts import Facts
from nearsense.errors import rounded_up
from nearsense.search.choice import recommend

if TYPE_CHECKING:
    from nearsense.results.front import Front
    from nearsense.results.points import Deciding, Point, Policy

BASELINE_TITLES = {
    "paper": "paper",
    "uniform": "one level",
    "on_off": "on/off",
    "full_rate": "full rate",
}
POWER_UNITS = {"uW": "µW", "uA": "µA"}


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{100 * share:.1f}"


def interval(ends: tuple[float, float]) -> str:
    return "-" if math.isnan(ends[0]) else f"{percent(ends[0])}–{percent(ends[1])}"


def accuracy_of(front: Front, point: Deciding) -> str:
    if math.isnan(point.test_accuracy):
        return "untested"
    how = "cross-validated" if front.split.method == "cross-validation" else "on test rows"
    kind = " balanced accuracy" * (front.metric == "balanced")
    return f"{percent(point.test_accuracy)} %{kind} {how} ({interval(point.test_interval)})"


def power_of(front: Front, point: Deciding) -> str:
    if front.power_unit != "relative":
        return f"{rounded_up(point.power)} {POWER_UNITS[front.power_unit]}"
    saving = f" ({1 / point.power:,.0f}× less)" if point.power <= 0.5 else ""
    return f"power {rounded_up(point.power)}{saving}"


def setting_of(front: Front, point: Point) -> str:
    if point.mode:
        return point.mode + " (estimated)" * bool(point.estimated)
    if point.measurements is None:
        return f"{point.inputs} of {len(front.channels)} channels on"
    bits = f" of {point.bits} bits" if point.bits else ""
    return f"{point.measurements} measurements{bits} from {len(front.channels)} channels"


def source_of(front: Front) -> str:
    """Without the user's folders, as headers and reports get passed on."""
    return PurePath(front.source).name


def saving_of(front: Front, point: Point) -> str:
    """Against the usual way to run a part, or else the dearest point. Relative power says it."""
    if front.power_unit == "relative":
        return ""
    usual = front.baselines.get("full_rate")
    rival = recommend(usual) if usual else front.points[-1]
    who = f"At the full rate, {rival.mode}" if usual else "The dearest point"
    times = rival.power / point.power
    saving = f" {who} takes {times:,.{int(times < 10)}f} times the power, for "
    saving += f"{percent(rival.test_accuracy)} %."
    return (battery_of(front, point) + saving * (times >= 1.1)).strip()


def duration(days: float) -> str:
    return f"{days / 365.25:.1f} years" if days >= 700 else f"{days:.3g} days"


def battery_of(front: Front, point: Point) -> str:
    """Empty, unless the point is of a real part."""
    if point.battery_days is None:
        return ""
    return (
        f"{point.sensor_ua:.3g} µA for sensing and {point.mcu_ua:.3g} µA for the "
        f"{front.options['mcu']}: {duration(point.battery_days)} on "
        f"{front.options['battery']['capacity_mah']:g} mAh."
    )


def events_of(point: Deciding) -> str:
    """Empty, unless the run has windows."""
    events, parts = point.events, []
    if events and events.false_alarms_per_hour is not None:
        parts.append(f"{events.false_alarms_per_hour:.3g} false alarms an hour")
    if events and events.delay_s is not None:
        parts.append(f"{events.delay_s:.2g} s to a right decision")
    if events and events.missed_share:
        parts.append(f"{percent(events.missed_share)} % of events missed")
    return ", ".join(parts) + "." * bool(parts)


def policy_facts(front: Front, policy: Policy) -> Facts:
    low, high = (facts_of(front, front.point(end)) for end in (policy.low, policy.high))
    return Facts(lines=[("Policy", summary(front, policy))], parts=(low, high))


def summary(front: Front, point: Point | Policy) -> str:
    accuracy, power = accuracy_of(front, point), power_of(front, point)
    return f"{point.id}, {accuracy} at {power}, with {point.setting}."


def facts_of(front: Front, point: Point) -> Facts:
    hardware = front.options.get("hardware")
    relative = ", where 1 is full sensing" * (front.power_unit == "relative")
    lines = [
        ("Point", f"{point.id} of a run on {source_of(front)}: {point.classifier}"),
        ("Accuracy", f"{accuracy_of(front, point)}; split by {front.split.by}"),
        ("Power", power_of(front, point).removeprefix("power ") + relative),
        ("Battery", battery_of(front, point)),
        ("Events", events_of(point)),
        (
            "Sensing",
            setting_of(front, point)
            + (f"; hardware {PurePath(hardware).name}" if hardware else ""),
        ),
        (
            "Cost",
            f"about {point.flash_bytes:,} bytes of flash, and {point.instructions:,} instructions "
            "a decision on a Cortex-M0+",
        ),
    ]
    return Facts(
        lines=[line for line in lines if line[1]],
        sensors=[sensor.model_dump() for sensor in point.sensors or ()],
        units=dict(zip(front.channels, front.units, strict=True)),
        levels=dict(zip(front.channels, point.levels or (), strict=False)),
    )
