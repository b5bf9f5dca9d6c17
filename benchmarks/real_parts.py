"""`tune` on the LIS2DW12 beside a careful engineer, with subjects or recordings held out.

Run with `uv run --group bench benchmarks/real_parts.py`. The engineer takes the lowest-power mode
at the recording's rate, seven float features an axis and a forest of 100 trees. The features'
instructions are measured on the emulated Cortex-M0+. The forest is charged only four for each node
that it visits. Every group is held out once, in four folds, with each of three seeds. Our point is
the best on validation of those whose sensor takes at most 1.5 µA and whose total is at most half
the engineer's.
"""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from baselines import float_features
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedGroupKFold
from timing import header, row

from nearsense import load, tune
from nearsense.data.windows import cut, windowing_for
from nearsense.hardware.files import read_hardware
from nearsense.hardware.mcu import Battery
from nearsense.hardware.sensors import ChipConfig, place
from nearsense.search.choice import best_within
from nearsense.search.part_space import PartSpace, currents_ua
from nearsense.verification.emulator import Core
from nearsense.verification.toolchain import build

SETS = {"wrist": ("*", 2), "dsads": ("right_arm_acc*", 5), "har-signals": ("*_acc_*", 2.56)}
FEATURES = """
void features(const short *raw, int n, float *out) {
    float mean[3], deviation[3], products[3];
    for (int a = 0; a < 3; a++, out += 7) {
        int sum = 0, low = 32767, high = -32768, change = 0, crossings = 0;
        for (int i = 0; i < n; i++) {
            int x = raw[3 * i + a], step = i ? x - raw[3 * i + a - 3] : 0;
            sum += x; low = x < low ? x : low; high = x > high ? x : high;
            change += step < 0 ? -step : step;
        }
        float squares = 0, before = raw[a] - (mean[a] = (float)sum / n);
        products[a] = 0;
        for (int i = 0; i < n; i++) {
            float x = raw[3 * i + a] - mean[a];
            squares += x * x; products[a] += x * raw[3 * i + (a + 1) % 3];
            crossings += (x < 0) != (before < 0); before = x;
        }
        out[0] = mean[a]; out[1] = deviation[a] = __builtin_sqrtf(squares / n);
        out[2] = low; out[3] = high; out[4] = (float)change / n; out[5] = crossings;
    }
    for (int a = 0; a < 3; a++)
        out[7 * a - 15] = products[a] / (n * deviation[a] * deviation[(a + 1) % 3] + 1e-9f);
}"""


def feature_instructions(windows):
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "features.c")).write_text(FEATURES)
        core, counts = Core(build([source], ["features"], "cortex-m0plus"), counts=True), []
    for window in windows[:: len(windows) // 10].astype(np.int16):
        core.call("features", core.place(window), len(window), core.place(np.zeros(21, np.float32)))
        counts.append(core.instructions)
    return np.mean(counts)


def engineer(training, test, window_s, seed):
    """Accuracy, and the sensor's and the microcontroller's current."""
    windowing, mcu = windowing_for(training, None, window_s, None), read_hardware("stm32l031").mcu
    placed = place([("lis2dw12", "")], "", windowing)[0]
    mode = placed.part.modes[0]
    rate_hz = max(rate for rate in mode.rates_hz if rate <= windowing.rate_hz)
    chip = ChipConfig(placed, mode, rate_hz, {"accelerometer": "8"})
    space = PartSpace(devices=[], windowing=windowing, smoothing=1, mcu=mcu, battery=Battery())
    sensed, rng = space.sensed([chip], 1), np.random.default_rng(seed)

    def read(data):
        noise = rng.standard_normal((sensed.front_end.noise_sources, len(data)))
        readings = sensed.front_end.read(np.ascontiguousarray(data.X.T, float), noise)
        return np.rint(readings.T.reshape(len(data), -1, 3) / sensed.scale.step)

    training, test = cut(training, windowing), cut(test, windowing)
    forest = RandomForestClassifier(random_state=seed).fit(
        float_features(read(training)), training.y
    )
    rows = float_features(windows := read(test))
    visits = forest.decision_path(rows)[0].sum() / len(rows)
    currents = currents_ua([chip], sensed.framing, mcu, feature_instructions(windows) + 4 * visits)
    return 100 * forest.score(rows, test.y), *currents


def ours(training, test, window_s, seed, most_ua):
    front = tune(training, test=test, hardware="lis2dw12", window_s=window_s, seed=seed)
    point = best_within([each for each in front.points if each.sensor_ua <= 1.5], most_ua)
    return 100 * point.test_accuracy, point.sensor_ua, point.mcu_ua


def main():
    header("Set", "", "Accuracy in %", "Sensor µA", "MCU µA", "Total µA")
    for name, (channels, window_s) in SETS.items():
        data, runs = load(name, channels=channels), {"engineer": [], "nearsense": []}
        folds = StratifiedGroupKFold(4).split(data.X, data.class_index, data.group_index)
        for (kept, held), seed in product(folds, range(3)):
            parts = (data.rows(kept), data.rows(held), window_s, seed)
            runs["engineer"].append(theirs := engineer(*parts))
            runs["nearsense"].append(ours(*parts, sum(theirs[1:]) / 2))
        for side, figures in runs.items():
            accuracy, sensor, mcu = np.mean(figures, axis=0)
            row(name, side, f"{accuracy:.1f}", *(f"{ua:.2f}" for ua in (sensor, mcu, sensor + mcu)))


if __name__ == "__main__":
    main()
