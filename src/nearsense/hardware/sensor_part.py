"""A real motion sensor, as its hardware file describes it."""

from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, model_validator

from nearsense.data.units import Quantity
from nearsense.hardware.driver_section import Driver, typical_driver
from nearsense.hardware.sections import Amount, BitIndex, Bits, Byte, Fields, Positive, Section

ByRate = Positive | list[Positive]
SampleCount = Annotated[float, Field(ge=0, le=10_000)]
QUANTITIES: tuple[Quantity, ...] = ("accelerometer", "gyroscope")
RANGE_UNITS = {"accelerometer": "g", "gyroscope": "dps"}
# In mg and mdps, for a part whose file gives none.
DEFAULT_OFFSETS = {"accelerometer": 20.0, "gyroscope": 500.0}
ErrorShare = Annotated[float, Field(ge=0, le=0.2)]
BitSpan = Annotated[list[BitIndex], Field(min_length=2, max_length=2)]
RangeKey = Annotated[str, Field(pattern=r"^[1-9]\d*(\.\d+)?$")]
RateKey = Annotated[str, Field(pattern=r"^\d+(\.\d+)?$")]


class Register(Section):
    """A control register. `fields` gives each field's highest and lowest bit."""

    address: Byte
    reset: Byte = 0
    fields: dict[str, BitSpan]


class Range(Section):
    """`counts_per_unit` is per g or dps at the axes' `bits`; by default, as the range implies."""

    counts_per_unit: Positive | None = None
    fields: Fields = Field(default_factory=dict)


class Axes(Section):
    """An accelerometer or a gyroscope. Ranges are keyed by their limit in g or dps.

    `fallback_noise` is for a mode with no figure at a range: in mg or mdps rms. `offset`, in the
    same unit, and `gain_error`, a share, are standard deviations from chip to chip.
    """

    bits: Bits
    ranges: Annotated[dict[RangeKey, Range], Field(min_length=1)]
    fallback_noise: Positive | None = None
    offset: Amount | None = None
    gain_error: ErrorShare = 0.02


class Sensing(Section):
    """One quantity in one mode. `noise` is in mg or mdps rms by range, for X and Y.

    Only at the `published` ranges is that a datasheet figure.
    """

    bits: Bits | None = None
    noise: dict[str, ByRate] = Field(default_factory=dict)
    published: list[str] = Field(default_factory=list)
    z_noise_factor: Positive = 1


class Mode(Section):
    """Currents at `bounded_hz` are upper bounds.

    After a start, samples follow `startup_ms` at their rate, and `startup_samples` are dropped.
    """

    name: str
    source: str
    rates_hz: Annotated[list[Positive], Field(min_length=1, max_length=32)]
    current_ua: ByRate
    current_ua_by_range: dict[RangeKey, ByRate] = Field(default_factory=dict)
    bounded_hz: list[Positive] = Field(default_factory=list)
    filtered: bool
    fifo: bool = True
    readout: str | None = None
    startup_ms: Amount | None = None
    startup_samples: SampleCount | list[SampleCount] = 0.0
    startup_published: bool = True
    fields: Fields = Field(default_factory=dict)
    accelerometer: Sensing | None = None
    gyroscope: Sensing | None = None

    @property
    def readout_name(self) -> str:
        return self.readout or ("fifo" if self.fifo else "registers")

    def at(self, figures: float | list[float], rate_hz: float) -> float:
        """Return the figure for a rate, given one for all rates or a list with one for each."""
        return figures[self.rates_hz.index(rate_hz)] if isinstance(figures, list) else figures


class SensorSection(Section):
    """`rate_fields` sets registers by rate, and `note` goes into exported headers.

    `clock_error` is the standard deviation of the rate from chip to chip, as a share of it.
    """

    name: str
    source: str
    note: str = ""
    supply_v: Positive | None = None
    sleep_ua: Amount
    clock_error: ErrorShare = 0.05
    fifo_bytes: Annotated[int, Field(ge=0)] = 0
    frame_overhead_bytes: Annotated[int, Field(ge=0)] = 0
    accelerometer: Axes | None = None
    gyroscope: Axes | None = None
    rate_fields: dict[RateKey, Fields] = Field(default_factory=dict)
    registers: dict[str, Register] = Field(default_factory=dict)
    modes: Annotated[list[Mode], Field(min_length=1, max_length=64)]
    driver: Driver | None = None

    @cached_property
    def driver_or_typical(self) -> Driver:
        n_quantities = sum(getattr(self, quantity) is not None for quantity in QUANTITIES)
        fifo_frames = self.fifo_bytes // (6 * n_quantities + self.frame_overhead_bytes)
        return self.driver or typical_driver(
            fifo_frames, min(self.frame_overhead_bytes, 4), min(len(self.registers), 64)
        )

    @property
    def init_data_bytes(self) -> int:
        return self.driver.init_data.size_bytes if self.driver and self.driver.init_data else 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        settings = list(self.rate_fields.values())
        for mode in self.modes:
            self._check_mode(mode)
            settings.append(mode.fields)
        for axes in filter(None, (self.accelerometer, self.gyroscope)):
            settings += [each.fields for each in axes.ranges.values()]
        for step in self.driver.steps if self.driver else ():
            if step.do == "write" and step.address is None and step.name not in self.registers:
                raise ValueError(f"step {step.name!r} needs an address, or to name a register")
            settings.append(step.fields)
        widths = {
            name: high - low + 1
            for register in self.registers.values()
            for name, (high, low) in register.fields.items()
        }
        for fields in settings:
            for name, value in fields.items():
                if value.bit_length() > widths.get(name, -1):
                    raise ValueError(f"no register has a field {name!r} that holds {value}")
        return self

    def _check_mode(self, mode: Mode) -> None:
        unset = set(mode.rates_hz) - set(map(float, self.rate_fields))
        if unset and self.registers and len(mode.rates_hz) > 1:
            raise ValueError(f"[sensor.rate_fields] does not say how to set {min(unset):g} Hz")
        quantities = [quantity for quantity in QUANTITIES if getattr(mode, quantity)]
        if not quantities:
            raise ValueError(f"mode {mode.name!r} needs an accelerometer or a gyroscope")
        readout = self.driver_or_typical.readouts.get(mode.readout_name)
        if readout is None or not set(quantities) <= set(readout.order):
            raise ValueError(f"mode {mode.name!r} needs a readout {mode.readout_name!r} for it")
        figures = [mode.current_ua, mode.startup_samples, *mode.current_ua_by_range.values()]
        for quantity in quantities:
            axes = getattr(self, quantity)
            noise = getattr(mode, quantity).noise
            if axes is None or not set(noise) <= set(axes.ranges):
                raise ValueError(f"mode {mode.name!r} names a range that [{quantity}] lacks")
            if axes.fallback_noise is None and set(noise) != set(axes.ranges):
                raise ValueError(f"mode {mode.name!r} needs noise for each range, or a fallback")
            figures += noise.values()
        if any(isinstance(each, list) and len(each) != len(mode.rates_hz) for each in figures):
            raise ValueError(f"mode {mode.name!r} needs one figure for each of its rates")

    def register_values(self, fields: Fields) -> dict[str, tuple[int, int]]:
        """Return each register's address and value. Fields not given keep their reset value."""
        values = {}
        for name, register in self.registers.items():
            value = register.reset
            for field, (high, low) in register.fields.items():
                if field in fields:
                    mask = (2 << high) - (1 << low)
                    value = (value & ~mask) | (fields[field] << low)
            values[name] = (register.address, value)
        return values
