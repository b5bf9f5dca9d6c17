"""Labels from paths, patterns and annotations, and runs that remember how they were read."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import motion, write_logs

from nearsense import Front, InputError, inspect, load, tune

TABLE = motion(subjects=3, seconds=8)
QUICK = ["--window", 1, "--max-flash", 1500, "--budget", 1]


def write_named(folder, names):
    rng = np.random.default_rng(0)
    for name in names:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"a": rng.normal(size=40), "b": rng.normal(size=40)}).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ("fan_speed1 fan_speed2", "fan_speed1 fan_speed2"),
        ("fan_speed1 fan_speed2 idle1 idle2", "fan_speed1 fan_speed2 idle"),
        ("fan_speed_1 fan_speed_2 fan_off", "fan_off fan_speed_1 fan_speed_2"),
        ("fan_speed1_01 fan_speed1_02 fan_speed2_01", "fan_speed1 fan_speed2"),
        ("low_speed_1 low_speed_2 no_load_1 no_load_2", "low_speed no_load"),
        ("fan_speed_01 fan_speed_02 off_01", "fan_speed off"),
        ("fan_25 fan_50 fan_100 off", "fan_100 fan_25 fan_50 off"),
        ("pump1 pump2 off", "off pump1 pump2"),
        ("pump1.1 pump1.2 pump2.1 pump2.2 fan1.1 fan2.1", "fan1 fan2 pump1 pump2"),
        ("open1 open2 close1 close2", "close open"),
        ("walk1 walk2 idle", "idle walk"),
        ("plank plank_2 tree tree_2", "plank tree"),
        ("A-row-set1 A-squat-set1 B-row-set1 B-squat-set1", "row squat"),
    ],
)
def test_a_number_in_a_name_is_a_take_or_a_class(tmp_path, names, classes):
    write_named(tmp_path, [f"{name}.csv" for name in names.split()])
    assert load(tmp_path).classes.tolist() == classes.split()


@pytest.mark.parametrize("odd_name", ["log_1 - Copy", "log_1_backup", "outdoor"])
def test_an_odd_name_among_takes_is_no_subject(tmp_path, odd_name):
    write_named(
        tmp_path, [f"{c}/{n}.csv" for c in ("sit", "run") for n in ("log_1", "log_2", odd_name)]
    )
    assert load(tmp_path).group_column == "file"


@pytest.mark.parametrize(
    ("pattern", "path", "label", "subject"),
    [
        ("{subject}/{label}_{take}.csv", "ann/walk_up_3.csv", "walk_up", "ann"),
        ("{subject}_{label}_{take}", "x/ann_speed_10_3.CSV", "speed_10", "ann"),
        ("{label}_{subject}_{take}.csv", "walk_up_ann_3.csv", "walk_up", "ann"),
        ("{label}/*/{subject}-*.csv", "sit/day 1/ann-a-b.csv", "sit", "ann"),
        ("{subject}/{label}_{date}.csv", "ann/walk_2026_03_04.csv", "walk", "ann"),
        ("{subject}\\{label}{take}.csv", "ann/walk12.csv", "walk", "ann"),
        ("{subject}/**/{label}.csv", "ann/a/b/walk (fast).csv", "walk (fast)", "ann"),
    ],
)
def test_a_pattern_gives_the_class_and_the_group(tmp_path, pattern, path, label, subject):
    write_named(tmp_path, [path])
    dataset = load(tmp_path, pattern=pattern)
    assert (dataset.y[0], dataset.groups[0]) == (label, subject)


def test_files_that_a_pattern_misses_are_named(tmp_path):
    write_named(tmp_path, ["ann/walk_1.csv", "ann/run_1.csv", "ann/calibration.csv"])
    dataset = load(tmp_path, pattern="{subject}/{label}_{take}.csv")
    assert "'ann/calibration.csv'" in dataset.problems[0]
    with pytest.raises(InputError, match=r"no file matches .* 'ann/calibration.csv'"):
        load(tmp_path, pattern="{label}.wav")
    with pytest.raises(InputError, match="Cannot use the pattern"):
        load(tmp_path, pattern="{label.csv")


@pytest.mark.parametrize(
    "merge", ["Walk, run=moving", ["walk=moving", "run=moving"], {"moving": ["walk", "run"]}]
)
def test_merge_joins_classes(merge):
    assert inspect(load(TABLE, merge=merge)).classes == {"moving": 1200, "sit": 600}


@pytest.mark.parametrize(
    ("merge", "message"),
    [("wlak=a", "Did you mean 'walk'"), ("walk", "Cannot merge"), (["run=a", "run=b"], "both")],
)
def test_a_wrong_merge_is_named(merge, message):
    with pytest.raises(InputError, match=message):
        load(TABLE, merge=merge)


# Each recording has 24 s at 25 Hz.
INTERVALS = [
    (name, *span) for name in ("s0", "s1", "s2") for span in [(8, 16, "walk"), (16.4, 24, "run")]
]
EXPECTED = np.tile(np.repeat(["idle", "walk", "idle", "run"], [200, 200, 10, 190]), 3)


def write_recordings(folder, table=TABLE):
    (folder / "day1").mkdir(parents=True)
    for subject, part in table.groupby("subject"):
        part = part.assign(**{"time[s]": part["time[s]"] + 500})
        part.filter(regex="time|acc").to_csv(folder / f"day1/{subject}.csv", index=False)


def as_csv(path, header="recording,start_s,end_s,label", form="day1/{},{},{},{}", factor=1):
    rows = [form.format(name, factor * a, factor * b, label) for name, a, b, label in INTERVALS]
    path.write_text("\n".join([header, *rows]))


def as_audacity(path):
    path.mkdir()
    for name, start, end, label in INTERVALS:
        with (path / f"{name}.txt").open("a") as track:
            track.write(f"{start:f}\t{end:f}\t{label}\n\\\t100.0\t900.0\n")


def label_studio_tasks(is_audio=False):
    def region(start, end, label):
        if is_audio:
            return {"start": start, "end": end, "labels": [label]}
        return {"start": 500 + start, "end": round(499.96 + end, 2), "timeserieslabels": [label]}

    return {
        f"/data/upload/1/0a1b2c3d-{name}.csv": [
            region(*each[1:]) for each in INTERVALS if each[0] == name
        ]
        for name in ("s0", "s1", "s2")
    }


def as_label_studio(path, is_audio=False):
    tasks = [
        {"data": {"csv": url}, "annotations": [{"result": [{"value": each} for each in regions]}]}
        for url, regions in label_studio_tasks(is_audio).items()
    ]
    path.write_text(json.dumps(tasks))


def as_label_studio_csv(path):
    rows = [{"csv": url, "label": json.dumps(each)} for url, each in label_studio_tasks().items()]
    pd.DataFrame(rows).to_csv(path, index=False)


def as_edge_impulse(path):
    spans = {}
    for name, start, end, label in INTERVALS:
        span = {"startIndex": round(25 * start), "endIndex": 25 * end - 1, "label": label}
        spans.setdefault(f"{name}.csv", []).append(span)
    path.write_text(json.dumps({"type": "structured-labels", "structuredLabels": spans}))


ANNOTATIONS = {
    "csv": as_csv,
    "with extensions": lambda path: as_csv(path, form="day1\\{}.CSV,{},{},{}"),
    "bare names": lambda path: as_csv(path, "File;Start;End;Class", "{};{};{};{}"),
    "milliseconds": lambda path: as_csv(path, "recording,start_ms,end_ms,label", factor=1000),
    "minutes": lambda path: as_csv(path, form="{},0:{},0:{},{}"),
    "audacity": as_audacity,
    "label studio": as_label_studio,
    "label studio, in seconds": lambda path: as_label_studio(path, is_audio=True),
    "label studio's csv": as_label_studio_csv,
    "edge impulse": as_edge_impulse,
}


@pytest.mark.parametrize("is_inside", [False, True])
@pytest.mark.parametrize("kind", ANNOTATIONS)
def test_annotations_label_each_sample(tmp_path, kind, is_inside):
    write_recordings(data := tmp_path / "data")
    ANNOTATIONS[kind](path := (data if is_inside else tmp_path) / "marks")
    dataset = load(data, annotations=path)
    assert dataset.y.tolist() == EXPECTED[EXPECTED != "idle"].tolist()
    assert dataset.with_background("idle").y.tolist() == EXPECTED.tolist()
    assert (dataset.problems, inspect(dataset).recordings) == ((), 6)


def test_times_count_across_a_gap_and_without_a_clock_by_the_rate(tmp_path):
    as_csv(marks := tmp_path / "marks.csv")
    is_kept = TABLE["time[s]"] // 2 != 1
    write_recordings(tmp_path / "gap", TABLE[is_kept])
    dataset = load(tmp_path / "gap", annotations=marks).with_background("idle")
    assert dataset.y.tolist() == EXPECTED[is_kept].tolist()
    write_recordings(tmp_path / "bare")
    dataset = load(tmp_path / "bare", annotations=marks, ignore="time", rate_hz=50 / 2)
    assert dataset.with_background("idle").y.tolist() == EXPECTED.tolist()
    with pytest.raises(InputError, match="rate is unknown"):
        load(tmp_path / "bare", annotations=marks, ignore="time")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("day2/s7,1,2,walk", "annotations name 'day2/s7', but its recordings are 'day1/s0.csv'"),
        ("s0,8000,16000,walk", "lie outside their recordings"),
        ("s0,1,2,walk\ns0,5,3,run", "line 3.*an end that is no earlier"),
        ("s0,1,2,walk\ns0,3,5,", "line 3.*and a label"),
    ],
)
def test_wrong_annotations_are_named(tmp_path, rows, message):
    write_recordings(tmp_path / "data")
    (marks := tmp_path / "marks.csv").write_text(f"recording,start_s,end_s,label\n{rows}\n")
    with pytest.raises(InputError, match=message):
        load(tmp_path / "data", annotations=marks)


def test_a_short_interval_wins_and_a_misspelt_recording_is_a_problem(tmp_path):
    write_recordings(tmp_path / "data")
    rows = "s0,5,6,fall\ns0,0,24,walk\ns1,0,24,walk\nz2,0,24,walk"
    (marks := tmp_path / "marks.csv").write_text(f"recording,start_s,end_s,label\n{rows}\n")
    summary = inspect(load(tmp_path / "data", annotations=marks))
    assert summary.classes == {"fall": 25, "walk": 1175}
    assert "'z2'" in summary.problems[0]
    assert "'day1/s2.csv'" in summary.problems[1]


def test_an_edge_impulse_export_with_spans_and_an_unlabelled_sample(tmp_path):
    payload = {
        "interval_ms": 16,
        "sensors": [{"name": "a"}],
        "values": [[n % 7] for n in range(30)],
    }
    spans = [{"startIndex": 0, "endIndex": 9, "label": "idle"}]
    spans += [{"startIndex": 10, "endIndex": 29, "label": "wave"}]
    labels = {
        "mixed.1.json": {"type": "multi-label", "labels": spans},
        "other.1.json": {"type": "label", "label": "idle"},
        "sample.1.json": {"type": "unlabeled"},
    }
    for name in (*labels, "wave.7.json"):
        (tmp_path / name).write_text(json.dumps({"payload": payload}))
    files = [{"path": name, "label": label} for name, label in labels.items()]
    (tmp_path / "info.labels").write_text(json.dumps({"files": files}))
    dataset = load(tmp_path)
    assert dataset.y.tolist() == ["idle"] * 10 + ["wave"] * 20 + ["idle"] * 30 + ["wave"] * 30
    assert "'sample.1.json'" in dataset.problems[0]


def test_a_run_remembers_its_annotations_but_lends_them_to_no_other_recording(command):
    write_recordings(Path("data"))
    as_csv(Path("marks.csv"))
    options = ["--annotations", "marks.csv", "--background", "idle", "--merge", "walk,run=moving"]
    assert command("tune", "data", "-o", "run", *options, *QUICK).returncode == 0
    assert Front.load("run").classes == ["idle", "moving"]
    for data, n_windows in (("data", 72), ("data/day1/s1.csv", 24)):
        evaluated = json.loads(command("evaluate", "run", data, "--json").stdout)
        assert (evaluated["rows"], evaluated["accuracy"] > 0.9) == (n_windows, True)
    write_recordings(Path("new"), motion(subjects=3, seconds=8, seed=1))
    assert "Give its own --annotations" in command("evaluate", "run", "new").stderr
    evaluated = command("evaluate", "run", "new", "--annotations", "marks.csv", "--json")
    assert json.loads(evaluated.stdout)["accuracy"] > 0.9

    rows = list(csv.DictReader(io.StringIO(command("predict", "run", "new", "--times").stdout)))
    assert [row["recording"] for row in rows[::24]] == [f"day1/s{n}.csv" for n in range(3)]
    assert [float(row["time_s"]) for row in rows[:24]] == pytest.approx(range(1, 25))
    assert [row["label"] for row in rows] == command("predict", "run", "new").stdout.split()


def test_a_run_remembers_its_pattern(command):
    for folder, seed in (("data", 0), ("new", 1)):
        write_logs(motion(3, 8, seed=seed), Path(folder), "x{number}y/a_b_{activity}_c.csv")
    options = ["--pattern", "{subject}/a_b_{label}_{take}.csv", "--rate", 25]
    assert command("tune", "data", "-o", "run", *options, *QUICK).returncode == 0
    for data in ("new", "new/x1y", "new/x1y/a_b_sit_c.csv"):
        evaluated = json.loads(command("evaluate", "run", data, "--json").stdout)
        assert evaluated["accuracy"] > 0.8


@pytest.mark.parametrize("layout", ["{who}/{what}.csv", "{what}/{who}.csv", "{what}_{who}.csv"])
def test_a_test_folder_of_one_person_is_read_as_the_training_folder_was(tmp_path, layout):
    def write(folder, seed, people):
        for (subject, activity), part in motion(len(people), 8, seed=seed).groupby(
            ["subject", "activity"]
        ):
            path = tmp_path / folder / layout.format(who=people[int(subject[1])], what=activity)
            path.parent.mkdir(parents=True, exist_ok=True)
            part.filter(regex="acc").to_csv(path, index=False)
        return tmp_path / folder

    training = write("train", 0, ["ann", "ben", "cy"])
    options = {"method": "paper", "budgets": 1}
    assert tune(training, test=write("new", 1, ["dee"]), **options).split.test_groups == ["dee"]
    with pytest.raises(InputError, match="'ann' is in the training data too"):
        tune(training, test=write("known", 2, ["ann"]), **options)


def test_a_folder_called_train_is_a_class_among_classes(tmp_path):
    write_named(tmp_path, [f"{c}/{who}.csv" for c in ("walk", "train") for who in ("ann", "ben")])
    dataset = load(tmp_path)
    assert (list(dataset.classes), list(dataset.group_names)) == (["train", "walk"], ["ann", "ben"])


def test_a_folder_that_file_names_repeat_may_be_the_subject(tmp_path):
    write_named(
        tmp_path, [f"{s}/{c}_{s}_R01.csv" for s in ("SA01", "SA02") for c in ("D01", "F01")]
    )
    with pytest.raises(InputError, match="do not say which part is the class"):
        load(tmp_path)


def test_times_count_from_the_files_first_sample_across_trials_and_a_late_sensor(tmp_path):
    (marks := tmp_path / "marks.csv").write_text("file,onset,duration,label\nrec,5,2,fall\n")
    times_s = np.arange(600) / 50
    acc = pd.DataFrame({"time[s]": times_s, "x": np.cos(times_s) + 9 * (abs(times_s - 5.99) < 1)})
    (data := tmp_path / "data").mkdir()
    acc.assign(trial=times_s // 4).to_csv(data / "rec.csv", index=False)
    assert (load(data, annotations=marks).X > 5).sum() == 100
    (data / "rec.csv").rename(data / "rec_acc.csv")
    acc[100:].to_csv(data / "rec_gyro.csv", index=False)
    dataset = load(data, annotations=marks)
    assert (dataset.X[:, 0] > 5).sum() == len(dataset) == 100
    assert not inspect(dataset).is_clips
