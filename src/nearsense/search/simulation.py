"""Running integer models on rows that have passed through their simulated front ends."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import Any

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.hardware.front_end import FrontEnd
from nearsense.model.model import IntegerModel, first_highest
from nearsense.search.workers import in_parallel

NOISE_DRAWS = 5
CELLS_PER_BLOCK = 2**17


class Stream(IntEnum):
    """Independent uses of one seed, so that no figure comes from the noise that was searched on."""

    SEARCH = 0
    VALIDATION = 1
    TEST = 2
    TRAINING = 3
    SECOND_READING = 4


@dataclass(frozen=True, eq=False)
class Device:
    """A front end and the integer model behind it."""

    front_end: FrontEnd
    model: IntegerModel

    def scores(self, signals: Floats, noise: Floats) -> Ints:
        model, scale = self.model, self.model.row_scale
        if not self.front_end.gives_measurements:
            return model.scores(scale.apply(self.front_end.read(signals, noise)))
        # The model can be given whole signals too, so the figure counts their rounding.
        rounded: Any = scale.offset[:, None] + scale.step[:, None] * scale.apply(signals)
        return model.scores_of_measurements(self.front_end.read(rounded, noise))


@dataclass(frozen=True, kw_only=True, eq=False)
class Design:
    """A setting of the front end, and how to fit a classifier to it.

    Attributes
    ----------
    setting : dict
        What `front.json` says of the setting.
    build : callable
        Gives the device fitted without one validation fold or, given None, on all training rows.
    start_power : float
        What switching to this setting adds to the power of one window.
    twin_key : hashable
        The same for a design made the same way from other rows, where that can change its power.
    """

    power: float
    setting: dict[str, Any]
    build: Callable[[int | None], Device]
    start_power: float = 0.0
    twin_key: Hashable = None

    @cached_property
    def model(self) -> IntegerModel:
        return self.build(None).model


def draw_noise(shape: tuple[int, int], *key: int) -> Floats:
    """Standard normal noise. A shape with more sources starts with the same ones."""
    count = shape[0] * shape[1]
    draws = np.random.SFC64(key).random_raw(-(-count // 4)).view(np.uint16)[:count]
    return _normal_quantiles().take(draws, mode="wrap").reshape(shape)


@cache
def _normal_quantiles() -> Floats:
    """Picking one is five times quicker than a normal draw. They reach 4.3 deviations."""
    from scipy.special import ndtri

    return ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)


def signals_of(dataset: Dataset, rows: Ints) -> Floats:
    return np.ascontiguousarray(dataset.X[rows].T, np.float64)


def decisions(
    designs: Sequence[Design],
    fold: int | None,
    dataset: Dataset,
    rows: Ints,
    key: tuple[int, ...],
    jobs: int,
    of_scores: Callable[[Ints], Ints] | None = None,
) -> Ints:
    """The class, or else something `of_scores`, for each design, noise draw and row.

    All designs meet the same noise, so they differ by their setting and not by luck.
    """
    if not (devices := [design.build(fold) for design in designs]):
        return np.empty((0, NOISE_DRAWS, len(rows)), np.uint8)
    sources = max(device.front_end.noise_sources for device in devices)
    size = max(
        CELLS_PER_BLOCK // (NOISE_DRAWS * len(dataset.channels)), 32 if dataset.windowing else 100
    )

    def decide_block(start: int) -> Ints:
        block = rows[start : start + size]
        signals = signals_of(dataset, block)
        noise = draw_noise((sources, NOISE_DRAWS * len(block)), *key, start)
        found = [(of_scores or first_highest)(device.scores(signals, noise)) for device in devices]
        return np.array(found, None if of_scores else np.uint8).reshape(
            len(designs), NOISE_DRAWS, -1
        )

    return np.concatenate(in_parallel(decide_block, range(0, len(rows), size), jobs), axis=2)
