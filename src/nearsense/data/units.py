"""Units of acceleration and rotation, and giving channels the units that a file lacks."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from nearsense.data.dataset import Dataset
from nearsense.data.names import Columns, normalized
from nearsense.errors import InputError

Quantity = Literal["accelerometer", "gyroscope"]
Units = str | Sequence[str] | Mapping[str, str]
STANDARD_GRAVITY = 9.80665
SIZES: dict[Quantity, dict[str, float]] = {
    "accelerometer": {"g": 1, "mg": 1e-3, "ug": 1e-6, "μg": 1e-6}
    | dict.fromkeys(("m/s^2", "m/s2", "m/s/s", "ms^-2", "ms-2", "ms−2"), 1 / STANDARD_GRAVITY),
    "gyroscope": dict.fromkeys(("dps", "deg/s", "°/s", "degrees/s", "deg/sec"), 1.0)
    | {"mdps": 1e-3, "rad/s": 180 / math.pi, "rad/sec": 180 / math.pi},
}


def size_of(unit: str | None) -> tuple[Quantity, float] | None:
    """Return what a unit such as `0.244 mg` measures, and its size in g or degrees a second."""
    text = normalized(unit or "").replace("_", "")
    match = re.fullmatch(r"(?P<factor>\d*\.?\d+(?:e-?\d+)?)?(?P<symbol>.*?)(/lsb)?", text)
    if not match:
        return None
    factor = float(match["factor"] or 1)
    for quantity, sizes in SIZES.items():
        if size := sizes.get(match["symbol"], 0) * factor:
            return quantity, size
    return None


def with_units(dataset: Dataset, given: Units) -> Dataset:
    """Apply `PATTERN=UNIT` to the channels that match, and a bare unit to the rest without one."""
    units = dict(zip(dataset.channels, dataset.units, strict=True))
    for pattern, unit in _patterns_and_units(given):
        if pattern:
            names, _ = Columns(dataset.source, dataset.channels).matching(pattern)
        else:
            names = {name for name in units if units[name] is None}
        for name in sorted(names):
            if size_of(units[name]) not in (None, size_of(unit)):
                raise InputError(
                    f"{dataset.source}: {name!r} is in {units[name]}, not {unit}. Correct `units`."
                )
            units[name] = unit.strip()
    test = dataset.test and replace(dataset.test, units=tuple(units.values()))
    return replace(dataset, units=tuple(units.values()), test=test)


def _patterns_and_units(given: Units) -> list[tuple[str, str]]:
    """Return each pattern with its unit. Bare units have an empty pattern, and come last."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        items = [given] if isinstance(given, str) else given
        parts = [item.rpartition("=") for item in items]
        pairs = [(pattern, unit) for pattern, _, unit in parts]
    return sorted(pairs, key=lambda pair: not pair[0])
