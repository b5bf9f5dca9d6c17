"""Joining sensors on time, for all recordings at once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from nearsense.arrays import Floats, Ints, Mask, latest
from nearsense.data.names import axis_of, normalized, numbered, without_unit
from nearsense.data.streams import interpolated
from nearsense.errors import InputError, listed
from nearsense.io.clock import Timeline, stream_keys
from nearsense.io.columns import sensor_columns, with_unnamed_roles
from nearsense.io.files import File
from nearsense.io.rates import GAP_STEPS
from nearsense.io.table import Table

# Up to this ratio of periods, each row takes a sensor's nearest sample as it was recorded.
MAX_RATIO_FOR_NEAREST = 1.25
# A sensor that is this much slower holds its last reading, and has no gaps.
MIN_RATIO_TO_HOLD = 8
MAX_SILENT_LOSS_SHARE = 0.02
# A step back by this many periods is a new start of the clock, and not a late sample.
MIN_RESTART_PERIODS = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class _Sensor:
    """One sensor's samples. Those of all sensors with one `stream` number were taken together."""

    table: Table
    channels: list[str]
    rows: Ints
    times: Floats
    periods: Floats
    stream: Ints
    has_clock: bool

    @classmethod
    def of(cls, table: Table) -> Self:
        """At first, `stream` counts the restarts of the clock."""
        channels = sensor_columns(table)
        timeline = Timeline.of(table, [name for name in table.cell_names if name not in channels])
        is_first = np.diff(timeline.stream, prepend=-1) != 0
        times: Floats = np.arange(len(table), dtype=np.float64) - latest(is_first)
        periods: Floats = np.ones(len(table))
        if clock := timeline.clock:
            unit = 1.0 if clock.is_guess else clock.unit_s or 1.0
            times = unit * clock.stamps.times
            periods = unit * clock.stamps.periods[clock.stamps.period_index]
        elif is_first.all():  # one reading holds for its whole recording
            periods[:] = np.inf
        restarts = np.cumsum(np.diff(times, prepend=0) < -MIN_RESTART_PERIODS * periods)
        sensor = cls(
            table=table,
            channels=channels,
            rows=timeline.order,
            times=times,
            periods=periods,
            stream=restarts - restarts[latest(is_first)],
            has_clock=clock is not None,
        )
        return sensor.take(np.flatnonzero(~np.isnan(times)))

    @property
    def is_constant(self) -> bool:
        return bool(np.isinf(self.periods[0]))

    def take(self, index: Ints) -> Self:
        arrays = ("rows", "times", "periods", "stream")
        return replace(self, **{name: getattr(self, name)[index] for name in arrays})

    def place(self, sample: int) -> str:
        return self.table.files[self.table.file_index[self.rows[sample]]].source


def join_sensors(tables: Mapping[str, Table]) -> Table:
    """Return a row for each sample of the fastest sensor that the others cover.

    Each table has one sensor's rows, and all list the same recordings as their `files`.
    """
    tables = {name: with_unnamed_roles(table) for name, table in tables.items()}
    sensors = dict(zip(tables, _on_one_axis(list(map(_Sensor.of, tables.values()))), strict=True))
    periods = {name: float(np.median(sensor.periods)) for name, sensor in sensors.items()}
    max_period = MAX_RATIO_FOR_NEAREST * min(periods.values())
    base = next(sensors[name] for name in sensors if periods[name] <= max_period)
    counts = Counter(_bare(name) for sensor in sensors.values() for name in sensor.channels)
    is_covered = np.ones(len(base.rows), bool)
    others: dict[str, pl.Series] = {}
    channels: dict[str, pl.Series] = {}
    units = dict(base.table.units)
    notes = [note for table in tables.values() for note in table.notes]
    for name, sensor in sensors.items():
        values, nearest, is_near = _at_times_of(base, sensor)
        is_covered &= is_near
        new_names = _channel_names(name, sensor, counts)
        for column, new_name, readings in zip(sensor.channels, new_names, values.T, strict=True):
            channels[new_name] = pl.Series(readings, nan_to_null=True)
            if unit := sensor.table.units.get(column):
                units[new_name] = unit
        for column in sensor.table.cell_names:
            if column not in sensor.channels and (sensor is base or column not in others):
                others[column] = sensor.table.column(column).gather(sensor.rows[nearest])
        if periods[name] > max_period:
            notes.append(f"Brought {listed(new_names)} up to the rate of the fastest sensor.")
    if 1 - is_covered.mean() > MAX_SILENT_LOSS_SHARE:
        notes.append(f"Skipped {np.count_nonzero(~is_covered):,} rows that not all sensors cover.")
    joined = base.table.rows(base.rows).with_cells(others | channels).rows(is_covered)
    files = _with_skipped_periods(joined, base, list(sensors.values()), is_covered)
    return replace(
        joined,
        files=files,
        units=units,
        named=True,
        notes=tuple(dict.fromkeys(notes)),
        ends_abruptly=False,
    )


