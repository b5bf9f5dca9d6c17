"""A default `tune` on gestures, activities, vibration and sound, beside MiniRocket and a forest.

Run with `uv run --group bench benchmarks/time_series.py [SET ...]`. It reads the UEA archive's
sets from `uea/`, and ST's logs from `st_logs/`, under `NEARSENSE_DATA`.

Ours is the most accurate point on validation of one default `tune` within 8 kB of RAM: an integer
model, tested behind its simulated sensor. Its flash, RAM and instructions are what `verify` counts.
"Quick" is the best point on validation that takes at most 100,000 instructions on the M0+.

The peers (`time_series_peers.py`) see the clean recordings in floats, and train on windows that
overlap by half. Both sides are tested on the same windows. The better peer is the one with the
better test figure, which favours the peers. A ratio of errors has one error added on each side,
so that sets without any can count.
"""

import os
import sys
import tempfile
import warnings
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import gmean
from sets import (
    DSADS_TEST_SUBJECTS,
    HAR_TEST_SUBJECTS,
    TEST_SPEAKERS,
    by_subject,
    folds_of,
    without_rows_of,
)
from time_series_peers import forest, minirocket
from timing import best_of, header, row

from nearsense import load, tune, verify
from nearsense.api.preparation import WindowOptions, read_and_split
from nearsense.data.framing import Framing
from nearsense.data.order import blocks
from nearsense.data.windows import label_windows, place_windows, read_windows

DATA = Path(os.environ.get("NEARSENSE_DATA", "."))
MAX_FLASH_BYTES = 32_000
MAX_RAM_BYTES = 8000
QUICK_INSTRUCTIONS = 100_000
HAR_SIGNALS_TEST_SUBJECTS = (25, 26, 27, 28, 29, 30)
N_WRIST_FOLDS = 4
# Of each class of ST's logs, the last third is tested.
N_BLOCKS = 3


def uea(name):
    with tempfile.TemporaryDirectory() as folder:
        zipfile.ZipFile(DATA / "uea" / f"{name}.zip").extractall(folder)
        return [[load(next(Path(folder).rglob(f"*_{part}.ts"))) for part in ("TRAIN", "TEST")]]


def st_logs(name, rate_hz):
    data = load(DATA / "st_logs" / name, rate_hz=rate_hz)
    is_test = blocks(data.class_index, N_BLOCKS) == N_BLOCKS - 1
    return [(data.rows(~is_test), data.rows(is_test))]


def dsads():
    training, test = by_subject(load("dsads"), DSADS_TEST_SUBJECTS)
    return [(without_rows_of(test, training), test)]


# For each set: its pairs of training and test data, and its window in seconds unless it is clips.
SETS = {
    "UWaveGestureLibrary": (lambda: uea("UWaveGestureLibrary"), None),
    "Handwriting": (lambda: uea("Handwriting"), None),
    "hapt": (lambda: [by_subject(load("hapt"), HAR_TEST_SUBJECTS)], 4),
    "wrist": (lambda: list(folds_of(load("wrist"), N_WRIST_FOLDS)), 4),
    "dsads": (dsads, 5),
    "har-signals": (lambda: [by_subject(load("har-signals"), HAR_SIGNALS_TEST_SUBJECTS)], 2.56),
    "air_blower": (lambda: st_logs("air_blower", 200), 1),
    "nail_gun": (lambda: st_logs("nail_gun", 960), 0.25),
    "spoken-digits": (lambda: [by_subject(load("spoken-digits"), TEST_SPEAKERS)], None),
}

# No default was chosen on these. They stay out of the mean.
OTHER_SETS = {
    "head_gestures": (lambda: st_logs("head_gestures", 30), 1),
    "yoga": (lambda: st_logs("yoga", 104), 0.5),
}


def as_cases(dataset, hop_share):
    """Return windows as (cases, channels, samples), and their classes."""
    windowing = replace(dataset.windowing, hop_s=hop_share * dataset.windowing.window_s)
    framing = Framing.as_recorded(windowing, len(dataset.channels))
    recordings = dataset.recordings
    windows = place_windows(recordings, framing)
    X = read_windows(recordings, windows, framing, np.arange(len(dataset.channels)))
    cases = np.ascontiguousarray(X.transpose(2, 1, 0), np.float32)
    return cases, dataset.classes[label_windows(recordings, windows, None)]


def counted(point):
    with tempfile.TemporaryDirectory() as folder:
        found = verify(point.export(folder), "cortex-m0plus")
    if found.fault:
        raise RuntimeError(found.fault)
    return found


def compare(training, test, window_s, is_sound):
    """Return the figures of one split, by name."""
    split = read_and_split(training, test, WindowOptions(window_s=window_s), seed=0)
    X, y = as_cases(split.training, 0.5)
    test_X, test_y = as_cases(split.test, 1)
    figures = {"windows": len(test_y)}
    for peer in (minirocket, forest):
        classifier = peer(split.training.windowing.rate_hz if is_sound else None)
        figures[f"{peer.__name__} s"], _ = best_of(lambda each=classifier: each.fit(X, y), 1)
        figures[peer.__name__] = np.mean(classifier.predict(test_X) == test_y)

    figures["tune s"], front = best_of(
        lambda: tune(training, test=test, window_s=window_s, max_ram=MAX_RAM_BYTES), 1
    )
    counts = ((point, counted(point)) for point in front.points[::-1])
    best, found = next(
        (point, found)
        for point, found in counts
        if found.flash_bytes <= MAX_FLASH_BYTES and found.ram_bytes <= MAX_RAM_BYTES
    )
    figures |= {"ours": best.test_accuracy, "classifier": best.classifier}
    figures |= {key: getattr(found, key) for key in ("flash_bytes", "ram_bytes", "instructions")}
    if not is_sound:
        quick = next(p for p in front.points[::-1] if counted(p).instructions <= QUICK_INSTRUCTIONS)
        figures["quick"] = quick.test_accuracy
    return figures


def main():
    warnings.simplefilter("ignore")
    header(
        *("Set", "MiniRocket", "Forest", "Ours", "Errors over the better peer's", "Quick"),
        *("Our model", "Flash", "RAM", "M0+ instructions", "`tune`, s", "MiniRocket, s"),
    )
    ratios = {}
    for name in sys.argv[1:] or SETS | OTHER_SETS:
        splits, window_s = (SETS | OTHER_SETS)[name]
        runs = [compare(*pair, window_s, name == "spoken-digits") for pair in splits()]
        windows = [run["windows"] for run in runs]

        def mean(key, runs=runs, windows=windows):
            return np.average([run.get(key, np.nan) for run in runs], weights=windows)

        def percent(key, mean=mean):
            return "" if np.isnan(mean(key)) else f"{100 * mean(key):.1f}"

        peer_errors = sum(windows) * (1 - max(mean("minirocket"), mean("forest")))
        ratios[name] = (sum(windows) * (1 - mean("ours")) + 1) / (peer_errors + 1)
        sizes = ("flash_bytes", "ram_bytes", "instructions")
        row(
            name,
            *map(percent, ("minirocket", "forest", "ours")),
            f"{ratios[name]:.2f}",
            percent("quick"),
            runs[0]["classifier"],
            *(f"{max(run[key] for run in runs):,}" for key in sizes),
            *(f"{mean(key):.0f}" for key in ("tune s", "minirocket s")),
        )
    counted_ratios = [ratios[name] for name in ratios if name in SETS]
    print(
        f"\nThe geometric mean of the first {len(counted_ratios)} is {gmean(counted_ratios):.2f}."
    )


if __name__ == "__main__":
    main()
