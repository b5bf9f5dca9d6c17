"""The loaders of public sets, on made-up files in the publishers' layouts.

Tests of the real files run only where `$NEARSENSE_DATA` holds them.
"""

import functools
import gzip
import http.server
import io
import os
import shutil
import threading
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from nearsense import InputError, inspect, load
from nearsense.datasets import named
from nearsense.papers.noise import papers_protocol

REAL = Path(os.environ.get("NEARSENSE_DATA", "absent"))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def lines(rows, separator):
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows)


@pytest.fixture
def put(tmp_path, monkeypatch):
    monkeypatch.setenv("NEARSENSE_DATA", str(tmp_path))

    def put_file(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)

    return put_file


def test_har_from_a_zip_in_a_zip(put):
    files = {"features.txt": "1 a\n2 a\n", "activity_labels.txt": "1 WALKING\n2 LAYING\n"}
    for part, code in (("train", 1), ("test", 2)):
        files[f"{part}/X_{part}.txt"] = f"  {code}.5e-001 -1.0e+000\r\n -2.0e-001  3.0e-001\r\n"
        files[f"{part}/y_{part}.txt"] = files[f"{part}/subject_{part}.txt"] = f"{code}\n{code}\n"
    files["__MACOSX/features.txt"] = "junk"
    put("uci_har/outer.zip", zipped({"UCI HAR Dataset.zip": zipped(files)}))
    dataset = load("har")
    assert dataset.X.tolist() == [[0.15, -1], [-0.2, 0.3], [0.25, -1], [-0.2, 0.3]]
    assert (dataset.channels, dataset.y[-1], dataset.groups[-1]) == (("a", "a#2"), "LAYING", 2)


def test_pioneer_keeps_the_papers_27_fields(put):
    put(
        "pioneer/move.data.gz", gzip.compress(lines([["T1", '"u-1"', *range(3, 39)]], ",").encode())
    )
    dataset = load("pioneer")
    assert dataset.X[0].tolist() == [*range(5, 17), *range(24, 39)]
    assert (dataset.y[0], dataset.groups[0]) == ("u-1", "T1")


def test_dsads_takes_class_and_subject_from_the_path(put):
    segment = lines([range(45)] * 3, ",")
    put("dsads/data.zip", zipped({"data/a01/p2/s01.txt": segment, "data/a19/p8/s60.txt": segment}))
    dataset = load("dsads")
    assert dataset.y.tolist() == ["sitting"] * 3 + ["basketball"] * 3
    assert dataset.groups.tolist() == [2] * 3 + [8] * 3
    assert dataset.X[5, dataset.channels.index("right_arm_acc_x")] == 9


def test_pamap2_drops_breaks_orientation_and_optional_recordings(put):
    log = lines([[0.1, label, "NaN", *range(4, 55)] for label in (0, 24)], " ")
    files = {f"PAMAP2_Dataset/{part}/subject105.dat": log for part in ("Protocol", "Optional")}
    put("pamap2/outer.zip", zipped({"PAMAP2_Dataset.zip": zipped(files)}))
    dataset = load("pamap2")
    assert dataset.X[:, 1:].tolist() == [[*range(4, 17), *range(21, 34), *range(38, 51)]]
    assert (dataset.y[0], dataset.groups[0]) == ("rope_jumping", 105)


def test_mhealth_is_downloaded_once_into_the_cache(put, tmp_path, monkeypatch):
    log = lines([[*range(23), label] for label in (0, 1, 12)], "\t")
    put("site/set.zip", zipped({"MHEALTHDATASET/mHealth_subject10.log": log}))
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setitem(named.URLS, "mhealth", f"{site}/moved.zip")
        with pytest.raises(InputError, match="set NEARSENSE_DATA"):
            load("mhealth")
        monkeypatch.setitem(named.URLS, "mhealth", f"{site}/set.zip")
        load("mhealth")
        server.shutdown()
    dataset = load("mhealth")
    assert (dataset.y.tolist(), dataset.groups[0]) == (["standing", "jumping"], 10)


def test_a_damaged_archive_is_named(put):
    put("dsads/data.zip", b"half a download")
    with pytest.raises(InputError, match=r"data\.zip: is damaged"):
        load("dsads")