def _on_one_axis(sensors: Sequence[_Sensor]) -> list[_Sensor]:
    """Number the streams alike for all sensors, and lay them far apart on one axis of time."""
    is_timed = {sensor.has_clock for sensor in sensors if not sensor.is_constant}
    if len(is_timed) > 1:
        raise InputError(
            f"{sensors[0].place(0)}: only some of its sensors have times. Add a time column to "
            "each, or choose one sensor's files with `pattern`."
        )
    streams = _shared_streams(sensors)
    n_streams = max(int(stream.max()) for stream in streams) + 1
    starts = np.full(n_streams, np.inf)
    stops = np.full(n_streams, -np.inf)
    margin = 1.0
    for sensor, stream in zip(sensors, streams, strict=True):
        if not sensor.is_constant:
            np.minimum.at(starts, stream, sensor.times)
            np.maximum.at(stops, stream, sensor.times)
            margin = max(margin, 2 * GAP_STEPS * float(sensor.periods.max()))
    spans = np.maximum(stops - starts, 0) + margin
    offsets = np.cumsum(spans) - spans
    laid_out = []
    for sensor, stream in zip(sensors, streams, strict=True):
        times = offsets[stream] + (0 if sensor.is_constant else sensor.times - starts[stream])
        laid_out.append(
            replace(sensor, times=times, stream=stream).take(times.argsort(stable=True))
        )
    return laid_out


def _shared_streams(sensors: Sequence[_Sensor]) -> list[Ints]:
    """Samples go together if they have one recording, subject and count of restarts."""
    tables = [sensor.table for sensor in sensors]
    keys = [
        key
        for key in stream_keys(tables[0], tables[0].cell_names)
        if all(key in table.names for table in tables)
        # A column of ids that differ names the sensors themselves.
        and set.intersection(*(set(table.column(key).unique()) for table in tables))
    ]
    frames = [
        pl.DataFrame(
            {"file": sensor.table.file_index[sensor.rows], "restarts": sensor.stream}
            | {f"key {key}": sensor.table.column(key).gather(sensor.rows) for key in keys}
        ).with_columns(sensor=index)
        for index, sensor in enumerate(sensors)
    ]
    samples = pl.concat(frames, how="vertical_relaxed").with_row_index("row")
    recording = ["file", *(f"key {key}" for key in keys)]
    n_restarts = samples.group_by(*recording, "sensor").agg(pl.col("restarts").max())
    if len(unlike := n_restarts.filter(pl.col("restarts").n_unique().over(recording) > 1)):
        raise InputError(
            f"{tables[0].files[unlike['file'].sort()[0]].source}: its sensors' clocks start again "
            "at different places, so they cannot be joined. Save each capture in files of its own."
        )
    first_row = pl.col("row").min().over(*recording, "restarts")
    stream = samples.select(first_row.rank("dense") - 1).to_series().to_numpy().astype(np.int64)
    return np.split(stream, np.cumsum([len(frame) for frame in frames])[:-1])


def _bare(name: str) -> str:
    return normalized(without_unit(name))


