"""One real chip in one mode: what it reads, its current and its registers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nearsense.data.names import axis_of
from nearsense.data.units import Quantity
from nearsense.hardware.binding import SensorBinding
from nearsense.hardware.sensor_part import DEFAULT_OFFSETS, RANGE_UNITS, Mode
from nearsense.hardware.spread import AxesSpread


@dataclass(frozen=True, kw_only=True)
class Converter:
    """How one channel is read, in the data's units."""

    channel: int
    step: float
    bits: int
    noise_rms: float
    is_filtered: bool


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
    def awake_ua(self) -> float:
        return self.mode.at(self.mode.current_ua, self.rate_hz)

    @property
    def startup_s(self) -> float | None:
        mode = self.mode
        if mode.startup_ms is None and not mode.startup_samples:
            return None
        return (mode.startup_ms or 0) / 1000 + mode.startup_samples / self.rate_hz

    def current_ua(self, awake_s: float, period_s: float) -> float:
        """The mean when it is needed for `awake_s` in each period, and sleeps if it has time."""
        if self.startup_s is None:
            return self.awake_ua
        share = min((awake_s + self.startup_s) / period_s, 1)
        return share * self.awake_ua + (1 - share) * self.binding.part.sleep_ua

    @property
    def frame_bytes(self) -> int:
        """Three axes of two bytes for each quantity, whichever of them the data have."""
        return 6 * len(self.quantities) + self.binding.part.frame_overhead_bytes

    def reads(self, samples: int) -> int:
        """How often the microcontroller must wake to fetch this many samples."""
        held = self.binding.part.fifo_bytes // self.frame_bytes if self.mode.fifo else 0
        return math.ceil(samples / max(held, 1))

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
            bits = getattr(self.mode, quantity).bits or section.bits
            counts_per_unit = section.ranges[limit].counts_per_unit
            counts_per_unit = counts_per_unit or 2 ** (section.bits - 1) / float(limit)
            step = 2 ** (section.bits - bits) / counts_per_unit
            for axis in self.binding.axes[quantity]:
                noise_rms = self.noise(quantity, is_z=axis_of(axis.name)[1] == "z") / 1000
                converter = Converter(
                    channel=axis.channel,
                    step=step / axis.unit_size,
                    bits=bits,
                    noise_rms=noise_rms / axis.unit_size,
                    is_filtered=self.mode.filtered,
                )
                converters.append(converter)
        return converters

    def spreads(self, channels: Sequence[int]) -> list[AxesSpread]:
        """Return how its sensors vary from chip to chip. The device reads these `channels`."""
        spreads = []
        for quantity in self.quantities:
            section = getattr(self.binding.part, quantity)
            axes = self.binding.axes[quantity]
            letters = [axis_of(axis.name)[1] for axis in axes]
            if "" in letters or len(set(letters)) < len(letters):
                letters = list("xyz"[: len(axes)])
            offset = DEFAULT_OFFSETS[quantity] if section.offset is None else section.offset
            spread = AxesSpread(
                places=tuple(channels.index(axis.channel) for axis in axes),
                axes=tuple(map("xyz".index, letters)),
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
            "start-up": sleeps and not self.mode.startup_published,
        }
        return [figure for figure in is_derived if is_derived[figure]]

    def __str__(self) -> str:
        ranges = ", ".join(f"±{self.ranges[q]} {RANGE_UNITS[q]}" for q in self.quantities)
        return f"{self.binding.part.name} {self.mode.name}, {self.rate_hz:g} Hz, {ranges}"

    def figures(self, sleeps: bool = False) -> dict[str, Any]:
        """Return what `front.json` says of it."""
        part = self.binding.part
        by_rate = {float(rate): fields for rate, fields in part.rate_fields.items()}
        fields = dict(by_rate.get(self.rate_hz, {}))
        for quantity in self.quantities:
            fields |= getattr(part, quantity).ranges[self.ranges[quantity]].fields
        registers = part.register_values(fields | self.mode.fields)
        return {
            "part": part.name,
            "mode": self.mode.name,
            "channels": [axis.name for q in self.quantities for axis in self.binding.axes[q]],
            "ranges": {f"{q}_{RANGE_UNITS[q]}": float(self.ranges[q]) for q in self.quantities},
            "registers": [
                {"name": name, "address": address, "value": value}
                for name, (address, value) in registers.items()
            ],
            "derived": self.derived(sleeps),
            "note": part.note,
        }
