"""What surrounds the sensors, and the current that its work draws."""

from dataclasses import astuple, dataclass, field
from typing import Self

from nearsense.errors import InputError
from nearsense.hardware.battery import Battery
from nearsense.hardware.bus import Bus
from nearsense.hardware.mcu import McuSection
from nearsense.hardware.spread import DEFAULT_TILT_DEG

MAX_TILT_DEG = 180


@dataclass(frozen=True, kw_only=True)
class Activity:
    """What a microcontroller does in some time. `cycles` are those of the exported code."""

    cycles: float = 0
    wake_ups: float = 0
    transfers: float = 0
    bus_bytes: float = 0
    wait_us: float = 0

    def __add__(self, other: Self) -> Self:
        return type(self)(**{key: value + vars(other)[key] for key, value in vars(self).items()})

    def __mul__(self, times: float) -> Self:
        return type(self)(**{key: value * times for key, value in vars(self).items()})


@dataclass(frozen=True, kw_only=True)
class Currents:
    """Mean currents in µA, by cause. `bus` is its lines, and the microcontroller driving them."""

    sensor: float
    bus: float
    computing: float
    wake_ups: float
    sleep: float

    @property
    def mcu_ua(self) -> float:
        return self.bus + self.computing + self.wake_ups + self.sleep

    @property
    def total_ua(self) -> float:
        return self.sensor + self.mcu_ua

    def mixed(self, other: Self, share: float) -> Self:
        """Return the mean if the `other` currents flow for a share of the time."""
        pairs = zip(vars(self), astuple(self), astuple(other), strict=True)
        return type(self)(**{key: own + share * (theirs - own) for key, own, theirs in pairs})


@dataclass(frozen=True, kw_only=True)
class Board:
    """`tilt_deg` is the standard deviation of the sensors' mounting."""

    mcu: McuSection
    bus: Bus = field(default_factory=Bus)
    battery: Battery = field(default_factory=Battery)
    tilt_deg: float = DEFAULT_TILT_DEG

    def __post_init__(self) -> None:
        if not 0 <= self.tilt_deg <= MAX_TILT_DEG:
            raise InputError(f"`tilt_deg` is {self.tilt_deg:g}. Give 0 to {MAX_TILT_DEG} degrees.")

    def busy_s(self, activity: Activity) -> float:
        """Return how long the microcontroller runs for this."""
        cycles = activity.cycles + self._wake_cycles(activity) + self._bus_cycles(activity)
        return cycles / self.mcu.clock_mhz / 1e6

    def currents(self, activity: Activity, sensor_uc: float, duration_s: float) -> Currents:
        """Return the means over a time in which the sensors take this charge."""
        mcu = self.mcu
        # One µA/MHz is a picocoulomb a cycle.
        run_uc = mcu.run_ua_per_mhz / 1e6
        port_uc = (mcu.spi_ua_per_mhz if self.bus.kind == "spi" else mcu.i2c_ua_per_mhz) / 1e6
        lines_uc = activity.bus_bytes * self.bus.line_charge_uc(mcu.supply_v)
        return Currents(
            sensor=sensor_uc / duration_s,
            bus=(self._bus_cycles(activity) * (run_uc + port_uc) + lines_uc) / duration_s,
            computing=activity.cycles * run_uc / duration_s,
            wake_ups=self._wake_cycles(activity) * run_uc / duration_s,
            sleep=mcu.sleep_ua,
        )

    def _wake_cycles(self, activity: Activity) -> float:
        mcu = self.mcu
        return activity.wake_ups * (mcu.cycles_per_wake + mcu.wake_us * mcu.clock_mhz)

    def _bus_cycles(self, activity: Activity) -> float:
        """The microcontroller runs while a byte moves, and through the waits that chips demand."""
        mcu = self.mcu
        byte_cycles = max(self.bus.byte_us * mcu.clock_mhz, mcu.cycles_per_byte)
        return (
            activity.bus_bytes * byte_cycles
            + activity.transfers * mcu.cycles_per_transfer
            + activity.wait_us * mcu.clock_mhz
        )
