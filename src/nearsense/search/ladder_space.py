"""The settings of a noise ladder for windows: which channels are on, and at which level."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Windowing
from nearsense.hardware.front_end import NoisyAdc
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.model.framing import Framing
from nearsense.model.scale import InputScale, channel_ranges
from nearsense.search.sensed import Score, Sensed, growing_sets, vectors_among

MAX_SINGLE_CHANNELS = 6


@dataclass(frozen=True, eq=False)
class LadderSpace:
    ladders: Ladders
    windowing: Windowing
    smoothing: int
    prices_computing = False

    def explore(self, windows: Floats, score: Score) -> list[Sensed]:
        ladders, windowing = self.ladders, self.windowing
        samples = windows.reshape(-1, len(windowing.channels))
        low, high = channel_ranges(samples)
        scale, vectors = InputScale.fit(samples, low, high), vectors_among(windowing.channels)
        steps = scale.step.copy()
        for vector in vectors:  # a magnitude needs one step for all three
            steps[[*vector]] = steps[[*vector]].max()
        missing = np.rint(scale.missing * scale.step / steps)
        scale = InputScale(offset=scale.offset, step=steps, missing=missing)
        varying = np.flatnonzero(high > low).tolist()
        units = [[*vector] for vector in vectors] * (len(varying) > MAX_SINGLE_CHANNELS)
        units += [[each] for each in varying if not any(each in unit for unit in units)]

        def sensed(chosen: list[int], level_index: int) -> Sensed:
            level_indices = ladders.uniform(
                level_index, np.concatenate([units[unit] for unit in chosen])
            )
            return self._sensed(level_indices, low, high, scale)

        count = int(ladders.level_counts.max())
        sets = growing_sets(len(units), lambda chosen: score(sensed(chosen, count // 2)))
        return [sensed(chosen, level_index) for chosen in sets for level_index in range(count)]

    def _sensed(self, level_indices: Ints, low: Floats, high: Floats, scale: InputScale) -> Sensed:
        ladders, windowing, on = self.ladders, self.windowing, np.flatnonzero(level_indices != OFF)
        levels, power = ladders.levels_of(level_indices)[on], ladders.power(level_indices)
        return Sensed(
            windowing=windowing,
            framing=Framing.as_recorded(windowing, len(on), self.smoothing),
            adc=NoisyAdc(
                channels=on,
                low=low[on],
                span=(high - low)[on],
                levels=levels,
                bits=ladders.adc_bits[on],
            ),
            scale=scale.take(on),
            rough_power=power,
            priced=lambda _: (power, {"levels": ladders.listed_levels(level_indices)}),
        )
