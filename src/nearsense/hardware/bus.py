"""The bus between the sensors and the microcontroller."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from nearsense.errors import InputError
from nearsense.hardware.driver_section import BusKind
from nearsense.hardware.sections import Positive
from nearsense.hardware.sensor_part import SensorSection

DEFAULT_CLOCKS_MHZ = {"spi": 8.0, "i2c": 0.4}
DEFAULT_PULL_UP_OHMS = 4700.0
PULL_UP_LIMITS_OHMS = (500, 100_000)
MIN_CLOCK_MHZ = 0.001
MHZ_PER_UNIT = {"": 1e-6, "k": 1e-3, "m": 1.0}
CLOCKS_PER_BYTE = {"spi": 8, "i2c": 9}
# An SPI byte has eight rising edges of the clock, and on average two of data.
SPI_EDGES_PER_BYTE = 10
SPI_LOAD_PF = 12


@dataclass(frozen=True, kw_only=True)
class Bus:
    """Only I2C has pull-ups."""

    kind: BusKind = "spi"
    clock_mhz: Positive = DEFAULT_CLOCKS_MHZ["spi"]
    pull_up_ohms: Positive = DEFAULT_PULL_UP_OHMS

    @classmethod
    def of(cls, text: str, pull_up_ohms: float | None, parts: Iterable[SensorSection]) -> Self:
        """Parse such as "spi" or "i2c:100k". With no clock, take the usual one if all parts can."""
        pattern = r"(spi|i2c)(?::(\d+(?:\.\d+)?)([km]?)(?:hz)?)?"
        match = re.fullmatch(pattern, str(text).lower().replace(" ", "").replace("²", "2"))
        if not match:
            raise InputError(
                f"There is no bus {text!r}. Give `bus` spi or i2c, or with a clock, such as "
                "spi:1M or i2c:100k."
            )
        kind: BusKind = "spi" if match[1] == "spi" else "i2c"
        ports = {part.name: getattr(part.driver_or_typical, kind) for part in parts}
        for name, port in ports.items():
            if port is None:
                raise InputError(f"The {name} has no {kind.upper()}. Give another `bus`.")
        clock_mhz = min([DEFAULT_CLOCKS_MHZ[kind], *(port.max_mhz for port in ports.values())])
        if match[2]:
            clock_mhz = round(float(match[2]) * MHZ_PER_UNIT[match[3]], 9)
        for name, port in ports.items():
            min_mhz = max(port.min_mhz, MIN_CLOCK_MHZ)
            if not min_mhz <= clock_mhz <= port.max_mhz:
                raise InputError(
                    f"The {name} takes {kind.upper()} at {_frequency(min_mhz)} to "
                    f"{_frequency(port.max_mhz)}, not {_frequency(clock_mhz)}. Change the clock "
                    "in `bus`."
                )
        return cls(kind=kind, clock_mhz=clock_mhz, pull_up_ohms=_pull_up(kind, pull_up_ohms))

    def __str__(self) -> str:
        text = f"{self.kind.upper()} at {_frequency(self.clock_mhz)}"
        if self.kind == "spi":
            return text
        return f"{text} with {self.pull_up_ohms / 1000:g} kΩ pull-ups"

    @property
    def byte_us(self) -> float:
        return CLOCKS_PER_BYTE[self.kind] / self.clock_mhz

    def line_charge_uc(self, supply_v: float) -> float:
        """Return what the wires take for a byte. Each I2C line is low for half of it."""
        if self.kind == "i2c":
            return supply_v / self.pull_up_ohms * self.byte_us
        return SPI_EDGES_PER_BYTE * SPI_LOAD_PF * 1e-6 * supply_v

    def address_bytes(self, is_read: bool) -> int:
        """Return how often a transfer names the chip. An I2C read first writes the register."""
        return (2 if is_read else 1) if self.kind == "i2c" else 0


def _pull_up(kind: BusKind, ohms: float | None) -> float:
    if ohms is None:
        return DEFAULT_PULL_UP_OHMS
    if kind == "spi":
        raise InputError("SPI has no pull-ups. Give `bus='i2c'`, or leave out `pull_up_ohms`.")
    low, high = PULL_UP_LIMITS_OHMS
    if not low <= ohms <= high:
        raise InputError(f"`pull_up_ohms` is {ohms:g}. Give {low} to {high:,} ohms, such as 4700.")
    return float(ohms)


def _frequency(mhz: float) -> str:
    if mhz < MHZ_PER_UNIT["k"]:
        return f"{mhz * 1e6:g} Hz"
    return f"{mhz:g} MHz" if mhz >= 1 else f"{1000 * mhz:g} kHz"
