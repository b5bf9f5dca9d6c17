"""The rate and the gaps, however a logger stamps its samples."""

import numpy as np
import pandas as pd
import pytest

from nearsense import InputError, inspect, load
from nearsense.data.timing import time_order

ROW = np.arange(2000)
RNG = np.random.default_rng(0)
SIGNAL = {f"acc_{axis}": np.sin(ROW / 5 + place).round(4) for place, axis in enumerate("xyz")}


def log_of(name, times, **more):
    return pd.DataFrame({name: times, **SIGNAL, **more, "label": "walk"})


def in_time_order(dataset):
    return dataset.X[time_order(dataset.X, dataset.timing, dataset.group_index)[0]]


def stalled(times):
    """Now and then the logger is busy, and stamps four samples at once."""
    is_held = ROW % 97 < 4
    return np.where(is_held & (ROW > 5), times[np.minimum(ROW - ROW % 97 + 4, 1999)], times)


STAMPS = {
    "whole seconds": ("time[s]", (ROW + 37) // 50, 50),
    "tenths of a second": ("time[s]", (ROW / 104).round(1), 104),
    "milliseconds at 1.6 kHz": ("time[ms]", (ROW / 1.6).round(), 1600),
    "hundredths at 30 Hz": ("time[s]", (ROW / 30).round(2), 30),
    "bursts": ("time[ms]", ROW // 5 * 100 + ROW % 5 * 2 + RNG.integers(2, size=2000), 50),
    "long bursts": ("time[ms]", ROW // 32 * 1280 + ROW % 32 / 10, 25),
    "bursts with one stamp": ("millis", ROW // 10 * 100, 100),
    "jitter": ("time[ms]", 20 * ROW + RNG.uniform(0, 9, 2000), 50),
    "stalls": ("time[ms]", stalled(20 * ROW), 50),
    "only some rows": ("time[s]", np.where(ROW % 10, np.nan, ROW / 50), 50),
    "microseconds by name": ("micros", 5_000_000 + 9615 * ROW, 104),
    "microseconds by size": ("timestamp", 5_000_000 + 20_000 * ROW, 50),
    "nanoseconds since boot": ("time", 7_000_000_000_000 + 10_000_000 * ROW, 100),
    "a 32-bit counter that wraps": ("time_us", (2**32 - 10**7 + 20_000 * ROW) % 2**32, 50),
    "a 16-bit counter that wraps": ("millis", (60_000 + 40 * ROW) % 2**16, 25),
    "audio": ("time[s]", (ROW / 11_025).round(6), 11_025),
    "a rate of four digits": ("time[s]", (ROW / 204.8).round(6), 204.8),
    "half milliseconds": ("timestamp", ROW / 2, 2000),
}


@pytest.mark.parametrize("is_newest_first", [False, True])
@pytest.mark.parametrize("kind", STAMPS)
def test_the_rate_of_one_unbroken_recording(kind, is_newest_first):
    name, times, rate_hz = STAMPS[kind]
    table = log_of(name, times)
    dataset = load(table[::-1] if is_newest_first else table)
    summary = inspect(dataset)
    assert (summary.rate_hz, summary.recordings) == (rate_hz, 1)
    np.testing.assert_array_equal(in_time_order(dataset), table[list(SIGNAL)])


@pytest.mark.parametrize("kind", ["whole seconds", "bursts", "jitter", "stalls"])
def test_a_pause_among_such_stamps_is_a_gap(kind):
    name, times, rate_hz = STAMPS[kind]
    pause = 5 if name == "time[s]" else 5000
    summary = inspect(log_of(name, times + pause * (ROW >= 1000)))
    assert (summary.rate_hz, summary.recordings, summary.gaps) == (rate_hz, 2, 1)


def test_fast_captures_at_odd_times_are_no_bursts():
    starts_ms = np.cumsum(RNG.uniform(1500, 9000, 20))
    summary = inspect(log_of("time[ms]", (starts_ms[ROW // 100].round() + ROW % 100)))
    assert (summary.rate_hz, summary.recordings) == (1000, 20)


@pytest.mark.parametrize("step", [655.36, 250, 1000])
def test_a_counter_whose_unit_is_in_doubt_gives_no_rate(step):
    assert inspect(log_of("time", (ROW * step).round())).rate_hz is None


@pytest.mark.parametrize("column", ["device_id", "node", "MAC", "imu", "position"])
def test_rows_of_two_devices_are_taken_apart(column):
    times = ROW // 2 * 40 + ROW % 2 * 3
    dataset = load(log_of("time[ms]", times, **{column: np.where(ROW % 2, "left", "right")}))
    summary = inspect(dataset)
    assert (summary.rate_hz, summary.recordings) == (25, 2)
    np.testing.assert_array_equal(in_time_order(dataset)[:1000, 0], SIGNAL["acc_x"][::2])


@pytest.mark.parametrize(
    ("preamble", "rate_hz"),
    [
        ("# Sample rate: 104 Hz", 104),
        ("Device,X1\nSampling Frequency (Hz),12.5", 12.5),
        ("% ODR = 1.6 kHz", 1600),
        ("# fs=50", 50),
        ("// Update Rate: 100.0Hz", 100),
        ("Sample rate: 1,600 Hz", 1600),
        ("Recorded at 25Hz on the left wrist", 25),
        ("# sample interval: 20 ms", 50),
        ("# Baud rate: 115200\n# cutoff frequency: 10 Hz\n# FS: 4 g", None),
        ("# acc ODR: 100 Hz, gyro ODR: 200 Hz", None),
    ],
)
def test_a_preamble_states_the_rate(tmp_path, preamble, rate_hz):
    path = tmp_path / "log.csv"
    path.write_text(f"{preamble}\n{log_of('t', ROW).drop(columns='t').to_csv(index=False)}")
    assert inspect(path).rate_hz == rate_hz
    assert inspect(load(path, rate_hz=7)).rate_hz == 7


@pytest.mark.parametrize(
    ("name", "step", "rate_hz"), [("time[ms]", 20, 50), ("time", 0.04, 25), ("time", 100, 100)]
)
def test_a_preamble_at_most_gives_a_clock_its_unit(tmp_path, name, step, rate_hz):
    path = tmp_path / "log.csv"
    path.write_text("# ODR: 100 Hz\n" + log_of(name, step * ROW).to_csv(index=False))
    assert inspect(path).rate_hz == rate_hz


def test_an_odometer_is_no_clock():
    assert inspect(log_of("dist", 0.02 * ROW)).rate_hz is None


def lines_of(form="{},{},{}"):
    return [form.format(*row) for row in zip(*SIGNAL.values(), strict=True)][:400]


def inspect_lines(tmp_path, lines):
    (tmp_path / "walk.txt").write_text("\n".join(lines) + "\n")
    dataset = load(tmp_path)
    np.testing.assert_array_equal(dataset.X, np.transpose(list(SIGNAL.values()))[:400])
    return inspect(dataset)


def test_blank_lines_part_captures_unless_they_follow_every_row(tmp_path):
    lines = lines_of()
    captures = [f"{line}\n" if number % 50 == 49 else line for number, line in enumerate(lines)]
    assert inspect_lines(tmp_path, ["x,y,z", *captures]).recordings == 8
    assert inspect_lines(tmp_path, ["x,y,z", *(f"{line}\n" for line in lines)]).recordings == 1


@pytest.mark.parametrize("form", ["{},{},{}", "x:{} y:{} z:{}"])
@pytest.mark.parametrize(
    "prefix",
    ["{}.{} -> ", "{}.{} > ", "[{}.{}] ", "[2026-03-04 {}.{}] ", "[{}.{},000] <inf> main: "],
)
def test_a_serial_monitors_clock_gives_the_rate_and_its_pauses(tmp_path, prefix, form):
    # The computer hands lines over in twos and threes.
    times_ms = (20 * ROW[:400] // 47 * 47) + 3000 * (ROW[:400] >= 150)
    stamps = [prefix.format(f"12:00:{ms // 1000:02}", f"{ms % 1000:03}") for ms in times_ms]
    lines = [stamp + line for stamp, line in zip(stamps, lines_of(form), strict=True)]
    summary = inspect_lines(tmp_path, [stamps[0] + "IMU ready.", *lines])
    assert (summary.rate_hz, summary.recordings) == (50, 2)


@pytest.mark.parametrize(
    "form", ["x:{},y:{},z:{}", "x: {}\ty: {}\tz: {}", "x={}; y={}; z={};", "x:{} | y:{} | z:{}"]
)
def test_lines_for_a_plotter_name_their_values(tmp_path, form):
    summary = inspect_lines(tmp_path, ["Starting up: v1.2", *lines_of(form)])
    assert [channel.name for channel in summary.channels] == ["x", "y", "z"]


@pytest.mark.parametrize(
    ("form", "first_name", "unit"),
    [
        ("({}, {}, {})", "column_1", None),
        ("ACC:{},{},{}", "column_1", None),
        ("a/g:\t{}\t{}\t{}", "column_1", None),
        ("I (1020) imu: {},{},{}", "column_1", None),
        ("Acceleration X: {}, Y: {}, Z: {} m/s^2", "Acceleration X", "m/s^2"),
        ("Acceleration: X:{}, Y: {}, Z: {} g", "Acceleration X", "g"),
        (">ax:{}\n>ay:{}\n>az:{}", "ax", None),
        ("Tilt X: {}, Y: {} deg\nTemperature: {} degC\n", "Tilt X", "deg"),
        ('{{"ax": {}, "ay": {}, "az": {}}}', "ax", None),
    ],
)
def test_lines_as_example_sketches_print_them(tmp_path, form, first_name, unit):
    summary = inspect_lines(tmp_path, lines_of(form))
    assert (summary.channels[0].name, summary.channels[0].unit) == (first_name, unit)
    assert summary.recordings == 1


def test_a_plotters_line_may_name_the_class(tmp_path):
    lines = [
        f"{line},label:{'sit' if n < 9 else 'run'}"
        for n, line in enumerate(lines_of("x:{},y:{},z:{}"))
    ]
    assert inspect_lines(tmp_path, lines).classes == {"run": 391, "sit": 9}


def test_comments_behind_semicolons_a_cut_off_first_line_and_zeros(tmp_path):
    lines = [";Title, a logger, X16", ";SampleRate, 50,Hz", ";x, y, z", *lines_of()]
    summary = inspect_lines(tmp_path, lines)
    assert (summary.rate_hz, summary.channels[0].name) == (50, "x")
    assert inspect_lines(tmp_path, ["x,y,z", "7,0.5", *lines_of(), "\0" * 99]).rows == 400


def test_readings_with_a_unit_in_each_cell_are_refused_and_not_dropped():
    table = log_of("t", ROW).astype({"acc_x": str})
    with pytest.raises(InputError, match=r"column 'acc_x'.*is not a number"):
        load(table.assign(acc_x=table.acc_x + " g"))


def test_with_no_header_words_are_the_class_and_a_number_before_them_the_subject(tmp_path):
    table = log_of("time", 10**12 + 50_000_000 * ROW)
    table.insert(0, "label", table.pop("label").where(ROW % 500 < 250, "Jogging"))
    table.insert(0, "user", ROW // 500 + 1)
    text = table.to_csv(header=False, index=False, lineterminator=";\n")
    (path := tmp_path / "raw.txt").write_text(text.replace(";\n", ";", 1).replace(";\n", ",;\n", 1))
    summary = inspect(path)
    assert (len(summary.channels), summary.rows, summary.rate_hz) == (3, 2000, 20)
    assert (list(summary.classes), list(summary.groups)) == (["Jogging", "walk"], list("1234"))


def test_a_rate_that_changes_after_a_pause_gives_two_rates_and_otherwise_an_error():
    times = np.where(ROW < 1000, 10 * ROW, 40 * ROW - 30_000)
    assert inspect(log_of("time[ms]", times + 9000 * (ROW >= 1000))).rates_hz == [25, 100]
    with pytest.raises(InputError, match="more than one rate"):
        load(log_of("time[ms]", times), rate_hz=25)
