"""Test data that the model has seen, or that give the class away, are noticed."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import sensor_table

from nearsense import Dataset, InputError, inspect, load, tune
from nearsense.evaluation import leaks

QUICK = {"method": "paper", "budgets": 1}
TABLE = sensor_table()
NEW = sensor_table(seed=1)


def test_the_same_subjects_in_the_data_and_the_test_set_are_refused():
    two, again = (table[table.subject < "s2"] for table in (TABLE, NEW))
    with pytest.raises(InputError, match="subject 's0', 's1' is in the training data too"):
        tune(two, test=again, **QUICK)


@pytest.mark.parametrize("spelling", ["S1", "s01", "S 01", "s_1", "subject 1", "1"])
def test_a_subject_is_the_same_however_it_is_spelt(spelling):
    again = NEW[NEW.subject == "s1"].assign(subject=spelling)
    with pytest.raises(InputError, match="is in the training data too"):
        tune(TABLE, test=again, **QUICK)
    assert tune(pd.concat([TABLE, again]), **QUICK).split.test_groups in [
        sorted([name, "s0", "s2", "s3", "s4", "s5"]) for name in (spelling, "s1")
    ]


@pytest.mark.parametrize("groups", ["subject", "none"])
@pytest.mark.parametrize(
    "part",
    [
        lambda table: table[1:],
        lambda table: table[100:160],
        lambda table: table.sample(frac=0.2, random_state=0),
        lambda table: pd.concat([NEW[:50], table[:200]]),
    ],
)
def test_a_test_set_with_rows_of_the_training_data_is_refused(groups, part):
    with pytest.raises(InputError, match="of its rows are in the training data"):
        tune(load(TABLE, group=groups), test=part(TABLE).assign(subject="new"), **QUICK)


def write_unrelated_logs(folder, seed):
    """Each file has a level of its own, so only a leak tells the classes apart."""
    rng = np.random.default_rng(seed)
    for label in "ab":
        (folder / label).mkdir(parents=True)
        for number in range(8):
            readings = rng.normal(size=6) + rng.normal(0, 0.05, (60, 6))
            table = pd.DataFrame(readings.round(3)).add_prefix("ch")
            table.to_csv(folder / label / f"log_{number}.csv", index=False)


@pytest.mark.parametrize("first_line", [1, 4])
def test_copies_of_files_change_no_figure(tmp_path, first_line):
    write_unrelated_logs(tmp_path, 0)
    clean = tune(tmp_path, **QUICK)
    for path in list(tmp_path.rglob("*.csv")):
        lines = path.read_text().splitlines(keepends=True)
        path.with_stem(f"{path.stem} (1)").write_text("".join(lines[:1] + lines[first_line:]))
    copied = tune(tmp_path, **QUICK)
    assert "Left out as copies" in copied.split.description
    assert len(copied.split.test_groups) == 16
    assert max(each.recommended.test_accuracy for each in (clean, copied)) < 0.75


def test_other_recordings_with_the_same_file_names_are_no_leak(tmp_path):
    write_unrelated_logs(tmp_path / "train", 0)
    write_unrelated_logs(tmp_path / "test", 1)
    assert tune(tmp_path / "train", test=tmp_path / "test", **QUICK).split.test_rows == 960
    shutil.copy(tmp_path / "train/a/log_3.csv", tmp_path / "test/a/log_9.csv")
    with pytest.raises(InputError, match=r"log_9.*100% of its rows"):
        tune(tmp_path / "train", test=tmp_path / "test", **QUICK)


def test_a_channel_that_is_empty_for_one_class_is_refused_until_it_is_left_out():
    table = TABLE.assign(hum=TABLE.hum.mask(TABLE.activity == "run"))
    with pytest.raises(InputError, match="'hum' is empty in 100% of the rows of 'run'"):
        tune(table, **QUICK)
    assert tune(load(table, ignore="hum"), **QUICK).recommended.caveats == []


def test_gaps_that_hint_at_the_class_are_a_caveat():
    table = sensor_table(rows=200)
    table.loc[(table.activity == "run") & (table.index % 3 == 0), "hum"] = np.nan
    assert "missing more often in some classes" in tune(table, **QUICK).recommended.caveats[0]


def test_ignoring_the_subject_column_keeps_the_grouping():
    front = tune(load(TABLE, ignore="subject"), **QUICK)
    assert (front.split.by, front.group_column) == ("groups", "subject")


def test_a_table_that_was_pasted_twice_gives_the_figure_of_one():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(150, 12)).round(3)).add_prefix("ch")
    table["label"] = rng.choice(["a", "b"], len(table))
    twice = tune(pd.concat([table, table]), **QUICK)
    assert "Left out 150 rows" in twice.split.description
    assert twice.recommended.test_accuracy == tune(table, **QUICK).recommended.test_accuracy


def test_a_periodic_signal_is_no_copy():
    cycle = np.random.default_rng(0).normal(size=(30, 2)).round(2)
    table = pd.DataFrame(np.vstack([np.tile(cycle + shift, (10, 1)) for shift in (0, 5)]))
    table = table.add_prefix("ch").assign(label=np.repeat(["a", "b"], 300))
    assert tune(table, **QUICK).split.test_rows == 600


@pytest.mark.parametrize(("n_rows", "n_idle_rows"), [(10, 0), (60, 120)])
def test_copies_of_short_clips_and_of_logs_that_mostly_idle_are_found(
    tmp_path, n_rows, n_idle_rows
):
    rng = np.random.default_rng(0)
    idle = np.tile([[0.0, 1.0], [0.0, 2.0]], (n_idle_rows // 2, 1))
    for label in "ab":
        (tmp_path / label).mkdir()
        for number in range(3):
            readings = np.vstack([idle, rng.normal(size=(n_rows, 2)).round(3)])
            table = pd.DataFrame(readings, columns=["x", "y"])
            table.to_csv(tmp_path / label / f"log_{number}.csv", index=False)
    shutil.copy(tmp_path / "a/log_0.csv", tmp_path / "a/log_7.csv")
    assert len(tune(tmp_path, **QUICK).split.test_groups) == 6


def test_with_grouping_turned_off_the_figure_says_so():
    front = tune(load(TABLE, group="none"), test=NEW, **QUICK)
    assert "Grouping was turned off" in front.recommended.caveats[0]


def test_inspect_names_the_copy_and_the_empty_channel(tmp_path):
    write_unrelated_logs(tmp_path, 0)
    shutil.copy(tmp_path / "a/log_1.csv", tmp_path / "a/log_1 (1).csv")
    assert inspect(tmp_path).problems == ["Left out as copies of others: 'a/log_1 (1).csv'."]
    table = TABLE.assign(hum=TABLE.hum.mask(TABLE.activity == "run"))
    assert "gives the class away" in inspect(table).problems[-1]


def test_the_noise_of_a_coarse_converter_is_no_copy_but_a_long_recording_is(monkeypatch):
    def clips(seed, n_rows, n_levels):
        X = 256 * np.random.default_rng(seed).integers(n_levels, size=(n_rows, 1))
        return Dataset.from_arrays(X, np.arange(n_rows) * 2 // n_rows)

    assert leaks.check_test_set(clips(0, 20_000, 3), clips(1, 2000, 3)) == []
    monkeypatch.setattr(leaks, "MAX_FINGERPRINTS", 2000)
    training = clips(0, 40_000, 200)
    with pytest.raises(InputError, match="in the training data too"):
        leaks.check_test_set(training, training.rows(slice(15_000, 25_000)))
