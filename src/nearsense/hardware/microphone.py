"""A microphone in one mode on a microcontroller: the PCM that it gives, and the current."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

import numpy as np

from nearsense.data.framing import Framing, Windowing
from nearsense.data.sound import FULL_SCALE
from nearsense.data.windows import EPSILON
from nearsense.errors import InputError, listed
from nearsense.hardware.adc import NoisyAdc
from nearsense.hardware.board import Activity, Board, Currents
from nearsense.hardware.bus import Bus
from nearsense.hardware.config import AdcConfig, Cost, Workload
from nearsense.hardware.device import current_figures
from nearsense.hardware.files import parts
from nearsense.hardware.mcu import INTERFACE_TITLES, AudioPort, AudioSection, McuSection
from nearsense.hardware.microphone_part import (
    DEFAULT_STARTUP_MS,
    DEFAULT_TOLERANCE_DB,
    MicrophoneMode,
    MicrophoneSection,
)
from nearsense.hardware.sampling import Sampling
from nearsense.hardware.spread import MAX_DEVIATIONS, AxesSpread, Spread

# Speech is usually recorded about 25 dB under full scale, and spoken at about 65 dB SPL.
DEFAULT_FULL_SCALE_DB_SPL = 90.0
FULL_SCALE_LIMITS_DB_SPL = (60, 140)
# Datasheets give sensitivity and SNR for a tone of one pascal.
REFERENCE_DB_SPL = 94
A_WEIGHTING_POLES_HZ = (20.6, 107.7, 737.9, 12_194.0)
PCM_BITS = 24
BYTES_PER_PCM_WORD = 4
# A word of PCM times a multiplier of this many bits stays within int32_t.
MULTIPLIER_BITS = 8
AMPLIFIER_GAINS = (64, 32, 16, 8, 4, 2, 1)
MAX_SOFTWARE_DECIMATION = 16
# DMA wakes the core once for each block of samples.
BLOCK_S = 0.02
# The model may take the other half.
MAX_BUFFER_SHARE_OF_RAM = 0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Capture:
    """How a microcontroller gets PCM at `rate_hz` from a microphone.

    Attributes
    ----------
    clocks_per_sample : int
        Periods of the microphone's clock for each sample that the port delivers.
    decimation : int
        Above 1, the port delivers this many times the rate, and software filters it down.
    full_scale_db_spl : float
        The level of a sine that just fills the recordings' range, and so the model's input.
    """

    part: MicrophoneSection
    mode: MicrophoneMode
    mcu: McuSection
    rate_hz: float
    clocks_per_sample: int
    decimation: int
    full_scale_db_spl: float

    @classmethod
    def of(
        cls,
        part: MicrophoneSection,
        mode: MicrophoneMode,
        mcu: McuSection,
        rate_hz: float,
        full_scale_db_spl: float,
    ) -> Self | None:
        """Return the one with the least filtering in software, or None if no clock will do."""
        wanted_khz = mode.rated_clock_khz or mode.min_clock_khz
        ratios = port_for(part, mcu).clocks_per_sample
        for decimation in range(1, MAX_SOFTWARE_DECIMATION + 1):
            clocks_khz = {ratio: ratio * decimation * rate_hz / 1000 for ratio in ratios}
            errors_khz = {
                ratio: abs(clock_khz - wanted_khz)
                for ratio, clock_khz in clocks_khz.items()
                if mode.min_clock_khz <= clock_khz <= mode.max_clock_khz
            }
            if errors_khz:
                return cls(
                    part=part,
                    mode=mode,
                    mcu=mcu,
                    rate_hz=rate_hz,
                    clocks_per_sample=min(errors_khz, key=errors_khz.__getitem__),
                    decimation=decimation,
                    full_scale_db_spl=full_scale_db_spl,
                )
        return None

    def __str__(self) -> str:
        return f"{self.part.name} {self.mode.name}, {self.rate_hz / 1000:g} kHz"

    @property
    def audio(self) -> AudioSection:
        assert self.mcu.audio is not None
        return self.mcu.audio

    @property
    def port(self) -> AudioPort:
        return port_for(self.part, self.mcu)

    @property
    def is_analog(self) -> bool:
        return self.part.interface == "analog"

    @property
    def port_rate_hz(self) -> float:
        return self.rate_hz * self.decimation

    @property
    def clock_hz(self) -> float:
        return self.port_rate_hz * self.clocks_per_sample

    @property
    def amplifier_gain(self) -> int:
        """The highest with which the ADC still holds all that the recordings can."""
        if not self.is_analog:
            return 1
        headroom = _amplitude_ratio(self._unamplified_full_scale_db_spl - self.full_scale_db_spl)
        return next((gain for gain in AMPLIFIER_GAINS if gain <= headroom), 1)

    @property
    def pcm_full_scale_db_spl(self) -> float:
        return self._unamplified_full_scale_db_spl - 20 * math.log10(self.amplifier_gain)

    @property
    def _unamplified_full_scale_db_spl(self) -> float:
        """An ADC's range is the supply, which a sine fills from peak to peak."""
        full_scale_db = 20 * math.log10(self.mcu.supply_v / 8**0.5) if self.is_analog else 0
        return REFERENCE_DB_SPL + full_scale_db - self.mode.sensitivity_db

    @property
    def pcm_step(self) -> float:
        """One step of the PCM, in counts of the recordings and of the model's input."""
        ratio = _amplitude_ratio(self.pcm_full_scale_db_spl - self.full_scale_db_spl)
        return ratio * FULL_SCALE / 2 ** (PCM_BITS - 1)

    @property
    def noise_rms(self) -> float:
        """The noise up to half the rate, in counts of the recordings. It is taken to be white."""
        noise_db_spl = REFERENCE_DB_SPL - self.mode.snr_dba
        weighted_rms = FULL_SCALE / 2**0.5 * _amplitude_ratio(noise_db_spl - self.full_scale_db_spl)
        density = weighted_rms**2 / _a_weighted_band_hz(1000 * self.mode.snr_band_khz)
        variance = density * self.rate_hz / 2
        if self.is_analog:
            adc_step = self.pcm_step * 2 ** (PCM_BITS - self.audio.adc_effective_bits)
            variance += adc_step**2 / 12 / self.decimation
        return math.sqrt(variance)

    @property
    def gain_error(self) -> float:
        """The standard deviation of the sensitivity from chip to chip, as a share."""
        tolerance_db = self.part.tolerance_db
        if tolerance_db is None:
            tolerance_db = DEFAULT_TOLERANCE_DB
        return math.log(_amplitude_ratio(tolerance_db)) / MAX_DEVIATIONS

    @property
    def startup_s(self) -> float:
        return (self.part.startup_ms or DEFAULT_STARTUP_MS) / 1000

    @property
    def sensor_ua(self) -> float:
        return self.mode.current_ua + self.part.amplifier_ua

    @property
    def port_ua(self) -> float:
        """The current of the port, and of clock and data lines that are loaded as SPI's are."""
        bytes_per_s = 0 if self.is_analog else self.clock_hz / 8
        return self.port.current_ua + bytes_per_s * Bus().line_charge_uc(self.mcu.supply_v)

    @property
    def activity_per_s(self) -> Activity:
        """What the user's code does in a second, to hand the model its samples."""
        cycles = self.clock_hz * self.port.cycles_per_clock
        cycles += self.rate_hz * self.audio.cycles_per_sample
        if self.decimation > 1:
            cycles += self.port_rate_hz * self.audio.cycles_per_filtered_sample
        return Activity(cycles=cycles, wake_ups=1 / BLOCK_S)

    def multiplier_and_shift(self) -> tuple[int, int]:
        """Return the integers for which `pcm * multiplier >> shift` is the model's input."""
        fraction, exponent = math.frexp(self.pcm_step)
        return int(fraction * 2**MULTIPLIER_BITS), MULTIPLIER_BITS - exponent

    def derived(self, sleeps: bool) -> list[str]:
        """Return its figures that the datasheet does not print."""
        is_rated_clock = self.clock_hz / 1000 == self.mode.rated_clock_khz
        is_derived = {
            "noise spectrum": True,
            "current at this clock": not (self.is_analog or is_rated_clock),
            "amplifier's current": self.is_analog,
            "tolerance": self.part.tolerance_db is None,
            "start-up": sleeps and self.part.startup_ms is None,
        }
        return [figure for figure in is_derived if is_derived[figure]]


