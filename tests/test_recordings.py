"""Logs as users save them, and the windows cut from them."""

import json
from datetime import datetime, timedelta
from types import SimpleNamespace

import hdf5storage
import numpy as np
import pandas as pd
import pytest
from helpers import motion, write_logs
from scipy.io import savemat

from nearsense import InputError, load
from nearsense.api.preparation import WindowOptions
from nearsense.data import limits
from nearsense.data.framing import Framing
from nearsense.data.windows import label_windows, place_windows, read_windows
from nearsense.evaluation.training_data import TrainingData, check_classes_have_windows

TABLE = motion(subjects=3, seconds=8)
AXES = list(TABLE.columns[2:5])
START = datetime(2024, 2, 29, 23, 59, 50)


def windowed(source, rate_hz=None, window_s=1.0, hop_s=None, **options):
    asked = WindowOptions(rate_hz=rate_hz, window_s=window_s, hop_s=hop_s)
    dataset = asked.apply(load(source, **options))
    check_classes_have_windows(dataset)
    return dataset


def windows(*arguments, **options):
    """The windows of a device that takes every sample: one a row of `X`, sample by sample."""
    dataset = windowed(*arguments, **options)
    recordings, n_channels = dataset.recordings, len(dataset.channels)
    framing = Framing.as_recorded(dataset.windowing, n_channels)
    placed = place_windows(recordings, framing)
    X = read_windows(recordings, placed, framing, np.arange(n_channels)).reshape(-1, len(placed)).T
    y = dataset.classes[label_windows(recordings, placed, None)]
    return SimpleNamespace(X=X, y=y, dataset=dataset)


CLEAN = windows(TABLE)


def assert_as_clean(found):
    np.testing.assert_allclose(found.X, CLEAN.X)
    assert (found.y.tolist(), found.dataset.windowing.rate_hz) == (CLEAN.y.tolist(), 25)
    np.testing.assert_array_equal(found.dataset.group_index, CLEAN.dataset.group_index)


def stamps(pattern, cut_to=None):
    return [(START + timedelta(seconds=s)).strftime(pattern)[:cut_to] for s in TABLE["time[s]"]]


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("Time (ms)", TABLE["time[s]"] * 1000),
        ("time_us", (TABLE["time[s]"] * 1e6).round()),
        ("millis", 5000 + TABLE["time[s]"] * 1000),
        ("timestamp", TABLE["time[s]"] * 1000),
        ("t", TABLE["time[s]"]),
        ("timestamp", 1.7e9 + TABLE["time[s]"]),
        ("epoch", (1.7e12 + TABLE["time[s]"] * 1000).round().astype(np.int64)),
        ("when", stamps("%Y-%m-%dT%H:%M:%S.%fZ")),
        ("DateTime", stamps("%d.%m.%Y %H:%M:%S,%f", -3)),
        ("Time", stamps("%m/%d/%y %I:%M:%S.%f %p")),
    ],
)
def test_spellings_of_time(tmp_path, name, times):
    table = TABLE.assign(**{"time[s]": times}).rename(columns={"time[s]": name})
    table.to_csv(path := tmp_path / "log.csv", index=False)
    assert_as_clean(windows(path))


def save_mat(path, save):
    names = {"time_s": "time[s]", "subject": "subject", "label": "activity"}
    save(
        str(path),
        {
            key: TABLE[name].to_numpy(object if key != "time_s" else float)
            for key, name in names.items()
        }
        | {"acc": TABLE[AXES].to_numpy()},
    )


def save_excel(path):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        TABLE.to_excel(book, sheet_name="data", index=False, startrow=2)
        book.sheets["data"].write(0, 0, "Trial of 3 May")
        pd.DataFrame({"note": ["on the left wrist"]}).to_excel(book, sheet_name="notes")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.parquet", TABLE.to_parquet),
        ("a.xlsx", save_excel),
        ("a.mat", lambda path: save_mat(path, savemat)),
        ("new.mat", lambda path: save_mat(path, lambda to, held: hdf5storage.savemat(to, held))),
        ("a.csv", lambda path: TABLE.to_csv(path, sep=";", decimal=",", encoding="utf-16")),
    ],
)
def test_formats(tmp_path, name, save):
    save(tmp_path / name)
    assert_as_clean(windows(tmp_path / name))
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:70] + b"\0\1")
    with pytest.raises(InputError, match=name):
        load(tmp_path / name)


