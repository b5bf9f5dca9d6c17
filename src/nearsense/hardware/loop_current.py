"""The current that a planned sensor loop draws, worked out without running it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nearsense.hardware.board import Activity, Currents
from nearsense.hardware.config import Counts, Workload
from nearsense.hardware.driver import ChipDriver
from nearsense.hardware.driver_section import Step
from nearsense.hardware.loop import LoopSetting, LoopWindow, SensorLoop

# The loop asks for whole milliseconds, and one more.
TIMER_LATENESS_S = 0.001


@dataclass(frozen=True, eq=False)
class Work:
    """What goes over the bus, and the `steps` of the loop's own code, by what each costs."""

    activity: Activity
    steps: Counter[str]

    def __add__(self, other: Work) -> Work:
        return Work(self.activity + other.activity, self.steps + other.steps)

    def __mul__(self, times: int) -> Work:
        steps = Counter({name: count * times for name, count in self.steps.items()})
        return Work(self.activity * times, steps)


NO_WORK = Work(Activity(), Counter())


def window_currents(loop: SensorLoop, workloads: Sequence[Workload]) -> list[Currents]:
    """Return the mean currents over each kind of window. Infinite if the loop cannot keep up."""
    return [_currents(loop, index, workloads) for index in range(len(loop.windows))]


def window_steps(loop: SensorLoop, index: int, n_classes: int) -> Counts:
    """Count the steps of the loop, and of any switch, for one decision."""
    return dict(sum(_work(loop, index, n_classes), NO_WORK).steps)


def _currents(loop: SensorLoop, index: int, workloads: Sequence[Workload]) -> Currents:
    board = loop.board
    window = loop.windows[index]
    setting = window.setting
    reading, restarting = _work(loop, index, workloads[0].n_classes)
    models = workloads[: index + 1] if loop.stops_early else [workloads[index]]

    def activity_of(work: Work) -> Activity:
        return replace(work.activity, cycles=models[0].loop_cycles(board.mcu, dict(work.steps)))

    deciding = [Activity(cycles=model.decision_cycles(board.mcu)) for model in models]
    pushing = Activity(cycles=sum(model.sample_cycles(board.mcu) for model in models))
    streaming = activity_of(reading) + pushing
    restart = activity_of(restarting)
    last_read_s = board.busy_s(streaming) / reading.activity.wake_ups + board.busy_s(deciding[-1])
    awake_s = duration_s = window.awake_s
    if window.sleep_ms is not None:
        is_timed = window.batches[-1] % setting.watermark > 0
        awake_s += last_read_s + is_timed * TIMER_LATENESS_S
        duration_s = awake_s + board.busy_s(restart) + window.sleep_ms / 1000

    awake_ua = {driver.sensor: driver.chip.awake_ua for driver in setting.drivers}
    sensor_uc = 0.0
    for driver in loop.sensors:
        sleep_ua = driver.chip.binding.part.sleep_ua
        sensor_uc += awake_ua.get(driver.sensor, sleep_ua) * awake_s
        sensor_uc += sleep_ua * (duration_s - awake_s)
    currents = board.currents(sum(deciding, streaming + restart), sensor_uc, duration_s)

    # Frames keep coming while a model decides, unless the chips then sleep.
    meanwhile = deciding if window.sleep_ms is None else deciding[:-1]
    pause_s = board.busy_s(streaming) / reading.activity.wake_ups
    pause_s += sum(map(board.busy_s, meanwhile))
    room_s = (min(driver.fifo_frames for driver in setting.drivers) - 1) / setting.rate_hz
    is_in_time = pause_s < room_s and board.busy_s(sum(meanwhile, streaming)) < window.awake_s
    return currents if is_in_time else replace(currents, computing=math.inf)


def _work(loop: SensorLoop, index: int, n_classes: int) -> tuple[Work, Work]:
    """Return the work of reading a window, and that of starting and stopping the chips for it."""
    window = loop.windows[index]
    reading = _reading(window)
    if len(loop.windows) > 1:
        reading += Work(Activity(), _switch_steps(loop, index, n_classes))
    if window.sleep_ms is None:
        return reading, NO_WORK
    restarting = Work(Activity(wake_ups=1), Counter({"restarts": 1}))
    for driver in window.setting.drivers:
        restarting += _accesses(driver, [*driver.wake, *driver.sleep])
    if index and not loop.stops_early:  # a low window always follows a high one
        restarting = sum(map(_configuring, loop.settings), restarting)
    return reading, restarting


def _reading(window: LoopWindow) -> Work:
    setting = window.setting
    first = setting.drivers[0]
    n_reads = sum(math.ceil(batch / setting.watermark) for batch in window.batches)
    n_timed_reads = sum(batch % setting.watermark > 0 for batch in window.batches)
    n_frames = sum(window.batches)
    n_samples = n_frames - (0 if window.sleep_ms is None else setting.discarded)
    work = Work(Activity(wake_ups=n_reads), Counter({"wake-ups": n_reads, "frames": n_samples}))
    for driver in setting.drivers:
        level = driver.reading(driver.read_command(0), driver.level_bytes)
        fetch = level + driver.reading(driver.frames_command, 0)
        frames = Activity(bus_bytes=n_frames * driver.frame_bytes)
        steps = Counter({f"{driver.readout.encoding} values": n_samples * len(driver.values)})
        steps["tags"] = n_samples * (driver.tag is not None)
        steps["corrections"] = n_samples * any(each.z_offset is not None for each in driver.values)
        steps["command bytes"] = n_reads * (len(driver.read_command(0)) + driver.level_bytes)
        if driver is not first:
            steps["polled chips"] = n_reads
            steps["polled frames"] = n_samples
        work += Work(fetch * n_reads + frames, steps)
        before, after = driver.around_polled_read
        n_polled_reads = n_timed_reads if driver is first else n_reads
        work += _accesses(driver, [*before, *after]) * n_polled_reads
    return work


def _switch_steps(loop: SensorLoop, index: int, n_classes: int) -> Counter[str]:
    low, high = (window.framing for window in loop.windows)
    steps = Counter({"switches": 1})
    if loop.stops_early or not index:
        steps["margins"] = n_classes
    if not loop.stops_early:
        steps["switched samples"] = (high if index else low).samples
        return steps
    steps["kept samples"] = low.samples
    steps["kept values"] = low.samples * len(low.is_filtered)
    if index:
        steps["repeated samples"] = low.samples
        steps["further samples"] = high.samples - low.samples
    return steps


def _configuring(setting: LoopSetting) -> Work:
    first = setting.drivers[0]
    each_chip = (_accesses(driver, driver.configure) for driver in setting.drivers)
    return sum(each_chip, _accesses(first, first.interrupt))


def _accesses(driver: ChipDriver, steps: Sequence[Step]) -> Work:
    counts = Counter({"accesses": sum(step.do != "wait" for step in steps)})
    counts["waits"] = sum(step.wait_us > 0 for step in steps)
    return Work(driver.activity(steps), counts)
