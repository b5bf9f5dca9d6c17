"""The sensors of one recording are joined on time, and their units are known."""

import numpy as np
import pandas as pd
import pytest

from nearsense import InputError, inspect, load

PITCHES_HZ = {"acc": 1.3, "gyro": 0.7, "mag": 0.4, "imu": 1.1, "env": 0.2}
RECORDINGS = [(label, take) for label in ("run", "walk") for take in (1, 2)]


def signal(sensor, times_s):
    return np.sin(2 * np.pi * PITCHES_HZ[sensor] * times_s[:, None] + np.arange(3)).round(5)


def sensor_log(sensor, rate_hz, start_s=0, names="xyz"):
    times_s = start_s + np.arange(8 * rate_hz) / rate_hz
    columns = dict(zip(names, signal(sensor, times_s).T, strict=True))
    return pd.DataFrame({"time[s]": times_s.round(5), **columns})


def write(folder, layout, logs, **options):
    for label, take in RECORDINGS:
        for name, table in logs.items():
            path = folder / layout.format(label=label, take=take, sensor=name)
            path.parent.mkdir(parents=True, exist_ok=True)
            table.to_csv(path, index=False, **options)


def assert_joined(dataset, sensors, rate_hz, first_s=0, tolerance=0.02):
    """Each channel is its sensor's true signal, at the times of the rows."""
    summary = inspect(dataset)
    assert (summary.rate_hz, summary.recordings) == (rate_hz, len(RECORDINGS))
    assert list(summary.classes) == ["run", "walk"]
    times_s = first_s + np.arange(len(dataset) // len(RECORDINGS)) / rate_hz
    expected = np.hstack([signal(sensor, times_s) for sensor in sensors])
    inner = slice(rate_hz // 2, len(times_s) - rate_hz // 2)
    np.testing.assert_allclose(dataset.X[inner], expected[inner], atol=tolerance)


@pytest.mark.parametrize(
    "layout",
    [
        "{label}/take{take}/{sensor}.csv",
        "{label}_{take}_{sensor}.csv",
        "{sensor}/{label}_{take}.csv",
        "{label}/{sensor}-{take}.txt",
        "{label}-2026-01-0{take}_10-00-00/{sensor}.csv",
    ],
)
@pytest.mark.parametrize("rates_hz", [(50, 50), (20, 50), (50, 12.5)])
def test_a_file_for_each_sensor(tmp_path, layout, rates_hz):
    acc_hz, gyro_hz = rates_hz
    logs = {"Accelerometer": sensor_log("acc", acc_hz), "Gyroscope": sensor_log("gyro", gyro_hz)}
    write(tmp_path, layout, logs)
    dataset = load(tmp_path)
    assert dataset.channels == tuple(f"{s}_{axis}" for s in ("acc", "gyro") for axis in "xyz")
    assert_joined(dataset, ("acc", "gyro"), 50)


def test_a_sensor_that_starts_late_cuts_the_others_short(tmp_path):
    logs = {"acc": sensor_log("acc", 50), "gyr": sensor_log("gyro", 50, start_s=2)}
    write(tmp_path, "{label}_{take}_{sensor}.csv", logs)
    dataset = load(tmp_path)
    assert_joined(dataset, ("acc", "gyro"), 50, first_s=1.98)
    assert "rows that not all sensors cover" in " ".join(dataset.notes)


def test_sensors_that_we_have_no_word_for_are_known_by_their_columns(tmp_path):
    logs = {"imu": sensor_log("imu", 50, names="abc"), "env": sensor_log("env", 10, names="def")}
    write(tmp_path, "{label}/take{take}/{sensor}.csv", logs)
    assert_joined(load(tmp_path).select(list("abcdef")), ("imu", "env"), 50)


def test_files_with_no_times_are_joined_row_by_row_or_refused(tmp_path):
    logs = {sensor: sensor_log(sensor, 50).drop(columns="time[s]") for sensor in ("acc", "gyro")}
    write(tmp_path, "{sensor}_{label}_{take}.txt", logs, header=False, sep=" ")
    assert_joined(load(tmp_path, rate_hz=50), ("acc", "gyro"), 50)
    logs["gyro"][:100].to_csv(tmp_path / "gyro_run_1.txt", header=False, index=False, sep=" ")
    with pytest.raises(InputError, match="100 and 400 rows, and no times"):
        load(tmp_path)


def test_what_is_not_joined_is_named(tmp_path):
    logs = {sensor: sensor_log(sensor, 50) for sensor in ("acc", "gyro")}
    write(tmp_path, "{label}/take{take}/{sensor}.csv", logs)
    (tmp_path / "run/take1/gyro.csv").unlink()
    sensor_log("mag", 10).to_csv(tmp_path / "walk/take1/mag.csv", index=False)
    (tmp_path / "walk/take1/Metadata.csv").write_text("version,device\n3,phone\n")
    summary = inspect(tmp_path)
    assert (summary.recordings, len(summary.channels)) == (3, 6)
    assert "no file for 'gyro' beside it): 'run/take1/acc.csv'" in summary.problems[0]
    assert "walk/take1/mag.csv" in summary.problems[1]
    assert "walk/take1/Metadata.csv" in " ".join(summary.notes)


def test_clocks_that_never_meet_are_refused(tmp_path):
    logs = {"acc": sensor_log("acc", 50), "gyro": sensor_log("gyro", 50, start_s=100)}
    write(tmp_path, "{label}_{take}_{sensor}.csv", logs)
    with pytest.raises(InputError, match="do not overlap"):
        load(tmp_path)


def test_classes_that_are_named_like_sensors_stay_classes(tmp_path):
    write(
        tmp_path, "{sensor}_{take}.csv", dict.fromkeys(("light", "pressure"), sensor_log("acc", 50))
    )
    assert list(load(tmp_path).classes) == ["light", "pressure"]


@pytest.mark.parametrize("gyro_hz", [50, 25])
@pytest.mark.parametrize("form", ["empty cells", "repeated cells", "a column of sensors"])
def test_a_row_for_each_sensors_event(tmp_path, form, gyro_hz):
    if form == "a column of sensors":
        acc = sensor_log("acc", 50).assign(sensor="TYPE_ACCELEROMETER")
        gyro = sensor_log("gyro", gyro_hz, 0.002).assign(sensor="TYPE_GYROSCOPE")
    else:
        acc = sensor_log("acc", 50, names=("ax", "ay", "az"))
        gyro = sensor_log("gyro", gyro_hz, 0.002, names=("wx", "wy", "wz"))
    events = pd.concat([acc, gyro]).sort_values("time[s]")
    write(tmp_path, "{label}/{take}.csv", {"": events.ffill() if "repeated" in form else events})
    dataset = load(tmp_path)
    assert len(dataset) == 1600
    assert_joined(dataset, ("acc", "gyro"), 50)


def test_a_slow_sensor_that_repeats_beside_a_fast_one_makes_no_events():
    table = sensor_log("acc", 50, names=("ax", "ay", "az")).assign(label="walk")
    table[["mx", "my", "mz"]] = signal("mag", table["time[s]"].to_numpy() // 0.1 / 10)
    np.testing.assert_array_equal(load(table).X, table.drop(columns=["time[s]", "label"]))


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("acc_x[mg]", "mg"),
        ("acc_x(mg)", "mg"),
        ("acc_x_mg", "mg"),
        ("ax_g", "g"),
        ("AccX/g", "g"),
        ("Acceleration x in m/s²", "m/s²"),
        ("Accel (m/(s^2)) X", "m/(s^2)"),
        ("gyro_x_rad_s", "rad_s"),
        ("gyro x <°/s>", "°/s"),
        ("acc_x_mps2", "mps2"),
        ("color_g", None),
        ("angle(X,gravity)", None),
        ("acc_x_2g", None),
    ],
)
def test_spellings_of_a_unit_in_a_header(name, unit):
    assert load(pd.DataFrame({name: [1, 3, 2], "label": list("aba")})).units == (unit,)


@pytest.mark.parametrize("units", ["ms,m/s^2,[deg/s],-", "(ms),(m/s^2),(deg/s),\nCAL,CAL,CAL,"])
def test_a_row_of_units(tmp_path, units):
    rows = "".join(f"{20 * row},{row % 7},{row % 5},walk\n" for row in range(50))
    (path := tmp_path / "log.csv").write_text(f"time,acc,gyro,label\n{units}\n{rows}")
    dataset = load(path)
    assert (dataset.units, dataset.timing.rate_hz) == (("m/s^2", "deg/s"), 50)


def test_files_in_other_units_are_converted(tmp_path):
    values = np.sin(np.arange(50)).round(3)
    first = {"time[s]": np.arange(50) / 25, "acc[mg]": 1000 * values, "temp[°C]": 20 + values}
    second = {"Time (ms)": 40 * np.arange(50), "acc_[g]": values, "temp[°F]": 68 + 1.8 * values}
    second = {name.replace("_", " "): column for name, column in second.items()}
    pd.DataFrame(first).to_csv(tmp_path / "run.csv", index=False)
    pd.DataFrame(second).to_csv(tmp_path / "walk.csv", index=False, sep=";", decimal=",")
    dataset = load(tmp_path)
    assert (dataset.units, dataset.timing.rate_hz) == (("mg", "°C"), 25)
    np.testing.assert_allclose(dataset.X[50:], dataset.X[:50], atol=1e-9)
    pd.DataFrame(first).rename(columns={"acc[mg]": "acc[dps]"}).to_csv(
        tmp_path / "walk.csv", index=False
    )
    with pytest.raises(InputError, match=r"'acc.dps.' is in dps, but .* has it in mg"):
        load(tmp_path)


@pytest.mark.parametrize("has_subjects", [False, True])
def test_subjects_and_captures_whose_clocks_start_again_are_not_mixed(tmp_path, has_subjects):
    for sensor, rate_hz in (("acc", 50), ("gyro", 25)):
        parts = [sensor_log(sensor, rate_hz).assign(subject=number) for number in range(3)]
        table = pd.concat(parts)
        table["x"] += 10 * table.subject
        if not has_subjects:
            del table["subject"]
        table.to_csv(tmp_path / f"walk_{sensor}.csv", index=False)
    dataset = load(tmp_path)
    assert (inspect(dataset).rate_hz, inspect(dataset).recordings) == (50, 3)
    levels = np.rint(dataset.select(["acc_x", "gyro_x"]).X / 10)
    np.testing.assert_array_equal(levels, np.repeat([[0, 0], [1, 1], [2, 2]], 400, axis=0))


def test_a_slow_sensor_must_overlap_too(tmp_path):
    logs = {"acc": sensor_log("acc", 100), "gyro": sensor_log("gyro", 10, start_s=900)}
    write(tmp_path, "{label}_{take}_{sensor}.csv", logs)
    with pytest.raises(InputError, match="do not overlap"):
        load(tmp_path)


def test_files_that_were_opened_a_second_apart_are_one_recording(tmp_path):
    logs = {"0_ACC": sensor_log("acc", 50), "1_GYRO": sensor_log("gyro", 50)}
    write(tmp_path, "{label}/Band_20260304_10{take}00{sensor}.csv", logs)
    assert_joined(load(tmp_path), ("acc", "gyro"), 50)


def test_with_no_header_the_class_and_the_subject_survive_the_join(tmp_path):
    for sensor in ("accel", "gyro"):
        for subject in (1600, 1601):
            table = sensor_log("acc", 20)
            table["time[s]"] = (10**12 + 1e9 * table["time[s]"]).astype(int)
            table.insert(0, "label", np.where(table.index < 80, "A", "B"))
            table.insert(0, "subject", subject)
            table.to_csv(tmp_path / f"data_{subject}_{sensor}.txt", header=False, index=False)
    summary = inspect(tmp_path)
    assert (list(summary.classes), list(summary.groups)) == (["A", "B"], ["1600", "1601"])
    assert (len(summary.channels), summary.rate_hz) == (6, 20)


def test_a_label_column_that_names_sensors_makes_no_events():
    table = sensor_log("acc", 50).assign(type=np.repeat(["high_temp", "low_pressure"], 200))
    assert len(load(table, label="type")) == 400


def test_a_magnetometers_mg_is_the_milligauss(tmp_path):
    for label, unit, factor in (("a", "uT", 1), ("b", "mG", 10)):
        table = pd.DataFrame({f"mag_x[{unit}]": factor * np.array([40, 45, 41])})
        table.to_csv(tmp_path / f"{label}{label}.csv", index=False)
    np.testing.assert_allclose(load(tmp_path).X[:, 0], [40, 45, 41] * 2)
