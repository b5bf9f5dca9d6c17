"""One way of sensing a window: the front end, and what the model is told of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.dataset import Windowing
from nearsense.hardware.front_end import NoisyAdc
from nearsense.hardware.sampling import Sampled
from nearsense.hardware.sensors import axis_of
from nearsense.learners.windowed import catalogue
from nearsense.model.features import Features
from nearsense.model.framing import Framing
from nearsense.model.model import AnyStage, IntegerModel
from nearsense.model.scale import InputScale
from nearsense.search.simulation import draw_noise

CELLS_PER_BLOCK = 2**18


@dataclass(frozen=True, kw_only=True, eq=False)
class Sensed:
    """`adc` reads the channels that are on.

    Attributes
    ----------
    priced : callable
        Gives a model's power with this setting, and what `front.json` says of both.
    start_power : float
        What switching to this setting adds to the power of one window.
    is_usual : bool
        Whether this is how the hardware is run without a search.
    """

    windowing: Windowing
    framing: Framing
    adc: NoisyAdc
    scale: InputScale
    rough_power: float
    priced: Callable[[IntegerModel], tuple[float, dict[str, Any]]]
    start_power: float = 0.0
    is_usual: bool = False

    @cached_property
    def front_end(self) -> Sampled:
        return Sampled(self.framing.resampler(self.windowing, self.adc.channels), self.adc)

    @cached_property
    def catalogue(self) -> Features:
        names = [self.windowing.channels[channel] for channel in self.adc.channels]
        steps, offsets = self.scale.step, self.scale.offset
        vectors = [
            v for v in vectors_among(names) if not np.ptp(steps[[*v]]) and not offsets[[*v]].any()
        ]
        return catalogue(self.framing.samples, len(names), vectors)

    def features(self, windows: Floats, rows: Ints, *key: int) -> Floats:
        """Every feature on offer, of shape (rows, features), after the noise and the ADC."""
        front_end, scale = self.front_end, self.scale.repeated(self.framing.samples)
        size, parts = max(CELLS_PER_BLOCK // windows.shape[1], 32), []
        for start in range(0, len(rows), size):
            signals = np.ascontiguousarray(windows[rows[start : start + size]].T, np.float64)
            noise = draw_noise((front_end.noise_sources, signals.shape[1]), *key, start)
            parts.append(self.catalogue.apply(scale.apply(front_end.read(signals, noise))).T)
        return np.concatenate(parts, dtype=np.float32)

    def model(self, classes: Array, stages: Sequence[AnyStage]) -> IntegerModel:
        names, on = self.windowing.channels, self.adc.channels
        return IntegerModel.assemble(names, on, classes, self.scale, stages, self.framing)


Score = Callable[[Sensed], float]


class Space(Protocol):
    """The settings that some hardware offers for windows."""

    @property
    def prices_computing(self) -> bool: ...

    def explore(self, windows: Floats, score: Score) -> list[Sensed]:
        """The settings worth a look, guided by a quick `score` and the training windows."""


def vectors_among(names: Sequence[str]) -> list[tuple[int, int, int]]:
    """The channels that are the x, y and z of one thing."""
    by_stem: dict[str, dict[str, int]] = {}
    for index, (stem, axis) in enumerate(map(axis_of, names)):
        by_stem.setdefault(stem, {})[axis] = index
    return [(a["x"], a["y"], a["z"]) for a in by_stem.values() if set("xyz") <= set(a)]


def growing_sets(count: int, score: Callable[[list[int]], float], most: int = 6) -> list[list[int]]:
    """Sets of sensors or channels, each with the one more that helps most, while that helps."""
    sets: list[list[int]] = []
    left, chosen, best = list(range(count)), list[int](), -1.0
    while left and len(chosen) < most:
        scores = {each: score(sorted([*chosen, each])) if count > 1 else 0 for each in left}
        left.sort(key=scores.__getitem__, reverse=True)
        if scores[left[0]] < best + 0.005:
            break
        best, chosen, left = max(best, scores[left[0]]), [*chosen, left[0]], left[1:12]
        sets.append(sorted(chosen))
    return sets
