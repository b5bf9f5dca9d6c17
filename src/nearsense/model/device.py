"""Running what is flashed: a sensor, its integer model, smoothing, sleep and switching.

Every decision in Python comes from here, whether for a search, a test figure or `predict`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from nearsense.arrays import Array, Floats, Ints, Mask
from nearsense.data.framing import Framing, timer_period_s
from nearsense.data.recordings import Recordings
from nearsense.data.timing import Timing, time_order
from nearsense.data.windows import Windows, place_windows
from nearsense.errors import InputError
from nearsense.hardware.config import AsRecorded, SensorConfig
from nearsense.hardware.noise import Purpose, Seed
from nearsense.hardware.sampling import RowSignals, Sampling, Signals, WindowSignals
from nearsense.kernels import is_uncompiled, rows_per_block
from nearsense.model.decisions import first_highest, margins, smoothed, switched
from nearsense.model.frames import Frames
from nearsense.model.tree import SumProduct
from nearsense.threads import map_blocks

if TYPE_CHECKING:
    from nearsense.model.model import IntegerModel


@dataclass(frozen=True, eq=False)
class Device:
    """A sensor and the integer model behind it."""

    sensor: SensorConfig
    model: IntegerModel

    @classmethod
    def as_recorded(cls, model: IntegerModel, channels: Sequence[str]) -> Self:
        """Return a device for data of these channels that are readings already."""
        place = {name: index for index, name in enumerate(channels)}
        inputs = tuple(place[name] for name in model.inputs)
        return cls(AsRecorded(sampling=Sampling(channels=inputs, framing=model.framing)), model)


@dataclass(frozen=True, eq=False)
class SwitchingDevice:
    """Runs `low`, and `high` only when the best score of `low` leads by under `margin`.

    One that `stops_early` has one sensor setting, and `high` goes on with the same window.
    """

    low: Device
    high: Device
    margin: int
    stops_early: bool = False


@dataclass(frozen=True, eq=False)
class Rows:
    """Some `rows` of a table, or with None all of them."""

    X: Floats
    rows: Ints | None = None


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How devices are run.

    Attributes
    ----------
    seed, n_draws
        Each draw has its own noise and its own chips. All devices meet the same ones.
    is_second_reading : bool
        Use the same chips with other noise.
    period_s : float, optional
        Start windows on a timer, as a switch does.
    max_decisions : int, optional
        Make only this many, evenly spread. Only for windows that do not depend on each other.
    """

    seed: Seed = ()
    n_draws: int = 1
    is_second_reading: bool = False
    period_s: float | None = None
    max_decisions: int | None = None
    with_margins: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Decisions:
    """`labels`, `margins` and `is_high` have the shape (repeats, decisions).

    Where chips differ, so do their clocks. The `windows` then make `n_passes` over the recordings,
    one for each draw. Otherwise there is one pass, and a repeat for each draw.
    """

    labels: Ints
    windows: Windows | None = None
    n_passes: int = 1
    margins: Ints | None = None
    is_high: Mask | None = None


@dataclass(frozen=True, eq=False)
class _SharedReadings:
    """What one sensor read. Its models scale that, and take its spectra, only once if they can."""

    readings: Floats
    scaled: dict[int, Ints] = field(default_factory=dict)
    framed: list[tuple[int, Frames, Ints]] = field(default_factory=list)

    def scores_of(self, model: IntegerModel) -> Ints:
        scale = id(model.scale)
        if scale not in self.scaled:
            self.scaled.clear()  # the models of a table each have their own
            self.scaled[scale] = model.row_scale.apply(self.readings)
        if model.frames is None:
            return model.scores(self.scaled[scale])
        values = next((v for s, f, v in self.framed if s == scale and f == model.frames), None)
        if values is None:
            values = model.frames.apply(self.scaled[scale])
            self.framed.append((scale, model.frames, values))
        return model.scores(values, skipped_stages=1)


def run_devices(
    devices: Sequence[Device], data: Rows | Recordings, conditions: Conditions
) -> list[Decisions]:
    """Return each device's decisions. Recordings are run whole, and in time order."""
    by_sampling: dict[Sampling, list[Device]] = {}
    for device in dict.fromkeys(devices):
        by_sampling.setdefault(device.sensor.sampling, []).append(device)
    decisions: dict[Device, Decisions] = {}
    for sampling, alike in by_sampling.items():
        decisions.update(zip(alike, _run_alike(alike, sampling, data, conditions), strict=True))
    return [decisions[device] for device in devices]


def run_device(
    device: Device | SwitchingDevice, data: Rows | Recordings, conditions: Conditions
) -> Decisions:
    """Return the decisions of one device, which may switch between two settings."""
    if isinstance(device, Device):
        return run_devices([device], data, conditions)[0]
    timed = replace(conditions, period_s=shared_period_s([device.low.model, device.high.model]))
    low = run_device(device.low, data, replace(timed, with_margins=True))
    high = run_device(device.high, data, replace(timed, is_second_reading=not device.stops_early))
    assert low.margins is not None
    is_first = None if low.windows is None or device.stops_early else low.windows.is_first
    labels, is_high = switch_each_repeat(
        low.labels, high.labels, low.margins < device.margin, is_first
    )
    return replace(high, labels=labels, is_high=is_high)