@pytest.mark.parametrize(
    ("layout", "group"),
    [
        ("{activity}/log_{number}.csv", "file"),
        ("{activity}{number}.txt", "file"),
        ("training/{activity}.{number}abc.csv", "file"),
        ("Subject {number}/{activity}_trial2.csv", "subject"),
        ("{activity}/P0{number}.csv", "subject"),
        ("s{number}-{activity}.csv", "subject"),
        ("{number}_{activity}.csv", "file"),
        ("2024-01-0{number}/{activity}.csv", "subject"),
        ("ann{number}a/{activity}/log.csv", "subject"),
        ("{activity}_ann{number}a.csv", "subject"),
    ],
)
def test_a_path_gives_the_class_and_the_group(tmp_path, layout, group):
    write_logs(TABLE, tmp_path, layout)
    (tmp_path / "README.txt").write_text("Recorded on the wrist.")
    found = windows(tmp_path, 25)
    assert (found.dataset.group_column, len(found.dataset.group_names)) == (
        group,
        9 if group == "file" else 3,
    )
    assert sorted(zip(found.y, found.X.tolist(), strict=True)) == sorted(
        zip(CLEAN.y, CLEAN.X.tolist(), strict=True)
    )


def test_an_edge_impulse_export(tmp_path):
    listed = []
    for index, ((_, activity), part) in enumerate(
        TABLE.groupby(["subject", "activity"], sort=False)
    ):
        sensors = [{"name": f"acc{axis}", "units": "m/s2"} for axis in "XYZ"]
        payload = {"interval_ms": 40, "sensors": sensors, "values": part[AXES].values.tolist()}
        (tmp_path / f"sample.{index}.json").write_text(json.dumps({"payload": payload}))
        listed.append(
            {"path": f"sample.{index}.json", "label": {"type": "label", "label": activity}}
        )
    (tmp_path / "info.labels").write_text(json.dumps({"version": 1, "files": listed}))
    found = windows(tmp_path)
    np.testing.assert_array_equal(found.X, CLEAN.X)
    assert (found.y.tolist(), found.dataset.units) == (CLEAN.y.tolist(), ("m/s2",) * 3)


def test_a_serial_log_with_boot_messages_and_a_cut_off_line(tmp_path):
    write_logs(TABLE, tmp_path)
    clean, path = load(tmp_path), tmp_path / "walk/log_1.csv"
    lines = path.read_text().splitlines()
    boot = ["rst:0x1 (POWERON_RESET),boot:0x13", "clk_drv:0x00,q_drv:0x00,d_drv:0x00", "IMU ready"]
    path.write_text("\n".join([*boot, *lines[:90], "12.5,-3", *boot, *lines[90:], "-20.1,4"]))
    found = load(tmp_path)
    np.testing.assert_array_equal(found.X, clean.X)
    assert "walk/log_1.csv: Skipped 5 cut-off or stray lines" in found.notes[0]


