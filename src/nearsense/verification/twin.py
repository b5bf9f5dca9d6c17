"""What Python decides on the very samples that the chip models gave to the firmware."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.codegen.loop_cost import ModelWorkload
from nearsense.hardware.loop import LoopSetting, SensorLoop
from nearsense.model.decisions import first_highest, margins, smoothed, switched
from nearsense.model.model import IntegerModel
from nearsense.model.switch import Switch
from nearsense.verification.chips.chip import Forbidden, Samples
from nearsense.verification.emulated_device import Step
from nearsense.verification.stimulus import column_of


@dataclass(frozen=True, kw_only=True, eq=False)
class Decision:
    """The firmware's class, and its window: as the chips' `readings`, and as the model's `inputs`.

    Both have the shape (samples, inputs).
    """

    label: int
    is_high: bool
    start_s: float
    readings: Floats
    inputs: Ints


@dataclass(eq=False)
class WindowCollector:
    """Follows the steps of a loop, and keeps the window behind each decision."""

    loop: SensorLoop
    decisions: list[Decision] = field(default_factory=list)
    _rows: list[Floats] = field(default_factory=list)
    _inputs: list[Ints] = field(default_factory=list)
    _times_s: list[float] = field(default_factory=list)
    _n_read: dict[int, int] = field(default_factory=dict)
    _newest: dict[int, Floats] = field(default_factory=dict)

    def follow(self, step: Step) -> None:
        window = self.loop.windows[step.is_high]
        if step.samples[0]:
            self._add(window.setting, step)
        self._inputs += list(step.inputs)
        if step.result < 0:
            return
        n_samples = window.framing.samples
        del self._rows[:-n_samples], self._inputs[:-n_samples], self._times_s[:-n_samples]
        if (n_taken := min(len(self._rows), len(self._inputs))) < n_samples:
            raise Forbidden(f"The loop decided on {n_taken} of {n_samples} samples")
        decision = Decision(
            label=step.result,
            is_high=step.is_high,
            start_s=self._times_s[0],
            readings=np.array(self._rows),
            inputs=np.array(self._inputs),
        )
        self.decisions.append(decision)
        if window.sleep_ms is not None:
            self.restart()

    def restart(self) -> None:
        """Start a new window, of chips that have just been started."""
        self._rows.clear()
        self._inputs.clear()
        self._times_s.clear()
        self._n_read.clear()

    def _add(self, setting: LoopSetting, step: Step) -> None:
        """Add a row for each settled sample of the first chip. The newest frames go together."""
        by_channel = {}
        n_rows = 0
        for driver in setting.drivers:
            is_first = driver is setting.drivers[0]
            n_dropped = setting.discarded if is_first else driver.chip.unsettled_samples
            reads = step.samples[driver.sensor]
            times_s, values = self._settled(driver.sensor, reads, n_dropped, setting.rate_hz)
            if is_first:
                n_rows = len(values)
                self._times_s += times_s.tolist()
            if not len(values):
                values = self._newest.get(driver.sensor, np.zeros((1, 6)))
            elif n_rows:
                self._newest[driver.sensor] = values[-1:]
            values = values[np.maximum(np.arange(len(values) - n_rows, len(values)), 0)]
            for each in driver.chip.axes():
                by_channel[each.axis.channel] = values[:, column_of(each)] / each.axis.unit_size
        self._rows += list(np.column_stack([by_channel[each] for each in sorted(by_channel)]))

    def _settled(
        self, sensor: int, reads: Sequence[Samples], n_dropped: int, rate_hz: float
    ) -> tuple[Floats, Floats]:
        times_s = np.empty(0)
        values = np.empty((0, 6))
        for read in reads:
            if read.rate_hz != rate_hz:
                raise Forbidden(f"Sensor {sensor} ran at {read.rate_hz:g} Hz, not {rate_hz:g}")
            n_before = self._n_read.get(sensor, 0)
            self._n_read[sensor] = n_before + len(read.times_s)
            kept = slice(max(n_dropped - n_before, 0), None)
            if not read.is_settled[kept].all():
                raise Forbidden(f"The loop used a sample from before sensor {sensor} had settled")
            times_s = np.append(times_s, read.times_s[kept])
            values = np.vstack([values, read.values[kept]])
        return times_s, values


def compare(whole: IntegerModel | Switch, decisions: Sequence[Decision]) -> tuple[Mask, Mask]:
    """Return where Python decides, decodes or senses otherwise, and where it steps up."""
    found = np.array([decision.label for decision in decisions])
    was_high = np.array([decision.is_high for decision in decisions])
    is_first = np.arange(len(decisions)) == 0
    if isinstance(whole, IntegerModel):
        labels = first_highest(_scores(whole, decisions))
        is_wrong = found != smoothed(labels, is_first, whole.smoothing)
        return is_wrong | _is_misread([whole], decisions), was_high
    # Two models that share their whole window are sensed alike.
    is_alike = whole.stops_early and whole.low.width == whole.high.width
    low, leads = _decide(whole.low, decisions, ~was_high | whole.stops_early)
    high, _ = _decide(whole.high, decisions, was_high | is_alike)
    is_unsure = leads < whole.margin
    labels, is_high = switched(low, high, is_unsure, None if whole.stops_early else is_first)
    is_wrong = (found != labels) | _is_misread([whole.low, whole.high], decisions)
    return is_wrong if is_alike else is_wrong | (was_high != is_high), is_high


def _is_misread(models: Sequence[IntegerModel], decisions: Sequence[Decision]) -> Mask:
    """A small fault in decoding seldom changes a class, so the inputs are compared too."""
    used_inputs = [list(ModelWorkload(model).used_inputs) for model in models]

    def is_misread(decision: Decision) -> bool:
        used = used_inputs[decision.is_high]
        expected = models[decision.is_high].scale.apply(np.ascontiguousarray(decision.readings.T))
        return not np.array_equal(decision.inputs.T[used], expected[used])

    return np.array(list(map(is_misread, decisions)))


def _decide(model: IntegerModel, decisions: Sequence[Decision], is_own: Mask) -> tuple[Ints, Ints]:
    """Return the classes and the margins of the windows that it can read."""
    labels = np.zeros(len(decisions), np.int64)
    leads = np.zeros(len(decisions), np.int64)
    if is_own.any():
        scores = _scores(model, list(compress(decisions, is_own)))
        labels[is_own] = first_highest(scores)
        leads[is_own] = margins(scores)
    return labels, leads


def _scores(model: IntegerModel, decisions: Sequence[Decision]) -> Ints:
    readings = np.column_stack([each.readings.ravel()[: model.width] for each in decisions])
    return model.scores(model.row_scale.apply(readings))
