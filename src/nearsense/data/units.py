"""Units as people spell them, and conversions between them."""

import math
import re
from dataclasses import dataclass
from functools import cache
from typing import Literal
from unicodedata import normalize

from nearsense.arrays import Floats

Quantity = Literal["accelerometer", "gyroscope"]
STANDARD_GRAVITY = 9.80665
# Symbols are in lower case, with no spaces, brackets or carets.
SIZES: dict[Quantity, dict[str, float]] = {
    "accelerometer": {"g": 1, "gs": 1, "gee": 1, "gforce": 1, "mg": 1e-3, "millig": 1e-3}
    | {"ug": 1e-6, "cm/s2": 0.01 / STANDARD_GRAVITY, "mm/s2": 0.001 / STANDARD_GRAVITY}
    | dict.fromkeys(
        ("m/s2", "m/s/s", "m/ss", "m/sec2", "ms-2", "ms2", "mps2", "mpss"), 1 / STANDARD_GRAVITY
    ),
    "gyroscope": dict.fromkeys(("dps", "°/s", "°/sec", "o/s", "deg/s", "degs", "deg/sec"), 1.0)
    | dict.fromkeys(("degps", "degrees/s", "degrees/sec", "degree/s", "degs-1", "°s-1"), 1.0)
    | {"mdps": 1e-3, "mdeg/s": 1e-3, "rpm": 6.0, "mrad/s": 0.18 / math.pi}
    | dict.fromkeys(("rad/s", "rads", "rad/sec", "radps", "rads-1", "radians/s"), 180 / math.pi),
}
SECONDS_PER = {
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hours"), 3600.0),
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
}
OTHER_SIZES = {
    "time": SECONDS_PER,
    "magnetic field": {"ut": 1, "nt": 1e-3, "mt": 1e3, "gauss": 100, "mgauss": 0.1},
    "pressure": {"pa": 1, "hpa": 100, "mbar": 100, "kpa": 1e3, "bar": 1e5, "psi": 6894.757},
    "voltage": {"v": 1, "mv": 1e-3, "uv": 1e-6},
    "current": {"a": 1, "ma": 1e-3, "ua": 1e-6},
    "length": {"m": 1, "cm": 0.01, "mm": 1e-3},
    "angle": {"deg": 1, "°": 1, "rad": 180 / math.pi},
    "temperature": {"°c": 1, "degc": 1, "k": 1, "°f": 5 / 9, "degf": 5 / 9},
}
ZEROS_IN_CELSIUS = {"k": -273.15, "°f": -160 / 9, "degf": -160 / 9}
MAGNETOMETER = re.compile(r"(?i)mag(?!nit)|compass|^m_?[xyz]")
GAUSS = {"g": "gauss", "gs": "gauss", "mg": "mgauss"}
MULTIPLE = re.compile(r"(?P<factor>\d*\.?\d+(?:e-?\d+)?)?(?P<symbol>.*?)(/lsb)?")


@dataclass(frozen=True)
class Unit:
    """A reading of `x` is `zero + size * x` in its quantity's base unit."""

    quantity: str
    size: float
    zero: float = 0.0


@dataclass(frozen=True)
class Conversion:
    factor: float = 1.0
    offset: float = 0.0

    def apply(self, readings: Floats) -> Floats:
        return readings if self == Conversion() else self.factor * readings + self.offset


@cache
def parse_unit(text: str | None) -> Unit | None:
    """Return the unit that a text such as `m/(s^2)` or `0.244 mg` names, if we know it."""
    match = MULTIPLE.fullmatch(_symbol(text or ""))
    if not match:
        return None
    symbol = match["symbol"]
    for quantity, sizes in (*SIZES.items(), *OTHER_SIZES.items()):
        if size := sizes.get(symbol, 0) * float(match["factor"] or 1):
            return Unit(quantity, size, ZEROS_IN_CELSIUS.get(symbol, 0.0))
    return None


def unit_of_channel(name: str, text: str | None) -> Unit | None:
    """For a magnetometer, `G` is the gauss."""
    symbol = _symbol(text or "")
    return parse_unit(GAUSS.get(symbol, symbol) if MAGNETOMETER.search(name) else text)


def size_of(text: str | None) -> tuple[Quantity, float] | None:
    """Return what a unit of motion measures, and its size in g or degrees a second."""
    unit = parse_unit(text)
    for quantity in SIZES:
        if unit and unit.quantity == quantity:
            return quantity, unit.size
    return None


def conversion(source: str | None, target: str | None, name: str = "") -> Conversion | None:
    """Return how a channel's readings go from one unit to another, or None if they cannot."""
    if _symbol(source or "") == _symbol(target or ""):
        return Conversion()
    old = unit_of_channel(name, source)
    new = unit_of_channel(name, target)
    if old is None or new is None or old.quantity != new.quantity:
        return None
    return Conversion(old.size / new.size, (old.zero - new.zero) / new.size)


def _symbol(text: str) -> str:
    plain = normalize("NFKC", text).casefold().replace("μ", "u").replace("−", "-")
    return re.sub(r"[\s_()^*·'\u2019]|(?<=[a-z])-(?=[a-z])", "", plain).replace("per", "/")