@dataclass(frozen=True, kw_only=True, eq=False)
class MicrophoneConfig(AdcConfig):
    """A microphone that stands for the channel `channel_name`, and its board."""

    capture: Capture
    board: Board
    channel_name: str

    @classmethod
    def of(
        cls,
        capture: Capture,
        channels: Sequence[str],
        channel: int,
        windowing: Windowing,
        board: Board,
    ) -> Self:
        """Return the microphone as it hears one of the data's `channels`, in whole windows."""
        framing = Framing(
            rate_hz=capture.rate_hz,
            samples=window_samples(windowing, capture.rate_hz),
            window_s=windowing.window_s,
            hop_s=windowing.hop_s,
            recorded_hz=windowing.rate_hz,
            is_filtered=(False,),
            is_audio=True,
            smoothing=windowing.smoothing,
            restart_s=capture.startup_s,
        )
        sensitivity = AxesSpread(
            places=(0,),
            axes=(0,),
            unit_sizes=(1.0,),
            offset=0,
            gain_error=capture.gain_error,
            board=channel,
            sensor=channel,
        )
        # The microcontroller's clock sets the rate, so it does not vary with the microphone.
        spread = Spread(sensors=(sensitivity,), tilt_deg=0, clock_error=0)
        span = np.array([capture.pcm_step * 2**PCM_BITS])
        adc = NoisyAdc(
            channels=np.array([channel]),
            low=-span / 2 - capture.pcm_step / 2,
            span=span,
            levels=capture.noise_rms / span,
            bits=np.array([PCM_BITS]),
        )
        return cls(
            sampling=Sampling(channels=(channel,), framing=framing, spread=spread),
            adc=adc,
            capture=capture,
            board=board,
            channel_name=channels[channel],
        )

    @property
    def framing(self) -> Framing:
        assert self.sampling.framing is not None
        return self.sampling.framing

    def cost(self, workload: Workload) -> Cost:
        mcu = self.board.mcu
        deciding = Activity(cycles=workload.decision_cycles(mcu))
        pushing = Activity(cycles=workload.sample_cycles(mcu))
        activity = self.capture.activity_per_s * self._listening_s + pushing + deciding
        # DMA fills one block while the core reads another, and goes on while the model decides.
        buffer_s = 2 * BLOCK_S + self.board.busy_s(deciding)
        buffer_samples = math.ceil(buffer_s * self.capture.port_rate_hz)
        buffer_bytes = BYTES_PER_PCM_WORD * buffer_samples
        currents = self._currents(activity)
        is_in_time = self.board.busy_s(activity) < self.framing.period_s
        if not is_in_time or buffer_bytes > MAX_BUFFER_SHARE_OF_RAM * 1024 * mcu.ram_kb:
            currents = replace(currents, computing=math.inf)
        figures = current_figures(currents, self.board) | {
            "mode": self._mode_text(),
            "estimated": True,  # no datasheet prints what capturing sound takes
            "sensors": [self._sensor_figures(buffer_samples)],
            "cpu": mcu.core,
            "loop_ram_bytes": buffer_bytes,
        }
        return Cost(currents.total_ua, figures)

    @property
    def _listening_s(self) -> float:
        """How long the microphone and the port run for each decision."""
        framing = self.framing
        if not framing.sleep_s:
            return framing.period_s
        return self.capture.startup_s + framing.samples / framing.rate_hz

    def _currents(self, activity: Activity) -> Currents:
        capture = self.capture
        period_s = self.framing.period_s
        listening_s = self._listening_s
        stopped_s = period_s - listening_s
        sleep_ua = capture.sensor_ua if capture.part.sleep_ua is None else capture.part.sleep_ua
        sensor_uc = capture.sensor_ua * listening_s + sleep_ua * stopped_s
        # The run current already holds the clocks, so they count only while the core waits.
        idle_s = max(listening_s - self.board.busy_s(activity), 0)
        waiting_uc = capture.audio.idle_ua * idle_s + self.board.mcu.sleep_ua * stopped_s
        return replace(
            self.board.currents(activity, sensor_uc, period_s),
            bus=capture.port_ua * listening_s / period_s,
            sleep=waiting_uc / period_s,
        )

    def _mode_text(self) -> str:
        if not self.framing.sleep_s:
            return str(self.capture)
        return f"{self.capture}, awake {100 * self._listening_s / self.framing.period_s:.2g}%"

    def _sensor_figures(self, buffer_samples: int) -> dict[str, Any]:
        """Return what `front.json` says of the microphone."""
        capture = self.capture
        multiplier, shift = capture.multiplier_and_shift()
        return {
            "part": capture.part.name,
            "mode": capture.mode.name,
            "channels": [self.channel_name],
            "ranges": {},
            "registers": [],
            "derived": capture.derived(sleeps=self.framing.sleep_s > 0),
            "supply_v": capture.part.supply_v,
            "note": capture.part.note,
            "microphone": {
                "interface": capture.part.interface,
                "clock_hz": capture.clock_hz,
                "port_rate_hz": capture.port_rate_hz,
                "decimation": capture.decimation,
                "amplifier_gain": capture.amplifier_gain,
                "multiplier": multiplier,
                "shift": shift,
                "full_scale_db_spl": capture.full_scale_db_spl,
                "noise_db_spl": capture.full_scale_db_spl
                + 20 * math.log10(2**0.5 * capture.noise_rms / FULL_SCALE),
                "startup_ms": 1000 * capture.startup_s,
                "block_samples": math.ceil(BLOCK_S * capture.port_rate_hz),
                "buffer_samples": buffer_samples,
            },
        }


