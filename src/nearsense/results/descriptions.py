"""A point in words, for people: in the terminal, a C header or a report."""

import math
from pathlib import PurePath

from nearsense.codegen.facts import Facts
from nearsense.errors import rounded_up
from nearsense.evaluation.choice import recommend
from nearsense.evaluation.events import Events
from nearsense.hardware.battery import HOURS_PER_YEAR
from nearsense.hardware.board import Currents
from nearsense.hardware.mcu import INTERFACE_TITLES
from nearsense.results.front import AnyFront
from nearsense.results.points import PointRecord, PolicyRecord, TestedRecord

BASELINE_TITLES = {
    "paper": "paper",
    "uniform": "one level",
    "on_off": "on/off",
    "full_rate": "full rate",
}
CORE_TITLES = {"cortex-m0plus": "a Cortex-M0+", "cortex-m4": "a Cortex-M4", "rv32imc": "RV32IMC"}
POWER_UNITS = {"uW": "µW", "uA": "µA"}
# Each unit of time, with its seconds and the least number of it that is shown.
TIME_UNITS = (("years", 31_557_600, 2), ("days", 86_400, 2), ("h", 3600, 2), ("min", 60, 2))
SECONDS_PER_DAY = 86_400
# A smaller ratio of powers is not worth a sentence.
MIN_NAMED_SAVING = 1.1


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{100 * share:.1f}"


def interval(ends: tuple[float, float]) -> str:
    return "-" if math.isnan(ends[0]) else f"{percent(ends[0])}–{percent(ends[1])}"


def duration(seconds: float) -> str:
    for unit, unit_s, min_count in TIME_UNITS:
        if seconds >= min_count * unit_s:
            return f"{seconds / unit_s:.3g} {unit}"
    return f"{seconds:.3g} s"


def accuracy_title(front: AnyFront) -> str:
    """Return what the test figures are, as the title of a column or an axis."""
    if front.split.same_recording:
        metric = "Balanced accuracy" if front.metric == "balanced" else "Accuracy"
        return f"{metric} on the same recordings"
    return "Balanced test accuracy" if front.metric == "balanced" else "Test accuracy"


def accuracy_of(front: AnyFront, point: TestedRecord) -> str:
    if math.isnan(point.test_accuracy):
        return "untested"
    how = "cross-validated" if front.split.method == "cross-validation" else "on test data"
    if front.split.same_recording:
        how = "on the same recordings"
    unit = "% balanced accuracy" if front.metric == "balanced" else "%"
    return f"{percent(point.test_accuracy)} {unit} {how} ({interval(point.test_interval)})"


def power_of(front: AnyFront, point: TestedRecord) -> str:
    if front.power_unit != "relative":
        return f"{rounded_up(point.power)} {POWER_UNITS[front.power_unit]}"
    saving = f" ({1 / point.power:,.0f}× less)" if point.power <= 0.5 else ""
    return f"power {rounded_up(point.power)}{saving}"


def setting_of(front: AnyFront, point: PointRecord | PolicyRecord) -> str:
    estimated = " (estimated)" if point.estimated else ""
    if isinstance(point, PolicyRecord):
        share = f"{point.high_share:.0%} of decisions"
        if point.stops_early:
            return f"{point.low} going on as {point.high} for {share}{estimated}"
        return f"{point.low} stepping up to {point.high} for {share}{estimated}"
    if point.mode:
        return point.mode + estimated
    if point.measurements is None:
        return f"{point.inputs} of {len(front.channels)} channels on"
    bits = f" of {point.bits} bits" if point.bits else ""
    return f"{point.measurements} measurements{bits} from {len(front.channels)} channels"


def source_of(front: AnyFront) -> str:
    """Return the data's name without the user's folders, as headers and reports get passed on."""
    return PurePath(front.source).name


