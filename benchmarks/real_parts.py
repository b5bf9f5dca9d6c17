"""`tune` on the LIS2DW12 and an STM32L031, beside a good engineer's firmware.

Run with `uv run --group bench benchmarks/real_parts.py [SET ...]`.

Every subject or recording is held out once, in four folds, each with its own seed. The table has
the means. Both sides train on the same recordings, read by simulated chips that differ in offset,
gain, clock and mounting. Both are tested by the same replay of whole held-out recordings, in time
order, on the same draws of chips. Nothing is chosen on those recordings. Subjects 4 and 8 of dsads,
who share some recordings, fall in one fold.

The engineer (`engineer.c`, `engineer.py`) takes the lowest-power mode, the narrowest range that
clips under 0.1 % of the training samples, seven features an axis in integer loops, and a random
forest in emlearn's inline C, which may fill the flash. The forest has 1 to 43 trees of 8 to 224
leaves, and is sized by 4-fold cross-validation over the training groups. There are two designs:

- "full rate" keeps the sensor awake at its fastest rate that is not above the recording's. Its
  forest is the quickest within 0.2 points of the best on validation.
- "tuned" also tries every slower rate, and sleeping for a half or three quarters of each window.
  At the cheapest good setting it tries leaving out features. It takes the cheapest design within
  one point of the best on validation, which is the rule by which nearsense recommends a point.

Our rows are what nearsense recommends, and its best point or policy on validation whose stated
current is within half the first design's, and within the second's. Where none is that cheap, the
cheapest stands in. A lead is over that design, or for the recommendation over the tuned one, with
its standard error over the four folds.

Every current in the table is counted as `verify --replay` counts it, on stretches of the held-out
recordings. The engineer's classifier runs in the sensor loop that nearsense generates, so both
sides have the same FIFO reads, compiler and flags. A policy's count is scaled up to the share
of high windows that its test had, if that is more. The last column is the most by which a stated
current missed that count.
"""

import sys
import tempfile
import warnings
from functools import cache

import numpy as np
from engineer import design_devices
from engineer_firmware import counted_currents
from scipy.stats import sem
from sets import folds_of, stretches
from timing import header, row

from nearsense import load, tune, verify
from nearsense.api.preparation import WindowOptions, read_and_split
from nearsense.evaluation.training_data import TrainingData
from nearsense.hardware.board import Board
from nearsense.hardware.files import read_hardware
from nearsense.pipeline.testing import test_device

PART = "lis2dw12"
MCU = "stm32l031"
BOARD = Board(mcu=read_hardware(MCU).mcu)
N_FOLDS = 4
REPLAYED_STRETCHES = 40
WINDOWS_PER_STRETCH = 10
# The channels, and the window in seconds.
SETS = {
    "wrist": ("*", 2),
    "dsads": ("right_arm_acc*", 5),
    "har-signals": ("*_acc_*", 2.56),
    "hapt": ("*_acc_*", 2.56),
}
# Each of our rows, with the design that it answers and the share of that one's current it may take.
ANSWERS = {
    "nearsense, recommended": ("engineer, tuned", None),
    "nearsense, within half the full rate's": ("engineer, full rate", 0.5),
    "nearsense, within the tuned one's": ("engineer, tuned", 1),
}


def replayed_part(dataset, windowing):
    return stretches(dataset, REPLAYED_STRETCHES, WINDOWS_PER_STRETCH * windowing.samples)


def engineers_figures(split, seed):
    """Return each design's test accuracy, its sensor's and microcontroller's currents, and NaN."""
    data = TrainingData.of(split.training, balanced=False, seed=seed)
    replayed = replayed_part(split.test, split.test.windowing)
    figures = {}
    for name, design in zip(("full rate", "tuned"), design_devices(data, PART, BOARD), strict=True):
        tested, _ = test_device(design.device, split.test, "accuracy", seed)
        currents = counted_currents(design.device, replayed)
        accuracy = tested.figures["test_accuracy"]
        figures[f"engineer, {name}"] = (accuracy, currents.sensor, currents.mcu_ua, np.nan)
    return figures


def our_figures(point, replayed):
    """Return the same for a point or a policy, and last by how much its stated current missed."""
    with tempfile.TemporaryDirectory() as folder:
        counted = verify(point.export(folder), replay=replayed)
    if counted.fault:
        raise RuntimeError(f"{point.id}: {counted.fault}")
    error = abs(counted.stated_power / counted.power - 1)
    # A policy steps up more often on the test's imperfect chips, which gave its accuracy.
    ratio = max(point.power / counted.stated_power, 1)
    return point.test_accuracy, ratio * counted.sensor_ua, ratio * counted.mcu_ua, error


def best_affordable(front, max_ua):
    options = front.points_and_policies
    affordable = [
        each for each in options if getattr(each, "validation_power", each.power) <= max_ua
    ]
    return max(affordable, key=lambda each: each.validation_accuracy, default=front.points[0])


def compare_on_fold(training, test, window_s, seed):
    """Return the figures of each row of the table."""
    split = read_and_split(training, test, WindowOptions(window_s=window_s), seed)
    figures = engineers_figures(split, seed)
    front = tune(training, test=test, hardware=PART, mcu=MCU, window_s=window_s, seed=seed)
    replayed = replayed_part(test, split.test.windowing)
    counted = cache(lambda point_id: our_figures(front.point_or_policy(point_id), replayed))
    for side, (design, share) in ANSWERS.items():
        _, sensor_ua, mcu_ua, _ = figures[design]
        chosen = (
            best_affordable(front, share * (sensor_ua + mcu_ua)) if share else front.recommended
        )
        figures[side] = counted(chosen.id)
    return figures


def main(*names):
    warnings.simplefilter("ignore")
    header("Set", "", "Accuracy in %", "Lead", "Sensor µA", "MCU µA", "Total µA", "Stated, off by")
    for name in names or SETS:
        channels, window_s = SETS[name]
        folds = folds_of(load(name, channels=channels), N_FOLDS)
        runs = [compare_on_fold(*fold, window_s, seed) for seed, fold in enumerate(folds)]
        by_side = {side: np.array([run[side] for run in runs]) for side in runs[0]}
        for side, by_fold in by_side.items():
            accuracy, sensor_ua, mcu_ua, _ = by_fold.mean(axis=0)
            currents = [f"{current:.2f}" for current in (sensor_ua, mcu_ua, sensor_ua + mcu_ua)]
            lead = error = ""
            if side in ANSWERS:
                leads = 100 * (by_fold[:, 0] - by_side[ANSWERS[side][0]][:, 0])
                lead = f"{leads.mean():+.1f} ± {sem(leads):.1f}"
                error = f"{100 * by_fold[:, 3].max():.1f} %"
            row(name, side, f"{100 * accuracy:.1f}", lead, *currents, error)


if __name__ == "__main__":
    main(*sys.argv[1:])
