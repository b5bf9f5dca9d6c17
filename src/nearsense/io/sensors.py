"""Joining the sensors of one recording on time."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.names import axis_of, normalized, numbered, without_unit
from nearsense.data.recordings import Recordings
from nearsense.data.resampling import resample
from nearsense.errors import InputError
from nearsense.io.clock import Timeline
from nearsense.io.columns import sensor_columns
from nearsense.io.rates import GAP_STEPS
from nearsense.io.table import Table

# Up to this ratio of periods, each row takes a sensor's nearest sample as it was recorded.
MAX_RATIO_FOR_NEAREST = 1.25
# A sensor that is this much slower holds its last reading, and has no gaps.
MIN_RATIO_TO_HOLD = 8
MAX_SILENT_LOSS_SHARE = 0.02


@dataclass(frozen=True, eq=False)
class _Sensor:
    """A table with its channels. With a clock, `rows` and `times` are in time order."""

    table: Table
    channels: list[str]
    rows: Ints
    times: Floats | None = None
    period: float = np.inf

    @classmethod
    def of(cls, table: Table) -> Self:
        channels = sensor_columns(table)
        others = [name for name in table.cell_names if name not in channels]
        clock = Timeline.of(table, others).clock
        if clock is None:
            return cls(table, channels, np.arange(len(table)))
        unit = 1.0 if clock.is_guess else clock.unit_s or 1.0
        in_order = np.argsort(clock.stamps.times, kind="stable")  # missing times go last
        in_order = in_order[: np.count_nonzero(~np.isnan(clock.stamps.times))]
        times = unit * clock.stamps.times[in_order]
        return cls(table, channels, clock.order[in_order], times, unit * clock.stamps.periods[0])


def join_sensors(tables: Mapping[str, Table], source: str) -> Table:
    """Return one table, with a row for each sample of the fastest sensor that the others cover."""
    sensors = {name: _Sensor.of(table) for name, table in tables.items()}
    fastest = min(sensor.period for sensor in sensors.values())
    base = next(s for s in sensors.values() if s.period <= MAX_RATIO_FOR_NEAREST * fastest)
    is_covered = np.ones(len(base.rows), bool)
    counts = Counter(
        normalized(without_unit(name)) for s in sensors.values() for name in s.channels
    )
    others: dict[str, pl.Series] = {}
    channels: dict[str, pl.Series] = {}
    units = dict(base.table.units)
    notes = []
    for name, sensor in sensors.items():
        values, nearest, is_near = _at_times_of(base, sensor, source)
        is_covered &= is_near
        for column, new_name, readings in zip(
            sensor.channels, _channel_names(name, sensor, counts), values.T, strict=True
        ):
            channels[new_name] = pl.Series(readings, nan_to_null=True)
            if unit := sensor.table.units.get(column):
                units[new_name] = unit
        for column in sensor.table.cell_names:
            if column not in sensor.channels and (sensor is base or column not in others):
                others[column] = sensor.table.column(column).gather(sensor.rows[nearest])
        if np.inf > sensor.period > MAX_RATIO_FOR_NEAREST * base.period:
            notes.append(f"Interpolated {name!r} to the rate of the fastest sensor.")
    if not is_covered.any():
        raise InputError(f"{source}: the times of its sensors do not overlap. Check their clocks.")
    if 1 - is_covered.mean() > MAX_SILENT_LOSS_SHARE:
        notes.append(f"Skipped {np.count_nonzero(~is_covered):,} rows that not all sensors cover.")
    joined = base.table.rows(base.rows).with_cells(others | channels).rows(is_covered)
    notes += [note for table in tables.values() for note in table.notes]
    return replace(joined, units=units, named=True, notes=tuple(notes), ends_abruptly=False)


def _channel_names(sensor_name: str, sensor: _Sensor, counts: Counter[str]) -> list[str]:
    """Put the sensor's name before those that need it, as `x` does."""
    names = sensor.channels
    if not sensor.table.named:
        endings = "xyz" if len(names) == 3 else range(1, len(names) + 1)
        return [f"{sensor_name}_{ending}" for ending in endings]

    def is_vague(name: str) -> bool:
        return axis_of(name)[0] in ("", "axis") or counts[normalized(without_unit(name))] > 1

    return numbered(f"{sensor_name}_{name}" if is_vague(name) else name for name in names)


def _at_times_of(base: _Sensor, sensor: _Sensor, source: str) -> tuple[Floats, Ints, Mask]:
    """Return a sensor's readings at the times of `base`, its nearest rows, and which are near."""
    values = sensor.table.numbers(sensor.channels)[sensor.rows]
    n_rows = len(base.rows)
    if len(values) == 1:
        return values.repeat(n_rows, axis=0), np.zeros(n_rows, np.int64), np.ones(n_rows, bool)
    if sensor is base or base.times is None or sensor.times is None:
        if len(values) != n_rows:
            raise InputError(
                f"{source}: its sensors have {len(values):,} and {n_rows:,} rows, and no times to "
                "join them on. Add a time column to each, or keep one sensor's files."
            )
        return values, np.arange(n_rows), np.ones(n_rows, bool)
    places = np.interp(base.times, sensor.times, np.arange(len(values)))
    if sensor.period >= MIN_RATIO_TO_HOLD * base.period:
        earlier = places.astype(np.int64)
        return values[earlier], earlier, np.ones(n_rows, bool)
    nearest = np.rint(places).astype(np.int64)
    is_near = np.abs(sensor.times[nearest] - base.times) <= GAP_STEPS / 2 * sensor.period
    if sensor.period <= MAX_RATIO_FOR_NEAREST * base.period:
        # Stamps that jitter would make a sample count twice, and another not at all.
        lags = sensor.times - base.times if len(values) == n_rows else np.inf
        if np.all(np.abs(lags) <= sensor.period):
            nearest = np.arange(n_rows)
        return values[nearest], nearest, is_near
    is_first = np.diff(sensor.times, prepend=-np.inf) > GAP_STEPS * sensor.period
    stretches = Recordings.from_rows(values, is_first, 1.0)
    stretch = np.cumsum(is_first)[nearest] - 1
    starts = stretches.starts[stretch]
    stops = stretches.stops[stretch]
    instants = np.clip(places, starts, stops - 1)
    smooth = resample(stretches.signals, np.arange(values.shape[1]), instants, starts, stops).T
    return np.where((instants == nearest)[:, None], values[nearest], smooth), nearest, is_near
