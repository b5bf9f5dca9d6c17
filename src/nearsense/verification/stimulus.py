"""Recordings as the motion that each chip of an emulated device feels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nearsense.arrays import Floats
from nearsense.data.recordings import Recordings
from nearsense.data.resampling import resample
from nearsense.data.windows import filter_width
from nearsense.hardware.chips import ChipAxis
from nearsense.hardware.loop import LoopWindow, SensorLoop
from nearsense.hardware.sensor_part import QUANTITIES
from nearsense.verification.chips.chip import Motion


class Stimulus:
    """Plays one `recording` from `origin_s` on, with the filter and the noise of a `window`."""

    def __init__(self, loop: SensorLoop, recordings: Recordings, channels: Sequence[str]) -> None:
        self.recordings = recordings
        self.channels = list(channels)
        self.recording = 0
        self.origin_s = 0.0
        self.window: LoopWindow = loop.windows[0]
        self.motions: list[Motion] = [partial(self._motion, each.sensor) for each in loop.sensors]
        self._rng = np.random.default_rng(0)

    def places(self, times_s: Floats) -> Floats:
        """Return times as places in the recordings' samples."""
        framing = self.window.framing
        samples_per_s = framing.step(self.recordings.rate_hz) * framing.rate_hz
        start = self.recordings.starts[self.recording]
        stop = self.recordings.stops[self.recording]
        places = np.round((times_s - self.origin_s) * samples_per_s, 6) + start
        return np.clip(places, start, stop - 1)

    def _motion(self, sensor: int, times_s: Floats) -> Floats:
        recordings = self.recordings
        motion = np.zeros((len(times_s), 6))
        chips = [each.chip for each in self.window.setting.drivers if each.sensor == sensor]
        starts = np.full(len(times_s), recordings.starts[self.recording])
        stops = np.full(len(times_s), recordings.stops[self.recording])
        for chip in chips:
            width = filter_width(self.window.framing, recordings) if chip.mode.filtered else 0.0
            axes = chip.axes()
            channels = np.array([self.channels.index(each.axis.name) for each in axes])
            signals = resample(
                recordings.signals, channels, self.places(times_s), starts, stops, width
            )
            for each, signal in zip(axes, np.nan_to_num(signals), strict=True):
                noise = self._rng.normal(
                    0, chip.noise(each.quantity, each.letter == "z"), len(signal)
                )
                motion[:, column_of(each)] = each.axis.unit_size * signal + noise / 1000
        return motion


def column_of(axis: ChipAxis) -> int:
    """Return its place in a chip's `Motion`."""
    return 3 * QUANTITIES.index(axis.quantity) + "xyz".index(axis.letter)
