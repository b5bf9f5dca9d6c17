"""Finding the name of a sensor in a path or in a cell."""

import re

from nearsense.io.loggers import SENSORS

SENSOR = re.compile(
    r"(?<![a-z])(?:"
    + "|".join(f"(?P<{name}>{pattern})" for name, pattern in SENSORS.items())
    + r")(?![a-z])",
    re.IGNORECASE,
)


def sensor_named_in(text: str) -> str | None:
    """Return our name for the last sensor that the text names."""
    found = [match.lastgroup for match in SENSOR.finditer(text)]
    return found[-1] if found else None


def in_usual_order(sensor: str) -> tuple[int, str]:
    """Return a sort key that puts the accelerometer first, and then the gyroscope."""
    known = ["acc", "gyro", *SENSORS]
    return (known.index(sensor) if sensor in known else len(known)), sensor
