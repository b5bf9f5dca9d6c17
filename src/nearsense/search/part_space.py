"""The configurations of real parts: which are on, their mode, rate and range, and their sleep."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from nearsense.arrays import Floats
from nearsense.data.dataset import Dataset
from nearsense.data.framing import Windowing
from nearsense.data.units import Quantity
from nearsense.errors import InputError
from nearsense.evaluation.candidate import WindowSensor
from nearsense.hardware.binding import SensorBinding
from nearsense.hardware.board import Board
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.device import ChipsConfig
from nearsense.learners.features import FeatureSet
from nearsense.model.scale import InputScale
from nearsense.search.space import Explored, QuickScore, growing_sets, rough_power

# Whole samples may stretch a window or a hop by this share.
MAX_TIMING_ERROR = 0.1
AWAKE_SHARES = (1, 0.5, 0.25)
MAX_RATE_OVER_RECORDED = 1.02
MIN_PEAK_G = 0.02
# The share of samples beyond a range: for it to clip next to nothing, and to show a wrong unit.
NEGLIGIBLE_CLIPPED_SHARE = 0.001
MAX_CLIPPED_SHARE = 0.3
SAMPLES_FOR_RANGES = 50_000
# A quick score must rise by this much for a quieter mode or a narrower range to be tried.
MIN_GAIN = 0.004
type Ranges = dict[Quantity, str]


@dataclass(frozen=True, kw_only=True, eq=False)
class PartSpace:
    """`devices` are alternatives. The chips of one share a rate."""

    devices: Sequence[Sequence[SensorBinding]]
    windowing: Windowing
    board: Board
    prices_computing = True

    def __post_init__(self) -> None:
        for binding in (each for device in self.devices for each in device):
            if not self.rates_hz([binding]):
                self._check_hop(binding)
                slowest = min(min(mode.rates_hz) for mode in binding.modes())
                raise InputError(
                    f"The {binding.part.name} has no rate that gives two samples a window and is "
                    f"no faster than the recording's {self.windowing.rate_hz:g} Hz; its slowest is "
                    f"{slowest:g} Hz. Record at least that fast, lengthen `window_s`, or leave out "
                    "`hardware` for a noise ladder."
                )

    def _check_hop(self, binding: SensorBinding) -> None:
        """Windows that overlap follow each other by a whole number of samples."""
        windowing = self.windowing
        if windowing.hop_s >= windowing.window_s:
            return
        apart = replace(self, windowing=replace(windowing, hop_s=windowing.window_s))
        rate_hz = apart.rates_hz([binding])[-1]
        n_samples = math.ceil(windowing.hop_s * rate_hz)
        raise InputError(
            f"A hop of {windowing.hop_s:g} s is not near a whole number of samples at any rate of "
            f"the {binding.part.name}. Give `hop_s` a multiple of {1 / rate_hz:.3g} s, such as "
            f"{n_samples / rate_hz:.3g}."
        )

    def explore(self, dataset: Dataset, score: QuickScore) -> Explored:
        assert dataset.windowing is not None
        explorer = _Explorer(replace(self, windowing=dataset.windowing), dataset, score)
        sensors = [sensor for device in self.devices for sensor in explorer.sensors(device)]
        full_rates = list(filter(None, map(explorer.full_rate, self.devices)))
        # Of the devices as they are usually run, the cheapest that reads the most.
        full_rates.sort(key=lambda sensor: (-len(sensor.features.inputs), rough_power(sensor)))
        return Explored(list(dict.fromkeys([*full_rates, *sensors])), next(iter(full_rates), None))

    def rates_hz(self, bindings: Sequence[SensorBinding]) -> list[float]:
        """Return the rates that all these chips have, and that the recordings can stand for."""
        offered = [{rate for mode in each.modes() for rate in mode.rates_hz} for each in bindings]
        fastest = self.windowing.rate_hz * MAX_RATE_OVER_RECORDED
        shared = sorted(set.intersection(*offered))
        return [rate for rate in shared if rate <= fastest and self.samples(rate, 1) >= 2]

    def samples(self, rate_hz: float, awake_share: float) -> int:
        """Return a window's samples, or 0 if they cannot keep to the window and the hop."""
        window_s = self.windowing.window_s
        hop_s = self.windowing.hop_s
        samples = round(awake_share * window_s * rate_hz)
        if samples / rate_hz > (1 + MAX_TIMING_ERROR) * window_s:
            return 0
        if hop_s < window_s:  # there is no time to sleep
            hop_error = abs(round(hop_s * rate_hz) / (hop_s * rate_hz) - 1)
            return samples if awake_share == 1 and hop_error <= MAX_TIMING_ERROR else 0
        return samples


