"""A table's time column: the rate that it shows, and where the recording has gaps."""

import math
import re

import numpy as np
import polars as pl

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.names import normalized, unit_of, words
from nearsense.data.timing import Timing
from nearsense.errors import InputError
from nearsense.io.roles import GROUP_NAMES, named_like
from nearsense.io.table import DATE_OR_TIME, Table

TIME_WORDS = (
    "timestamp",
    "time",
    "datetime",
    "elapsed",
    "uptime",
    "epoch",
    "ts",
    "t",
    "zeit",
    "date",
)
SECONDS_PER = {
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hours"), 3600.0),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
}
# One lost sample is not a gap, but two are.
GAP_STEPS = 2.5
BURST_STEP_S = 0.002
MAX_BURST_SAMPLES = 300
# The rate counts as changing if the mean steps of slow and fast blocks differ by this factor.
MAX_UNEVENNESS = 1.4
MIN_BLOCK_SAMPLES = 48
BURSTS_PER_BLOCK = 20
MAX_COUNTED_STEPS = 3
# Text beside the time that changes more often than this is no date.
MIN_ROWS_PER_DAY = 20
SECONDS_PER_DAY = 86_400.0
# Unix times from 2001 to 2096, and steps from 100 kHz to 1 Hz.
MIN_UNIX_TIME_S = 1e9
MAX_UNIX_TIME_S = 4e9
MIN_STEP_S = 1e-5
MAX_STEP_S = 1
# Spreadsheets count days from 1900, and MATLAB from the year 0.
MIN_SERIAL_DAY = 25_000
MAX_STEP_DAYS = 1e-5
MAX_UNLABELLED_STEP_S = 0.5
MAX_TIMESTAMP_STEP_MS = 200
# An unset real-time clock gives month or day 00, which is no date to Polars.
ISO_8601 = r"\d{4}-(?!00)\d\d-(?!00)\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?"
CLOCK = r"(?i)(?P<h>\d{1,2}):(?P<m>\d\d?):(?P<s>\d\d(?:[.,:]\d+)?)\s*(?P<half>[ap]m)?"
MINUTES_AND_SECONDS = r"\d\d?:\d\d[.,]\d+"  # as a spreadsheet shows a time


def timing_of(table: Table, unused: list[str]) -> Timing:
    """Find the rate and the gaps from the best time column among the `unused` ones."""
    order, is_joined = _stream_order(table, unused)
    rate_hz = table.rate_hz
    doubt = "It has no time column."
    is_guess = False
    is_uneven = False
    for name in _time_columns(table, unused):
        try:
            times, unit_s = _times(table, name)
        except InputError as error:
            doubt = f"Its times cannot be read: {error}"
            continue
        steps = np.diff(times[order])
        forward_steps = steps[is_joined & (steps > 0)]
        if not len(forward_steps):
            continue
        median_step = float(np.median(forward_steps))
        is_guess = not unit_s
        unit_s = unit_s or _guess_unit(name, float(np.nanmedian(times)), median_step)
        is_joined, step, is_uneven = _regular_steps(steps, is_joined, median_step, unit_s)
        if unit_s:
            rate_hz = float(f"{1 / (step * unit_s):.3g}")
        doubt = f"Column {name!r} has no unit, as in 'time[ms]'."
        break
    ticks = np.empty(len(order), np.int64)
    ticks[order] = np.cumsum(np.append(1, np.where(is_joined, 1, 2)))  # a gap skips a tick
    return Timing(
        ticks=ticks, rate_hz=rate_hz, no_rate_reason=doubt, is_guess=is_guess, is_uneven=is_uneven
    )


def _stream_order(table: Table, unused: list[str]) -> tuple[Ints, Mask]:
    """Sort the rows by file and subject, which may interleave, and mark the steps within one."""
    groups = [table.column(name) for name in named_like(GROUP_NAMES, unused)]
    keys = pl.DataFrame([pl.Series("file", table.file_index), *groups])
    first_row = pl.col("row").min().over(keys.columns)
    streams = keys.with_row_index("row").select(first_row).to_series().to_numpy()
    order = np.argsort(streams, kind="stable")
    return order, np.diff(streams[order]) == 0


def _time_columns(table: Table, unused: list[str]) -> list[str]:
    """Return the columns named like a time, likeliest first, or else those that hold dates."""
    named = sorted(filter(_name_score, unused), key=_name_score, reverse=True)
    return named or sorted(table.date_columns(unused))


def _name_score(name: str) -> int:
    """Score how much a name sounds like a time column, from 0 for not at all."""
    parts = words(name)
    if SECONDS_PER.get("".join(parts), math.inf) <= 1:  # such as `millis`, but not `min`
        return 1
    is_only_time = set(parts) <= {*TIME_WORDS, *SECONDS_PER, "stamp", "utc", "unix", "local"}
    scores = [len(TIME_WORDS) - TIME_WORDS.index(word) for word in parts if word in TIME_WORDS]
    return max(scores, default=0) * (2 if is_only_time else 1)


