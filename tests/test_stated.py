"""What a run states is what its device gets, and what limits a figure travels with it."""

import ctypes
import json
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from scipy.spatial.transform import Rotation

from nearsense import Dataset, Front, compress, tune
from nearsense.learners.lda import Lda
from nearsense.learners.registry import LEARNERS

AXES = [f"acc_{axis}[mg]" for axis in "xyz"]
SMALL = {"max_flash": 1500}


def logs(parts):
    """One table of (subject, labels, signal) parts."""
    tables = [
        pd.DataFrame(signal, columns=AXES).assign(subject=subject, label=labels)
        for subject, labels, signal in parts
    ]
    return pd.concat(tables, ignore_index=True)


def texts_of(front, folder):
    """The saved point's entry, the report and the header, each on one line."""
    front.save(folder / "run")
    point = Front.load(folder / "run").point()
    header = (point.export(folder / "firmware") / "src/model.h").read_text()
    entry = json.loads((folder / "run/front.json").read_text())["points"][int(point.id[1:])]
    report = (folder / "run/report.html").read_text().split("<script>")[0]
    return [" ".join(entry["caveats"]), report, re.sub(r"\s*\n \*\s*", " ", header)]


def write_poses(folder, n_files):
    """Each file has its own posture, which says nothing of its class."""
    rng = np.random.default_rng(0)
    for pose in ("boat", "bow", "bridge", "child", "cobra", "plank"):
        (folder / pose).mkdir(parents=True)
        for number in range(n_files):
            signal = rng.normal(0, 500, 3) + rng.normal(0, 5, (500, 3))
            table = pd.DataFrame(signal.round(1), columns=AXES)
            table.to_csv(folder / pose / f"take{number}.csv", index=False)


@pytest.mark.parametrize("grouping", [[], ["--group", "file"]])
def test_two_recordings_a_class_are_held_out_whole(command, grouping):
    write_poses(Path("poses"), 2)
    options = ["--rate", 25, "--window", 1, "--max-flash", 1500, "--budget", 0.01, *grouping]
    assert command("tune", "poses", "-o", "run", *options).returncode == 0
    front = Front.load("run")
    assert (front.split.by, front.split.folds, front.split.same_recording) == ("groups", 2, False)
    assert front.recommended.test_accuracy < 0.5


def test_with_one_recording_a_class_the_figure_is_named_so_everywhere(command, tmp_path):
    write_poses(Path("poses"), 1)
    options = ["--rate", 25, "--window", 1, "--max-flash", 1500, "--budget", 0.01]
    shown = command("tune", "poses", "-o", "first", *options).stdout
    front = Front.load("first")
    assert front.recommended.test_accuracy > 0.95
    exported = command("export", "first", "-o", "out").stdout
    caveats, *pages = texts_of(front, tmp_path)
    assert "parts of the same recordings" in caveats
    for text in (shown, exported, repr(front), *pages):
        assert re.search(r"\d % on the same recordings", text)
    assert "same recordings" in front.plot().layout.yaxis.title.text


def vibration(times, strength_mg, rng):
    wave = strength_mg * np.sin(2 * np.pi * 83 * times[:, None] + rng.uniform(0, 6, 3))
    return wave + rng.normal([0, 0, 1000], 3, wave.shape)


def test_a_fast_vibration_is_told_apart_on_the_true_signal_too():
    rng = np.random.default_rng(0)
    strengths = {"low": 100, "middle": 140, "high": 200}

    def recorded(subjects):
        times = np.arange(208 * 20) / 208
        return logs(
            (subject, label, vibration(times, strength, rng))
            for subject in subjects
            for label, strength in strengths.items()
        )

    options = {"rate_hz": 208, "window_s": 2, "hardware": "lis2dw12", **SMALL}
    point = tune(recorded("abc"), test=recorded("de"), **options).point()
    rate_hz = point.model.framing.rate_hz
    times = np.arange(60 * rate_hz) / rate_hz
    recalls = [
        np.mean(point.predict(vibration(times, strength, rng), rate_hz=rate_hz) == label)
        for label, strength in strengths.items()
    ]
    assert point.test_accuracy > 0.9
    assert np.mean(recalls) == pytest.approx(point.test_accuracy, abs=0.06)


def test_a_figure_holds_on_other_chips_and_mountings():
    """Two of the postures are 2° apart, which one perfect chip tells easily."""
    rng = np.random.default_rng(0)
    angles_deg = {"flat": 0, "nearly flat": 2, "raised": 40}

    def posture(angle_deg, n_samples):
        gravity = Rotation.from_euler("x", angle_deg, degrees=True).apply([0, 0, 1000])
        return gravity + rng.normal(0, 3, (n_samples, 3))

    def recorded(subjects):
        return logs(
            (s, label, posture(a, 250)) for s in subjects for label, a in angles_deg.items()
        )

    options = {"rate_hz": 25, "window_s": 2, "hardware": "lis2dw12", "budgets": 3, **SMALL}
    point = tune(recorded(range(6)), test=recorded(range(6, 26)), **options).recommended
    hits = []
    for _ in range(60):
        tilt = Rotation.from_rotvec(rng.normal(0, 3, 3), degrees=True)
        offset_mg = rng.normal(0, 20, 3)
        for label, angle_deg in angles_deg.items():
            readings = tilt.apply(posture(angle_deg, 100)) + offset_mg
            hits.append(np.mean(point.predict(readings) == label))
    assert 0.6 < point.test_accuracy < 0.85
    assert np.mean(hits) == pytest.approx(point.test_accuracy, abs=0.07)


