"""`tune` on the LIS2DW12 and an STM32L031, beside a good engineer's firmware.

Run with `uv run --group bench benchmarks/real_parts.py [SEEDS] [SET ...]`.

Every subject or recording is held out once, in four folds, with each of three seeds. The table has
the means. Both sides train on the same recordings, read by simulated chips that differ in offset,
gain, clock and mounting. Both are tested by the same replay of whole held-out recordings, in time
order, on the same draws of chips. Nothing is chosen on those recordings. Subjects 4 and 8 of dsads,
who share some recordings, fall in one fold.

The engineer (`engineer.c`, `engineer.py`) takes the lowest-power mode, the narrowest range that
clips under 0.1 % of the training samples, seven features an axis in integer loops, and a random
forest in 16 kB of tables, as much as nearsense has. The forest has 1 to 43 trees of 8 to 224
leaves, and is sized by 4-fold cross-validation over the training groups. There are two designs:

- "full rate" keeps the sensor awake at its fastest rate that is not above the recording's. Its
  forest is the quickest within 0.2 points of the best on validation.
- "tuned" also tries every slower rate, and sleeping for a half or three quarters of each window.
  At the cheapest good setting it tries leaving out features. It takes the cheapest design within
  one point of the best on validation, which is the rule by which nearsense recommends a point.

Our rows are the point that nearsense recommends, and its best point on validation whose counted
current is within each design's. Where no point is that cheap, the cheapest stands in. A lead is
over that design, or for the recommended point over the tuned one, with its standard error
over the four folds.

One formula gives both sides' currents, from the sensor's time awake, wake-ups, bus bytes and
instructions. Instructions are the most that a window takes on the emulated Cortex-M0+, with one
compiler and the same flags. Ours include a call for each sample. The engineer's samples reach
their buffer for the price of the bus alone.
"""

import sys
import tempfile
from functools import cache

import numpy as np
from engineer import design_devices
from scipy.stats import sem
from sets import folds_of
from timing import header, row

from nearsense import load, tune, verify
from nearsense.api.preparation import WindowOptions, read_and_split
from nearsense.codegen.cost import stream_instructions
from nearsense.evaluation.training_data import TrainingData
from nearsense.hardware.device import Board
from nearsense.hardware.files import read_hardware
from nearsense.hardware.mcu import Battery
from nearsense.pipeline.testing import test_device

PART = "lis2dw12"
MCU = "stm32l031"
BOARD = Board(mcu=read_hardware(MCU).mcu, battery=Battery())
N_FOLDS = 4
# A counted current is never this many times less than the front's estimate.
MAX_OVERESTIMATE = 1.2
# The channels, and the window in seconds.
SETS = {"wrist": ("*", 2), "dsads": ("right_arm_acc*", 5), "har-signals": ("*_acc_*", 2.56)}


def engineers_figures(training, test, window_s, seed):
    """Return each design's test accuracy, and its sensor's and microcontroller's currents."""
    windows = WindowOptions(window_s=window_s)
    split = read_and_split(training, test, windows, seed)
    data = TrainingData.of(split.training, balanced=False, seed=seed)
    figures = {}
    for name, design in zip(("full rate", "tuned"), design_devices(data, PART, BOARD), strict=True):
        tested, _ = test_device(design.device, split.test, "accuracy", seed)
        figures[name] = (tested.figures["test_accuracy"], design.sensor_ua, design.mcu_ua)
    return figures


def point_figures(point):
    """Return the same for a point, with counted instructions in place of the front's estimate."""
    mcu = BOARD.mcu
    framing = point.model.framing
    with tempfile.TemporaryDirectory() as folder:
        verified = verify(point.export(folder), mcu.core)
    if verified.mismatches:
        raise RuntimeError(f"The firmware of {point.id} and its model disagree.")
    per_sample = verified.calls["model_push, between decisions"]
    counted = verified.instructions + per_sample * (framing.hop - 1)
    missed_per_s = (counted - stream_instructions(point.model, mcu.core)) / framing.period_s
    correction_ua = mcu.current_ua(missed_per_s, 0, 0) - mcu.sleep_ua
    return point.test_accuracy, point.sensor_ua, point.mcu_ua + correction_ua


def compare_on_fold(training, test, window_s, seed):
    """Return the figures of each row of the table."""
    designs = engineers_figures(training, test, window_s, seed)
    front = tune(training, test=test, hardware=PART, mcu=MCU, window_s=window_s, seed=seed)
    figures = {f"engineer, {name}": design for name, design in designs.items()}
    counted = cache(lambda index: point_figures(front.points[index]))
    figures["nearsense, recommended"] = counted(front.points.index(front.recommended))
    for name, (_, *currents_ua) in designs.items():
        figures[f"nearsense, within the {name} current"] = counted(
            best_within(front.points, sum(currents_ua), counted)
        )
    return figures


def best_within(points, max_ua, counted):
    """Return the index of the best point on validation whose counted current is low enough."""
    for index in np.argsort([-point.validation_accuracy for point in points], kind="stable"):
        if points[index].power <= MAX_OVERESTIMATE * max_ua and sum(counted(index)[1:]) <= max_ua:
            return index
    return 0


def lead_text(accuracies, side):
    """Return by how many points one of our rows leads the design that it answers."""
    if side.startswith("engineer"):
        return ""
    design = "engineer, full rate" if "full rate" in side else "engineer, tuned"
    leads = (accuracies[side] - accuracies[design]).reshape(N_FOLDS, -1).mean(axis=1)
    return f"{leads.mean():+.1f} ± {sem(leads):.1f}"


def main(n_seeds="3", *names):
    header("Set", "", "Accuracy in %", "Lead", "Sensor µA", "MCU µA", "Total µA")
    for name in names or SETS:
        channels, window_s = SETS[name]
        runs = [
            compare_on_fold(training, test, window_s, seed)
            for training, test in folds_of(load(name, channels=channels), N_FOLDS)
            for seed in range(int(n_seeds))
        ]
        accuracies = {side: 100 * np.array([run[side][0] for run in runs]) for side in runs[0]}
        for side, by_run in accuracies.items():
            _, sensor_ua, mcu_ua = np.mean([run[side] for run in runs], axis=0)
            currents = [f"{current:.2f}" for current in (sensor_ua, mcu_ua, sensor_ua + mcu_ua)]
            row(name, side, f"{by_run.mean():.1f}", lead_text(accuracies, side), *currents)


if __name__ == "__main__":
    main(*sys.argv[1:])
