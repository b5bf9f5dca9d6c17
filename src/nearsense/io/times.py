"""Time columns: which one to take, its values as numbers, and their unit."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from nearsense.arrays import Floats
from nearsense.data.names import normalized, vectors_among, words
from nearsense.data.units import SECONDS_PER, parse_unit
from nearsense.errors import InputError
from nearsense.io.table import DATE_OR_TIME, Table
from nearsense.io.text import MONITOR_CLOCK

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
CLOCK = r"(?i)(?P<h>\d{1,2}):(?P<m>\d\d?):(?P<s>\d\d?(?:[.,:]\d+)?)\s*(?P<half>[ap]m)?"
MINUTES_AND_SECONDS = r"\d\d?:\d\d[.,]\d+"  # as a spreadsheet shows a time
# Motion is sampled at one of these times a power of ten.
USUAL_RATES = (1, 1.25, 1.6, 2, 2.5, 3.125, 3.2, 4, 5, 6.25, 8, 10, 1.04, 2.08, 2.6, 4.16, 5.2)
USUAL_RATE_TOLERANCE = 0.01
# Outside these, a rate 1,000 times higher or lower is likely too.
MIN_MOTION_HZ = 5
MAX_MOTION_HZ = 950
# A smaller step is that of an index.
MIN_COUNTER_STEP = 2
MIN_AUDIO_STEP_MS = 0.01
AUDIO_NAMES = ("audio", "mic", "microphone", "pcm", "sound")


def time_columns(table: Table, names: Sequence[str]) -> list[str]:
    """Return the columns named like a time, likeliest first, and then those that hold dates."""
    named = sorted(filter(_name_score, names), key=_name_score, reverse=True)
    dated = sorted(table.date_columns(names) - {MONITOR_CLOCK})
    return list(dict.fromkeys([*named, *dated, *{MONITOR_CLOCK}.intersection(names)]))


def _name_score(name: str) -> int:
    """Score how much a name sounds like a time column, from 0 for not at all."""
    parts = words(name)
    if SECONDS_PER.get("".join(parts), math.inf) <= 1:  # such as `millis`, but not `min`
        return 1
    is_only_time = set(parts) <= {*TIME_WORDS, *SECONDS_PER, "stamp", "utc", "unix", "local"}
    scores = [len(TIME_WORDS) - TIME_WORDS.index(word) for word in parts if word in TIME_WORDS]
    return max(scores, default=0) * (2 if is_only_time else 1)


def read_times(table: Table, name: str) -> tuple[Floats, float | None]:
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
    return table.numbers([name])[:, 0], stated_unit_s(table, name)


def stated_unit_s(table: Table, name: str) -> float | None:
    unit = parse_unit(table.unit(name))
    if unit and unit.quantity == "time":
        return unit.size
    return next((SECONDS_PER[word] for word in words(name) if word in SECONDS_PER), None)


def _iso_seconds(cells: pl.Series) -> Floats | None:
    """Return the seconds since 1970, or None if some time is not ISO 8601."""
    times = cells.str.to_datetime(time_unit="us", time_zone="UTC", strict=False, cache=False)
    if cells.filter(times.is_null()).str.contains(CLOCK).any():
        return None
    return times.to_physical().to_numpy() / 1e6


def _clock_seconds(cells: pl.Series) -> Floats:
    """Return seconds from times in any spelling, counting each change of date as one day.

    Polars would guess the order of day and month, and refuses `,040`, `PM` and hours past 23.
    """
    parts = cells.str.extract_groups(CLOCK).struct.unnest()
    hours = parts["h"].cast(pl.Float64).to_numpy()
    minutes = parts["m"].cast(pl.Float64).to_numpy()
    text = parts["s"]
    if text.str.contains(r":\d{3}$").any():  # milliseconds after a colon may lack their zeros
        text = text.str.replace(r":(\d)$", ":0$1").str.replace(r":(\d\d)$", ":0$1")
    seconds = text.str.replace("[,:]", ".").cast(pl.Float64).to_numpy()
    half = parts["half"].str.to_lowercase().fill_null("").to_numpy()
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    days = cells.str.replace(CLOCK, "").rle_id().cast(pl.Int64).to_numpy()
    if days[-1] >= len(days) / MIN_ROWS_PER_DAY:
        days = np.zeros_like(days)
    of_day = 3600 * hours + 60 * minutes + seconds
    steps = np.diff(of_day)
    is_newest_first = np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0)
    return of_day + SECONDS_PER_DAY * days * (-1 if is_newest_first else 1)


def unit_of_dates(median_time: float, step: float) -> float | None:
    """Return the unit in seconds of Unix times or a spreadsheet's days, which their size shows."""
    for unit_s in (1, 1e-3, 1e-6, 1e-9):
        is_unix_time = MIN_UNIX_TIME_S < median_time * unit_s < MAX_UNIX_TIME_S
        if is_unix_time and MIN_STEP_S < step * unit_s <= MAX_STEP_S:
            return unit_s
    if median_time > MIN_SERIAL_DAY and step < MAX_STEP_DAYS:
        return SECONDS_PER_DAY
    return None


def guess_unit(table: Table, name: str, step: float) -> float | None:
    """Guess a time column's unit, in seconds, from its step and from what was recorded."""
    is_motion = bool(vectors_among(table.cell_names)) or not table.named
    if normalized(name) == "timestamp" and step != 1:  # Edge Impulse counts milliseconds
        is_audio = any(normalized(other) in AUDIO_NAMES for other in table.cell_names)
        min_step = 1 / MIN_MOTION_HZ if is_motion else 1
        if (MIN_AUDIO_STEP_MS if is_audio else min_step) < step <= MAX_TIMESTAMP_STEP_MS:
            return 1e-3
    if step <= MAX_UNLABELLED_STEP_S:
        return 1.0
    digits = 10 ** (-math.log10(step) % 1)
    is_usual = any(abs(digits / usual - 1) < USUAL_RATE_TOLERANCE for usual in USUAL_RATES)
    if not is_motion or not is_usual or step < MIN_COUNTER_STEP:
        return None
    rates_hz = {unit_s: 1 / (step * unit_s) for unit_s in (1e-3, 1e-6, 1e-9)}
    return next(
        (unit for unit, hz in rates_hz.items() if MIN_MOTION_HZ <= hz < MAX_MOTION_HZ), None
    )
