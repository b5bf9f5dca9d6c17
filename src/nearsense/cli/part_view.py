"""Hardware files as tables."""

from nearsense.cli.views import say, show_table
from nearsense.hardware.files import HardwareFile, missing_section, parts, read_hardware
from nearsense.hardware.mcu import INTERFACE_TITLES, AudioSection
from nearsense.hardware.microphone_part import MicrophoneSection
from nearsense.hardware.sensor_part import QUANTITIES, RANGE_UNITS, Mode, SensorSection


def show_parts() -> None:
    rows = sorted((*_kind_and_summary(file), name) for name, file in parts().items())
    show_table(["name", "kind", ""], [(name, kind, summary) for kind, summary, name in rows])
    say("`nearsense parts NAME` shows one, with its sources.")


def show_part(name: str) -> None:
    file = read_hardware(name)
    if not (file.sensor or file.microphone or file.mcu or file.ladder or file.compressive):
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
    if file.microphone:
        _show_microphone(file.microphone)
    for section in filter(None, (file.mcu, file.ladder, file.compressive)):
        show_table(["key", "value"], list(section.model_dump(exclude_none=True).items()))
    if file.mcu and file.mcu.audio:
        _show_audio(file.mcu.audio)


def _show_microphone(part: MicrophoneSection) -> None:
    say(f"{part.name}, with {INTERFACE_TITLES[part.interface]} output. {part.source}.")
    if part.supply_v:
        say(f"Currents are at {part.supply_v:g} V.")
    if part.sleep_ua is not None:
        say(f"Asleep {part.sleep_ua:g} µA.")
    if part.amplifier_ua:
        say(f"Its amplifier is taken to draw {part.amplifier_ua:g} µA more.")
    if part.note:
        say(part.note)
    is_analog = part.interface == "analog"
    rows = [
        (
            mode.name,
            f"{mode.current_ua:g}",
            f"{mode.min_clock_khz:g} to {mode.max_clock_khz:g}",
            f"{mode.snr_dba:g}",
            f"{mode.sensitivity_db:g} {'dBV' if is_analog else 'dBFS'}",
            mode.source,
        )
        for mode in part.modes
    ]
    clock = "ADC, kHz" if is_analog else "clock, kHz"
    show_table(["mode", "µA", clock, "SNR, dBA", "sensitivity", "source"], rows)


def _show_audio(audio: AudioSection) -> None:
    ports = (
        f"{INTERFACE_TITLES[interface]} {port.current_ua:g} µA"
        for interface, port in audio.ports.items()
    )
    say(f"For microphones: {audio.idle_ua:g} µA while it waits, and {', '.join(ports)}.")
    say(f"Source: {audio.source}.")


def _kind_and_summary(file: HardwareFile) -> tuple[str, str]:
    if file.sensor:
        return "sensor", _summary(file.sensor)
    if part := file.microphone:
        currents = _span([mode.current_ua for mode in part.modes])
        return "microphone", f"{INTERFACE_TITLES[part.interface]}, {currents}"
    if file.mcu:
        mcu = file.mcu
        core = f"{mcu.actual_core} (emulated as {mcu.core})" if mcu.actual_core else mcu.core
        return "microcontroller", f"{core}, {mcu.run_ua_per_mhz:g} µA/MHz at {mcu.supply_v:g} V"
    return "noise ladder", f"{len(file.ladder.levels) if file.ladder else 0} levels"


def _summary(part: SensorSection) -> str:
    currents = [mode.at(mode.current_ua, rate) for mode in part.modes for rate in mode.rates_hz]
    quantities = " and ".join(quantity for quantity in QUANTITIES if getattr(part, quantity))
    return f"{quantities}, {_span(currents)}"


def _span(currents_ua: list[float]) -> str:
    ends = dict.fromkeys(f"{end:g}" for end in (min(currents_ua), max(currents_ua)))
    return f"{' to '.join(ends)} µA"


def _currents(mode: Mode) -> str:
    entries = []
    for rate in mode.rates_hz:
        prefix = "≤" if rate in mode.bounded_hz else ""
        entries.append(f"{prefix}{mode.at(mode.current_ua, rate):g} at {rate:g}")
    return ", ".join(entries)