def _channel_names(sensor_name: str, sensor: _Sensor, counts: Counter[str]) -> list[str]:
    """Put the sensor's name before those that need it, as `x` does."""
    names = sensor.channels
    if not sensor.table.named:
        endings = "xyz" if len(names) == 3 else range(1, len(names) + 1)
        return [f"{sensor_name}_{ending}" for ending in endings]

    def is_vague(name: str) -> bool:
        return axis_of(name)[0] in ("", "axis") or counts[_bare(name)] > 1

    return numbered(f"{sensor_name}_{name}" if is_vague(name) else name for name in names)


def _at_times_of(base: _Sensor, sensor: _Sensor) -> tuple[Floats, Ints, Mask]:
    """Return a sensor's readings at the times of `base`, its nearest rows, and which are near."""
    values = sensor.table.numbers(sensor.channels)[sensor.rows]
    if sensor is base:
        return values, np.arange(len(values)), np.ones(len(values), bool)
    firsts, stops = _bounds(sensor, base.stream)
    own_firsts, own_stops = _bounds(base, base.stream)
    is_as_long = stops - firsts == own_stops - own_firsts
    if not (sensor.has_clock or sensor.is_constant or is_as_long.all()):
        row = int(is_as_long.argmin())
        raise InputError(
            f"{base.place(row)}: its sensors have {stops[row] - firsts[row]:,} and "
            f"{own_stops[row] - own_firsts[row]:,} rows, and no times to join them on. Add a time "
            "column to each, or choose one sensor's files with `pattern`."
        )
    places = np.interp(base.times, sensor.times, np.arange(len(values)))
    places = np.clip(places, firsts, stops - 1).clip(0)
    nearest = np.rint(places).astype(np.int64)
    ratios = sensor.periods[nearest] / base.periods
    # Among equally many samples, stamps that jitter would make one count twice and one not at all.
    in_turn = np.minimum(firsts + np.arange(len(places)) - own_firsts, len(values) - 1)
    is_off = ~is_as_long | (np.abs(sensor.times[in_turn] - base.times) > base.periods)
    is_in_step = np.bincount(base.stream, is_off)[base.stream] == 0
    is_held = ratios >= MIN_RATIO_TO_HOLD
    nearest = np.where(is_in_step, in_turn, np.where(is_held, places.astype(np.int64), nearest))
    is_near = np.abs(sensor.times[nearest] - base.times) <= GAP_STEPS / 2 * sensor.periods[nearest]
    is_near &= sensor.stream[nearest] == base.stream
    is_near |= is_held & (np.bincount(base.stream, is_near)[base.stream] > 0)
    readings = values[nearest]
    is_between = (ratios > MAX_RATIO_FOR_NEAREST) & ~is_held & is_near & (places != nearest)
    if is_between.any():
        is_first = np.diff(sensor.times, prepend=-np.inf) > GAP_STEPS * sensor.periods
        readings[is_between] = interpolated(values, is_first, places[is_between])
    return readings, nearest, is_near


def _bounds(sensor: _Sensor, streams: Ints) -> tuple[Ints, Ints]:
    """Return where a sensor's samples of each of these streams start and stop."""
    bounds = np.searchsorted(sensor.stream, np.arange(streams.max() + 2))
    return bounds[streams], bounds[streams + 1]


def _with_skipped_periods(
    joined: Table, base: _Sensor, sensors: Sequence[_Sensor], is_covered: Mask
) -> list[File]:
    """Return the recordings, each with the time from its first sample to its first row."""
    present, first_rows = np.unique(joined.file_index, return_index=True)
    if len(present) < len(joined.files):
        file = joined.files[np.setdiff1d(np.arange(len(joined.files)), present)[0]]
        raise InputError(
            f"{file.source}: the times of its sensors do not overlap. Check their clocks."
        )
    firsts = np.flatnonzero(is_covered)[first_rows]
    first_times = [sensor.times[_bounds(sensor, base.stream[firsts])[0]] for sensor in sensors]
    skipped = (base.times[firsts] - np.min(first_times, axis=0)) / base.periods[firsts]
    return [
        replace(file, skipped_periods=periods) if periods >= 1 else file
        for file, periods in zip(joined.files, skipped.tolist(), strict=True)
    ]
