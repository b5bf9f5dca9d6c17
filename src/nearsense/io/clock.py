"""A table's rows in time: their streams, their rate, and where the recordings have gaps."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from nearsense.arrays import Floats, Ints, Mask, latest
from nearsense.data.timing import NO_CLOCK, Origins, Timing
from nearsense.errors import InputError
from nearsense.io import roles
from nearsense.io.rates import GAP_STEPS, Stamps, measure_stamps, rounded_rate
from nearsense.io.table import Table
from nearsense.io.text import MONITOR_CLOCK
from nearsense.io.times import SECONDS_PER_DAY, guess_unit, read_times, time_columns, unit_of_dates

# Where counters of 16, 24 and 32 bits, and the fields of a clock, start again.
COUNTER_ENDS = (2.0**16, 2.0**24, 2.0**32, SECONDS_PER_DAY, 3600.0, 1000.0, 60.0)
# Blank lines that come more often than this only space the rows out.
MIN_ROWS_PER_CAPTURE = 4
ROWS_TO_JUDGE = 200
MIN_REGULAR_SHARE = 0.7
CLOCK_WORDS = re.compile(r"(?i)time|stamp|clock|tick|^column_")
# A rate in the preamble gives the clock's unit, if they agree this well on a power of ten.
MAX_DECADE_ERROR = 0.05
MAX_DEVICES = 32
# Rows of several devices come in quick pairs: this share of steps is under half the mean.
MIN_MIXED_SHARE = 0.2
MAX_UNMIXED_SHARE = 0.05
UNIT_NAMES = {1.0: "seconds", 1e-3: "milliseconds", 1e-6: "microseconds", 1e-9: "nanoseconds"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Clock:
    """A time column. `order` lists the rows stream by stream, and the rest is in that order.

    Its unit `is_guess` unless it is stated. If it `is_date`, its size leaves little doubt.
    """

    name: str
    order: Ints
    stream: Ints
    stamps: Stamps
    unit_s: float | None
    is_guess: bool
    is_date: bool

    @property
    def rates_hz(self) -> Floats | None:
        """One for each of the stamps' periods."""
        if not self.unit_s:
            return None
        measured = zip(1 / (self.stamps.periods * self.unit_s), self.stamps.errors, strict=True)
        return np.array([rounded_rate(*each) for each in measured])


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows of a table with its `clock`, or with the reason why it has none."""

    table: Table
    order: Ints
    stream: Ints
    clock: Clock | None = None
    remark: str = NO_CLOCK

    @classmethod
    def of(cls, table: Table, unused: Sequence[str]) -> Self:
        """Use the best time column among those that are no channels."""
        unused = [name for name in unused if name not in table.path_parts]
        keys = stream_keys(table, unused)
        order, stream = stream_order(table, keys)
        remark = cls.remark
        for name in _clock_columns(table, unused, keys):
            try:
                times, unit_s = read_times(table, name)
            except InputError as error:
                remark = f"Its times cannot be read: {error}"
                continue
            if device := _device_column(table, unused, keys, times, order, stream):
                order, stream = stream_order(table, [*keys, device])
            clock = _clock(table, name, times, unit_s, order, stream)
            if clock and (clock.unit_s or name in time_columns(table, [name])):
                return cls(table, clock.order, stream, clock, _remark(clock))
        return cls(table, order, stream, None, remark)

    @property
    def timing(self) -> Timing:
        ticks = np.empty(len(self.order), np.int64)
        ticks[self.order] = np.cumsum(np.append(1, 2 - self._is_joined))  # a gap skips a tick
        clock = self.clock
        stated_hz = self._stated_rates_hz
        if stated_hz is not None:
            return Timing(
                ticks=ticks,
                remark="It is the rate stated above the header.",
                is_guess=self.table.is_rate_in_words,
                n_streams=int(self.stream[-1]) + 1,
            ).with_row_rates(stated_hz)
        timing = Timing(
            ticks=ticks,
            remark=self.remark,
            is_guess=bool(clock and clock.is_guess),
            is_uneven=bool(clock and clock.stamps.is_uneven),
            is_recorded=bool(clock or self.stream[-1]),
            n_streams=int(self.stream[-1]) + 1,
        )
        if clock is None or (rates_hz := clock.rates_hz) is None:
            return timing
        return timing.with_row_rates(self._by_row(rates_hz[clock.stamps.period_index]))

    @property
    def origins(self) -> Origins:
        steps = np.ones(len(self.order) - 1)
        is_new_stream = np.diff(self.stream) != 0
        # Where the rows of two streams interleave, they were recorded at the same time.
        is_alongside = is_new_stream & (np.diff(self.order) < 0)
        file_index = self.table.file_index[self.order]
        is_start = np.append(True, np.diff(file_index) != 0)
        if (clock := self.clock) is not None:
            periods = clock.stamps.periods
            if clock.unit_s and (rates_hz := clock.rates_hz) is not None:
                periods = 1 / (rates_hz * clock.unit_s)
            measured = np.diff(clock.stamps.times) / periods[clock.stamps.period_index[1:]]
            # Where the clock starts again, time goes on from where it was.
            is_true = (measured > 0) | ((self._is_joined | is_alongside) & (measured <= 0))
            steps = np.where(is_true, measured, 1)
        else:
            is_start[1:] |= is_alongside
        elapsed = np.append(0, np.cumsum(steps))
        elapsed -= elapsed[latest(is_start)]
        elapsed += np.array([file.skipped_periods for file in self.table.files])[file_index]
        names = [file.name for file in self.table.files]
        return Origins(files=names, file_index=self.table.file_index, periods=self._by_row(elapsed))

    @property
    def _is_joined(self) -> Mask:
        if self.clock is not None:
            return self.clock.stamps.is_joined
        is_joined = np.diff(self.stream) == 0
        # A blank line, a repeated header or a boot message lies between two captures.
        lines = self.table.lines
        skips_lines = np.append(False, np.diff(lines) > 1) & (self.table.line_word == "line")
        skips_lines[1:] &= np.diff(self.table.file_index) == 0
        if MIN_ROWS_PER_CAPTURE * np.count_nonzero(skips_lines) < len(lines):
            is_joined &= np.diff(np.cumsum(skips_lines)[self.order]) == 0
        return is_joined

    @property
    def _stated_rates_hz(self) -> Floats | None:
        """Each row's rate by its file's word, unless the device has a clock."""
        stated_hz = np.array(self.table.rates_hz, float)
        if (self.clock and self.clock.name != MONITOR_CLOCK) or np.isnan(stated_hz).all():
            return None
        if np.nanmin(stated_hz) == np.nanmax(stated_hz):
            return np.array([np.nanmin(stated_hz)])
        return None if np.isnan(stated_hz).any() else stated_hz[self.table.file_index]

    def _by_row(self, in_order: Floats) -> Floats:
        values = np.empty(len(in_order))
        values[self.order] = in_order
        return values


def stream_keys(table: Table, names: Sequence[str]) -> list[str]:
    """Return those of the columns that tell subjects or devices apart."""
    keys = roles.named_like(roles.GROUP_NAMES + roles.DEVICE_NAMES, names)
    return keys + [name for name in names if name == table.group_column and name not in keys]


def stream_order(table: Table, keys: Sequence[str]) -> tuple[Ints, Ints]:
    """Return the rows sorted by file and by these columns, and their streams' rising numbers."""
    first_rows = table.file_index
    if keys:
        columns = {"file": first_rows} | {f"key {key}": table.column(key) for key in keys}
        frame = pl.DataFrame(columns).with_row_index("row")
        first_rows = frame.select(pl.col("row").min().over(list(columns))).to_series().to_numpy()
    order = np.argsort(first_rows, kind="stable")
    return order, np.append(0, np.cumsum(np.diff(first_rows[order]) != 0))


