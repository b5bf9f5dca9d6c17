"""How long a battery lasts."""

from dataclasses import dataclass

from nearsense.errors import InputError

HOURS_PER_YEAR = 8766


@dataclass(frozen=True, kw_only=True)
class Battery:
    """`other_ua` is the rest of the device. `self_discharge` is the share lost in a year."""

    capacity_mah: float = 225.0  # a CR2032
    other_ua: float = 0.0
    self_discharge: float = 0.01
    shelf_life_years: float = 10.0

    def __post_init__(self) -> None:
        if not (0 < self.capacity_mah < 1e9 and 0 <= self.other_ua < 1e9):
            raise InputError("Give `battery_mah` above 0, and `other_ua` of 0 or more.")
        if not 0 <= self.self_discharge < 1:
            raise InputError("Give `self_discharge` as a share of 1. For 2 % a year, give 0.02.")
        if not 0 < self.shelf_life_years <= 1000:
            raise InputError("Give `shelf_life_years` above 0, such as 10 for a CR2032.")

    def days(self, current_ua: float) -> float:
        capacity_uah = 1000 * self.capacity_mah
        leak_ua = capacity_uah * self.self_discharge / HOURS_PER_YEAR
        hours = capacity_uah / (current_ua + self.other_ua + leak_ua)
        return min(hours, self.shelf_life_years * HOURS_PER_YEAR) / 24