@pytest.mark.parametrize(
    ("name", "sample", "copy", "shape"),
    [
        ("mhealth", "mHealth_subject1.log", "mHealth_subject1.log", (36, 23)),
        ("pamap2", "two_rows.dat", "Protocol/subject101.dat", (1, 40)),
    ],
)
def test_the_format_samples(put, tmp_path, name, sample, copy, shape):
    source = REAL / f"{name}_format_sample" / sample
    if not source.exists():
        pytest.skip("needs the format sample under $NEARSENSE_DATA")
    put(f"{name}/{copy}", b"")
    shutil.copyfile(source, tmp_path / name / copy)
    dataset = load(name)
    assert dataset.X.shape == shape
    assert dataset.X[-1, 1] == np.loadtxt(source)[-1, 1 if name == "mhealth" else 3]


@pytest.mark.skipif(not (REAL / "mhealth_format_sample").exists(), reason="needs its sample")
def test_mhealths_gyroscope_follows_the_activity_and_its_magnetometer_does_not(put):
    log = (REAL / "mhealth_format_sample/mHealth_subject1.log").read_bytes()
    put("mhealth/mHealth_subject1.log", log)
    for place in ("ankle", "arm"):
        gyro, mag = (load("mhealth", channels=f"{place}_{name}_*") for name in ("gyro", "mag"))
        turning = np.linalg.norm(gyro.X, axis=1)
        assert turning[gyro.y == "sitting"].max() < 2 < 50 < turning[gyro.y == "running"].min()
        assert np.ptp(np.linalg.norm(mag.X, axis=1)) < 1


def test_hapt_keeps_the_time_between_its_intervals_for_a_background(put):
    files = {
        "activity_labels.txt": "1 WALKING  \n2 SIT_TO_STAND\n",
        "RawData/labels.txt": "1 7 1 2 3\n1 7 2 5 5\n2 8 1 1 6\n",
    }
    for stem in ("exp01_user07", "exp02_user08"):
        files[f"RawData/acc_{stem}.txt"] = lines([[row, 0, 1] for row in range(6)], " ")
        files[f"RawData/gyro_{stem}.txt"] = lines([[0, 0, -row] for row in range(6)], " ")
    put("hapt/hapt.zip", zipped(files))
    dataset = load("hapt")
    assert dataset.X[:3, [0, 5]].tolist() == [[1, -1], [2, -2], [4, -4]]
    assert dataset.y[:3].tolist() == ["WALKING", "WALKING", "SIT_TO_STAND"]
    assert (inspect(dataset).recordings, dataset.groups[-1]) == (3, 8)
    assert inspect(dataset, background="none").classes["none"] == 3


def test_spoken_digits_are_clips_of_their_speakers(put):
    files = {}
    for name in ("3_ann_0", "3_ben_10", "7_ann_1"):
        soundfile.write(sound := io.BytesIO(), np.sin(range(99)) / 2, 8000, format="WAV")
        files[f"master/recordings/{name}.wav"] = sound.getvalue()
    put("fsdd/recordings.zip", zipped(files))
    summary = inspect("spoken-digits")
    assert (summary.classes, summary.groups) == ({"3": 198, "7": 99}, {"ann": 198, "ben": 99})
    assert (summary.rate_hz, summary.recordings, summary.is_clips) == (8000, 3, True)


def test_mnist_has_its_own_test_set(put):
    for stem, rows in (("train", 3), ("t10k", 2)):
        pixels = (np.arange(rows * 784) % 251).astype(np.uint8)
        put(f"mnist/{stem}-images-idx3-ubyte.gz", gzip.compress(bytes(16) + pixels.tobytes()))
        put(f"mnist/{stem}-labels-idx1-ubyte.gz", gzip.compress(bytes(8) + bytes(range(rows))))
    dataset = load("mnist")
    assert (dataset.y.tolist(), dataset.test.y.tolist()) == ([0, 1, 2], [0, 1])
    assert dataset.X[1, dataset.channels.index("pixel_1_2")] == (784 + 30) % 251


def test_faces_are_scaled_to_32_by_32(put):
    files = {
        f"s{n}/{k}.pgm": b"P5\n92 112\n255\n" + bytes([n * k]) * 10304
        for n in (10, 2)
        for k in (1, 10)
    }
    put("att_faces/att_faces.zip", zipped(files))
    dataset = load("faces")
    assert dataset.X.shape == (4, 1024)
    assert (dataset.X[:, 0].tolist(), dataset.y[-1]) == ([2, 20, 10, 100], "s10")


@pytest.mark.skipif(not (REAL / "pioneer").exists(), reason="needs Pioneer under $NEARSENSE_DATA")
def test_pioneer_is_within_2_5_points_of_table_1():
    means = papers_protocol(load("pioneer"), n_selected=17, trials=2, seed=0)["mean"]
    assert np.all(100 * np.array(means[:21:10]) > np.array([95.7, 93.8, 89.5]) - 2.5)