def saving_of(front: AnyFront, point: TestedRecord) -> str:
    """Compare with the usual way to run a part, or else with the point of highest power."""
    if front.power_unit == "relative":  # the figure itself is the comparison
        return ""
    full_rate = front.baselines.get("full_rate")
    reference = recommend(full_rate) if full_rate else front.points[-1]
    ratio = reference.power / point.power
    if ratio < MIN_NAMED_SAVING:
        return battery_of(front, point)
    name = f"At the full rate, {reference.mode}" if full_rate else "The last point"
    times = f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"
    saving = f"{name} takes {times} times the power, for {percent(reference.test_accuracy)} %."
    return f"{battery_of(front, point)} {saving}".strip()


def battery_life_of(point: TestedRecord) -> str:
    return duration(point.battery_days * SECONDS_PER_DAY) if point.battery_days else ""


def battery_of(front: AnyFront, point: TestedRecord) -> str:
    """Return the currents and the battery life of a real part, and otherwise nothing."""
    if point.battery_days is None:
        return ""
    battery = front.options["battery"]
    life = f"{battery_life_of(point)} on {battery['capacity_mah']:g} mAh"
    shelf_life_days = battery.get("shelf_life_years", math.inf) * HOURS_PER_YEAR / 24
    if point.battery_days >= shelf_life_days:
        life += ", which is the cell's shelf life"
    if point.sensor_ua is None:  # a policy of format 1
        return f"{life}."
    return (
        f"{three_digits(point.sensor_ua)} µA for sensing and "
        f"{three_digits(point.mcu_ua or 0)} µA for the {front.options['mcu']}: {life}."
    )


def causes_of(currents: Currents | None) -> str:
    if currents is None:
        return ""
    causes = (
        f"{cause.replace('_', '-')} {three_digits(ua)}" for cause, ua in vars(currents).items()
    )
    return f"In µA: {', '.join(causes)}."


def conditions_of(front: AnyFront, point: TestedRecord) -> str:
    """Return the supply voltages and the bus at which the currents hold."""
    options = front.options
    bus = options.get("bus")
    if point.microphone:
        interface = point.microphone.interface
        bus = "the ADC" if interface == "analog" else INTERFACE_TITLES[interface]
    if not (options.get("supply_v") and bus):
        return ""
    supplies = {each.part: each.supply_v for each in point.sensors or () if each.supply_v}
    supplies[options["mcu"]] = options["supply_v"]
    parts = " and ".join(f"the {name} at {volts:g} V" for name, volts in supplies.items())
    return f"For {parts}, on {bus}."


def sound_level_of(point: TestedRecord) -> str:
    """Return how loud the recordings were taken to be, which no sound file states."""
    microphone = point.microphone
    if microphone is None:
        return ""
    return (
        f"The recordings' full scale is taken to be {microphone.full_scale_db_spl:g} dB SPL. "
        f"The microphone adds {microphone.noise_db_spl:.0f} dB SPL of noise."
    )


def capture_of(point: TestedRecord) -> str:
    """Return how a microphone must be read for the point's figures to hold."""
    microphone = point.microphone
    if microphone is None:
        return ""
    rate = f"{microphone.port_rate_hz / 1000:g} kHz"
    if microphone.interface == "analog":
        text = (
            f"Amplify it {microphone.amplifier_gain} times through a low-pass filter, and sample "
            f"it at {rate} with an ADC whose range is the supply."
        )
    else:
        text = (
            f"Run its {INTERFACE_TITLES[microphone.interface]} clock at "
            f"{microphone.clock_hz / 1000:g} kHz, for PCM at {rate}."
        )
    if microphone.decimation > 1:
        nyquist_khz = microphone.port_rate_hz / microphone.decimation / 2000
        text += (
            f" Filter out what is above {nyquist_khz:g} kHz, and keep one sample in "
            f"{microphone.decimation}."
        )
    return f"{text} The input is 24-bit PCM * {microphone.multiplier} >> {microphone.shift}."


def core_of(front: AnyFront, point: PointRecord | PolicyRecord) -> str:
    core = CORE_TITLES.get(str(point.cpu), str(point.cpu))
    actual_core = front.options.get("stand_in_for")
    return f"{core}, which stands in for the {actual_core}" if actual_core else core


