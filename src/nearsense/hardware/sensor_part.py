"""A real motion sensor, as its hardware file describes it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from nearsense.data.units import Quantity
from nearsense.hardware.sections import Amount, Bits, Positive, Section

Fields = dict[str, Annotated[int, Field(ge=0)]]
Byte = Annotated[int, Field(ge=0, le=255)]
ByRate = Positive | list[Positive]
QUANTITIES: tuple[Quantity, ...] = ("accelerometer", "gyroscope")
RANGE_UNITS = {"accelerometer": "g", "gyroscope": "dps"}
# In mg and mdps, for a part whose file gives none.
DEFAULT_OFFSETS = {"accelerometer": 20.0, "gyroscope": 500.0}
ErrorShare = Annotated[float, Field(ge=0, le=0.2)]
BitIndex = Annotated[int, Field(ge=0, le=7)]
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
    """Currents at `bounded_hz` are upper bounds. Without a start-up time, it never sleeps."""

    name: str
    source: str
    rates_hz: Annotated[list[Positive], Field(min_length=1, max_length=32)]
    current_ua: ByRate
    bounded_hz: list[Positive] = Field(default_factory=list)
    filtered: bool
    fifo: bool = True
    startup_ms: Amount | None = None
    startup_samples: Amount = 0
    startup_published: bool = True
    fields: Fields = Field(default_factory=dict)
    accelerometer: Sensing | None = None
    gyroscope: Sensing | None = None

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
    sleep_ua: Amount
    clock_error: ErrorShare = 0.05
    fifo_bytes: Annotated[int, Field(ge=0)] = 0
    frame_overhead_bytes: Annotated[int, Field(ge=0)] = 0
    accelerometer: Axes | None = None
    gyroscope: Axes | None = None
    rate_fields: dict[RateKey, Fields] = Field(default_factory=dict)
    registers: dict[str, Register] = Field(default_factory=dict)
    modes: Annotated[list[Mode], Field(min_length=1, max_length=64)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        settings = list(self.rate_fields.values())
        for mode in self.modes:
            self._check_mode(mode)
            settings.append(mode.fields)
        for axes in filter(None, (self.accelerometer, self.gyroscope)):
            settings += [each.fields for each in axes.ranges.values()]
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
        figures = [mode.current_ua]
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
