"""Real chips and a microcontroller together: what they read, and the current that they draw."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from nearsense.data.framing import Framing, Windowing
from nearsense.hardware.adc import NoisyAdc
from nearsense.hardware.board import Board, Currents
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.config import AdcConfig, Cost, Workload
from nearsense.hardware.loop import SensorLoop
from nearsense.hardware.loop_current import window_currents
from nearsense.hardware.sampling import Sampling
from nearsense.hardware.setup import Setup, restart_s
from nearsense.hardware.spread import Spread


@dataclass(frozen=True, kw_only=True, eq=False)
class ChipsConfig(AdcConfig):
    """Chips that run at one rate, and are read by the board's microcontroller."""

    chips: Sequence[ChipConfig]
    board: Board

    @classmethod
    def of(
        cls, chips: Sequence[ChipConfig], samples: int, windowing: Windowing, board: Board
    ) -> Self:
        """Return the chips as they take this many samples for each decision."""
        converters = [converter for chip in chips for converter in chip.converters()]
        converters.sort(key=lambda converter: converter.channel)
        channels = [converter.channel for converter in converters]
        step = np.array([converter.step for converter in converters])
        bits = np.array([converter.bits for converter in converters])
        noise_rms = np.array([converter.noise_rms for converter in converters])
        zero_steps = np.array([converter.zero_steps for converter in converters])
        span = step * 2.0**bits
        framing = Framing(
            rate_hz=chips[0].rate_hz,
            samples=samples,
            window_s=windowing.window_s,
            hop_s=windowing.hop_s,
            recorded_hz=windowing.rate_hz,
            is_filtered=tuple(converter.is_filtered for converter in converters),
            smoothing=windowing.smoothing,
            restart_s=restart_s(chips),
        )
        spread = Spread(
            sensors=tuple(axes for chip in chips for axes in chip.spreads(channels)),
            tilt_deg=board.tilt_deg,
            clock_error=max(chip.binding.part.clock_error for chip in chips),
        )
        adc = NoisyAdc(
            channels=np.array(channels),
            low=-span / 2 - zero_steps * step,
            span=span,
            levels=noise_rms / span,
            bits=bits,
        )
        sampling = Sampling(channels=tuple(channels), framing=framing, spread=spread)
        return cls(sampling=sampling, adc=adc, chips=chips, board=board)

    @property
    def framing(self) -> Framing:
        assert self.sampling.framing is not None
        return self.sampling.framing

    @cached_property
    def setup(self) -> Setup:
        return Setup.model_construct(board=self.board, chips=tuple(self.chips))

    def cost(self, workload: Workload) -> Cost:
        loop = SensorLoop.of([self.setup], [self.framing], [workload.used_inputs])
        (currents,) = window_currents(loop, [workload])
        sensors = [chip.figures(sleeps=self.framing.sleep_s > 0) for chip in self.chips]
        is_derived = any(sensor["derived"] for sensor in sensors)
        figures = current_figures(currents, self.board) | {
            "mode": self._mode_text(),
            "estimated": is_derived or not self.board.mcu.published,
            "sensors": sensors,
        }
        return Cost(currents.total_ua, figures)

    def _mode_text(self) -> str:
        counts = Counter(map(str, self.chips))
        text = " + ".join(mode if n == 1 else f"{n} × {mode}" for mode, n in counts.items())
        if not self.framing.sleep_s:
            return text
        percent = 100 * self.framing.samples / self.framing.rate_hz / self.framing.period_s
        return f"{text}, awake {percent:.0f}%" if percent >= 1 else f"{text}, awake {percent:.1g}%"


def current_figures(currents: Currents, board: Board) -> dict[str, Any]:
    """Return what `front.json` says of the current of a point or a policy."""
    return {
        "sensor_ua": currents.sensor,
        "mcu_ua": currents.mcu_ua,
        "currents_ua": asdict(currents),
        "battery_days": board.battery.days(currents.total_ua),
    }
