"""Formats, archives and folders: every file and column is used, or named with the reason."""

import gzip
import json
import zipfile
from dataclasses import replace

import cbor2
import numpy as np
import pandas as pd
import pytest
import soundfile
import xlsxwriter
from helpers import motion, sensor_table, write_logs
from numpy.lib import format as npy
from PIL import Image

from nearsense import InputError, inspect, load, tune
from nearsense.data import limits
from nearsense.io import batches

TABLE = motion(subjects=2, seconds=4)
CLIPS = np.random.default_rng(0).normal(size=(6, 2, 12)).round(3)
CLIP_LABELS = ["up", "down"] * 3


def write_audio(folder, suffix="wav", subtype="PCM_16"):
    counts = np.random.default_rng(0).integers(-30_000, 30_000, (4, 300))
    for name, clip in zip(("no_1", "no_2", "yes_1", "yes_2"), counts, strict=True):
        soundfile.write(folder / f"{name}.{suffix}", clip / 2**15, 11_025, subtype)
    return counts.reshape(-1, 1)


def write_cbor(folder):
    for number, (clip, label) in enumerate(zip(CLIPS, CLIP_LABELS, strict=True)):
        sensors = [{"name": name, "units": "N/A"} for name in "ab"]
        payload = {"interval_ms": 16, "sensors": sensors, "values": clip.T.tolist()}
        (folder / f"{label}.{number}.cbor").write_bytes(cbor2.dumps({"payload": payload}))
    return np.vstack([clip.T for clip in (*CLIPS[1::2], *CLIPS[::2])])


def series(clip):
    return [",".join(map(str, channel)) for channel in clip]


def write_ts(folder):
    lines = [
        ":".join([*series(clip), label]) for clip, label in zip(CLIPS, CLIP_LABELS, strict=True)
    ]
    header = "# Caf\xe9\n@problemName A\n@timeStamps false\n@classLabel true up down\n@data\n"
    (folder / "A_TRAIN.ts").write_text(header + "\n".join(lines), "latin-1")
    return np.vstack([clip.T for clip in CLIPS])


def write_arff(folder):
    samples = "".join(f"@attribute t{number} numeric\n" for number in range(12))
    header = f"@relation A\n@attribute clip relational\n{samples}@end clip\n"
    lines = [
        "'" + "\\n".join(series(clip)) + f"',{label}\n"
        for clip, label in zip(CLIPS, CLIP_LABELS, strict=True)
    ]
    (folder / "A.arff").write_text(f"{header}@attribute move {{up,down}}\n@data\n{''.join(lines)}")
    return np.vstack([clip.T for clip in CLIPS])


def write_text(folder):
    for number, (clip, label) in enumerate(zip(CLIPS, CLIP_LABELS, strict=True)):
        pd.DataFrame(clip.T, columns=list("ab")).to_csv(
            folder / f"{label}_{number}.csv", index=False
        )
    return np.vstack([clip.T for clip in (*CLIPS[1::2], *CLIPS[::2])])


def zipped(folder, path, prefix=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*.*")):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
    return path


FORMATS = {
    "wav": (write_audio, 11_025, 4),
    "24-bit flac": (lambda folder: write_audio(folder, "flac", "PCM_24"), 11_025, 4),
    "float wav": (lambda folder: write_audio(folder, "WAV", "FLOAT"), 11_025, 4),
    "cbor": (write_cbor, 62.5, 6),
    "ts": (write_ts, None, 6),
    "arff": (write_arff, None, 6),
    "csv": (write_text, None, 6),
}


@pytest.mark.parametrize("packing", ["none", "zip", "gzip", "a zip each", "zip in zip"])
@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_in_each_archive(tmp_path, kind, packing):
    write, rate_hz, n_recordings = FORMATS[kind]
    (source := tmp_path / "data").mkdir()
    expected = write(source)
    for file in list(source.iterdir()):
        if packing == "gzip":
            file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
        elif packing == "a zip each":
            with zipfile.ZipFile(file.with_suffix(".zip"), "w") as archive:
                archive.write(file, f"export{file.suffix}")
        if packing in ("gzip", "a zip each"):
            file.unlink()
    if packing in ("zip", "zip in zip"):
        (tmp_path / "outer").mkdir()
        source = zipped(source, tmp_path / "outer/data.zip", "data/")
    if packing == "zip in zip":
        source = zipped(source.parent, tmp_path / "download.zip")
    dataset = load(source)
    summary = inspect(dataset)
    np.testing.assert_allclose(dataset.X, expected)
    assert (summary.rate_hz, summary.recordings, len(summary.classes)) == (rate_hz, n_recordings, 2)


def test_a_table_an_npz_and_images_in_archives(tmp_path):
    (path := tmp_path / "log.csv.gz").write_bytes(gzip.compress(TABLE.to_csv(index=False).encode()))
    np.testing.assert_array_equal(load(path).X, load(TABLE).X)
    np.savez(tmp_path / "a.npz", X=CLIPS[:, 0], y=CLIP_LABELS)
    (path := tmp_path / "a.npz.gz").write_bytes(gzip.compress((tmp_path / "a.npz").read_bytes()))
    np.testing.assert_array_equal(load(path).X, CLIPS[:, 0])
    for shade, label in enumerate(("cat", "dog")):
        (tmp_path / "images" / label).mkdir(parents=True)
        Image.new("L", (2, 2), shade).save(tmp_path / "images" / label / "1.png")
    images = load(zipped(tmp_path / "images", tmp_path / "pets.zip", "pets/"))
    assert (images.y.tolist(), images.X[:, 0].tolist()) == (["cat", "dog"], [0, 1])


def test_a_plain_arff_is_a_table(tmp_path):
    header = "@relation r\n@attribute a numeric\n@attribute kind {x,y}\n@data\n"
    (path := tmp_path / "r.arff").write_text(f"{header}1.5,x\n?,y\n0.5,y\n")
    dataset = load(path)
    np.testing.assert_array_equal(dataset.X[:, 0], [1.5, np.nan, 0.5])
    assert dataset.y.tolist() == list("xyy")


@pytest.mark.parametrize(
    "name", ["a.wav", "a.flac", "a.cbor", "a.ts", "a.arff", "a.zip", "a.csv.gz"]
)
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"RIFF@data\n1,2:x,3:4")
    with pytest.raises(InputError, match=name):
        load(tmp_path / name)


