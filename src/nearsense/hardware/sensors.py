"""Real parts placed on a dataset's channels, and what each of their settings costs and reads."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nearsense.data.dataset import Windowing
from nearsense.data.names import Columns, folded, without_unit, words
from nearsense.data.units import SIZES, Quantity, size_of
from nearsense.errors import InputError, listed
from nearsense.hardware.files import missing_section, read_hardware
from nearsense.hardware.sensor_part import QUANTITIES, RANGE_UNITS, Mode, SensorSection

Hardware = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
QUANTITY_WORDS = {
    "accelerometer": r"(total|body|lin|linear)?a(cc\w*)?|xl",
    "gyroscope": r"g(yr\w*)?|rot\w*|angular\w*",
}
OTHER_WORDS = r"m(ag\w*)?|temp\w*|press\w*|ecg|heart|hr"


@dataclass(frozen=True, eq=False)
class SensorBinding:
    """One chip, with the channels that its accelerometer and its gyroscope stand for."""

    part: SensorSection
    channels: dict[Quantity, list[int]]

    def modes(self) -> list[Mode]:
        """Those that read something, and spend nothing on a gyroscope that the data lack."""
        return [
            mode
            for mode in self.part.modes
            if any(getattr(mode, quantity) for quantity in self.channels)
            and ("gyroscope" in self.channels or not mode.gyroscope)
        ]


@dataclass(frozen=True, kw_only=True)
class Converter:
    """How one channel is read, in the data's units."""

    channel: int
    step: float
    bits: int
    noise_rms: float


@dataclass(frozen=True, eq=False)
class ChipConfig:
    """A chip in one mode, at one rate, with a range for each quantity."""

    placed: SensorBinding
    mode: Mode
    rate_hz: float
    ranges: dict[Quantity, str]

    @property
    def quantities(self) -> list[Quantity]:
        return [quantity for quantity in self.placed.channels if getattr(self.mode, quantity)]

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
        return share * self.awake_ua + (1 - share) * self.placed.part.sleep_ua

    @property
    def frame_bytes(self) -> int:
        """Three axes of two bytes for each quantity, whichever of them the data have."""
        return 6 * len(self.quantities) + self.placed.part.frame_overhead_bytes

    def reads(self, samples: int) -> int:
        """How often the microcontroller must wake to fetch this many samples."""
        held = self.placed.part.fifo_bytes // self.frame_bytes if self.mode.fifo else 0
        return math.ceil(samples / max(held, 1))

    def noise(self, quantity: Quantity, is_z: bool = False) -> float:
        """In mg or mdps rms. Without a figure: the fallback, or the mode's worst if more."""
        sensing, axes = getattr(self.mode, quantity), getattr(self.placed.part, quantity)
        factor = sensing.z_noise_factor if is_z else 1
        given = {
            key: factor * self.mode.at(own, self.rate_hz) for key, own in sensing.noise.items()
        }
        return given.get(self.ranges[quantity]) or max([axes.fallback_noise, *given.values()])

    def converters(self, windowing: Windowing) -> list[Converter]:
        found = []
        for quantity in self.quantities:
            axes, sensing = getattr(self.placed.part, quantity), getattr(self.mode, quantity)
            limit, bits = self.ranges[quantity], sensing.bits or axes.bits
            counts = axes.ranges[limit].counts_per_unit or 2 ** (axes.bits - 1) / float(limit)
            for channel in self.placed.channels[quantity]:
                _, unit = size_of(windowing.units[channel]) or (None, math.nan)
                is_z = axis_of(windowing.channels[channel])[1] == "z"
                noise = self.noise(quantity, is_z) / 1000
                step = 2 ** (axes.bits - bits) / counts / unit
                found.append(
                    Converter(channel=channel, step=step, bits=bits, noise_rms=noise / unit)
                )
        return found

    @property
    def derived(self) -> list[str]:
        """Its figures that the datasheet does not print."""
        has_noise = all(self.ranges[q] in getattr(self.mode, q).published for q in self.quantities)
        return ["current"] * (self.rate_hz in self.mode.bounded_hz) + ["noise"] * (not has_noise)

    def __str__(self) -> str:
        ranges = ", ".join(f"±{self.ranges[q]} {RANGE_UNITS[q]}" for q in self.quantities)
        return f"{self.placed.part.name} {self.mode.name}, {self.rate_hz:g} Hz, {ranges}"

    def figures(self, windowing: Windowing, sleeps: bool = False) -> dict[str, Any]:
        """What `front.json` says of it."""
        part = self.placed.part
        by_rate = {float(rate): fields for rate, fields in part.rate_fields.items()}
        fields = dict(by_rate.get(self.rate_hz, {}))
        for quantity in self.quantities:
            fields |= getattr(part, quantity).ranges[self.ranges[quantity]].fields
        registers = part.register_values(fields | self.mode.fields)
        return {
            "part": part.name,
            "mode": self.mode.name,
            "channels": [
                windowing.channels[c] for q in self.quantities for c in self.placed.channels[q]
            ],
            "ranges": {f"{q}_{RANGE_UNITS[q]}": float(self.ranges[q]) for q in self.quantities},
            "registers": [
                {"name": name, "address": address, "value": value}
                for name, (address, value) in registers.items()
            ],
            "derived": self.derived + ["start-up"] * (sleeps and not self.mode.startup_published),
            "note": part.note,
        }