def test_a_window_spans_no_subject_gap_or_unlabelled_row():
    table = TABLE.assign(**{AXES[0]: np.arange(len(TABLE)) * (-1) ** np.arange(len(TABLE))})
    table.loc[30:33, "activity"] = None
    table = table.drop(range(260, 265))
    found = windows(
        table.sort_values("time[s]", kind="stable"), window_s=1.2, hop_s=0.4, channels=AXES
    )
    numbers = np.abs(found.X[:, ::3]).astype(int)
    assert np.all(np.diff(numbers) == 1)
    assert np.all(numbers[:, 0] // 600 == numbers[:, -1] // 600)
    assert np.any(numbers[:, 0] // 200 != numbers[:, -1] // 200)  # two labels
    assert len(found.X) == sum((length - 30) // 10 + 1 for length in (30, 226, 335, 600, 600))


def test_overlapping_windows_never_fall_in_two_splits():
    table = motion(subjects=1, seconds=400).drop(columns="subject")
    table[AXES[0]] = np.arange(len(table)) * (-1) ** np.arange(len(table))
    data = TrainingData.of(windowed(table, hop_s=0.2, channels=AXES), False, 0)
    training = data.training_set(2)
    seen = set(np.abs(training.X[training.rows, ::3]).flat)
    held_out = set(np.flatnonzero(data.folds.fold_of_row == 2))
    assert min(len(seen), len(held_out)) > 5000
    assert not seen & held_out


def test_samples_read_in_bursts_give_their_mean_rate():
    bursts = TABLE["time[s]"] // 0.32 * 0.32 + np.arange(len(TABLE)) % 8 * 1e-4
    found = load(TABLE.assign(**{"time[s]": bursts.round(4)}))
    assert found.timing.rate_hz == pytest.approx(25, rel=0.03)
    assert np.count_nonzero(np.diff(found.timing.ticks) != 1) == 2


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: windows(TABLE.drop(columns="time[s]")), "no time column. Give `rate_hz`"),
        (
            lambda: windows(
                TABLE.assign(**{"time[s]": TABLE["time[s]"] * 32768}).rename(
                    columns={"time[s]": "time"}
                )
            ),
            "has no unit",
        ),
        (lambda: windows(TABLE, 100), "recorded at 25 Hz, not 100"),
        (lambda: windows(TABLE, window_s=9), "never lasts 9 s"),
        (lambda: windows(TABLE, window_s=20_000), "500,000 samples"),
        (lambda: load(TABLE, units="acc*=g"), "is in mg, not g"),
    ],
)
def test_doubt_is_named(act, message):
    with pytest.raises(InputError, match=message):
        act()


def test_logs_with_other_columns_or_too_much_in_an_archive_are_refused(tmp_path, monkeypatch):
    write_logs(TABLE, tmp_path / "logs")
    (tmp_path / "logs/sit/odd.csv").write_text("a,b\n1,2\n3,1\n")
    with pytest.raises(InputError, match=r"odd\.csv: has the columns 'a', 'b'"):
        load(tmp_path / "logs")
    save_excel(tmp_path / "big.xlsx")
    monkeypatch.setattr(limits, "MAX_BYTES", 2 * (tmp_path / "big.xlsx").stat().st_size)
    with pytest.raises(InputError, match="over the limit"):
        load(tmp_path / "big.xlsx")


def test_a_path_with_two_parts_that_could_be_the_class_is_asked_about(tmp_path):
    write_logs(
        TABLE.replace({"sit": "oak", "walk": "elm", "run": "ash"}),
        tmp_path,
        "{number}x/{activity}.csv",
    )
    with pytest.raises(InputError, match=r"`label` one of folder .* or name \('ash'"):
        load(tmp_path)
    found = load(tmp_path, label="name", group="folder")
    assert (list(found.classes), len(found.group_names)) == (["ash", "elm", "oak"], 3)


def test_pauses_dropouts_and_changes_of_rate():
    turns = np.arange(len(TABLE))
    paused = load(TABLE.assign(**{"time[s]": turns // 50 * 10 + turns % 50 / 25})).timing
    assert (paused.rate_hz, np.count_nonzero(np.diff(paused.ticks) != 1)) == (25, 35)
    assert (
        len(windows(TABLE.mask(np.outer(turns // 100 == 1, TABLE.columns.isin(AXES)))).X)
        == len(CLEAN.X) - 4
    )
    with pytest.raises(InputError, match="more than one rate"):
        windows(TABLE.assign(**{"time[s]": np.cumsum(np.where(turns < 900, 0.04, 0.02))}), 25)


def test_logs_with_no_rows_are_skipped_and_named(tmp_path):
    write_logs(table := motion(subjects=3, seconds=4), tmp_path)
    (tmp_path / "run/log_7.csv").write_text("")
    (tmp_path / "run/log_8.csv").write_text("acc_x[mg],acc_y[mg],acc_z[mg]\n")
    dataset = load(tmp_path)
    assert len(dataset) == len(table)
    assert any("log_7.csv" in note and "log_8.csv" in note for note in dataset.notes)
