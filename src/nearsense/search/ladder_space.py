"""The configurations of a noise ladder for windows: which channels are on, and at which level."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats
from nearsense.data.dataset import Dataset
from nearsense.data.framing import Framing
from nearsense.data.names import vectors_among
from nearsense.evaluation.candidate import WindowSensor
from nearsense.hardware.adc import NoisyAdc
from nearsense.hardware.ladder import ChannelLevels, LadderConfig, Ladders
from nearsense.hardware.sampling import Sampling
from nearsense.learners.features import FeatureSet
from nearsense.model.scale import InputScale, channel_ranges
from nearsense.search.space import Explored, QuickScore, growing_sets

# With more channels than this, the three axes of a vector are on or off together.
MAX_SINGLE_CHANNELS = 6


@dataclass(frozen=True, eq=False)
class LadderSpace:
    ladders: Ladders
    prices_computing = False

    def explore(self, dataset: Dataset, score: QuickScore) -> Explored:
        windowing = dataset.windowing
        assert windowing is not None
        low, high = channel_ranges(dataset.X)
        scale = input_scale(dataset, low, high)
        bundles = _switched_together(dataset, np.flatnonzero(high > low).tolist())

        def sensor(chosen: list[int], level_index: int) -> WindowSensor:
            channels = np.concatenate([bundles[bundle] for bundle in chosen])
            setting = ChannelLevels(self.ladders, self.ladders.uniform(level_index, channels))
            on = setting.on
            adc = NoisyAdc(
                channels=on,
                low=low[on],
                span=(high - low)[on],
                levels=setting.levels,
                bits=self.ladders.adc_bits[on],
            )
            framing = Framing.as_recorded(windowing, len(on))
            sampling = Sampling(channels=tuple(on.tolist()), framing=framing)
            features = FeatureSet.of(dataset.channels, on, scale.take(on), framing)
            return WindowSensor(LadderConfig(sampling=sampling, adc=adc, setting=setting), features)

        n_levels = self.ladders.n_levels
        sets = growing_sets(len(bundles), lambda chosen: score(sensor(chosen, n_levels // 2)))
        sensors = [sensor(chosen, index) for chosen in sets for index in range(n_levels)]
        if sets and len(sets[-1]) < len(bundles):
            sensors += [sensor(list(range(len(bundles))), index) for index in range(n_levels)[:2]]
        return Explored(sensors)


def input_scale(dataset: Dataset, low: Floats, high: Floats) -> InputScale:
    """A magnitude needs one step for all three axes."""
    scale = InputScale.fit(dataset.X, low, high)
    steps = scale.step.copy()
    for vector in vectors_among(dataset.channels):
        steps[[*vector]] = steps[[*vector]].max()
    return InputScale(
        offset=scale.offset, step=steps, missing=np.rint(scale.missing * scale.step / steps)
    )


def _switched_together(dataset: Dataset, varying: list[int]) -> list[list[int]]:
    vectors = vectors_among(dataset.channels) if len(varying) > MAX_SINGLE_CHANNELS else []
    in_vectors = {channel for vector in vectors for channel in vector}
    singles = [[channel] for channel in varying if channel not in in_vectors]
    return [*map(list, vectors), *singles]