def alternatives(hardware: Hardware) -> list[list[tuple[str, str]]]:
    """The devices to compare. Each lists its parts, with the channels that they are put on.

    Commas part devices, `+` the parts of one, and `@` a part from its channels.
    """
    devices: list[list[tuple[str, str]]] = []
    for item in map(str, [hardware] if isinstance(hardware, str | os.PathLike) else hardware):
        if Path(item).expanduser().is_file():
            devices.append([(item, "")])
            continue
        for device in item.split(","):
            pairs = (each.partition("@") for each in device.split("+"))
            devices.append([(name.strip(), pattern.strip()) for name, _, pattern in pairs])
    return devices


def spelt(devices: Sequence[Sequence[tuple[str, str]]]) -> str:
    return ",".join("+".join("@".join(filter(None, pair)) for pair in each) for each in devices)


def place(
    device: Sequence[tuple[str, str]], source: str, windowing: Windowing
) -> list[SensorBinding]:
    """One chip for each set of axes, such as `left_acc_x` to `left_gyro_z`."""
    placed, free = [], list(range(len(windowing.channels)))
    for hardware, pattern in device:
        if (part := read_hardware(hardware).sensor) is None:
            raise missing_section(hardware, "sensor", "a device of real parts")
        names = Columns(source, windowing.channels).matching(pattern or "*")[0]
        sites: dict[str, dict[Quantity, list[int]]] = {}
        for channel in [each for each in free if windowing.channels[each] in names]:
            name = windowing.channels[channel]
            if quantity := _quantity(source, name, windowing.units[channel], part):
                axes = sites.setdefault(_site(name), {}).setdefault(quantity, [])
                axes.append(channel)
                free.remove(channel)
                if len(axes) > 3:
                    raise InputError(
                        f"{source}: {listed(windowing.channels[c] for c in axes)} are too many for "
                        "one sensor. Choose three with `channels`, or name them like left_acc_x."
                    )
        if not sites:
            raise InputError(
                f"{source}: no channel is one that the {part.name} measures. "
                "Check `channels` and `units`."
            )
        placed += [SensorBinding(part, channels) for channels in sites.values()]
    return placed


def axis_of(name: str) -> tuple[str, str]:
    """The `left_acc` and `x` of `left_acc_x[mg]` or `left accX`. Other names have no axis."""
    terms = "_".join(words(name))
    match = re.fullmatch(r"(.*?)_?([xyz])", terms) or re.fullmatch(
        r"(.*?)(?<![^_])([xyz])_(.*)", terms
    )
    return ("".join(match.groups()[::2]), match[2]) if match else (folded(without_unit(name)), "")


def _site(name: str) -> str:
    stem, axis = axis_of(name)
    quantity = "|".join(QUANTITY_WORDS.values())
    parts = re.findall(r"[^\d_]+|\d+", stem)
    return "_".join(part for part in parts if not re.fullmatch(quantity, part)) if axis else ""


def _quantity(source: str, name: str, unit: str | None, part: SensorSection) -> Quantity | None:
    """What the part would measure this channel as. A unit that it might need is never guessed."""
    own = [quantity for quantity in QUANTITIES if getattr(part, quantity)]
    terms = axis_of(name)[0].split("_")
    named = [q for q in QUANTITIES if any(re.fullmatch(QUANTITY_WORDS[q], w) for w in terms)]
    if not named and any(re.fullmatch(OTHER_WORDS, word) for word in terms):
        return None
    if size := size_of(unit):
        if len(named) == 1 and named[0] != size[0] and max(map(len, terms)) > 2:
            raise InputError(
                f"{source}: {name!r} looks like a {named[0]}'s, but is in {unit}. "
                f"Give its own unit, as in `units='{name}={next(iter(SIZES[named[0]]))}'`."
            )
        return size[0] if size[0] in own else None
    if not set(named) & set(own) and (named or (unit and not axis_of(name)[1])):
        return None
    problem = f"is in {unit!r}, which is no unit that we know" if unit else "has no unit"
    raise InputError(
        f"{source}: channel {name!r} {problem}, and the {part.name} needs one. Give `units` mg, g, "
        "m/s^2, dps, rad/s or such as 0.244mg, or leave the channel out with `ignore`."
    )
