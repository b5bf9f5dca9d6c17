"""The files of the sensor loop, and its examples."""

import math
from collections import Counter

from nearsense.codegen.facts import Facts
from nearsense.codegen.rendering import render
from nearsense.codegen.table import Context
from nearsense.hardware.driver import ChipDriver
from nearsense.hardware.loop import MAX_BURST_BYTES, LoopSetting, SensorLoop

# One piece of initialisation data fits the 32 bytes of Arduino's Wire.
UPLOAD_BYTES = 16
EXAMPLES = {
    "examples/Sense/Sense.ino": "library/Sense.ino",
    "extras/zephyr/main.c": "library/zephyr_main.c",
    "extras/zephyr/app.overlay": "library/zephyr_overlay",
    "extras/zephyr/dts/bindings/nearsense,sensor.yaml": "library/zephyr_binding",
    "extras/zephyr/CMakeLists.txt": "library/zephyr_app.cmake",
    "extras/zephyr/prj.conf": "library/zephyr_prj",
}


def loop_files(loop: SensorLoop, name: str, facts: Facts) -> dict[str, str]:
    """Return the content of each file by its path."""
    context = _context(loop, name, facts)
    templates = {f"src/{name}_device.h": "device.h", f"src/{name}_device.c": "device.c"} | EXAMPLES
    return {path: render(template, **context) for path, template in templates.items()}


def _context(loop: SensorLoop, name: str, facts: Facts) -> Context:
    sensors = loop.sensors
    drivers = [driver for setting in loop.settings for driver in setting.drivers]
    init_data = {each.sensor: each.tables.init_data for each in sensors if each.tables.init_data}
    addresses = _i2c_addresses(loop) if loop.board.bus.kind == "i2c" else []
    return {
        "name": name,
        "NAME": name.upper(),
        "facts": Facts(lines=[*facts.lines, *_wiring(loop, addresses)]),
        "loop_plan": loop,
        "bus": loop.board.bus,
        "sensors": sensors,
        "sensor_names": list(dict.fromkeys(each.chip.binding.part.name for each in sensors)),
        "spi_modes": [each.tables.spi.mode for each in sensors if each.tables.spi],
        "i2c_addresses": addresses,
        "init_data": init_data,
        "lacks_fifo": any(each.readout.level.counts == "flag" for each in drivers),
        "is_policy": len(loop.windows) > 1,
        "sample_width": max(len(window.framing.is_filtered) for window in loop.windows),
        "has_cross_axis": any(each.has_cross_axis for each in sensors),
        "has_corrections": any(v.z_offset is not None for each in drivers for v in each.values),
        "has_waits": any(step.wait_us or step.do == "upload" for d in drivers for step in d.steps),
        "max_read_bytes": 2 * MAX_BURST_BYTES,
        "max_write_bytes": max(len(each.write_prefix) for each in sensors)
        + (1 + UPLOAD_BYTES if init_data else 2),
        "upload_bytes": UPLOAD_BYTES,
        "read_command": _read_command,
        "period_terms": _period_terms,
    }


def _i2c_addresses(loop: SensorLoop) -> list[int]:
    """Give each chip its least used address. Chips that share one need a bus each."""
    used = Counter[int]()
    addresses = []
    for driver in loop.sensors:
        assert driver.tables.i2c is not None
        addresses.append(min(driver.tables.i2c.addresses, key=used.__getitem__))
        used[addresses[-1]] += 1
    return addresses


def _wiring(loop: SensorLoop, addresses: list[int]) -> list[tuple[str, str]]:
    lines = []
    for driver in loop.sensors:
        binding = driver.chip.binding
        axes = [
            f"{each.quantity} {each.letter.upper()} is {each.axis.name}"
            for each in driver.chip.axes()
        ]
        sentences = [f"{binding.part.name}, mounted as in the recordings: {', '.join(axes)}."]
        if addresses:
            address = addresses[driver.sensor]
            is_taken = address in addresses[: driver.sensor]
            bus = ", on a bus of its own" * is_taken
            pin = "high" if address % 2 else "low"
            sentences.append(f"Address 0x{address:02X}, with its SA0 or SDO pin {pin}{bus}.")
            sentences.append(binding.part.note)
        if not driver.sensor:
            sentences.append("Wire its INT1, which is active high, to a pin that can wake you.")
        if data := driver.tables.init_data:
            sentences.append(
                f"Set init_data[{driver.sensor}] to {data.symbol} ({data.size_bytes:,} bytes), "
                f"from {data.source}."
            )
        lines.append((f"Sensor {driver.sensor}", " ".join(filter(None, sentences))))
    return lines


def _read_command(driver: ChipDriver) -> list[str]:
    """Return the bytes that read a register, as C that takes its `address`."""
    pairs = zip(driver.read_command(0x00), driver.read_command(0xFF), strict=True)
    return [
        f"0x{low:02X}"
        if low == high
        else f"(uint8_t)(address | 0x{low:02X}u)"
        if low
        else "address"
        for low, high in pairs
    ]


def _period_terms(setting: LoopSetting) -> tuple[int, int]:
    """Return the multiplier and the shift that turn up to a watermark of frames into ms."""
    period_ms = 1000 / setting.rate_hz
    shift = min(max(31 - math.ceil(period_ms * setting.watermark).bit_length(), 0), 16)
    return math.ceil(period_ms * 2**shift), shift