def test_a_figure_holds_on_a_chip_whose_clock_is_off():
    """Only the pitch tells these apart, and two of the three are 4 % apart."""
    rng = np.random.default_rng(0)
    pitches_hz = {"slow": 2, "fast": 5, "faster": 5.2}

    def hum(pitch_hz, n_samples):
        phases = 2 * np.pi * pitch_hz * np.arange(n_samples)[:, None] / 25 + rng.uniform(0, 6, 3)
        return 300 * np.sin(phases) + [0, 0, 1000]

    def recorded(subjects):
        return logs((s, label, hum(hz, 400)) for s in subjects for label, hz in pitches_hz.items())

    options = {"rate_hz": 25, "window_s": 4, "hardware": "lis2dw12", "budgets": 9, **SMALL}
    point = tune(recorded(range(6)), test=recorded(range(6, 26)), **options).recommended
    hits = [
        np.mean(point.predict(hum(pitch_hz / (1 + error), 200)) == label)
        for error in rng.normal(0, 0.05, 60)
        for label, pitch_hz in pitches_hz.items()
    ]
    assert np.mean(hits) > point.test_accuracy - 0.07


def knocks(subjects, seed, event_s, gap_s=12, n_events=10, silent_every=None):
    """Stillness at 25 Hz, with events that shake. Every `silent_every`th of them does not."""
    rng = np.random.default_rng(seed)
    parts = []
    for subject in subjects:
        for number in range(1, 2 * n_events + 2):
            is_event = number % 2 == 0
            is_silent = silent_every and number // 2 % silent_every == 0
            n_samples = round(25 * (event_s if is_event else gap_s * rng.uniform(0.9, 1.1)))
            deviation = 300 if is_event and not is_silent else 5
            signal = rng.normal([0, 0, 1000], deviation, (n_samples, 3)).round()
            parts.append((subject, "knock" if is_event else "still", signal))
    return logs(parts)


EVENTS = {"rate_hz": 25, "window_s": 1, "background": "still", "budgets": 1, **SMALL}


def decisions_in_c(point, table, folder):
    """Push a recording through the exported code. Returns its answer to each sample."""
    if not (compiler := shutil.which("cc")):
        pytest.skip("no C compiler is installed")
    source = point.export(folder) / "src/model.c"
    subprocess.run([compiler, "-shared", "-fPIC", source, "-o", folder / "model.so"], check=True)
    library = ctypes.CDLL(folder / "model.so")
    state = ctypes.create_string_buffer(10_000)
    samples = point.model.scale.apply(table[list(point.model.inputs)].to_numpy().T)
    return np.array(
        [library.model_push(state, row.tobytes()) for row in samples.T.astype(np.int16)]
    )


@pytest.mark.parametrize(("event_s", "hop_s", "missed"), [(2, 0.25, 0), (0.4, 1, 1)])
def test_smoothed_events_are_missed_as_often_as_by_the_c(tmp_path, event_s, hop_s, missed):
    test = knocks("t", 1, event_s, n_events=20)
    # The C is given clean samples, so the one level must add next to no noise.
    (tmp_path / "quiet.toml").write_text("[ladder]\nlevels = [0.001]\nadc_bits = 12")
    options = {"hop_s": hop_s, "smoothing": 3, "hardware": tmp_path / "quiet.toml", **EVENTS}
    point = tune(knocks("abc", 0, event_s), test=test, **options).recommended
    is_alarm = decisions_in_c(point, test, tmp_path / "c") == point.model.classes.index("knock")
    starts, stops = np.flatnonzero(np.diff(test.label == "knock")).reshape(-1, 2).T + 1
    is_caught = [
        is_alarm[start : stop + 25].any() for start, stop in zip(starts, stops, strict=True)
    ]
    assert point.evaluate(test).events.missed_share == pytest.approx(1 - np.mean(is_caught))
    assert point.events.missed_share == pytest.approx(1 - np.mean(is_caught), abs=0.05)
    assert (point.events.count, round(point.events.missed_share)) == (20, missed)


def test_events_shorter_than_a_window_are_learned_and_counted():
    point = tune(knocks("abc", 0, 0.4), test=knocks("t", 1, 0.4), **EVENTS).recommended
    assert (point.events.count, point.events.missed_share) == (10, pytest.approx(0, abs=0.1))
    assert point.events.delay_s < 1.4


