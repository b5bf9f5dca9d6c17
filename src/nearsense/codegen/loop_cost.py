"""Cycles and flash of a model inside the sensor loop, estimated without building it.

`benchmarks/calibrate_loop.py` fits the prices in `loop_costs.json` to what `verify` counts.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from nearsense.codegen.cost import counts_of, priced
from nearsense.codegen.layout import Pipeline
from nearsense.codegen.window_cost import frame_steps, sample_counts
from nearsense.hardware.board import Currents
from nearsense.hardware.config import Counts
from nearsense.hardware.loop import SensorLoop
from nearsense.hardware.loop_current import window_currents
from nearsense.hardware.mcu import McuSection
from nearsense.hardware.setup import Setup
from nearsense.model.features import Features
from nearsense.model.model import IntegerModel

PRICES = Path(__file__).with_name("loop_costs.json")
LOOP_STATE_BYTES = 48


@dataclass(frozen=True, eq=False)
class ModelWorkload:
    """The `Workload` of a model with window features."""

    model: IntegerModel

    @property
    def n_classes(self) -> int:
        return len(self.model.classes)

    @property
    def used_inputs(self) -> Collection[int]:
        if frames := self.model.frames:
            return {value.input for value in frames.values}
        return self._features.used_inputs

    @cached_property
    def decision_steps(self) -> Counts:
        _, steps = counts_of(self.model)
        steps = {name: count for name, count in steps.items() if not name.startswith("sample ")}
        for layer in Pipeline.of(self.model).layers:
            outputs, _ = layer.stored_shape
            key = f"blocks of {layer.rows_per_block} rows"
            steps[key] = steps.get(key, 0) + outputs // layer.rows_per_block
        return steps | {"smoothing": self.model.smoothing > 1}

    @property
    def sample_steps(self) -> Counts:
        assert self.model.framing is not None
        if self.model.frames:
            return frame_steps(self.model.frames, self._features)
        hop = self.model.framing.hop
        return {f"sample {name}": hop * n for name, n in sample_counts(self._features).items()}

    def decision_cycles(self, mcu: McuSection) -> float:
        return cycles_of(self.decision_steps, mcu)

    def sample_cycles(self, mcu: McuSection) -> float:
        return cycles_of(self.sample_steps, mcu)

    def loop_cycles(self, mcu: McuSection, steps: Counts) -> float:
        return cycles_of(steps, mcu)

    @property
    def _features(self) -> Features:
        assert self.model.features is not None
        return self.model.features


def plan_loop(setups: Sequence[Setup], models: Sequence[IntegerModel]) -> SensorLoop:
    """Return the loop around a point's model, or a policy's two."""
    framings = [model.framing for model in models if model.framing]
    return SensorLoop.of(setups, framings, [ModelWorkload(each).used_inputs for each in models])


def loop_currents(setups: Sequence[Setup], models: Sequence[IntegerModel]) -> list[Currents]:
    """Return the mean currents over the windows of each model."""
    return window_currents(plan_loop(setups, models), list(map(ModelWorkload, models)))


def loop_flash_bytes(setups: Sequence[Setup], models: Sequence[IntegerModel]) -> int:
    """Return what the loop adds to the models, with any initialisation data."""
    if not setups[-1].has_drivers:
        return 0
    pieces = code_counts(plan_loop(setups, models))
    code_bytes = priced(pieces, "flash", setups[0].board.mcu.core, PRICES)
    return round(code_bytes) + setups[-1].init_data_bytes


def loop_ram_bytes(setups: Sequence[Setup], models: Sequence[IntegerModel]) -> int:
    """Return what the loop adds to the models' working values."""
    settings = plan_loop(setups, models).settings
    return LOOP_STATE_BYTES + max(setting.burst_bytes for setting in settings)


def code_counts(loop: SensorLoop) -> Counts:
    """Count the pieces of code that a loop has."""
    counts = Counter({"loop": 1, "settings": len(loop.settings), "sensors": len(loop.sensors)})
    counts["switch"] = len(loop.windows) - 1
    counts["early stop"] = loop.stops_early
    steps = [step for driver in loop.sensors for step in driver.reset]
    for setting in loop.settings:
        counts["polled chips"] += len(setting.drivers) - 1
        for driver in setting.drivers:
            before, after = driver.around_polled_read
            steps += [*driver.configure, *driver.wake, *driver.sleep, *before, *after]
            counts["values"] += len(driver.values)
            counts["tags"] += driver.tag is not None
    counts.update(f"{step.do} steps" for step in steps)
    counts["waits"] = sum(step.wait_us > 0 for step in steps)
    return dict(counts)


def cycles_of(steps: Counts, mcu: McuSection) -> float:
    if mcu.cycles_per_instruction:
        return mcu.cycles_per_instruction * priced(steps, "instructions", mcu.core, PRICES)
    return priced(steps, "cycles", mcu.core, PRICES)
