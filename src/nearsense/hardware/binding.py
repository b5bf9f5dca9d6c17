"""Which channels of a dataset each real chip stands for."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nearsense.data.dataset import Dataset
from nearsense.data.names import Columns, axis_of
from nearsense.data.sound import is_sound
from nearsense.data.units import SIZES, Quantity, size_of
from nearsense.errors import InputError, listed
from nearsense.hardware.files import missing_section, read_hardware
from nearsense.hardware.sensor_part import QUANTITIES, Mode, SensorSection

type Hardware = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
type DeviceParts = list[tuple[str, str]]
"""A device's parts, each with the pattern of the channels that it is put on."""

QUANTITY_WORDS = {
    "accelerometer": r"(total|body|lin|linear)?a(cc\w*)?|xl",
    "gyroscope": r"g(yr\w*)?|rot\w*|angular\w*",
}
OTHER_WORDS = r"m(ag\w*)?|temp\w*|press\w*|ecg|heart|hr"


@dataclass(frozen=True, kw_only=True)
class Axis:
    """A channel of the data. `unit_size` is its unit in g or degrees a second."""

    channel: int
    name: str
    unit_size: float


@dataclass(frozen=True, eq=False)
class SensorBinding:
    """One chip, with the channels that its accelerometer and its gyroscope stand for."""

    part: SensorSection
    axes: dict[Quantity, list[Axis]]

    @property
    def channels(self) -> list[int]:
        return [axis.channel for axes in self.axes.values() for axis in axes]

    @property
    def key(self) -> tuple[str, int]:
        """What tells this chip from the others of a device, in a saved run too."""
        return self.part.name, min(self.channels)

    def letters(self, quantity: Quantity) -> list[str]:
        """Return which of the chip's axes each channel is: as named, or else in order."""
        letters = [axis_of(axis.name)[1] for axis in self.axes[quantity]]
        is_named = "" not in letters and len(set(letters)) == len(letters)
        return letters if is_named else list("xyz"[: len(letters)])

    def modes(self) -> list[Mode]:
        """Return those that read something, and spend nothing on a gyroscope that the data lack."""
        return [
            mode
            for mode in self.part.modes
            if any(getattr(mode, quantity) for quantity in self.axes)
            and ("gyroscope" in self.axes or not mode.gyroscope)
        ]


def parse_devices(hardware: Hardware) -> list[DeviceParts]:
    """Return the devices to compare.

    Commas part devices, `+` the parts of one, and `@` a part from its channels.
    """
    devices: list[DeviceParts] = []
    for item in map(str, [hardware] if isinstance(hardware, str | os.PathLike) else hardware):
        if Path(item).expanduser().is_file():
            devices.append([(item, "")])
            continue
        for device in item.split(","):
            pairs = (each.partition("@") for each in device.split("+"))
            devices.append([(name.strip(), pattern.strip()) for name, _, pattern in pairs])
    return devices


def format_devices(devices: Sequence[DeviceParts]) -> str:
    """Return the text that `parse_devices` reads."""
    return ",".join("+".join("@".join(filter(None, pair)) for pair in each) for each in devices)


def bind(device: DeviceParts, dataset: Dataset) -> list[SensorBinding]:
    """Return one chip for each set of axes, such as `left_acc_x` to `left_gyro_z`."""
    bindings: list[SensorBinding] = []
    for hardware, pattern in device:
        part = read_hardware(hardware).sensor
        if part is None:
            raise missing_section(hardware, "sensor", "a device of real parts")
        if is_sound(dataset):
            raise InputError(
                f"{dataset.source}: is sound, which the {part.name} does not measure. Give a "
                "microphone such as t5838 as `hardware` or, if it is vibration, give its `units`."
            )
        names = Columns(dataset.source, dataset.channels).matching(pattern or "*")[0]
        taken = {channel for binding in bindings for channel in binding.channels}
        free = [c for c, name in enumerate(dataset.channels) if name in names and c not in taken]
        bindings += _bind_part(part, dataset, free)
    return bindings


def _bind_part(part: SensorSection, dataset: Dataset, channels: list[int]) -> list[SensorBinding]:
    sites: dict[str, dict[Quantity, list[Axis]]] = {}
    for channel in channels:
        name = dataset.channels[channel]
        measured = _quantity(dataset.source, name, dataset.units[channel], part)
        if measured is None:
            continue
        quantity, unit_size = measured
        axes = sites.setdefault(_site(name), {}).setdefault(quantity, [])
        axes.append(Axis(channel=channel, name=name, unit_size=unit_size))
        if len(axes) > 3:
            raise InputError(
                f"{dataset.source}: {listed(axis.name for axis in axes)} are too many for one "
                "sensor. Choose three with `channels`, or name them like left_acc_x."
            )
    if not sites:
        raise InputError(
            f"{dataset.source}: no channel is one that the {part.name} measures. "
            "Check `channels` and `units`."
        )
    return [SensorBinding(part, axes) for axes in sites.values()]


def _site(name: str) -> str:
    stem, axis = axis_of(name)
    quantity = "|".join(QUANTITY_WORDS.values())
    parts = re.findall(r"[^\d_]+|\d+", stem)
    return "_".join(part for part in parts if not re.fullmatch(quantity, part)) if axis else ""


def _quantity(
    source: str, name: str, unit: str | None, part: SensorSection
) -> tuple[Quantity, float] | None:
    """Return what the part would measure here, and the size of the unit, which is never guessed."""
    offered = [quantity for quantity in QUANTITIES if getattr(part, quantity)]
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
        return size if size[0] in offered else None
    if not set(named) & set(offered) and (named or (unit and not axis_of(name)[1])):
        return None
    problem = f"is in {unit!r}, which is no unit that we know" if unit else "has no unit"
    raise InputError(
        f"{source}: channel {name!r} {problem}, and the {part.name} needs one. Give `units` mg, g, "
        "m/s^2, dps, rad/s or such as 0.244mg, or leave the channel out with `ignore`."
    )
