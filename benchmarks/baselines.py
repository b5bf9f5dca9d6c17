"""What a user would write in place of each command: `python baselines.py JOB ARGUMENT ...`.

Each job imports only what it needs, reads with Polars, and uses all cores where it has several
models to fit. They train in single precision, as we do.

Those that train fit a model for each setting, and compare them on a fifth of the training rows.
They fit the best again on all training rows, and print its test accuracy. They are tested as
`nearsense` would test them: on a fifth of the subjects or, on small data, by doing all of that in
each of five folds and once more on all rows.
"""

import sys
import warnings

import numpy as np

N_FOLDS = 5
# With fewer test rows or groups than these, one fold gives no reliable figure.
MIN_TEST_ROWS = 1000
MIN_GROUPS = 25
# With fewer rows an epoch is a few steps, and early stopping ends training before it has begun.
MIN_ROWS_TO_STOP_EARLY = 2000
LEARNING_RATE = 0.005
NOISY_ROWS = 20_000
MAX_NOISY_COPIES = 20
MAX_NOISY_EPOCHS = 40
NOISE_DRAWS = 5
# The `generic` ladder: noise rms over a channel's range, and a 5-bit converter.
QUIETEST_LEVEL = 0.004
NOISIEST_LEVEL = 0.256
ADC_CODES = 32
N_BANDS = 8
VERIFIED_ROWS = 600


def make_mlp(widths, n_rows, seed=0, **options):
    """Return a scikit-learn MLP that stops early, if it has the rows to tell when."""
    from sklearn.neural_network import MLPClassifier

    defaults = {
        "early_stopping": n_rows >= MIN_ROWS_TO_STOP_EARLY,
        "learning_rate_init": LEARNING_RATE,
        "random_state": seed,
    }
    return MLPClassifier(widths, **defaults | options)


def noisy_codes(X, low, span, levels, rng):
    """Return what the ladder's converter reads, with this much noise on each channel."""
    shares = (X - low) / np.where(span > 0, span, 1)
    noisy = shares + levels * rng.standard_normal(X.shape, np.float32)
    return np.floor(ADC_CODES * noisy).clip(0, ADC_CODES - 1).astype(np.float32)


def read(path):
    import polars as pl

    table = pl.read_csv(path)
    groups = table["subject"].to_numpy() if "subject" in table else None
    X = table.drop("label", "subject", strict=False).to_numpy().astype(np.float32)
    return X, table["label"].to_numpy(), groups


def folds_within(rows, y, groups):
    """Return the kept and the held-out rows of each fold. Groups stay whole."""
    from sklearn.model_selection import GroupKFold, StratifiedKFold

    if groups is None:
        folds = StratifiedKFold(N_FOLDS).split(rows, y[rows])
    else:
        n_folds = min(N_FOLDS, len(np.unique(groups[rows])))
        folds = GroupKFold(n_folds).split(rows, groups=groups[rows])
    return [(rows[kept], rows[held_out]) for kept, held_out in folds]


def choose_and_test(fit_and_score, settings, X, y, groups):
    """Print the test accuracy of the setting that does best on validation rows."""
    from joblib import Parallel, delayed
    from threadpoolctl import threadpool_limits

    def job(setting, kept, held_out):
        return delayed(fit_and_score)(setting, X[kept], y[kept], X[held_out], y[held_out])

    every_row = np.arange(len(y))
    folds = folds_within(every_row, y, groups)
    first_test_rows = folds[0][1]
    has_few_groups = groups is not None and len(np.unique(groups)) < MIN_GROUPS
    is_small = len(first_test_rows) < MIN_TEST_ROWS or has_few_groups
    tested = folds if is_small else folds[:1]
    # After cross-validation, the model to keep is fitted on all rows. Its score is not used.
    splits = [*tested, (every_row, first_test_rows)] if is_small else tested
    validations = [folds_within(training, y, groups)[0] for training, _ in splits]
    with threadpool_limits(1), Parallel(-1, "multiprocessing") as parallel:
        scores = parallel(job(setting, *rows) for rows in validations for setting in settings)
        best = np.reshape(scores, (len(splits), -1)).argmax(axis=1)
        scores = parallel(
            job(settings[index], *rows) for index, rows in zip(best, splits, strict=True)
        )
    print(np.mean(scores[: len(tested)]))


def noisy_mlp(power, X, y, X_test, y_test):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rng = np.random.default_rng(0)
    low = X.min(axis=0)
    span = np.ptp(X, axis=0)
    level = QUIETEST_LEVEL / power**0.5
    rows = np.resize(rng.permutation(len(y)), min(NOISY_ROWS, MAX_NOISY_COPIES * len(y)))
    model = make_pipeline(StandardScaler(), make_mlp([64], len(rows), max_iter=MAX_NOISY_EPOCHS))
    model.fit(noisy_codes(X[rows], low, span, level, rng), y[rows])
    draws = [noisy_codes(X_test, low, span, level, rng) for _ in range(NOISE_DRAWS)]
    return np.mean([model.score(codes, y_test) for codes in draws])