def predict_classes(device: Device | SwitchingDevice, data: Rows | Recordings) -> Decisions:
    """Return the decisions on readings as they are, of which there must be some."""
    decisions = run_device(device, data, Conditions())
    if not decisions.labels.size:
        raise InputError("The recording never lasts a window without a gap. Give a longer one.")
    return decisions


def as_one_stream(X: Floats, framing: Framing | None) -> Rows | Recordings:
    """Return rows as a device takes them: with windows, as samples at the rate of training."""
    if framing is None:
        return Rows(X)
    rows, is_first = time_order(X, Timing(ticks=np.arange(len(X))), None)
    return Recordings.from_rows(X[rows], is_first, framing.recorded_hz)


def switch_each_repeat(
    low: Ints, high: Ints, is_unsure: Mask, is_first: Mask | None
) -> tuple[Ints, Mask]:
    """Return `switched` for arrays of shape (repeats, decisions)."""
    if is_first is not None:
        is_first = np.tile(is_first, len(low))
    labels, is_high = switched(low.ravel(), high.ravel(), is_unsure.ravel(), is_first)
    return labels.reshape(low.shape), is_high.reshape(low.shape)


def shared_period_s(models: Sequence[IntegerModel]) -> float | None:
    """Return the period on which these models can take turns, or None without windows."""
    framings = [model.framing for model in models if model.framing]
    return timer_period_s(framings) if framings else None


def _run_alike(
    devices: Sequence[Device], sampling: Sampling, data: Rows | Recordings, conditions: Conditions
) -> list[Decisions]:
    n_passes = conditions.n_draws if sampling.spread else 1
    n_sources = max(device.sensor.noise_sources for device in devices)
    n_repeats = conditions.n_draws // n_passes if n_sources else 1
    signals = sampled_signals(sampling, data, conditions)
    seed = conditions.seed
    if conditions.is_second_reading:
        seed = (*seed, Purpose.SECOND_READING)
    label_type = np.min_scalar_type(len(devices[0].model.classes))
    labels = np.empty((len(devices), n_repeats, len(signals)), label_type)
    leads = np.empty(labels.shape if conditions.with_margins else 0, np.int64)

    def run_block(block: slice) -> None:
        clean = signals.read(block)
        noise = signals.noise(block, n_sources, n_repeats, seed)
        sensor = None
        for index, device in enumerate(devices):
            if device.sensor.gives_measurements:
                scores = _scores_of_measurements(device, clean, noise)
            else:
                if device.sensor is not sensor:  # models of several sizes share their sensor
                    sensor = device.sensor
                    readings = _SharedReadings(sensor.simulate(clean, noise))
                scores = readings.scores_of(device.model)
            labels[index, :, block] = first_highest(scores).reshape(n_repeats, -1)
            if conditions.with_margins:
                leads[index, :, block] = margins(scores).reshape(n_repeats, -1)

    block_rows = rows_per_block(n_repeats * signals.width)
    # Threads would contend for the GIL in NumPy's short calls. A tree is compiled anyway.
    if is_uncompiled() and not isinstance(devices[0].model.stages[-1], SumProduct):
        for start in range(0, len(signals), block_rows):
            run_block(slice(start, start + block_rows))
    else:
        map_blocks(run_block, len(signals), block_rows)
    windows = signals.windows if isinstance(signals, WindowSignals) else None
    if windows is not None and sampling.framing and sampling.framing.smoothing > 1:
        is_first = windows.is_first
        for sequence in labels.reshape(len(devices) * n_repeats, len(windows)):
            sequence[:] = smoothed(sequence, is_first, sampling.framing.smoothing)
    return [
        Decisions(
            labels=labels[index],
            windows=windows,
            n_passes=n_passes,
            margins=leads[index] if conditions.with_margins else None,
        )
        for index in range(len(devices))
    ]


def sampled_signals(sampling: Sampling, data: Rows | Recordings, conditions: Conditions) -> Signals:
    """Return the clean values that a sensor meets for each decision."""
    if isinstance(data, Rows):
        return RowSignals(data.X, data.rows, sampling.channel_index(data.X.shape[1]))
    assert sampling.framing is not None
    chips = None
    clock_errors = None
    if sampling.spread:
        chips = sampling.spread.draw(conditions.n_draws * len(data), conditions.seed)
        clock_errors = chips.clock_errors
    windows = place_windows(data, sampling.framing, clock_errors, conditions.period_s)
    if conditions.max_decisions:
        windows = windows[:: len(windows) // conditions.max_decisions + 1]
    channels = sampling.channel_index(len(data.signals))
    return WindowSignals(data, windows, sampling.framing, channels, chips)


def _scores_of_measurements(device: Device, signals: Floats, noise: Floats) -> Ints:
    # The model can be given whole signals too, so the figure counts their rounding.
    scale = device.model.row_scale
    rounded: Array = scale.offset[:, None] + scale.step[:, None] * scale.apply(signals)
    return device.model.scores_of_measurements(device.sensor.simulate(rounded, noise))
