"""The plan of the sensor loop: what it reads and when. The firmware and its current follow it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from nearsense.data.framing import Framing, timer_period_s
from nearsense.hardware.board import Board
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.driver import ChipDriver
from nearsense.hardware.setup import Setup, discarded_samples, min_sleep_s

# All frames of one wake-up are on the stack together.
MAX_BURST_BYTES = 1024
# A FIFO keeps room for this long, and this many frames, after its interrupt.
HEADROOM_S = 0.003
MIN_HEADROOM_FRAMES = 2
# Another chip's clock may run this much faster than that of the one which interrupts.
MAX_CLOCK_RATIO = 4 / 3


@dataclass(frozen=True, kw_only=True, eq=False)
class LoopSetting:
    """Chips in one mode. The first interrupts at the `watermark`, and the others are then polled.

    After each start, its first `discarded` frames are dropped.
    """

    drivers: Sequence[ChipDriver]
    discarded: int
    watermark: int

    @property
    def chips(self) -> list[ChipConfig]:
        return [driver.chip for driver in self.drivers]

    @property
    def rate_hz(self) -> float:
        return self.chips[0].rate_hz

    @property
    def max_latency_s(self) -> float:
        """How long a read can wait after its interrupt."""
        room = min(driver.fifo_frames for driver in self.drivers) - self.watermark
        return room / self.rate_hz

    @property
    def burst_bytes(self) -> int:
        """The stack that the frames of one wake-up take."""
        first, *others = (driver.frame_bytes for driver in self.drivers)
        return self.watermark * first + math.ceil(MAX_CLOCK_RATIO * self.watermark) * sum(others)

    @property
    def min_sleep_ms(self) -> int:
        return math.ceil(1000 * min_sleep_s(self.chips))


@dataclass(frozen=True, kw_only=True, eq=False)
class LoopWindow:
    """How the samples of one decision are taken.

    Attributes
    ----------
    batches : sequence of int
        The frames to read, at the end of each of which a model is asked.
    sleep_ms : int or None
        How long the chips then sleep. With None they never stop.
    """

    setting: LoopSetting
    framing: Framing
    batches: Sequence[int]
    sleep_ms: int | None

    @property
    def awake_s(self) -> float:
        delay_s = 0 if self.sleep_ms is None else self.setting.chips[0].delay_s
        return delay_s + sum(self.batches) / self.setting.rate_hz


@dataclass(frozen=True, kw_only=True, eq=False)
class SensorLoop:
    """One window for a fixed point, and a low and a high one for a policy."""

    board: Board
    windows: Sequence[LoopWindow]

    @classmethod
    def of(
        cls,
        setups: Sequence[Setup],
        framings: Sequence[Framing],
        used_inputs: Sequence[Collection[int]],
    ) -> Self:
        """Plan for one model or two. If two sense alike, the second goes on with the window."""
        keys = list(dict.fromkeys(chip.binding.key for each in setups for chip in each.chips))
        period_s = timer_period_s(framings) if len(setups) > 1 else framings[0].period_s
        windows = []
        if len(setups) > 1 and stops_early(setups, framings):
            used_by_either = {*used_inputs[0], *used_inputs[1]}
            low = _window(setups[0], framings[0], used_by_either, keys, period_s)
            more = framings[1].samples - framings[0].samples
            batches = [*low.batches, more] if more else low.batches
            windows = [low, _sleeping(low.setting, framings[1], batches, period_s)]
        else:
            for setup, framing, used in zip(setups, framings, used_inputs, strict=True):
                is_continuous = len(setups) == 1 and not framing.sleep_s
                own_period_s = None if is_continuous else period_s
                windows.append(_window(setup, framing, used, keys, own_period_s))
        return cls(board=setups[0].board, windows=windows)

    @cached_property
    def settings(self) -> list[LoopSetting]:
        return list(dict.fromkeys(window.setting for window in self.windows))

    @property
    def sensors(self) -> Sequence[ChipDriver]:
        """One driver for each chip, by its number."""
        return self.settings[-1].drivers

    @property
    def stops_early(self) -> bool:
        return len(self.windows) > len(self.settings)


def stops_early(setups: Sequence[Setup], framings: Sequence[Framing]) -> bool:
    """Whether the window of a policy's high model starts with that of its low one."""
    return setups[0].senses_as(setups[1]) and framings[0].samples <= framings[1].samples


def _window(
    setup: Setup,
    framing: Framing,
    used_inputs: Collection[int],
    keys: Sequence[object],
    period_s: float | None,
) -> LoopWindow:
    inputs = {
        channel: index for index, channel in enumerate(setup.channels) if index in used_inputs
    }
    drivers = [
        ChipDriver(
            chip=chip, sensor=keys.index(chip.binding.key), bus=setup.board.bus, inputs=inputs
        )
        for chip in setup.chips
    ]
    drivers.sort(key=lambda driver: driver.sensor)
    discarded = discarded_samples([driver.chip for driver in drivers])
    n_frames = framing.hop if period_s is None else discarded + framing.samples
    n_reads = math.ceil(n_frames / _max_watermark(drivers))
    watermark = math.ceil(n_frames / n_reads)
    setting = LoopSetting(drivers=drivers, discarded=discarded, watermark=watermark)
    if period_s is None:
        return LoopWindow(setting=setting, framing=framing, batches=[n_frames], sleep_ms=None)
    return _sleeping(setting, framing, [n_frames], period_s)


def _sleeping(
    setting: LoopSetting, framing: Framing, batches: Sequence[int], period_s: float
) -> LoopWindow:
    awake_s = setting.chips[0].delay_s + sum(batches) / setting.rate_hz
    sleep_ms = max(round(1000 * (period_s - awake_s)), setting.min_sleep_ms)
    return LoopWindow(setting=setting, framing=framing, batches=batches, sleep_ms=sleep_ms)


def _max_watermark(drivers: Sequence[ChipDriver]) -> int:
    """Return the most frames that may wait for one read."""
    first = drivers[0]
    headroom = max(math.ceil(HEADROOM_S * first.chip.rate_hz), MIN_HEADROOM_FRAMES)
    ratios = [1, *[MAX_CLOCK_RATIO] * (len(drivers) - 1)]
    pairs = list(zip(drivers, ratios, strict=True))
    limits = [(driver.fifo_frames - headroom) / ratio for driver, ratio in pairs]
    limits.append(first.readout.max_watermark / first.level_per_frame)
    limits.append(MAX_BURST_BYTES / sum(driver.frame_bytes * ratio for driver, ratio in pairs))
    return max(int(min(limits)), 1)
