"""What a user would write in place of each command: `python baselines.py JOB ARGUMENT ...`.

Each job imports only what it needs, reads with Polars, and uses all cores where it has several
models to fit. Those that train are tested as `nearsense` would test them: on a fifth of the
subjects or, on small data, by cross-validation. They print their best accuracy on those rows,
which flatters them, and they train in single precision as we do.
"""

import sys
import warnings

import numpy as np

MLP = {"early_stopping": True, "learning_rate_init": 0.005, "random_state": 0}
MLP_ROWS = 20_000


def read(path):
    import polars as pl

    table = pl.read_csv(path)
    groups = table["subject"].to_numpy() if "subject" in table else None
    X = table.drop("label", "subject", strict=False).to_numpy().astype(np.float32)
    return X, table["label"].to_numpy(), groups


def tested(fit_and_score, settings, X, y, groups):
    """Small data are cross-validated, and then fitted whole."""
    from joblib import Parallel, delayed
    from sklearn.model_selection import GroupKFold, StratifiedKFold
    from threadpoolctl import threadpool_limits

    folds = list((StratifiedKFold() if groups is None else GroupKFold()).split(X, y, groups))
    is_small = len(folds[0][1]) < 1000 or (groups is not None and len(set(groups)) < 25)
    splits = [*folds, (np.arange(len(y)), folds[0][1])] if is_small else folds[:1]
    with threadpool_limits(1):
        scores = Parallel(-1, "multiprocessing")(
            delayed(fit_and_score)(setting, X[kept], y[kept], X[held], y[held])
            for setting in settings
            for kept, held in splits
        )
    print(np.reshape(scores, (len(settings), -1))[:, :5].mean(axis=1).max())


def noisy_mlp(budget, X, y, X_test, y_test):
    from sklearn.neural_network import MLPClassifier

    rng, low, span = np.random.default_rng(0), X.min(axis=0), np.ptp(X, axis=0).clip(1e-9)

    def sensed(rows):
        noise = 0.004 / budget**0.5 * rng.standard_normal(rows.shape, np.float32)
        return (np.floor(32 * ((rows - low) / span + noise)).clip(0, 31) - 15.5) / 8

    rows = np.resize(rng.permutation(len(y)), min(MLP_ROWS, 20 * len(y)))
    mlp = MLPClassifier((64,), max_iter=40, **MLP).fit(sensed(X[rows]), y[rows])
    return np.mean([mlp.score(sensed(X_test), y_test) for _ in range(5)])


def tune(path):
    """One noise level for all channels and an MLP, at each power that `tune` trains for."""
    X, y, groups = read(path)
    powers = [digit / 10**decade for decade in range(7) for digit in (1, 0.3)]
    tested(noisy_mlp, [power for power in powers if power * X.shape[1] >= 64**-2], X, y, groups)


def float_features(windows):
    centred = windows - windows.mean(axis=1, keepdims=True)
    deviation = centred.std(axis=1)
    products = np.mean(centred * np.roll(centred, -1, axis=2), axis=1)
    columns = [windows.mean(axis=1), deviation, windows.min(axis=1), windows.max(axis=1)]
    columns += [
        np.abs(np.diff(windows, axis=1)).mean(axis=1),
        np.diff(centred < 0, axis=1).sum(axis=1),
    ]
    return np.hstack([*columns, products / (deviation * np.roll(deviation, -1, axis=1) + 1e-9)])


def forest(step, windows, y, test_windows, y_test):
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(10, random_state=0).fit(float_features(windows[:, ::step]), y)
    return model.score(float_features(test_windows[:, ::step]), y_test)


def tune_windows(path, samples):
    """Float features and 10 trees at each of the sensor's four rates. Nothing is priced."""
    (X, y, groups), size = read(path), int(samples)
    tested(forest, (1, 2, 4, 32), X.reshape(-1, size, X.shape[1]), y[::size], groups[::size])


def bottleneck(count, X, y, X_test, y_test):
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    mlp = MLPClassifier((count, 160, 160), **MLP)
    return make_pipeline(StandardScaler(), mlp).fit(X, y).score(X_test, y_test)


def projected_svm(count, X, y, X_test, y_test):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.random_projection import GaussianRandomProjection
    from sklearn.svm import LinearSVC

    steps = GaussianRandomProjection(count, random_state=0), StandardScaler(), LinearSVC()
    return make_pipeline(*steps).fit(X, y).score(X_test, y_test)


def compress(path, head):
    """An MLP of our size behind a narrow first layer, or a random matrix and an SVM."""
    X, y, groups = read(path)
    counts = sorted({min(2**power, X.shape[1]) for power in range(1, 8)})
    tested(bottleneck if head == "mlp" else projected_svm, counts, X, y, groups)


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
    """On the host, with no emulator and no counts."""
    import emlearn
    import joblib

    model, inputs = joblib.load(saved)
    rows = np.random.default_rng(0).normal(size=(600, len(inputs))).astype(np.float32)
    print(np.mean(emlearn.convert(model, method="loadable").predict(rows) == model.predict(rows)))


def report(index):
    """The chart alone."""
    import json
    from pathlib import Path

    from plotly.graph_objects import Figure, Scatter

    points = json.loads(Path(index).read_bytes())["points"]
    line = Scatter(x=[p["power"] for p in points], y=[p["test_accuracy"] for p in points])
    Figure(line).update_xaxes(type="log").write_html("peer.html")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    globals()[sys.argv[1]](*sys.argv[2:])
