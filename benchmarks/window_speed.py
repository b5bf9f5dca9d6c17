"""Window features beside plain NumPy, and beside the faster of TSFEL and tsfresh.

Each side gives six features of three axes on one thread: mean, minimum, maximum, mean deviation,
crossings and summed change. NumPy works on all windows at once, in single precision, and its time
includes laying them out for that. The two libraries count crossings of zero, and tsfresh has only
the standard deviation.
"""

import numpy as np
import pandas as pd
import tsfel
import tsfresh
from timing import compare, steady

from nearsense.model.features import Feature, Features

SAMPLES = 100
BLOCK_WINDOWS = 256
KINDS = ("mean", "min", "max", "spread", "crossings", "band0")
TSFEL = ("Mean", "Min", "Max", "Mean absolute deviation", "Zero crossing rate", "Sum absolute diff")
TSFRESH = dict.fromkeys(
    ("mean", "minimum", "maximum", "standard_deviation", "absolute_sum_of_changes")
)


def ours(windows):
    features = tuple(Feature(kind=kind, signal=axis) for axis in range(3) for kind in KINDS)
    stage = Features(samples=SAMPLES, width=3, signals=((0,), (1,), (2,)), features=features)
    rows = windows.reshape(len(windows), -1)
    starts = range(0, len(rows), BLOCK_WINDOWS)
    blocks = (rows[start : start + BLOCK_WINDOWS].T for start in starts)
    return [stage.apply(block.astype(np.int32, order="C")) for block in blocks]


def by_numpy(windows):
    signals = windows.transpose(1, 2, 0).astype(np.float32, order="C")
    mean = signals.mean(axis=0)
    centred = signals - mean
    return [
        mean,
        signals.min(axis=0),
        signals.max(axis=0),
        np.abs(centred).mean(axis=0),
        np.diff(centred < 0, axis=0).sum(axis=0, dtype=np.int16),
        np.abs(np.diff(signals, axis=0)).sum(axis=0),
    ]


def by_tsfel(windows):
    config = {
        domain: {name: feature for name, feature in features.items() if name in TSFEL}
        for domain, features in tsfel.get_features_by_domain().items()
    }
    signal = pd.DataFrame(windows.reshape(-1, 3))
    return tsfel.time_series_features_extractor(
        config, signal, 100, SAMPLES, verbose=0, n_jobs=None
    )


def by_tsfresh(windows):
    table = pd.DataFrame(windows.reshape(-1, 3), columns=list("xyz"))
    table["id"] = np.repeat(np.arange(len(windows)), SAMPLES)
    wanted = TSFRESH | {"number_crossing_m": [{"m": 0}]}
    return tsfresh.extract_features(
        table, wanted, column_id="id", n_jobs=0, disable_progressbar=True
    )


def main():
    for count in (50, 3000):
        windows = np.random.default_rng(0).normal(0, 500, (count, SAMPLES, 3)).round()
        size = f"{count:,} windows"
        ours_s = steady(ours, windows)
        compare("Window features", size, ours_s, "NumPy", steady(by_numpy, windows))
        libraries = {"TSFEL": steady(by_tsfel, windows), "tsfresh": steady(by_tsfresh, windows)}
        faster = min(libraries, key=libraries.get)
        compare("Window features", size, ours_s, faster, libraries[faster])
