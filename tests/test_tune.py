import itertools

import numpy as np
import pytest
from helpers import blobs, sensor_table

from nearsense import Dataset, InputError, NoisyBayesClassifier, compress, load, tune


def test_the_front_rises_and_its_power_follows_the_ladder(walks_front):
    for cheaper, costlier in itertools.pairwise(walks_front.points):
        assert cheaper.power < costlier.power
        assert cheaper.validation_accuracy < costlier.validation_accuracy
    for point in [*walks_front.points, *itertools.chain(*walks_front.baselines.values())]:
        costs = [0 if level is None else (0.004 / level) ** 2 for level in point.levels]
        assert point.power == pytest.approx(np.mean(costs))
        assert point.test_interval[0] <= point.test_accuracy <= point.test_interval[1]
    best = dict(zip(walks_front.channels, walks_front.recommended.levels, strict=True))
    assert best["vdd"] is None
    assert None not in (best["acc_x[mg]"], best["acc_y[mg]"])


def test_the_baselines_are_plain(walks_front):
    assert all(len(set(b.levels) - {None}) == 1 for b in walks_front.baselines["uniform"])
    assert all(set(b.levels) == {0.004, None} for b in walks_front.baselines["on_off"])


@pytest.mark.parametrize("network", ["naive", "tan"])
def test_test_accuracy_is_the_saved_models_under_noise_simulated_here(network):
    X, y = blobs(6000)
    test = Dataset.from_arrays(X[2000:], y[2000:])
    front = tune(
        Dataset.from_arrays(X[:2000], y[:2000]), method="paper", network=network, test=test
    )
    low, span = X[:2000].min(axis=0), np.ptp(X[:2000], axis=0)
    signal, rng = np.tile((test.X - low) / span, (5, 1)), np.random.default_rng(1)
    for point in front.points[::2]:
        noisy = signal + rng.normal(size=signal.shape) * [level or 9 for level in point.levels]
        readings = low + (np.clip(np.floor(noisy * 32), 0, 31) + 0.5) / 32 * span
        accuracy = np.mean(point.predict(readings) == np.tile(test.y, 5))
        assert point.test_accuracy == pytest.approx(accuracy, abs=0.012)


WINDOWS = {"rate_hz": 25, "window_s": 0.2, "max_flash": 1500}


@pytest.mark.parametrize(
    ("search", "options"),
    [
        (tune, {"method": "paper", "budgets": [0.001, 1]}),
        (tune, {"method": "paper", "network": "tan", "budgets": 0.01}),
        (tune, {"budgets": 0.01, "max_flash": 3000}),
        (tune, {"budgets": 0.01, **WINDOWS}),
        (tune, {"hardware": "lis2dw12", "budgets": 9, **WINDOWS}),
        (compress, {"measurements": 2, "max_flash": 1500}),
        (compress, {"measurements": 2, "approach": "c", "bits": 4}),
        (compress, {"measurements": 2, "head": "svm", "sensing": "sparse", **WINDOWS}),
    ],
)
def test_test_rows_change_nothing_but_test_figures(search, options):
    n_rows = 27_000 if "window_s" in options else 6000
    y = np.arange(n_rows) // 100 % 3
    subjects = np.arange(n_rows) * 30 // n_rows
    X = 100 * (np.random.default_rng(0).normal(size=(n_rows, 3)) + 2 * y[:, None])
    channels = [f"acc_{axis}[mg]" for axis in "xyz"]
    clean = search(Dataset.from_arrays(X, y, subjects, channels=channels), **options)
    assert clean.split.method == "holdout"
    is_test = np.isin(subjects, list(map(int, clean.split.test_groups)))
    X[is_test] = -3 * X[is_test]
    spoilt = search(Dataset.from_arrays(X, y, subjects, channels=channels), **options)
    assert [point.model for point in clean.points] == [point.model for point in spoilt.points]
    assert clean.recommended.validation_accuracy == spoilt.recommended.validation_accuracy
    assert clean.recommended.test_accuracy > spoilt.recommended.test_accuracy + 0.1


def test_thousands_of_noise_channels_flatter_validation_but_not_the_test():
    X = np.random.default_rng(0).normal(size=(200, 2000))
    best = tune(Dataset.from_arrays(X, np.arange(200) % 2), method="paper", budgets=1).recommended
    assert best.validation_accuracy > 0.7
    assert best.test_interval[0] < 0.5 < best.test_interval[1]


def test_cross_validated_models_are_fitted_on_all_rows(walks_front, walks_csv):
    dataset, point = load(walks_csv), walks_front.recommended
    assert walks_front.split.method == "cross-validation"
    twin = NoisyBayesClassifier(point.levels).fit(dataset.X, dataset.y).to_model()
    assert point.model.stages == twin.stages


