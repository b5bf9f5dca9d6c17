"""The configurations of microphones: which part, its mode and its rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearsense.data.dataset import Dataset
from nearsense.data.framing import Windowing
from nearsense.errors import InputError, listed
from nearsense.evaluation.candidate import WindowSensor
from nearsense.hardware.board import Board
from nearsense.hardware.microphone import Capture, MicrophoneConfig, window_samples
from nearsense.hardware.microphone_part import MicrophoneSection
from nearsense.learners.features import FeatureSet
from nearsense.model.scale import InputScale
from nearsense.search.part_space import MIN_GAIN
from nearsense.search.space import Explored, QuickScore, rough_power

LOWER_RATES_HZ = (16_000.0, 8000.0, 4000.0)
MIN_WINDOW_SAMPLES = 2
# A mode that costs more must have at most this share of a cheaper one's noise: 1 dB less.
MAX_NOISE_SHARE = 0.89


@dataclass(frozen=True, kw_only=True, eq=False)
class MicrophoneSpace:
    """`parts` are alternatives, each for the data's one `channel`."""

    parts: Sequence[MicrophoneSection]
    channel: int
    windowing: Windowing
    board: Board
    full_scale_db_spl: float
    prices_computing = True

    def __post_init__(self) -> None:
        if not any(self.captures(rate_hz) for rate_hz in self.rates_hz()):
            raise InputError(
                f"No mode of {listed(part.name for part in self.parts)} can be read by the "
                f"{self.board.mcu.name} at the recording's {self.windowing.rate_hz:g} Hz or less. "
                "Check `rate_hz`, or choose other `hardware` or another `mcu`."
            )

    def explore(self, dataset: Dataset, score: QuickScore) -> Explored:
        sensors: list[WindowSensor] = []
        for rate_hz in self.rates_hz():
            modes = list(self._undominated(dataset, self.captures(rate_hz)))
            is_noise_felt = len(modes) > 1 and score(modes[-1]) > score(modes[0]) + MIN_GAIN
            sensors += modes if is_noise_felt else modes[:1]
        return Explored(sensors, full_rate=sensors[0])

    def rates_hz(self) -> list[float]:
        """Return the recording's rate, and then the usual ones below it."""
        windowing = self.windowing
        lower = [
            rate_hz
            for rate_hz in LOWER_RATES_HZ
            if rate_hz < windowing.rate_hz
            and window_samples(windowing, rate_hz) >= MIN_WINDOW_SAMPLES
        ]
        return [windowing.rate_hz, *lower]

    def captures(self, rate_hz: float) -> list[Capture]:
        """Return each mode of each part that can give this rate."""
        captures = (
            Capture.of(part, mode, self.board.mcu, rate_hz, self.full_scale_db_spl)
            for part in self.parts
            for mode in part.modes
        )
        return list(filter(None, captures))

    def _undominated(self, dataset: Dataset, captures: list[Capture]) -> Iterator[WindowSensor]:
        """Yield the cheapest first, and then each that is quieter than all before it."""
        sensors = {capture: self._sensor(dataset, capture) for capture in captures}
        least_noise = np.inf
        for capture in sorted(captures, key=lambda each: rough_power(sensors[each])):
            if capture.noise_rms <= MAX_NOISE_SHARE * least_noise:
                least_noise = capture.noise_rms
                yield sensors[capture]

    def _sensor(self, dataset: Dataset, capture: Capture) -> WindowSensor:
        assert dataset.windowing is not None
        config = MicrophoneConfig.of(
            capture, dataset.channels, self.channel, dataset.windowing, self.board
        )
        # The firmware's gain brings the PCM to the recordings' own 16-bit counts.
        scale = InputScale(offset=np.zeros(1), step=np.ones(1), missing=np.zeros(1))
        features = FeatureSet.of(dataset.channels, config.adc.channels, scale, config.framing)
        return WindowSensor(config, replace(features, cpu=self.board.mcu.core))
