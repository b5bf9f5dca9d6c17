"""A table's time column: the rate that it shows, and where the recording has gaps."""

import re

import numpy as np
import polars as pl

from nearsense.arrays import Floats, Mask
from nearsense.data.dataset import Timing
from nearsense.data.names import folded, unit_of, words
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
MAX_UNEVENNESS = 1.4
CLOCK = r"(?i)(?P<h>\d{1,2}):(?P<m>\d\d?):(?P<s>\d\d(?:[.,:]\d+)?)\s*(?P<half>[ap]m)?"


def timing_of(table: Table, unused: list[str]) -> Timing:
    """From the `unused` columns: the best time, and any subjects, whose rows may interleave."""
    owners = [table.cells[str(table.names.index(n))] for n in named_like(GROUP_NAMES, unused)]
    keys = pl.DataFrame([pl.Series("file", table.file_index), *owners])
    first_row = pl.col("row").min().over(keys.columns)
    streams = keys.with_row_index("row").select(first_row).to_series().to_numpy()
    order = np.argsort(streams, kind="stable")
    is_joined = np.diff(streams[order]) == 0
    rate_hz, doubt, is_guess, is_uneven = table.rate_hz, "It has no time column.", False, False
    for name in sorted(filter(_rank, unused), key=_rank, reverse=True) or sorted(
        table.holding_dates(unused)
    ):
        try:
            times, unit_s = _times(table, name)
        except InputError as error:
            doubt = f"Its times cannot be read: {error}"
            continue
        steps = np.diff(times[order])
        if not np.any(steps[is_joined] > 0):
            continue
        usual = float(np.median(steps[is_joined & (steps > 0)]))
        is_guess, unit_s = (
            not unit_s,
            unit_s or _usual_unit(name, float(np.nanmedian(times)), usual),
        )
        is_joined, step, is_uneven = _regular(steps, is_joined, usual, unit_s)
        rate_hz = float(f"{1 / (step * unit_s):.3g}") if unit_s else rate_hz
        doubt = f"Column {name!r} has no unit, as in 'time[ms]'."
        break
    ticks = np.empty(len(order), np.int64)
    ticks[order] = np.cumsum(np.append(1, 2 - is_joined))
    return Timing(ticks=ticks, rate_hz=rate_hz, doubt=doubt, is_guess=is_guess, is_uneven=is_uneven)


def _rank(name: str) -> int:
    parts = words(name)
    if SECONDS_PER.get("".join(parts), 2) <= 1:
        return 1
    is_only_time = all(
        w in (*TIME_WORDS, *SECONDS_PER, "stamp", "utc", "unix", "local") for w in parts
    )
    ranks = [len(TIME_WORDS) - TIME_WORDS.index(word) for word in parts if word in TIME_WORDS]
    return max(ranks, default=0) * (2 if is_only_time else 1)


def _times(table: Table, name: str) -> tuple[Floats, float | None]:
    """The column as numbers, with their unit in seconds if it is known."""
    cells = table.cells[str(table.names.index(name))]
    first = str(next(iter(cells.drop_nulls().head(1)), ""))
    if re.search(CLOCK, first):
        return _seconds_of_day(cells), 1.0
    if re.fullmatch(
        r"\d\d?:\d\d[.,]\d+", first
    ):  # minutes and seconds, as a spreadsheet shows them
        return _seconds_of_day("0:" + cells), 1.0
    if DATE_OR_TIME.search(first):
        raise InputError(f"column {name!r} has no seconds.")
    spelt = [folded(unit_of(name) or ""), *words(name)]
    return table.numbers([name])[:, 0], next(filter(None, map(SECONDS_PER.get, spelt)), None)


def _seconds_of_day(cells: pl.Series) -> Floats:
    """Dates may be spelt in any order, as only their changes matter: each counts as one day."""
    parts = cells.str.extract_groups(CLOCK).struct.unnest()
    hours, minutes = (parts[key].cast(pl.Float64).to_numpy() for key in "hm")
    seconds = parts["s"].str.replace("[,:]", ".").cast(pl.Float64).to_numpy()
    half = parts["half"].str.to_lowercase().fill_null("").to_numpy()
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    days = cells.str.replace(CLOCK, "").rle_id().to_numpy()
    days = days * (days[-1] < len(days) / 20)  # other text beside the time is no date
    return 86_400.0 * days + 3600 * hours + 60 * minutes + seconds


def _regular(
    steps: Floats, is_joined: Mask, usual: float, unit_s: float | None
) -> tuple[Mask, float, bool]:
    """Which steps are no gap, their mean, and whether the rate changes."""
    is_long = is_joined & (steps > GAP_STEPS * usual)
    # A buffer that is read out stamps its samples almost at once. Slower runs are real.
    if unit_s and usual * unit_s <= BURST_STEP_S and is_long.mean() > 1 / MAX_BURST_SAMPLES:
        usual = max(
            usual,
            float(np.median(steps[is_long]))
            * (steps[is_long].sum() > steps[is_joined & ~is_long].sum()),
        )
    is_regular = is_joined & ~(steps > GAP_STEPS * usual) & ~(steps < -usual)
    step = float(np.nanmean(steps[is_regular]))
    size = max(48, int(20 * usual / step)) if step > 0 else len(steps) + 1
    taken = np.clip(np.nan_to_num(steps[is_joined], nan=step), 0, 3 * usual)
    means = taken[: len(taken) // size * size].reshape(-1, size).mean(axis=1)
    slow, fast = np.quantile(means, (0.95, 0.05)) if len(means) else (0, 0)
    return is_regular, step if step > 0 else usual, bool(slow > MAX_UNEVENNESS * fast)


def _usual_unit(name: str, size: float, step: float) -> float | None:
    """Unix times show their unit by their size. Edge Impulse's `timestamp` is in milliseconds."""
    for unit_s in (1, 1e-3, 1e-6, 1e-9):
        if 1e9 < size * unit_s < 4e9 and 1e-5 < step * unit_s <= 1:
            return unit_s
    if size > 25_000 and step < 1e-5:  # the days of a spreadsheet or MATLAB
        return 86_400.0
    if step <= 0.5:
        return 1.0
    return 1e-3 if folded(name) == "timestamp" and 1 < step <= 200 else None