def _times(table: Table, name: str) -> tuple[Floats, float | None]:
    """Return the column as numbers, with their unit in seconds if it is known."""
    cells = table.column(name)
    first = str(cells.drop_nulls().first())
    if re.fullmatch(ISO_8601, first):
        seconds = _iso_seconds(cells)
        if seconds is not None:
            return seconds, 1.0
    if re.search(CLOCK, first):
        return _clock_seconds(cells), 1.0
    if re.fullmatch(MINUTES_AND_SECONDS, first):
        return _clock_seconds("0:" + cells), 1.0
    if DATE_OR_TIME.search(first):
        raise InputError(f"column {name!r} has no seconds.")
    unit_words = [normalized(unit_of(name) or ""), *words(name)]
    unit_s = next((SECONDS_PER[word] for word in unit_words if word in SECONDS_PER), None)
    return table.numbers([name])[:, 0], unit_s


def _iso_seconds(cells: pl.Series) -> Floats | None:
    """Return the seconds since the earliest time, or None if some time is not ISO 8601."""
    times = cells.str.to_datetime(time_unit="us", time_zone="UTC", strict=False, cache=False)
    if cells.filter(times.is_null()).str.contains(CLOCK).any():
        return None
    microseconds = times.to_physical()
    return (microseconds - microseconds.min()).to_numpy() / 1e6


def _clock_seconds(cells: pl.Series) -> Floats:
    """Return seconds from times in any spelling, counting each change of date as one day.

    Polars would guess the order of day and month, and refuses `,040`, `PM` and hours past 23.
    """
    parts = cells.str.extract_groups(CLOCK).struct.unnest()
    hours = parts["h"].cast(pl.Float64).to_numpy()
    minutes = parts["m"].cast(pl.Float64).to_numpy()
    seconds = parts["s"].str.replace("[,:]", ".").cast(pl.Float64).to_numpy()
    half = parts["half"].str.to_lowercase().fill_null("").to_numpy()
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    days = cells.str.replace(CLOCK, "").rle_id().to_numpy()
    if days[-1] >= len(days) / MIN_ROWS_PER_DAY:
        days = np.zeros_like(days)
    return SECONDS_PER_DAY * days + 3600 * hours + 60 * minutes + seconds


def _regular_steps(
    steps: Floats, is_joined: Mask, median_step: float, unit_s: float | None
) -> tuple[Mask, float, bool]:
    """Return which steps are no gap, their mean, and whether the rate changes."""
    period = _stamp_period(steps, is_joined, median_step, unit_s)
    # A missing time gives a NaN step, which is no gap.
    is_gap = (steps > GAP_STEPS * period) | (steps < -period)
    is_regular = is_joined & ~is_gap
    mean_step = float(np.nanmean(steps[is_regular]))
    if not mean_step > 0:
        return is_regular, period, False
    return is_regular, mean_step, _is_uneven(steps[is_joined], period, mean_step)


def _stamp_period(
    steps: Floats, is_joined: Mask, median_step: float, unit_s: float | None
) -> float:
    """Return the time between bursts if samples come in bursts, or else the median step."""
    # A buffer that is read out stamps its samples almost at once. Slower runs are real.
    if not unit_s or median_step * unit_s > BURST_STEP_S:
        return median_step
    is_long = is_joined & (steps > GAP_STEPS * median_step)
    are_frequent = is_long.mean() > 1 / MAX_BURST_SAMPLES
    if are_frequent and steps[is_long].sum() > steps[is_joined & ~is_long].sum():
        return float(np.median(steps[is_long]))
    return median_step


def _is_uneven(steps: Floats, period: float, mean_step: float) -> bool:
    """Whether the mean step differs much between blocks of samples."""
    block_size = max(MIN_BLOCK_SAMPLES, int(BURSTS_PER_BLOCK * period / mean_step))
    blocks = len(steps) // block_size
    if not blocks:
        return False
    clipped = np.clip(np.nan_to_num(steps, nan=mean_step), 0, MAX_COUNTED_STEPS * period)
    means = clipped[: blocks * block_size].reshape(blocks, block_size).mean(axis=1)
    slow, fast = np.quantile(means, (0.95, 0.05))
    return bool(slow > MAX_UNEVENNESS * fast)


def _guess_unit(name: str, median_time: float, step: float) -> float | None:
    """Guess a time column's unit, in seconds, from the size of its values and steps."""
    for unit_s in (1, 1e-3, 1e-6, 1e-9):
        is_unix_time = MIN_UNIX_TIME_S < median_time * unit_s < MAX_UNIX_TIME_S
        if is_unix_time and MIN_STEP_S < step * unit_s <= MAX_STEP_S:
            return unit_s
    if median_time > MIN_SERIAL_DAY and step < MAX_STEP_DAYS:
        return SECONDS_PER_DAY
    if step <= MAX_UNLABELLED_STEP_S:
        return 1.0
    if normalized(name) == "timestamp" and 1 < step <= MAX_TIMESTAMP_STEP_MS:  # as in Edge Impulse
        return 1e-3
    return None
