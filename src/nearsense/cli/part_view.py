"""Hardware files as tables."""

from nearsense.cli.views import say, show_table
from nearsense.hardware.files import HardwareFile, missing_section, parts, read_hardware
from nearsense.hardware.sensor_part import QUANTITIES, RANGE_UNITS, Mode, SensorSection


def show_parts() -> None:
    rows = sorted((*_kind_and_summary(file), name) for name, file in parts().items())
    show_table(["name", "kind", ""], [(name, kind, summary) for kind, summary, name in rows])
    say("`nearsense parts NAME` shows one, with its sources.")


def show_part(name: str) -> None:
    file = read_hardware(name)
    if not (file.sensor or file.mcu or file.ladder or file.compressive):
        raise missing_section(name, "sensor", "a part")
    if part := file.sensor:
        say(f"{part.name}. {part.source}.")
        if part.supply_v:
            say(f"Currents are at {part.supply_v:g} V.")
        say(f"Asleep {part.sleep_ua:g} µA. FIFO {part.fifo_bytes} bytes. {part.note}")
        for quantity in QUANTITIES:
            if axes := getattr(part, quantity):
                say(f"Ranges: ±{', '.join(axes.ranges)} {RANGE_UNITS[quantity]}.")
        rows = [(mode.name, _currents(mode), mode.source) for mode in part.modes]
        show_table(["mode", "µA at Hz (≤: an upper bound)", "source"], rows)
    for section in filter(None, (file.mcu, file.ladder, file.compressive)):
        show_table(["key", "value"], [pair for pair in section if pair[1] is not None])


def _kind_and_summary(file: HardwareFile) -> tuple[str, str]:
    if file.sensor:
        return "sensor", _summary(file.sensor)
    if file.mcu:
        mcu = file.mcu
        core = f"{mcu.actual_core} (emulated as {mcu.core})" if mcu.actual_core else mcu.core
        return "microcontroller", f"{core}, {mcu.run_ua_per_mhz:g} µA/MHz at {mcu.supply_v:g} V"
    return "noise ladder", f"{len(file.ladder.levels) if file.ladder else 0} levels"


def _summary(part: SensorSection) -> str:
    currents = [mode.at(mode.current_ua, rate) for mode in part.modes for rate in mode.rates_hz]
    quantities = " and ".join(quantity for quantity in QUANTITIES if getattr(part, quantity))
    return f"{quantities}, {min(currents):g} to {max(currents):g} µA"


def _currents(mode: Mode) -> str:
    entries = []
    for rate in mode.rates_hz:
        prefix = "≤" if rate in mode.bounded_hz else ""
        entries.append(f"{prefix}{mode.at(mode.current_ua, rate):g} at {rate:g}")
    return ", ".join(entries)