def tune(path):
    """Fit an MLP with one noise level for all channels, at each power that `tune` trains for."""
    X, y, groups = read(path)
    min_power = (QUIETEST_LEVEL / NOISIEST_LEVEL) ** 2 / X.shape[1]
    powers = [digit / 10**decade for decade in range(7) for digit in (1, 0.3)]
    choose_and_test(noisy_mlp, [power for power in powers if power >= min_power], X, y, groups)


def window_features(windows):
    """Return seven statistics of each axis, and its energy in bands of growing width."""
    mean = windows.mean(axis=1)
    centred = windows - mean[:, None]
    deviation = centred.std(axis=1)
    covariance = np.mean(centred * np.roll(centred, -1, axis=2), axis=1)
    spectrum = np.abs(np.fft.rfft(centred, axis=1)) ** 2
    band_starts = np.unique(np.geomspace(1, spectrum.shape[1], N_BANDS, endpoint=False).astype(int))
    columns = [
        mean,
        deviation,
        windows.min(axis=1),
        windows.max(axis=1),
        np.abs(np.diff(windows, axis=1)).mean(axis=1),
        np.diff(centred < 0, axis=1).sum(axis=1),
        covariance / (deviation * np.roll(deviation, -1, axis=1) + 1e-9),
        np.add.reduceat(spectrum, band_starts, axis=1).reshape(len(windows), -1),
    ]
    return np.hstack(columns)


def forest(step, windows, y, test_windows, y_test):
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(30, max_leaf_nodes=64, random_state=0)
    model.fit(window_features(windows[:, ::step]), y)
    return model.score(window_features(test_windows[:, ::step]), y_test)


def tune_windows(path, samples):
    """Fit a forest at each of the sensor's four rates. No chip is simulated or priced."""
    X, y, groups = read(path)
    size = int(samples)
    windows = X.reshape(-1, size, X.shape[1])
    choose_and_test(forest, (1, 2, 4, 32), windows, y[::size], groups[::size])


def bottleneck(count, X, y, X_test, y_test):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), make_mlp([count, 160, 160], len(y)))
    return model.fit(X, y).score(X_test, y_test)


def projected_svm(count, X, y, X_test, y_test):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.random_projection import GaussianRandomProjection
    from sklearn.svm import LinearSVC

    projection = GaussianRandomProjection(count, random_state=0)
    model = make_pipeline(projection, StandardScaler(), LinearSVC())
    return model.fit(X, y).score(X_test, y_test)


def compress(path, head):
    """Fit an MLP of our size behind a narrow first layer, or a random matrix and an SVM."""
    X, y, groups = read(path)
    counts = sorted({min(2**power, X.shape[1]) for power in range(1, 8)})
    choose_and_test(bottleneck if head == "mlp" else projected_svm, counts, X, y, groups)


def retarget(path, count):
    """Train again for the new matrix."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.random_projection import GaussianRandomProjection

    X, y, _ = read(path)
    measured = GaussianRandomProjection(int(count)).fit_transform(X)
    LinearDiscriminantAnalysis(solver="lsqr").fit(measured, y)


def inspect(path):
    import polars as pl

    table = pl.read_csv(path)
    print(table.min(), table.max(), table.null_count(), table["label"].value_counts())


def inspect_with_pandas(path):
    import pandas as pd

    table = pd.read_csv(path)
    print(table.agg(["min", "max", "count"]), table["label"].value_counts())


def labelled_by(saved, path, *more_columns):
    import joblib
    import polars as pl

    model, inputs = joblib.load(saved)
    table = pl.read_csv(path, columns=[*inputs, *more_columns])
    return table, model.predict(table[inputs].to_numpy().astype(np.float32))


def predict(saved, path):
    print("\n".join(map(str, labelled_by(saved, path)[1].tolist())))


def evaluate(saved, path):
    from sklearn.metrics import confusion_matrix

    table, labels = labelled_by(saved, path, "label")
    print(confusion_matrix(table["label"].to_numpy(), labels))


def export(saved):
    import emlearn
    import joblib

    emlearn.convert(joblib.load(saved)[0], method="loadable").save(name="peer", file="peer.h")


def verify(saved):
    """Compare C with Python on the host, with no emulator and no counts."""
    import emlearn
    import joblib

    model, inputs = joblib.load(saved)
    rows = np.random.default_rng(0).normal(size=(VERIFIED_ROWS, len(inputs))).astype(np.float32)
    print(np.mean(emlearn.convert(model, method="loadable").predict(rows) == model.predict(rows)))


def report(index):
    """Write the chart alone."""
    import json
    from pathlib import Path

    from plotly.graph_objects import Figure, Scatter

    points = json.loads(Path(index).read_bytes())["points"]
    line = Scatter(x=[p["power"] for p in points], y=[p["test_accuracy"] for p in points])
    Figure(line).update_xaxes(type="log").write_html("peer.html")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](*sys.argv[2:])