def _clock_columns(table: Table, unused: Sequence[str], keys: Sequence[str]) -> list[str]:
    """Return the time columns, and then any that count like a clock."""
    named = time_columns(table, unused)
    others = [name for name in unused if name not in (*named, *keys, *table.added)]
    others = [name for name in others if CLOCK_WORDS.search(name)]
    return [*named, *(name for name in others if _counts_up(table, name))]


def _counts_up(table: Table, name: str) -> bool:
    values = table.column(name).head(ROWS_TO_JUDGE).cast(pl.Float64, strict=False).to_numpy()
    steps = np.diff(values)
    step = np.median(steps) if len(steps) else 0
    return bool(np.mean(np.abs(steps - step) < step / 4) > MIN_REGULAR_SHARE) if step > 0 else False


def _device_column(
    table: Table,
    unused: Sequence[str],
    keys: Sequence[str],
    times: Floats,
    order: Ints,
    stream: Ints,
) -> str | None:
    """Return a column of names by which rows that come irregularly fall into regular streams."""
    names = {*table.text_columns(unused), *filter(roles.is_id_name, unused)} - {*keys}
    names -= {*roles.named_like(roles.LABEL_NAMES, unused), *table.date_columns(unused)}
    if not names or _share_of_quick_steps(times[order], stream) < MIN_MIXED_SHARE:
        return None
    for name in sorted(names):
        if 1 < table.column(name).n_unique() <= MAX_DEVICES:
            new_order, new_stream = stream_order(table, [*keys, name])
            if _share_of_quick_steps(times[new_order], new_stream) < MAX_UNMIXED_SHARE:
                return name
    return None