def window_samples(windowing: Windowing, rate_hz: float) -> int:
    """Return a window's samples at this rate. Rounded up, they could outlast a clip."""
    return math.floor(windowing.samples * (rate_hz / windowing.rate_hz) + EPSILON)


def has_port_for(part: MicrophoneSection, mcu: McuSection | None) -> bool:
    return bool(mcu and mcu.audio and part.interface in mcu.audio.ports)


def port_for(part: MicrophoneSection, mcu: McuSection) -> AudioPort:
    """Return the port that reads the microphone, and refuse a microcontroller without one."""
    if not has_port_for(part, mcu):
        able = [name for name, file in parts().items() if has_port_for(part, file.mcu)]
        raise InputError(
            f"The {part.name} has {INTERFACE_TITLES[part.interface]} output, for which the "
            f"{mcu.name}'s file has no port. Choose `mcu` from {listed(able)}, or add one under "
            "[mcu.audio]; docs/hardware.md lists its keys."
        )
    assert mcu.audio is not None
    return mcu.audio.ports[part.interface]


def checked_full_scale(db_spl: float | None) -> float:
    if db_spl is None:
        return DEFAULT_FULL_SCALE_DB_SPL
    low, high = FULL_SCALE_LIMITS_DB_SPL
    if not low <= db_spl <= high:
        raise InputError(
            f"`full_scale_db_spl` is {db_spl:g}. Give the level of a sine that just fills the "
            f"recordings' range, from {low} to {high} dB SPL."
        )
    return float(db_spl)


def _amplitude_ratio(db: float) -> float:
    return 10 ** (db / 20)


@cache
def _a_weighted_band_hz(band_hz: float) -> float:
    """Return the width of a flat band that holds as much white noise as this one, A-weighted."""

    def power_gain(hz: Any) -> Any:
        first, second, third, fourth = (hz**2 + pole**2 for pole in A_WEIGHTING_POLES_HZ)
        return hz**8 / (first**2 * second * third * fourth**2)

    frequencies_hz = np.linspace(0, band_hz, 2001)
    return float(np.trapezoid(power_gain(frequencies_hz), frequencies_hz) / power_gain(1000.0))
