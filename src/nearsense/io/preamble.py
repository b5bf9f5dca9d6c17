"""The sampling rate that the lines above a table state."""

import re
from functools import lru_cache

from nearsense.data.units import SECONDS_PER
from nearsense.io.loggers import RATE_WORDS
from nearsense.io.rates import rounded_rate

VALUE = r'[^\w\n]{0,8}?(?:(?:is|of) )?(?P<value>\d+(?:[.,]\d+)?)[ \t,;"]{0,4}'
HERTZ = r"k?hz|sps"
# These must start their line, or `baud rate` and `cutoff frequency` would count. `fs` is also the
# full scale, so it needs hertz or nothing after its number.
SHORT_RATE_WORDS = r"rate|frequency|fs(?=\W+\d+\W*(?:k?hz|$))"
RATE = re.compile(
    rf"(?:(?<![a-z])(?:{'|'.join(RATE_WORDS.values())})|^\W*(?:{SHORT_RATE_WORDS}))"
    rf"[ _(\[]*(?P<before>{HERTZ})?{VALUE}(?P<after>[a-z]*)",
    re.IGNORECASE | re.MULTILINE,
)
PERIOD = re.compile(
    r"(?:sampl(?:e|ing)[ _]?(?:period|interval)|^\W*interval)[ _(\[]*(?P<before>[mu]?s)?"
    rf"{VALUE}(?P<after>[a-z]*)",
    re.IGNORECASE | re.MULTILINE,
)
THOUSANDS = re.compile(r"^([1-9]\d?),(?=\d{3}$)")
HERTZ_PER = {"": 1, "hz": 1, "sps": 1, "samples": 1, "khz": 1000}


@lru_cache(maxsize=64)
def stated_rate_hz(preamble: str) -> float | None:
    """Return the rate of `Sample rate: 104 Hz` and the like, unless it states several."""
    rates_hz = set()
    for pattern in (RATE, PERIOD):
        for match in pattern.finditer(preamble):
            value = float(THOUSANDS.sub(r"\1", match["value"]).replace(",", "."))
            unit = (match["before"] or match["after"]).lower()
            if pattern is RATE and value and unit in HERTZ_PER:
                rates_hz.add(value * HERTZ_PER[unit])
            elif pattern is PERIOD and value and unit in SECONDS_PER:
                rates_hz.add(rounded_rate(1 / (value * SECONDS_PER[unit])))
    return rates_hz.pop() if len(rates_hz) == 1 else None
