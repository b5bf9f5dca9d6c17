"""One real chip in one mode: what it reads, its current and its registers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nearsense.data.names import axis_of
from nearsense.data.units import Quantity
from nearsense.hardware.binding import Axis, SensorBinding
from nearsense.hardware.sections import Fields
from nearsense.hardware.sensor_part import DEFAULT_OFFSETS, RANGE_UNITS, Mode
from nearsense.hardware.spread import AxesSpread

# Where a datasheet gives no start-up time, allow the longest that any of our accelerometers has.
DEFAULT_STARTUP_SAMPLES = 4


@dataclass(frozen=True, kw_only=True)
class Converter:
    """How one channel is read, in the data's units. Code 0 starts `zero_steps` below zero."""

    channel: int
    step: float
    zero_steps: float
    bits: int
    noise_rms: float
    is_filtered: bool


@dataclass(frozen=True)
class ChipAxis:
    """One of a chip's axes, by its `letter`, and the channel of the data that it stands for."""

    quantity: Quantity
    letter: str
    axis: Axis


@dataclass(frozen=True, eq=False)
class ChipConfig:
    """A chip in one mode, at one rate, with a range for each quantity."""

    binding: SensorBinding
    mode: Mode
    rate_hz: float
    ranges: dict[Quantity, str]

    @property
    def quantities(self) -> list[Quantity]:
        return [quantity for quantity in self.binding.axes if getattr(self.mode, quantity)]

    @property
    def channels(self) -> list[int]:
        return [each.axis.channel for each in self.axes()]

    def axes(self) -> list[ChipAxis]:
        binding = self.binding
        return [
            ChipAxis(quantity, letter, axis)
            for quantity in self.quantities
            for letter, axis in zip(binding.letters(quantity), binding.axes[quantity], strict=True)
        ]

    @property
    def awake_ua(self) -> float:
        limit = self.ranges.get("accelerometer", "")
        figures = self.mode.current_ua_by_range.get(limit, self.mode.current_ua)
        return self.mode.at(figures, self.rate_hz)

    @property
    def delay_s(self) -> float:
        """The time from a start to the beginning of the first sampling period."""
        return (self.mode.startup_ms or 0) / 1000

    @property
    def unsettled_samples(self) -> int:
        """How many samples must be dropped after a start."""
        if not self._has_startup:
            return DEFAULT_STARTUP_SAMPLES
        return math.ceil(self.mode.at(self.mode.startup_samples, self.rate_hz))

    @property
    def _has_startup(self) -> bool:
        return self.mode.startup_ms is not None or bool(self.mode.startup_samples)

    def bits(self, quantity: Quantity) -> int:
        return getattr(self.mode, quantity).bits or getattr(self.binding.part, quantity).bits

    def register_values(self, changes: Fields | None = None) -> dict[str, tuple[int, int]]:
        """Return each register's address and value in this mode, with some fields changed."""
        part = self.binding.part
        by_rate = {float(rate): fields for rate, fields in part.rate_fields.items()}
        fields = dict(by_rate.get(self.rate_hz, {}))
        for quantity in self.quantities:
            fields |= getattr(part, quantity).ranges[self.ranges[quantity]].fields
        return part.register_values(fields | self.mode.fields | (changes or {}))

    def noise(self, quantity: Quantity, is_z: bool = False) -> float:
        """Return mg or mdps rms. Without a figure: the fallback, or the mode's worst if more."""
        sensing = getattr(self.mode, quantity)
        factor = sensing.z_noise_factor if is_z else 1
        by_range = {
            limit: factor * self.mode.at(figures, self.rate_hz)
            for limit, figures in sensing.noise.items()
        }
        fallback = getattr(self.binding.part, quantity).fallback_noise
        return by_range.get(self.ranges[quantity]) or max([fallback, *by_range.values()])

    def converters(self) -> list[Converter]:
        converters = []
        for quantity in self.quantities:
            section = getattr(self.binding.part, quantity)
            limit = self.ranges[quantity]
            bits = self.bits(quantity)
            counts_per_unit = section.ranges[limit].counts_per_unit
            counts_per_unit = counts_per_unit or 2 ** (section.bits - 1) / float(limit)
            step = 2 ** (section.bits - bits) / counts_per_unit
            # The high byte alone is cut off, where a converter with fewer bits would round.
            is_cut_off = self._encoding == "high_byte"
            zero_steps = 2.0 ** (bits - section.bits) / 2 if is_cut_off else 0.5
            for axis in self.binding.axes[quantity]:
                noise_rms = self.noise(quantity, is_z=axis_of(axis.name)[1] == "z") / 1000
                converter = Converter(
                    channel=axis.channel,
                    step=step / axis.unit_size,
                    zero_steps=zero_steps,
                    bits=bits,
                    noise_rms=noise_rms / axis.unit_size,
                    is_filtered=self.mode.filtered,
                )
                converters.append(converter)
        return converters

    @property
    def _encoding(self) -> str:
        return self.binding.part.driver_or_typical.readouts[self.mode.readout_name].encoding

    def spreads(self, channels: Sequence[int]) -> list[AxesSpread]:
        """Return how its sensors vary from chip to chip. The device reads these `channels`."""
        spreads = []
        for quantity in self.quantities:
            section = getattr(self.binding.part, quantity)
            axes = self.binding.axes[quantity]
            offset = DEFAULT_OFFSETS[quantity] if section.offset is None else section.offset
            spread = AxesSpread(
                places=tuple(channels.index(axis.channel) for axis in axes),
                axes=tuple(map("xyz".index, self.binding.letters(quantity))),
                unit_sizes=tuple(axis.unit_size for axis in axes),
                offset=offset / 1000,
                gain_error=section.gain_error,
                board=min(self.binding.channels),
                sensor=axes[0].channel,
            )
            spreads.append(spread)
        return spreads

    def derived(self, sleeps: bool) -> list[str]:
        """Return its figures that the datasheet does not print."""
        is_derived = {
            "current": self.rate_hz in self.mode.bounded_hz,
            "noise": any(
                self.ranges[quantity] not in getattr(self.mode, quantity).published
                for quantity in self.quantities
            ),
            "start-up": sleeps and not (self._has_startup and self.mode.startup_published),
        }
        return [figure for figure in is_derived if is_derived[figure]]

    def __str__(self) -> str:
        ranges = ", ".join(f"±{self.ranges[q]} {RANGE_UNITS[q]}" for q in self.quantities)
        return f"{self.binding.part.name} {self.mode.name}, {self.rate_hz:g} Hz, {ranges}"

    def figures(self, sleeps: bool = False) -> dict[str, Any]:
        """Return what `front.json` says of it."""
        part = self.binding.part
        return {
            "part": part.name,
            "mode": self.mode.name,
            "channels": [each.axis.name for each in self.axes()],
            "ranges": {f"{q}_{RANGE_UNITS[q]}": float(self.ranges[q]) for q in self.quantities},
            "registers": [
                {"name": name, "address": address, "value": value}
                for name, (address, value) in self.register_values().items()
            ],
            "derived": self.derived(sleeps),
            "supply_v": part.supply_v,
            "note": part.note,
        }