def false_alarm_rate(events: Events) -> str:
    """Return false alarms an hour. Where there was none, that is only known to be under a bound."""
    if events.false_alarms_interval and not events.false_alarms_per_hour:
        return f"<{three_digits(events.false_alarms_interval[1])}"
    return three_digits(events.false_alarms_per_hour or 0)


def events_of(events: Events | None) -> str:
    """Return the figures over time, which only runs with windows have."""
    if events is None:
        return ""
    parts = []
    if events.false_alarms_per_hour is not None:
        parts.append(_false_alarms(events))
    if events.false_alarm_share:
        parts.append(f"on for {percent(events.false_alarm_share)} % of the background")
    if events.delay_s is not None:
        parts.append(f"{events.delay_s:.2g} s to a right decision")
    if events.missed_share:
        parts.append(f"{percent(events.missed_share)} % of events missed")
    return f"{', '.join(parts)}." if parts else ""


def summary(front: AnyFront, point: PointRecord | PolicyRecord) -> str:
    accuracy = accuracy_of(front, point)
    return f"{point.id}, {accuracy} at {power_of(front, point)}, with {setting_of(front, point)}."


def policy_facts(front: AnyFront, policy: PolicyRecord) -> Facts:
    """Return what the headers of an exported policy say."""
    lines = [
        ("Policy", summary(front, policy)),
        *current_facts(front, policy),
        ("Events", events_of(policy.events)),
        ("Cost", _cost(front, policy)),
    ]
    ends = [point_facts(front, front.point(end)) for end in (policy.low, policy.high)]
    return Facts(lines=_with_caveats(lines, policy), parts=ends)


def point_facts(front: AnyFront, point: PointRecord) -> Facts:
    """Return what the header of an exported point says."""
    power = power_of(front, point).removeprefix("power ")
    if front.power_unit == "relative":
        power += ", where 1 is full sensing"
    sensing = setting_of(front, point)
    if hardware := front.options.get("hardware"):
        sensing += f"; hardware {PurePath(hardware).name}"
    lines = [
        ("Point", f"{point.id} of a run on {source_of(front)}: {point.classifier}"),
        ("Accuracy", f"{accuracy_of(front, point)}; split by {front.split.by}"),
        ("Power", power),
        *current_facts(front, point),
        ("Events", events_of(point.events)),
        ("Sensing", sensing),
        ("Sound", sound_level_of(point)),
        ("Cost", _cost(front, point)),
    ]
    return Facts(
        lines=_with_caveats(lines, point),
        sensors=[sensor.model_dump() for sensor in point.sensors or ()],
        capture=capture_of(point),
        cpu=point.cpu if point.microphone else None,
        units=dict(zip(front.channels, front.units, strict=True)),
        levels=dict(zip(front.channels, point.levels or (), strict=False)),
    )


def current_facts(front: AnyFront, point: TestedRecord) -> list[tuple[str, str]]:
    by_cause = f"{causes_of(point.currents_ua)} {conditions_of(front, point)}"
    return [("Battery", battery_of(front, point)), ("Current", by_cause.strip())]


def _cost(front: AnyFront, point: PointRecord | PolicyRecord) -> str:
    if point.flash_bytes is None:
        return ""
    return (
        f"about {point.flash_bytes:,} bytes of flash, and {point.instructions:,} instructions a "
        f"decision on {core_of(front, point)}"
    )


def _with_caveats(lines: list[tuple[str, str]], point: TestedRecord) -> list[tuple[str, str]]:
    caveats = [("Caveat", caveat) for caveat in point.caveats]
    return [(title, text) for title, text in (*lines, *caveats) if text]


def _false_alarms(events: Events) -> str:
    if events.false_alarms_interval is None or events.background_s is None:
        if not events.false_alarms_per_hour:
            return "No false alarm in a test of unknown length"
        return f"{false_alarm_rate(events)} false alarms an hour"
    low, high = map(three_digits, events.false_alarms_interval)
    background = duration(events.background_s)
    if not events.false_alarms_per_hour:
        return f"Up to {high} false alarms an hour (none in {background})"
    return f"{false_alarm_rate(events)} false alarms an hour ({low}–{high}, in {background})"


def three_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
