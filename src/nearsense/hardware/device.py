"""Real chips and a microcontroller together: what they read, and the current that they draw."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.data.framing import Framing, Windowing
from nearsense.errors import InputError
from nearsense.hardware.adc import NoisyAdc
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.config import AdcConfig, Cost, InstructionCount
from nearsense.hardware.mcu import Battery, McuSection
from nearsense.hardware.sampling import Sampling
from nearsense.hardware.spread import DEFAULT_TILT_DEG, Spread

# To start a transfer, and to write one register.
ADDRESS_BYTES = 2
# Where a datasheet gives no start-up time, allow the longest that any of our parts has.
DEFAULT_STARTUP_SAMPLES = 4
MAX_TILT_DEG = 180


@dataclass(frozen=True, kw_only=True)
class Board:
    """What surrounds the chips. `tilt_deg` is the standard deviation of their mounting."""

    mcu: McuSection
    battery: Battery
    tilt_deg: float = DEFAULT_TILT_DEG

    def __post_init__(self) -> None:
        if not 0 <= self.tilt_deg <= MAX_TILT_DEG:
            raise InputError(f"`tilt_deg` is {self.tilt_deg:g}. Give 0 to {MAX_TILT_DEG} degrees.")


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
        span = step * 2.0**bits
        framing = Framing(
            rate_hz=chips[0].rate_hz,
            samples=samples,
            window_s=windowing.window_s,
            hop_s=windowing.hop_s,
            recorded_hz=windowing.rate_hz,
            is_filtered=tuple(converter.is_filtered for converter in converters),
            smoothing=windowing.smoothing,
        )
        spread = Spread(
            sensors=tuple(axes for chip in chips for axes in chip.spreads(channels)),
            tilt_deg=board.tilt_deg,
            clock_error=max(chip.binding.part.clock_error for chip in chips),
        )
        adc = NoisyAdc(
            channels=np.array(channels),
            low=-(span + step) / 2,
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

    def currents_ua(self, instructions: float) -> tuple[float, float]:
        """Return the sensors' and the microcontroller's mean current, given a period's work."""
        period_s = self.framing.period_s
        samples = self.framing.hop
        sleeps = int(self.framing.sleep_s > 0)
        awake_s = samples / self.framing.rate_hz
        sensor_ua = sum(chip.current_ua(awake_s, period_s) for chip in self.chips)
        wakes = max(chip.reads(samples) for chip in self.chips) + sleeps
        transfers = sum(chip.reads(samples) + 2 * sleeps for chip in self.chips)
        frame_bytes = sum(chip.frame_bytes for chip in self.chips)
        bus_bytes = samples * frame_bytes + ADDRESS_BYTES * transfers
        mcu_ua = self.board.mcu.current_ua(
            instructions / period_s, wakes / period_s, bus_bytes / period_s
        )
        return sensor_ua, mcu_ua

    def cost(self, instructions: InstructionCount) -> Cost:
        mcu = self.board.mcu
        sensor_ua, mcu_ua = self.currents_ua(instructions(mcu.core))
        sensors = [chip.figures(sleeps=self._awake_share < 1) for chip in self.chips]
        figures = {
            "mode": self._mode_text(),
            "sensor_ua": sensor_ua,
            "mcu_ua": mcu_ua,
            "battery_days": self.board.battery.days(sensor_ua + mcu_ua),
            "estimated": any(sensor["derived"] for sensor in sensors) or not mcu.published,
            "sensors": sensors,
        }
        return Cost(sensor_ua + mcu_ua, figures)

    @property
    def part_names(self) -> frozenset[str]:
        return frozenset(chip.binding.part.name for chip in self.chips)

    @property
    def switching_power(self) -> float:
        mcu = self.board.mcu
        n_registers = sum(len(chip.binding.part.registers) for chip in self.chips)
        charge_uc = mcu.current_ua(0, 1, ADDRESS_BYTES * n_registers) - mcu.sleep_ua
        for chip in self.chips:
            charge_uc += chip.awake_ua * (chip.startup_s or DEFAULT_STARTUP_SAMPLES / chip.rate_hz)
        return charge_uc / self.framing.period_s

    @property
    def _awake_share(self) -> float:
        if not any(chip.startup_s for chip in self.chips):
            return 1.0
        return self.framing.hop / self.framing.rate_hz / self.framing.period_s

    def _mode_text(self) -> str:
        counts = Counter(map(str, self.chips))
        text = " + ".join(mode if n == 1 else f"{n} × {mode}" for mode, n in counts.items())
        return f"{text}, awake {self._awake_share:.0%}" if self._awake_share < 1 else text
