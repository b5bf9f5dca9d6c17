"""What a microcontroller draws to read a sensor and decide, and how long a battery lasts."""

import math
from dataclasses import dataclass
from typing import Literal

from nearsense.errors import InputError
from nearsense.hardware.sections import Amount, Positive, Section

HOURS_PER_YEAR = 8766


class McuSection(Section):
    """The last three are not datasheet figures: they describe your firmware."""

    name: str
    source: str
    core: Literal["cortex-m0plus", "cortex-m4", "rv32imc"]
    clock_mhz: Positive
    run_ua_per_mhz: Positive
    sleep_ua: Amount
    wake_us: Amount
    flash_kb: Positive
    ram_kb: Positive
    published: bool = True
    cycles_per_instruction: Positive = 1.4
    cycles_per_wake: Amount = 300
    cycles_per_byte: Amount = 32

    def current_ua(
        self, instructions_per_s: float, wakes_per_s: float, bytes_per_s: float
    ) -> float:
        """Infinite if it cannot keep up."""
        cycles_per_s = (
            instructions_per_s * self.cycles_per_instruction
            + wakes_per_s * (self.cycles_per_wake + self.wake_us * self.clock_mhz)
            + bytes_per_s * self.cycles_per_byte
        )
        needed_mhz = cycles_per_s / 1e6
        is_in_time = needed_mhz <= self.clock_mhz
        return self.sleep_ua + needed_mhz * self.run_ua_per_mhz if is_in_time else math.inf


@dataclass(frozen=True, kw_only=True)
class Battery:
    """`other_ua` is the rest of the device. `self_discharge` is the share lost in a year."""

    capacity_mah: float = 225.0  # a CR2032
    other_ua: float = 0.0
    self_discharge: float = 0.01

    def __post_init__(self) -> None:
        if not (0 < self.capacity_mah < 1e9 and 0 <= self.other_ua < 1e9):
            raise InputError("Give `battery_mah` above 0, and `other_ua` of 0 or more.")
        if not 0 <= self.self_discharge < 1:
            raise InputError("Give `self_discharge` as a share of 1. For 2 % a year, give 0.02.")

    def days(self, current_ua: float) -> float:
        capacity_uah = 1000 * self.capacity_mah
        leak_ua = capacity_uah * self.self_discharge / HOURS_PER_YEAR
        return capacity_uah / (current_ua + self.other_ua + leak_ua) / 24
