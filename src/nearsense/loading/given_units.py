"""Giving channels the units that their files lack."""

from collections.abc import Mapping, Sequence

from nearsense.data.names import Columns
from nearsense.data.units import size_of
from nearsense.errors import InputError

Units = str | Sequence[str] | Mapping[str, str]


def with_given_units(
    source: str, channels: Sequence[str], stated: Sequence[str | None], given: Units | None
) -> tuple[str | None, ...]:
    """Apply `PATTERN=UNIT` to the channels that match, and a bare unit to the rest without one."""
    units = dict(zip(channels, stated, strict=True))
    for pattern, unit in _patterns_and_units(given or ()):
        if pattern:
            names, _ = Columns(source, channels).matching(pattern)
        else:
            names = {name for name in units if units[name] is None}
        for name in sorted(names):
            if size_of(units[name]) not in (None, size_of(unit)):
                raise InputError(
                    f"{source}: {name!r} is in {units[name]}, not {unit}. Correct `units`."
                )
            units[name] = unit.strip()
    return tuple(units.values())


def _patterns_and_units(given: Units) -> list[tuple[str, str]]:
    """Return each pattern with its unit. Bare units have an empty pattern, and come last."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        items = [given] if isinstance(given, str) else given
        parts = [item.rpartition("=") for item in items]
        pairs = [(pattern, unit) for pattern, _, unit in parts]
    return sorted(pairs, key=lambda pair: not pair[0])
