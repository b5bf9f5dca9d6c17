"""Checking that readings could have come from a real accelerometer, which feels gravity."""

from collections.abc import Sequence

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.names import vectors_among
from nearsense.data.timing import time_order
from nearsense.data.units import MAGNETOMETER, SIZES, size_of
from nearsense.errors import listed

BLOCK_S = 1
# A recording has gravity if its mean over a second is in this range often enough.
MIN_AT_REST_G = 0.6
MAX_AT_REST_G = 1.6
MIN_SHARE_AT_REST = 0.1
# Falls and spinning wheels lack it too, so a few recordings must be far off to be refused.
MAX_SHARE_WITHOUT = 0.5
MAX_SHARE_FAR_OFF = 0.05
FAR_OFF_RATIO = 5
USUAL_UNITS = {"g": "g", "mg": "mg", "m/s^2": "m/s2"}
UNIT_TOLERANCE = 0.2


def gravity_problems(dataset: Dataset, *, only_units: bool = False) -> list[str]:
    """Check the x, y and z of each thing that has a unit of acceleration, if the rate is known."""
    vectors = vectors_among(dataset.channels) if dataset.row_timing.rate_hz else []
    problems = [
        gravity_problem(dataset, axes, only_units=only_units)
        for axes in vectors
        if all(_size_g(dataset.units[axis]) for axis in axes)
        and not MAGNETOMETER.search(dataset.channels[axes[0]])
    ]
    return list(filter(None, problems))


def gravity_problem(dataset: Dataset, axes: Sequence[int], *, only_units: bool = False) -> str:
    """Say why one accelerometer's channels are not 1 g at rest, or nothing if they are."""
    sizes_g, recording, first_rows = _block_sizes_g(dataset, axes)
    # With an axis missing, gravity may lie along it.
    is_low = (sizes_g < MIN_AT_REST_G) & (len(axes) == 3)
    is_at_rest = ~is_low & (sizes_g <= MAX_AT_REST_G)
    n_at_rest = np.bincount(recording, is_at_rest)
    is_without = (n_at_rest < MIN_SHARE_AT_REST * np.bincount(recording))[recording]
    is_far_off = is_without & ((sizes_g > FAR_OFF_RATIO) | (sizes_g < 1 / FAR_OFF_RATIO))
    if not is_without.any():
        return ""
    if is_without.mean() <= MAX_SHARE_WITHOUT and is_far_off.mean() <= MAX_SHARE_FAR_OFF:
        return ""
    names = listed(dataset.channels[channel] for channel in axes)
    if not is_without.all() and (groups := dataset.groups) is not None:
        names += f" of {listed(np.unique(groups[first_rows[is_without]]), 3)}"
    cause = _cause(sizes_g[is_without], dataset.units[axes[0]], only_units)
    return cause and f"{names} {cause}"


def _size_g(unit: str | None) -> float:
    quantity, size = size_of(unit) or (None, 0.0)
    return size if quantity == "accelerometer" else 0.0


def _block_sizes_g(dataset: Dataset, axes: Sequence[int]) -> tuple[Floats, Ints, Ints]:
    """Return the length of the mean vector in each second, its recording and its first row."""
    timing = dataset.row_timing
    assert timing.rate_hz is not None
    rows, is_first = time_order(dataset.X, timing, dataset.group_index)
    is_start = is_first.copy()
    is_start[:: max(round(BLOCK_S * timing.rate_hz), 1)] = True
    block = np.cumsum(is_start) - 1
    n_blocks = np.count_nonzero(is_start)
    readings_g = np.array([_size_g(dataset.units[axis]) * dataset.X[rows, axis] for axis in axes])
    is_whole = ~np.isnan(readings_g).any(axis=0)
    counts = np.bincount(block[is_whole], minlength=n_blocks)
    sums_g = [np.bincount(block[is_whole], each[is_whole], n_blocks) for each in readings_g]
    is_known = counts > 0
    sizes_g = np.linalg.norm(sums_g, axis=0)[is_known] / counts[is_known]
    return sizes_g, np.cumsum(is_first)[is_start][is_known], rows[is_start][is_known]


def _cause(sizes_g: Floats, unit: str | None, only_units: bool) -> str:
    low_g, size_g, high_g = np.quantile(sizes_g, (0.25, 0.5, 0.75))
    at_rest = size_g / _size_g(unit)
    found = f"average {at_rest:.3g} {unit} in size"
    is_steady = high_g - low_g < 2 * UNIT_TOLERANCE * size_g
    for name, symbol in USUAL_UNITS.items():
        if is_steady and abs(at_rest * SIZES["accelerometer"][symbol] - 1) < UNIT_TOLERANCE:
            return (
                f"{found}, where gravity gives 1 g, so their unit looks like {name}. Correct it in "
                "the header, or with `units`."
            )
    if size_g < 1 and only_units:
        return ""
    if size_g < 1:
        return (
            f"{found}, so gravity has been removed, or the unit is wrong. A real part measures "
            "gravity, and a model trained without it fails on the chip. Record the raw (total) "
            "acceleration, or use a noise ladder as `hardware`."
        )
    return (
        f"{found}, where gravity gives 1 g, so the unit is wrong. For raw counts give the size of "
        f"one, which here is about `units='{1000 / at_rest:.3g}mg'`."
    )