@dataclass(eq=False)
class _Explorer:
    """One exploration, in which each configuration is made and scored only once."""

    space: PartSpace
    dataset: Dataset
    score: QuickScore
    ranges: dict[SensorBinding, Ranges] = field(default_factory=dict)
    made: dict[object, WindowSensor] = field(default_factory=dict)

    def sensors(self, device: Sequence[SensorBinding]) -> Iterator[WindowSensor]:
        for binding in device:
            self.ranges[binding] = self._best_ranges(binding)

        def score_chips(chosen: list[int]) -> float:
            sensor = self.full_rate([device[index] for index in chosen])
            return self.score(sensor) if sensor else -1

        for chosen in growing_sets(len(device), score_chips):
            bindings = [device[index] for index in chosen]
            for rate_hz, share in product(self.space.rates_hz(bindings), AWAKE_SHARES):
                if self.space.samples(rate_hz, share) >= 2:
                    modes = [_modes(each, rate_hz, self.ranges[each]) for each in bindings]
                    sensors = self._modes_to_try(modes, share)
                    yield from (each for each in sensors if share == 1 or _sleeps(each))

    def full_rate(self, bindings: Sequence[SensorBinding]) -> WindowSensor | None:
        """Return the chips in their cheapest modes that read the most, at the fastest rate."""
        rates_hz = self.space.rates_hz(bindings)
        if not rates_hz:
            return None
        chips = [
            max(
                _modes(each, rates_hz[-1], self.ranges[each]), key=lambda chip: len(chip.quantities)
            )
            for each in bindings
        ]
        return self._sensor(chips, 1)

    def _modes_to_try(self, modes: list[list[ChipConfig]], share: float) -> Iterator[WindowSensor]:
        """With and without gyroscope and for each readout, yield the cheapest mode.

        Quieter ones follow if the quietest helps.
        """
        for kind in dict.fromkeys(_kind(chip) for chips in modes for chip in chips):
            matching = [[chip for chip in chips if _kind(chip) == kind] for chips in modes]
            choices = [some or every[:1] for some, every in zip(matching, modes, strict=True)]
            sensors = [
                self._sensor([chips[min(rank, len(chips) - 1)] for chips in choices], share)
                for rank in range(max(map(len, choices)))
            ]
            is_noise_felt = self.score(sensors[-1]) > self.score(sensors[0]) + MIN_GAIN
            yield from sensors if is_noise_felt else sensors[:1]

    def _best_ranges(self, binding: SensorBinding) -> Ranges:
        """Start from ranges that clip next to nothing, and narrow one where that scores better."""
        X = self.dataset.X[:: len(self.dataset) // SAMPLES_FOR_RANGES + 1]
        narrower = {quantity: _usable_ranges(binding, quantity, X) for quantity in binding.axes}
        best = {quantity: limits.pop() for quantity, limits in narrower.items()}

        def score_ranges(ranges: Ranges) -> float:
            self.ranges[binding] = ranges
            sensor = self.full_rate([binding])
            assert sensor is not None
            return self.score(sensor)

        for quantity, limits in narrower.items():
            for limit in reversed(limits):
                trial = best | {quantity: limit}
                if score_ranges(trial) > score_ranges(best) + MIN_GAIN:
                    best = trial
        return best

    def _sensor(self, chips: list[ChipConfig], awake_share: float) -> WindowSensor:
        samples = self.space.samples(chips[0].rate_hz, awake_share)
        key = (samples, *((chip.binding, str(chip)) for chip in chips))
        if key not in self.made:
            config = ChipsConfig.of(chips, samples, self.space.windowing, self.space.board)
            # The model takes the chips' raw counts.
            step = config.adc.span / 2.0**config.adc.bits
            scale = InputScale(offset=np.zeros_like(step), step=step, missing=np.zeros_like(step))
            features = FeatureSet.of(
                self.dataset.channels, config.adc.channels, scale, config.framing
            )
            self.made[key] = WindowSensor(config, replace(features, cpu=self.space.board.mcu.core))
        return self.made[key]


def _kind(chip: ChipConfig) -> tuple[bool, str]:
    return "gyroscope" in chip.quantities, chip.mode.readout_name


def _sleeps(sensor: WindowSensor) -> bool:
    framing = sensor.config.sampling.framing
    return framing is not None and framing.sleep_s > 0


def _modes(binding: SensorBinding, rate_hz: float, ranges: Ranges) -> list[ChipConfig]:
    """Return the modes, cheapest first, less those that are no quieter than a cheaper one."""

    def is_no_better(chip: ChipConfig, other: ChipConfig) -> bool:
        is_alike = chip.quantities == other.quantities
        is_alike &= (chip.mode.filtered, _kind(chip)) == (other.mode.filtered, _kind(other))
        return is_alike and all(other.noise(q) <= chip.noise(q) for q in chip.quantities)

    modes = [mode for mode in binding.modes() if rate_hz in mode.rates_hz]
    chips = [ChipConfig(binding, mode, rate_hz, ranges) for mode in modes]
    kept: list[ChipConfig] = []
    for chip in sorted(chips, key=lambda chip: chip.awake_ua):
        if not any(is_no_better(chip, other) for other in kept):
            kept.append(chip)
    return kept


def _usable_ranges(binding: SensorBinding, quantity: Quantity, X: Floats) -> list[str]:
    """Return the ranges up to the first that clips next to nothing. A wrong unit is refused."""
    axes = binding.axes[quantity]
    readings = X[:, [axis.channel for axis in axes]] * [axis.unit_size for axis in axes]
    peaks = np.nan_to_num(np.abs(readings)).max(axis=1)
    limits = sorted(getattr(binding.part, quantity).ranges, key=float)
    clipped_shares = [np.mean(peaks > float(limit)) for limit in limits]
    if quantity == "accelerometer" and peaks.max() < MIN_PEAK_G:
        raise InputError(
            f"Channel {axes[0].name!r} and its like never reach {1000 * MIN_PEAK_G:g} mg, where "
            "gravity is 1,000. Check their unit."
        )
    if clipped_shares[-1] > MAX_CLIPPED_SHARE:
        raise InputError(
            f"Channel {axes[0].name!r} and its like are far beyond the {binding.part.name}'s "
            "widest range. Check their unit."
        )
    n_clipping = sum(share >= NEGLIGIBLE_CLIPPED_SHARE for share in clipped_shares)
    return limits[: n_clipping + 1]