def test_the_seed_and_not_the_jobs_decide_the_result(walks_csv):
    one, two, other = (
        tune(walks_csv, method="paper", seed=seed, jobs=jobs).model_dump()["points"]
        for seed, jobs in [(3, 1), (np.int64(3), 2), (4, 2)]
    )
    assert one == two != other


def test_budgets_and_least_accuracy_choose_on_validation(walks_csv, walks_front):
    front = tune(walks_csv, method="paper", budgets=[0.0003, 0.01])
    expected = [walks_front.best(max_power=budget).validation_accuracy for budget in (0.0002, 0.01)]
    assert len(front.points) == 2
    assert front.points[0].power <= 0.0003
    assert front.points[0].validation_accuracy >= expected[0]
    assert front.points[1].validation_accuracy == expected[1]
    (cheapest,) = tune(walks_csv, method="paper", min_accuracy=0.85).points
    assert cheapest.validation_accuracy >= 0.85
    assert cheapest.power <= walks_front.best(min_accuracy=0.85).power


def test_a_users_tree_is_given_by_name(walks_csv):
    tree = {"acc_x": "vdd", "acc_y": "vdd", "gyro": "acc_x"}
    point = tune(walks_csv, method="paper", network=tree, budgets=1).recommended
    assert point.test_accuracy > 0.9
    assert -1 in point.model.stages[-1].sources  # `vdd` is off, yet joins its two children


def test_missing_values_rare_classes_and_wild_readings_are_ordinary():
    table = sensor_table()
    table.loc[::7, "acc_x[mg]"], table["empty"] = np.nan, np.nan
    table.loc[3, "activity"] = "fall"
    front = tune(table, method="paper", metric="balanced")
    assert front.split.untested_classes == ["fall"]
    assert front.recommended.test_accuracy > 0.75
    columns = front.channels
    wild, edge = (
        table[columns].assign(**{"acc_x[mg]": x}) for x in (1e12, table["acc_x[mg]"].max())
    )
    np.testing.assert_array_equal(front.recommended.predict(wild), front.recommended.predict(edge))
    gap, median = (table.assign(**{"acc_x[mg]": x}) for x in (np.nan, table["acc_x[mg]"].median()))
    np.testing.assert_array_equal(front.recommended.predict(gap), front.recommended.predict(median))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budgets": 1e-9}, "the cheapest has a power of 4.89e-05"),
        ({"budgets": float("nan")}, "above 0"),
        ({"min_accuracy": 1.0}, "The best reaches 0.9"),
        ({"min_accuracy": 90}, "give 0.9"),
        ({"hardware": "generc"}, "Did you mean 'generic'"),
    ],
)
def test_what_cannot_be_met_is_refused(walks_csv, options, message):
    with pytest.raises(InputError, match=message):
        tune(walks_csv, method="paper", **options)


def test_a_dear_shared_cost_is_dropped_whole(walks_csv, tmp_path):
    (board := tmp_path / "board.toml").write_text(
        '[ladder]\nlevels = [0.004, 0.064]\n[shared.acc]\nchannels = ["acc_*"]\nweight = 20'
    )
    point = tune(walks_csv, method="paper", hardware=board, budgets=0.1).recommended
    assert point.levels[:2] == [None, None]
    assert point.test_accuracy > 0.45


@pytest.mark.parametrize("labels", [[True, False, False], [0.5, 1.0, 1.5]])
def test_labels_keep_their_type_through_a_table(walks, labels):
    table = walks.assign(
        activity=walks.activity.map(dict(zip(["walk", "sit", "run"], labels, strict=True)))
    )
    point = tune(table, method="paper", budgets=1).recommended
    assert np.mean(point.predict(table) == table.activity) > 0.9
    assert point.evaluate(table[table.activity == labels[1]]).accuracy > 0.9


def test_columns_without_names_are_never_guessed(walks, tmp_path):
    table = walks.iloc[:, [6, 1, 2, 3]].copy()
    table.insert(1, "time", np.arange(len(table)))
    for name, first in [("all", 0), ("unlabelled", 1), ("channels", 2)]:
        table.iloc[:, first:].to_csv(tmp_path / name, header=False, index=False)
    point = tune(load(tmp_path / "all", label="column_1"), method="paper", budgets=1).recommended
    assert point.predict(tmp_path / "all").tolist() == point.predict(tmp_path / "channels").tolist()
    with pytest.raises(InputError, match="4 columns without names, where 3"):
        point.predict(tmp_path / "unlabelled")


@pytest.mark.parametrize("n_rows", [25, 49, 75, 150])
def test_a_test_set_of_one_class(walks, n_rows):
    new = sensor_table(seed=1).assign(subject="new")
    front = tune(walks, test=new[new.activity == "sit"][:n_rows], method="paper", budgets=1)
    assert front.chance_accuracy == pytest.approx(1)
