"""The settings of real parts: which are on, their mode, rate and range, and when they sleep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from nearsense.arrays import Floats
from nearsense.codegen.cost import stream_instructions
from nearsense.data.dataset import Windowing
from nearsense.data.units import Quantity, size_of
from nearsense.errors import InputError
from nearsense.hardware.front_end import NoisyAdc
from nearsense.hardware.mcu import Battery, McuSection
from nearsense.hardware.sampling import RATE_TOLERANCE
from nearsense.hardware.sensors import ChipConfig, SensorBinding
from nearsense.model.framing import Framing
from nearsense.model.model import IntegerModel
from nearsense.model.scale import InputScale
from nearsense.search.sensed import Score, Sensed, growing_sets

MAX_HOP_ERROR = 0.1
AWAKE_SHARES = (1, 0.5, 0.25)
MIN_PEAK_G = 0.02
MAX_CLIPPED_SHARE = 0.3
# A quick score must rise by this much for a dearer mode or another range to be taken seriously.
MIN_GAIN = 0.004
ROUGH_INSTRUCTIONS_PER_VALUE = 60
# To start a transfer, and to write one register.
ADDRESS_BYTES = 2
Ranges = dict[Quantity, str]


@dataclass(frozen=True, kw_only=True, eq=False)
class PartSpace:
    """`devices` are alternatives. The chips of one share a rate."""

    devices: Sequence[Sequence[SensorBinding]]
    windowing: Windowing
    smoothing: int
    mcu: McuSection
    battery: Battery
    prices_computing = True

    def __post_init__(self) -> None:
        for placed in (each for device in self.devices for each in device):
            if not self._rates([placed]):
                slowest = min(min(mode.rates_hz) for mode in placed.modes())
                raise InputError(
                    f"The {placed.part.name} has no rate that gives two samples a window and is no "
                    f"faster than the recording's {self.windowing.rate_hz:g} Hz; its slowest is "
                    f"{slowest:g} Hz. Check `rate_hz` and `window_s`."
                )

    def explore(self, windows: Floats, score: Score) -> list[Sensed]:
        samples = windows[:: len(windows) // 500 + 1].reshape(-1, len(self.windowing.channels))
        return [each for device in self.devices for each in self._explore(device, samples, score)]

    def _explore(
        self, device: Sequence[SensorBinding], samples: Floats, score: Score
    ) -> Iterator[Sensed]:
        ranges = {placed: self._best_ranges(placed, samples, score) for placed in device}

        def richest(chosen: list[int]) -> float:
            chips = [device[index] for index in chosen]
            if not (rates := self._rates(chips)):
                return -1
            return score(self.sensed([self._richest(c, rates[-1], ranges[c]) for c in chips], 1))

        usual = None
        if rates := self._rates(device):
            every = [self._richest(chip, rates[-1], ranges[chip]) for chip in device]
            yield (usual := replace(self.sensed(every, 1), is_usual=True))
        for chosen in growing_sets(len(device), richest):
            chips = [device[index] for index in chosen]
            for rate_hz, share in product(self._rates(chips), AWAKE_SHARES):
                options = [self._modes(chip, rate_hz, ranges[chip]) for chip in chips]
                if self._samples(rate_hz, share) >= 2:
                    tried = self._worth_trying(options, share, score)
                    yield from (each for each in tried if not _is_same(each, usual))

    def _worth_trying(
        self, options: list[list[ChipConfig]], share: float, score: Score
    ) -> Iterator[Sensed]:
        """With and without gyroscope, the cheapest mode; quieter ones if the quietest helps."""
        for has_gyroscope in (False, True):
            own = [
                [r for r in each if ("gyroscope" in r.quantities) == has_gyroscope]
                for each in options
            ]
            if not any(own):
                continue
            lists = [some or every[:1] for some, every in zip(own, options, strict=True)]
            steps = [
                self.sensed([each[min(rank, len(each) - 1)] for each in lists], share)
                for rank in range(max(map(len, lists)))
            ]
            is_noise_felt = len(steps) > 1 and score(steps[-1]) > score(steps[0]) + MIN_GAIN
            yield from steps if is_noise_felt else steps[:1]

    def _modes(self, placed: SensorBinding, rate_hz: float, ranges: Ranges) -> list[ChipConfig]:
        """Cheapest first, less those that are no quieter than a cheaper one of the same kind."""
        every = [
            ChipConfig(placed, m, rate_hz, ranges) for m in placed.modes() if rate_hz in m.rates_hz
        ]
        kept: list[ChipConfig] = []
        for running in sorted(every, key=lambda running: running.awake_ua):
            if not any(
                (other.quantities, other.mode.filtered, other.mode.fifo)
                == (running.quantities, running.mode.filtered, running.mode.fifo)
                and all(other.noise(q) <= running.noise(q) for q in running.quantities)
                for other in kept
            ):
                kept.append(running)
        return kept

    def _richest(self, placed: SensorBinding, rate_hz: float, ranges: Ranges) -> ChipConfig:
        """The cheapest mode that reads the most."""
        return max(self._modes(placed, rate_hz, ranges), key=lambda each: len(each.quantities))

    def _best_ranges(self, placed: SensorBinding, samples: Floats, score: Score) -> Ranges:
        """Start from ranges that clip next to nothing, and narrow one where that scores better."""
        shares: dict[Quantity, dict[str, float]] = {}
        for quantity, channels in placed.channels.items():
            sizes = [(size_of(self.windowing.units[c]) or (0, 0))[1] for c in channels]
            peaks = np.nan_to_num(np.abs(samples[:, channels] * sizes)).max(axis=1)
            limits = sorted(getattr(placed.part, quantity).ranges, key=float)
            shares[quantity] = {limit: float(np.mean(peaks > float(limit))) for limit in limits}
            if quantity == "accelerometer" and peaks.max() < MIN_PEAK_G:
                raise InputError(
                    f"Channel {self.windowing.channels[channels[0]]!r} and its like never reach "
                    f"{1000 * MIN_PEAK_G:g} mg, where gravity is 1,000. Check their unit."
                )
            if shares[quantity][limits[-1]] > MAX_CLIPPED_SHARE:
                raise InputError(
                    f"Channel {self.windowing.channels[channels[0]]!r} and its like are far beyond "
                    f"the {placed.part.name}'s widest range. Check their unit."
                )
        ranges = {
            quantity: next((limit for limit in own if own[limit] < 0.001), [*own][-1])
            for quantity, own in shares.items()
        }

        def scored(trial: Ranges) -> float:
            return score(self.sensed([self._richest(placed, self._rates([placed])[-1], trial)], 1))

        best = scored(ranges)
        for quantity, own in shares.items():
            for limit in [each for each in own if float(each) < float(ranges[quantity])][::-1]:
                if (found := scored(ranges | {quantity: limit})) > best + MIN_GAIN:
                    best, ranges = found, ranges | {quantity: limit}
        return ranges

    def _rates(self, chips: Sequence[SensorBinding]) -> list[float]:
        offered = [{rate for mode in chip.modes() for rate in mode.rates_hz} for chip in chips]
        fastest = self.windowing.rate_hz * (1 + RATE_TOLERANCE)
        shared = sorted(set.intersection(*offered))
        return [rate for rate in shared if rate <= fastest and self._samples(rate, 1) >= 2]

    def _samples(self, rate_hz: float, share: float) -> int:
        """0 if there is no time to sleep, or whole samples cannot keep to the window or the hop."""
        window_s, hop_s = self.windowing.window_s, self.windowing.hop_s
        samples = round(share * window_s * rate_hz)
        is_off_beat = abs(round(hop_s * rate_hz) / (hop_s * rate_hz) - 1) > MAX_HOP_ERROR
        if samples / rate_hz > (1 + MAX_HOP_ERROR) * window_s:
            return 0
        return 0 if hop_s < window_s and (share < 1 or is_off_beat) else samples

    def sensed(self, chips: list[ChipConfig], share: float) -> Sensed:
        windowing, rate_hz = self.windowing, chips[0].rate_hz
        pairs = [
            (each, chip.mode.filtered) for chip in chips for each in chip.converters(windowing)
        ]
        converters, is_filtered = zip(*sorted(pairs, key=lambda pair: pair[0].channel), strict=True)
        on, step, bits, noise = (
            np.array([getattr(each, name) for each in converters])
            for name in ("channel", "step", "bits", "noise_rms")
        )
        framing = Framing.as_recorded(windowing, len(on), self.smoothing).model_copy(
            update={
                "rate_hz": rate_hz,
                "samples": self._samples(rate_hz, share),
                "is_filtered": is_filtered,
            }
        )
        span, rough = step * 2.0**bits, ROUGH_INSTRUCTIONS_PER_VALUE * framing.samples * len(on)
        return Sensed(
            windowing=windowing,
            framing=framing,
            adc=NoisyAdc(
                channels=on, low=-(span + step) / 2, span=span, levels=noise / span, bits=bits
            ),
            scale=InputScale(offset=0 * step, step=step, missing=0 * bits),
            rough_power=sum(currents_ua(chips, framing, self.mcu, rough)),
            priced=lambda model: self._priced(chips, model),
            start_power=self._start_uc(chips) / framing.period_s,
        )

    def _start_uc(self, chips: list[ChipConfig]) -> float:
        """The charge, in microcoulombs, of changing to this setting."""
        registers = sum(len(chip.placed.part.registers) for chip in chips)
        writing = self.mcu.current_ua(0, 1, ADDRESS_BYTES * registers) - self.mcu.sleep_ua
        # Where the datasheet gives no start-up time, allow the longest that any of ours has.
        return writing + sum(chip.awake_ua * (chip.startup_s or 4 / chip.rate_hz) for chip in chips)

    def _priced(self, chips: list[ChipConfig], model: IntegerModel) -> tuple[float, dict[str, Any]]:
        assert model.framing is not None
        instructions = stream_instructions(model, self.mcu.core)
        sensor_ua, mcu_ua = currents_ua(chips, model.framing, self.mcu, instructions)
        awake = model.framing.hop / model.framing.rate_hz / model.framing.period_s
        awake = awake if any(chip.startup_s for chip in chips) else 1
        sensors = [chip.figures(self.windowing, awake < 1) for chip in chips]
        mode = " + ".join(
            f"{count} × {text}" if (count := [*map(str, chips)].count(text)) > 1 else text
            for text in dict.fromkeys(map(str, chips))
        )
        return sensor_ua + mcu_ua, {
            "mode": mode + f", awake {awake:.0%}" * (awake < 1),
            "sensor_ua": sensor_ua,
            "mcu_ua": mcu_ua,
            "battery_days": self.battery.days(sensor_ua + mcu_ua),
            "estimated": any(each["derived"] for each in sensors) or not self.mcu.published,
            "sensors": sensors,
        }


def _is_same(one: Sensed, other: Sensed | None) -> bool:
    return (
        other is not None
        and (one.framing, one.rough_power) == (other.framing, other.rough_power)
        and np.array_equal(one.adc.channels, other.adc.channels)
    )


def currents_ua(
    chips: Sequence[ChipConfig], framing: Framing, mcu: McuSection, instructions: float
) -> tuple[float, float]:
    """The sensors' and the microcontroller's mean current, given the instructions of one period."""
    period_s, samples = framing.period_s, framing.hop
    sensor_ua = sum(chip.current_ua(samples / framing.rate_hz, period_s) for chip in chips)
    wakes = max(chip.reads(samples) for chip in chips) + (framing.sleep_s > 0)
    transfers = sum(chip.reads(samples) + 2 * (framing.sleep_s > 0) for chip in chips)
    moved = samples * sum(chip.frame_bytes for chip in chips) + ADDRESS_BYTES * transfers
    return sensor_ua, mcu.current_ua(instructions / period_s, wakes / period_s, moved / period_s)