def test_each_file_has_its_own_decimal_mark(tmp_path):
    (tmp_path / "run.csv").write_text("a,b\n19.732,43.250\n18.001,42.500\n")
    (tmp_path / "sit.csv").write_text("a;b\n1,500;2,250\n1,125;2,750\n")
    (tmp_path / "walk.csv").write_text("a;b\n18,06;45,99\n1.234;2.000,5\n")
    expected = [[19.732, 43.25], [18.001, 42.5], [1.5, 2.25], [1.125, 2.75], [18.06, 45.99]]
    assert load(tmp_path).X.tolist() == [*expected, [1234, 2000.5]]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ["ходьба", "прыжки", "покой"]),
        ("gbk", ["走路", "跑步", "静止"]),
        ("cp932", ["歩く", "走る", "静止"]),
        ("cp949", ["걷기", "달리기", "앉기"]),
        ("cp1252", ["Stoß", "Hüpfen", "à_côté"]),
    ],
)
def test_labels_in_other_scripts(tmp_path, encoding, labels):
    table = sensor_table(rows=400).replace(dict(zip(("walk", "run", "sit"), labels, strict=True)))
    table.to_csv(path := tmp_path / "log.csv", index=False, encoding=encoding)
    assert set(load(path).classes) == set(labels)


def test_every_file_is_used_or_named(tmp_path):
    write_logs(TABLE.replace({"sit": "notes"}), tmp_path, "{activity}.{number}.csv")
    pd.read_csv(tmp_path / "run.1.csv").to_excel(tmp_path / "run.2.xlsx", index=False)
    (tmp_path / "run.2.xlsx").rename(tmp_path / "run.2.xlsm")
    others = ["README.txt", "notes.txt", "walk.3.bin", ".DS_Store", "photo.jpg", "walk.4.csv"]
    for name in others:
        (tmp_path / name).write_text("" if name == "walk.4.csv" else "Worn on the wrist.")
    summary = inspect(tmp_path)
    assert summary.classes == {"notes": 200, "run": 300, "walk": 200}
    assert all(repr(name) in " ".join(summary.notes + summary.problems) for name in others)
    assert "walk.3.bin" in summary.problems[0]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Remarks", [None] * 290 + ["strap loose, re-tied"] + [None] * 309),
        ("Remarks", [None] * 590 + ["ok", "2", "3"] + [None] * 7),
        ("status", ["0x03", "0x0B"] * 300),
        ("weather", ["dry"] * 600),
    ],
)
def test_a_column_of_text_is_left_out_with_a_note(tmp_path, name, cells):
    TABLE.assign(**{name: cells}).to_csv(path := tmp_path / "log.csv", index=False)
    dataset = load(path)
    assert len(dataset.channels) == 3
    assert f"columns of text: {name!r}" in dataset.notes[0]


@pytest.mark.parametrize("name", ["temperature", "Temp_1", "level[mm]", "p[hPa]"])
def test_a_measured_channel_that_only_rises_is_kept(name):
    assert name in load(TABLE.assign(**{name: 20 + np.arange(600) / 90})).channels


