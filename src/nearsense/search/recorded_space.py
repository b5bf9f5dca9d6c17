"""The one configuration of data that are readings already."""

from dataclasses import dataclass

import numpy as np

from nearsense.data.dataset import Dataset
from nearsense.data.framing import Framing
from nearsense.evaluation.candidate import WindowSensor
from nearsense.hardware.config import AsRecorded
from nearsense.hardware.sampling import Sampling
from nearsense.learners.features import FeatureSet
from nearsense.model.scale import channel_ranges
from nearsense.search.ladder_space import input_scale
from nearsense.search.space import Explored, QuickScore


@dataclass(frozen=True)
class RecordedSpace:
    prices_computing = False

    def explore(self, dataset: Dataset, score: QuickScore) -> Explored:
        return Explored([recorded_sensor(dataset)])


def recorded_sensor(dataset: Dataset) -> WindowSensor:
    assert dataset.windowing is not None
    channels = np.arange(len(dataset.channels))
    framing = Framing.as_recorded(dataset.windowing, len(channels))
    scale = input_scale(dataset, *channel_ranges(dataset.X))
    features = FeatureSet.of(dataset.channels, channels, scale, framing)
    return WindowSensor(AsRecorded(sampling=Sampling(framing=framing)), features)