def test_half_of_the_events_missed_is_stated_as_a_half(command):
    test = knocks("t", 1, 3, n_events=20, silent_every=2)
    front = tune(knocks("abc", 0, 3), test=test, **EVENTS)
    assert front.recommended.events.missed_share == 0.5
    front.save("run")
    test.to_csv("test.csv", index=False)
    evaluated = json.loads(command("evaluate", "run", "test.csv", "--json").stdout)
    assert evaluated["events"]["missed_share"] == 0.5
    assert evaluated["accuracy"] == pytest.approx(front.recommended.test_accuracy, abs=0.01)
    assert evaluated["rows"] == len(test) // 25  # those with two labels too


def test_a_short_background_bounds_the_false_alarms_and_does_not_rule_them_out(tmp_path):
    test = knocks("t", 1, 3, gap_s=17.5, n_events=1)
    front = tune(knocks("abc", 0, 3), test=test, **EVENTS)
    events = front.recommended.events
    assert (events.false_alarms_per_hour, events.background_s) == (0, pytest.approx(33, abs=3))
    assert events.false_alarms_interval == pytest.approx((0, 3 * 3600 / events.background_s), 0.01)
    for text in texts_of(front, tmp_path):
        assert re.search(r"false alarms may be as many as 3\d\d an hour", text)
        assert " 0 false alarms" not in text


@dataclass(frozen=True, kw_only=True, eq=False)
class Unlucky(Lda):
    """Its fit on all 600 rows goes wrong, as a bad seed's may."""

    def fit_measurements(self, training, setting):
        if len(training.rows) == 600:
            training = replace(training, class_index=np.minimum(training.class_index, 1))
        return super().fit_measurements(training, setting)


def test_a_saved_model_that_is_worse_than_its_procedure_is_stated_as_it_is(monkeypatch, tmp_path):
    monkeypatch.setitem(LEARNERS, "unlucky", Unlucky)
    data = Dataset.from_arrays(*blobs(600, spread=3))
    front = compress(data, head="unlucky", sensing=np.eye(5))
    point = front.recommended
    assert front.split.method == "cross-validation"
    assert point.test_accuracy == pytest.approx(point.evaluate(data).accuracy, abs=0.005)
    assert max(point.test_accuracy, point.validation_accuracy) < 0.68
    for text in texts_of(front, tmp_path):
        assert re.search(r"Cross-validation gave (9\d|100)\.\d %, but the saved model", text)


def test_the_other_figures_of_such_a_model_are_its_own_too(monkeypatch):
    monkeypatch.setitem(LEARNERS, "unlucky", Unlucky)
    data = Dataset.from_arrays(*blobs(600, spread=3))
    point = compress(data, head="unlucky", sensing=np.eye(5)).recommended
    assert min(point.recall.values()) == 0
    assert point.test_interval[1] < 0.8


def test_choosing_among_many_matrices_gains_nothing_on_random_labels():
    accuracies = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        data = Dataset.from_arrays(rng.normal(size=(60, 30)), rng.permutation(60) % 2)
        options = {"sensing": "gaussian", "head": "lda", "measurements": range(1, 21)}
        accuracies.append(compress(data, budgets=1, seed=seed, **options).points[0].test_accuracy)
    assert np.mean(accuracies) < 0.55


def test_short_events_of_one_log_are_validated_and_tested_with_their_background():
    log = knocks("a", 0, 0.4, gap_s=4, n_events=30).drop(columns="subject")
    log.loc[(log.label == "knock") & (log.index > len(log) / 2), "label"] = "tap"
    log.loc[log.label == "tap", AXES[2]] += 3000
    point = tune(log, **EVENTS).recommended
    assert point.events.count == 30
    assert point.events.missed_share < 0.25


def test_an_alarm_that_never_stops_is_a_false_alarm():
    point = tune(knocks("abc", 0, 3), test=knocks("t", 1, 3), **EVENTS).recommended
    shaken = knocks("u", 2, 3)
    shaken[AXES] = np.random.default_rng(0).normal([0, 0, 1000], 300, (len(shaken), 3))
    events = point.evaluate(shaken).events
    assert events.false_alarm_share > 0.95
    assert events.false_alarms_per_hour * events.background_s / 3600 >= 11


@pytest.mark.parametrize("test_hz", [23, 27])
def test_a_test_set_is_replayed_at_its_own_rate(test_hz):
    def recorded(subjects, rate_hz):
        rng = np.random.default_rng(rate_hz)
        times = np.arange(20 * rate_hz) / rate_hz
        table = logs(
            (subject, label, 300 * np.sin(2 * np.pi * hz * times[:, None] + rng.uniform(0, 6, 3)))
            for subject in subjects
            for label, hz in {"slow": 2.8, "middle": 3, "fast": 3.2}.items()
        )
        return table.assign(**{"time[s]": np.arange(len(table)) / rate_hz})

    front = tune(recorded("abc", 25), test=recorded("de", test_hz), window_s=4, budgets=1, **SMALL)
    assert front.recommended.test_accuracy > 0.9