def test_small_logs_read_together_as_they_do_alone(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    for number in range(60):
        rows = "".join(f"{a},{b}\n" for a, b in rng.normal(size=(12, 2)).round(2))
        text = f"# take {number}, sample rate: {25 * (1 + number % 2)} Hz\nx,y\n{rows}"
        odd_forms = {
            7: text + "1.5",
            8: text.rstrip(),
            9: text.replace("x,y", "y,x"),
            10: text.replace(",", ";").replace(".", ","),
            11: text.replace("\n", "\r\n"),
            12: text + "\n" + rows,
            13: text.partition("x,y\n")[0] + "x,y\n\n",
        }
        (tmp_path / f"{'ab'[number % 2]}x_{number}.csv").write_text(odd_forms.get(number, text))
    together = load(tmp_path)
    monkeypatch.setattr(batches, "MAX_FILE_BYTES", 0)
    alone = load(tmp_path)
    np.testing.assert_array_equal(together.X, alone.X)
    assert replace(inspect(together), notes=[]) == replace(inspect(alone), notes=[])
    assert "'bx_7.csv'" in together.notes[0]
    assert (inspect(alone).recordings, inspect(alone).rates_hz) == (60, [25, 50])
    monkeypatch.undo()
    (tmp_path / "ax_40.csv").write_text("# take 40\nx,y\n1,2\n3,oops\n5,6\n")
    with pytest.raises(InputError, match=r"ax_40.csv, line 4, column 'y'"):
        load(tmp_path)


def test_a_far_cell_is_refused_before_it_is_read(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "label"])
        sheet.write(1_048_575, 16_383, 1)
    with pytest.raises(InputError, match="row 1,048,576 and column 16,384"):
        load(path)
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    gap = '<table:table-cell table:number-columns-repeated="9999"/>'
    rows = f'<table:table-row table:number-rows-repeated="999999">{gap}{cell}</table:table-row>'
    with zipfile.ZipFile(path := tmp_path / "far.ods", "w") as archive:
        archive.writestr("content.xml", f"<table:table>{rows}</table:table>")
    with pytest.raises(InputError, match="row 999,999 and column 10,000"):
        load(path)


def test_an_npz_of_too_many_bytes_is_refused_by_its_header(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "big.npz", "w") as archive:
        for name, shape in (("X", (1_500_000, 1000)), ("y", (1_500_000,))):
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array_header_1_0(
                    member, {"descr": "|u1", "fortran_order": False, "shape": shape}
                )
    with pytest.raises(InputError, match=r"read as floats: holds 5.6 GiB"):
        load(path)


def test_archives_that_unpack_to_too_much_or_too_deep_are_refused(tmp_path, monkeypatch):
    content = TABLE.to_csv().encode()
    for _ in range(4):
        content = gzip.compress(content)
    (path := tmp_path / "log.csv.gz.gz.gz.gz").write_bytes(content)
    with pytest.raises(InputError, match="archives deep"):
        load(path)
    (path := tmp_path / "log.csv.gz").write_bytes(gzip.compress(b"0" * 10**6))
    monkeypatch.setattr(limits, "MAX_BYTES", 10**5)
    with pytest.raises(InputError, match="over the limit"):
        load(path)


@pytest.mark.parametrize("size", [1e-30, 1e200])
def test_readings_of_an_absurd_size_get_a_message(size):
    table = sensor_table()
    with pytest.raises(InputError, match=r"'gyro' reaches .* another unit"):
        tune(table.assign(gyro=size * table.gyro))


def test_inspect_prints_json(command):
    table = TABLE.drop(range(150, 160))
    table["acc_x[mg]"] = table["acc_x[mg]"].clip(-250, 250)
    table.to_csv("log.csv", index=False)
    printed = json.loads(command("inspect", "log.csv", "--json").stdout)
    expected = {
        "channels": ["acc_x[mg]", "acc_y[mg]", "acc_z[mg]"],
        "units": ["mg"] * 3,
        "classes": ["run", "sit", "walk"],
        "groups": ["s0", "s1"],
        "rows": 590,
        "rate_hz": 25,
        "seconds": pytest.approx(23.6),
        "recordings": 3,
        "gaps": 1,
        "problems": ["Clipped at an end of the sensor's range: 'acc_x[mg]'."],
    }
    assert {key: printed[key] for key in expected} == expected
    walk = {"name": "walk", "rows": 190, "seconds": 7.6, "recordings": 3, "groups": ["s0", "s1"]}
    assert printed["class_details"][2] == walk
    assert printed["channel_details"][0]["clipped"] == np.sum(table["acc_x[mg]"].abs() == 250)
    shown = command("inspect", "log.csv").stdout
    assert all(text in shown for text in ("25 Hz", "Gaps: 1", "left out: 'time[s]'", "Clipped"))