def _share_of_quick_steps(times: Floats, stream: Ints) -> float:
    steps = np.abs(np.diff(times)[np.diff(stream) == 0])
    steps = steps[~np.isnan(steps)]
    return float(np.mean(steps < np.quantile(steps, 0.75) / 2)) if len(steps) else 1.0


def _clock(
    table: Table, name: str, by_row: Floats, unit_s: float | None, order: Ints, stream: Ints
) -> Clock | None:
    """Return None if the times never advance."""
    order = _oldest_first(by_row, order, stream)
    times = by_row[order]
    if np.isnan(times).any():
        frame = pl.DataFrame({"time": times, "stream": stream}, nan_to_null=True)
        times = frame.select(pl.col("time").interpolate().over("stream")).to_series().to_numpy()
    steps = np.diff(times)
    is_within = np.diff(stream) == 0
    forward_steps = steps[is_within & (steps > 0)]
    if not len(forward_steps):
        return None
    step = float(np.median(forward_steps))
    for end in COUNTER_ENDS if np.any(is_within & (steps < 0)) else ():
        is_wrap = is_within & (steps < -end / 2) & (steps > -end) & (steps < GAP_STEPS * step - end)
        times = times + np.append(0, end * np.cumsum(is_wrap))
    is_guess = not unit_s or name == MONITOR_CLOCK
    date_unit_s = None if unit_s else unit_of_dates(float(np.nanmedian(times)), step)
    unit_s = unit_s or date_unit_s
    stamps = measure_stamps(times, stream, unit_s or guess_unit(table, name, step))
    unit_s = unit_s or _unit_by_stated_rate(table, name, stamps, order)
    return Clock(
        name=name,
        order=order,
        stream=stream,
        stamps=stamps,
        unit_s=unit_s,
        is_guess=is_guess,
        is_date=bool(date_unit_s),
    )


def _unit_by_stated_rate(table: Table, name: str, stamps: Stamps, order: Ints) -> float | None:
    """Return the unit on which the clock and a stated rate agree, or else the likeliest one."""
    guess_s = guess_unit(table, name, float(stamps.periods[0]))
    stated_hz = np.array(table.rates_hz or [None], float)
    if np.isnan(stated_hz).all():
        return guess_s
    file = np.isnan(stated_hz).argmin()
    period = stamps.periods[stamps.period_index[np.argmax(table.file_index[order] == file)]]
    decades = -math.log10(stated_hz[file] * period)
    if abs(decades - round(decades)) < MAX_DECADE_ERROR:
        return 10.0 ** round(decades)
    return guess_s or 10**decades


def _oldest_first(times: Floats, order: Ints, stream: Ints) -> Ints:
    """Reverse the streams whose times mostly fall."""
    in_order = times[order]
    if np.isnan(in_order).any():
        in_order = in_order[latest(~np.isnan(in_order))]
    directions = np.nan_to_num(np.sign(np.diff(in_order)), copy=False) * (np.diff(stream) == 0)
    is_reversed = np.bincount(stream[1:], directions, stream[-1] + 1) < 0
    if not is_reversed.any():
        return order
    sizes = np.bincount(stream)
    stops = np.cumsum(sizes)
    places = np.arange(len(order))
    mirrored = (2 * stops - sizes - 1)[stream] - places
    return order[np.where(is_reversed[stream], mirrored, places)]


def _remark(clock: Clock) -> str:
    if clock.is_date:
        return ""
    if clock.name == MONITOR_CLOCK:
        return "It comes from the serial monitor's clock."
    if clock.unit_s:
        unit = f"units of {clock.unit_s:.4g} s"
        return f"Column {clock.name!r} was taken to be in {UNIT_NAMES.get(clock.unit_s, unit)}."
    return f"Column {clock.name!r} has no unit, as in 'time[ms]'."
