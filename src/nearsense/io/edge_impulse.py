"""Edge Impulse's samples, in JSON or CBOR."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from nearsense.errors import InputError
from nearsense.io.decoding import decode
from nearsense.io.files import File
from nearsense.io.rates import rounded_rate
from nearsense.io.table import Table


def read_json(file: File) -> Table:
    return _sample(file, json.loads(decode(file.read(), file.source)))


def read_cbor(file: File) -> Table:
    import cbor2

    return _sample(file, cbor2.loads(file.read()))


def _sample(file: File, document: Any) -> Table:
    try:
        payload = document["payload"]
        rate_hz = rounded_rate(1000 / float(payload["interval_ms"]))
        names = []
        for sensor in payload["sensors"]:
            unit = sensor.get("units", "N/A")
            names.append(sensor["name"] + ("" if unit == "N/A" else f"[{unit}]"))
        values = np.array(payload["values"], float).reshape(-1, len(names))
    except LookupError, TypeError, AttributeError:
        raise InputError(
            f"{file.source}: is not a sample of Edge Impulse, whose payload has interval_ms, "
            "sensors and values. Export it so, or as CSV."
        ) from None
    table = Table.from_frame(pl.DataFrame(values, names, orient="row"), file)
    return replace(table, rates_hz=[rate_hz])
