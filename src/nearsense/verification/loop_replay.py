"""`verify --replay`: recordings through chip models and the sensor loop, counting charge."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from nearsense.data.dataset import Dataset
from nearsense.data.windows import label_windows, place_windows
from nearsense.errors import InputError
from nearsense.hardware.board import Activity, Currents
from nearsense.hardware.files import read_hardware
from nearsense.hardware.loop import SensorLoop
from nearsense.hardware.sensor_part import SensorSection
from nearsense.verification.chips.chip import Forbidden
from nearsense.verification.chips.registry import chip_model_of
from nearsense.verification.emulated_device import EmulatedDevice, Step
from nearsense.verification.emulator import Crash
from nearsense.verification.stimulus import Stimulus
from nearsense.verification.toolchain import Program
from nearsense.verification.twin import Decision, WindowCollector

log = logging.getLogger("nearsense")

ERRORS = {-2: "an overrun", -3: "a bus error", -4: "a sensor error"}
# A read may come this much after its last sample: a share of the window's time, and a timer's tick.
MAX_LATE_SHARE = 0.05
MAX_LATE_S = 0.002
# A decision may take this many times the wake-ups that were planned, and these more.
MAX_WAKE_UP_RATIO = 4
MAX_EXTRA_WAKE_UPS = 8


@dataclass(eq=False)
class Playback:
    """What came of playing recordings. A `fault` ends it early."""

    decisions: list[list[Decision]] = field(default_factory=list)
    n_right: int = 0
    lost_samples: int = 0
    duration_s: float = 0.0
    sensor_uc: float = 0.0
    activity: Activity = field(default_factory=Activity)
    instructions: int = 0
    ram_bytes: int = 0
    fault: str | None = None

    @property
    def n_decisions(self) -> int:
        return sum(map(len, self.decisions))

    def currents(self, loop: SensorLoop) -> Currents | None:
        if not self.duration_s:
            return None
        return loop.board.currents(self.activity, self.sensor_uc, self.duration_s)


def play(program: Program, loop: SensorLoop, dataset: Dataset, period_s: float | None) -> Playback:
    """Play each recording to a device that has just started. A switch has a `period_s`."""
    recordings = dataset.recordings
    assert dataset.windowing is not None
    windows = place_windows(recordings, loop.windows[-1].framing, None, period_s)
    if not len(windows):
        raise InputError("The recording never lasts a window without a gap. Give a longer one.")
    log.info("Replaying %s windows", f"{len(windows):,}")
    stimulus = Stimulus(loop, recordings, dataset.channels)
    chips = [chip_model_of(each.chip.binding.part)(loop.board.bus) for each in loop.sensors]
    device = EmulatedDevice(program, loop.board, chips, stimulus.motions)
    player = _Player(device, loop, stimulus, Playback())
    playback = player.playback
    try:
        player.check(device.step())
        started = device.snapshot()
        for recording in np.unique(windows.recording):
            own = windows[np.flatnonzero(windows.recording == recording)]
            device.restore(started)
            decisions = player.play(recording, len(own))
            starts = stimulus.places(np.array([decision.start_s for decision in decisions]))
            background = dataset.windowing.background
            truth = label_windows(recordings, replace(own, start=starts), background)
            playback.n_right += int(np.sum(truth == [decision.label for decision in decisions]))
            playback.decisions.append(decisions)
        player.check_period(windows.period_s)
    except (Forbidden, Crash) as error:
        playback.fault = f"{error}.".replace("probe_step", "The loop")
        playback.lost_samples += sum(chip.lost_samples for chip in device.chips)
    playback.ram_bytes = device.core.stack_bytes + program.symbols["probe_device"][1]
    return playback


@dataclass(frozen=True, eq=False)
class _Player:
    device: EmulatedDevice
    loop: SensorLoop
    stimulus: Stimulus
    playback: Playback

    def play(self, recording: int, n_decisions: int) -> list[Decision]:
        """Count whole periods: from one start of the chips, or one decision, to a later one."""
        first = self.loop.windows[0]
        setting = first.setting
        self.stimulus.recording = recording
        self.stimulus.window = first
        self.stimulus.origin_s = self.device.chips[0].sample_s(setting.discarded + 1)
        collector = WindowCollector(self.loop)
        if first.sleep_ms is None:
            self._until_decision(collector, is_counted=False)
        for _ in range(n_decisions):
            self._until_decision(collector, is_counted=True)
            if first.sleep_ms is not None:
                self._step(collector, is_counted=True)
        self.playback.lost_samples += sum(chip.lost_samples for chip in self.device.chips)
        return collector.decisions[:n_decisions]

    def check(self, step: Step) -> None:
        if step.result < -1:
            raise Forbidden(f"The loop reported {ERRORS.get(step.result, step.result)}")

    def check_period(self, planned_s: float) -> None:
        """A loop that sleeps adds its own work to each period."""
        playback = self.playback
        period_s = playback.duration_s / playback.n_decisions
        busy_s = self.loop.board.busy_s(playback.activity) / playback.n_decisions
        if abs(period_s - planned_s) > MAX_LATE_SHARE * planned_s + MAX_LATE_S + busy_s:
            raise Forbidden(f"The loop decided every {period_s:.3g} s, not {planned_s:.3g} s")

    def _until_decision(self, collector: WindowCollector, is_counted: bool) -> None:
        planned = max(
            (each.setting.discarded + each.framing.samples) / each.setting.watermark
            for each in self.loop.windows
        )
        max_steps = math.ceil(MAX_WAKE_UP_RATIO * planned) + MAX_EXTRA_WAKE_UPS
        for _ in range(max_steps):
            if self._step(collector, is_counted).result >= 0:
                return
        raise Forbidden(
            f"The loop woke {max_steps} times with no decision. Check its watermark and its sleep"
        )

    def _step(self, collector: WindowCollector, is_counted: bool) -> Step:
        device = self.device
        before = device.last_step
        assert before is not None
        activity = device.activity
        instructions = device.instructions
        meters = [(chip.charge_uc, chip.awake_s) for chip in device.chips]
        step = device.step()
        self.check(step)
        self._check_time(before, step)
        collector.follow(step)
        self.stimulus.window = self.loop.windows[step.is_high]
        if is_counted:
            duration_s = step.ended_s - before.ended_s
            self.playback.duration_s += duration_s
            self.playback.activity += device.activity + activity * -1
            self.playback.instructions += device.instructions - instructions
            self.playback.sensor_uc += self._sensor_uc(meters, before, duration_s)
        return step

    def _check_time(self, before: Step, step: Step) -> None:
        if not step.samples[0]:
            return
        due_s = step.samples[0][-1].times_s[-1] + before.ended_s - before.woke_s
        late_s = step.woke_s - max(due_s, before.ended_s)
        if late_s > MAX_LATE_SHARE * self.loop.windows[step.is_high].awake_s + MAX_LATE_S:
            raise Forbidden(
                f"The loop read its samples {1000 * late_s:,.0f} ms late. Check its watermark "
                "and its interrupt"
            )

    def _sensor_uc(
        self, meters: Sequence[tuple[float, float]], before: Step, duration_s: float
    ) -> float:
        """A model has its datasheet's currents. Where a user's file has others, those count."""
        setting = self.loop.windows[before.is_high].setting
        in_force = {each.sensor: each.chip for each in (*self.loop.sensors, *setting.drivers)}
        total_uc = 0.0
        for sensor, chip in enumerate(self.device.chips):
            charge_uc, awake_s = meters[sensor]
            part = in_force[sensor].binding.part
            if self._has_datasheet_currents[sensor]:
                total_uc += chip.charge_uc - charge_uc
            else:
                extra_ua = in_force[sensor].awake_ua - part.sleep_ua
                total_uc += part.sleep_ua * duration_s + extra_ua * (chip.awake_s - awake_s)
        return total_uc

    @cached_property
    def _has_datasheet_currents(self) -> list[bool]:
        parts = [each.chip.binding.part for each in self.loop.sensors]
        models = [read_hardware(chip.NAME).sensor for chip in self.device.chips]
        return [
            _currents(part) == _currents(model) for part, model in zip(parts, models, strict=True)
        ]


def _currents(part: SensorSection | None) -> object:
    return part and (part.sleep_ua, [(mode.name, mode.current_ua) for mode in part.modes])
