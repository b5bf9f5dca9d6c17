"""Files as users save them give the same dataset as a clean one, or a message."""

import numpy as np
import pandas as pd
import pytest
from helpers import sensor_table

from nearsense import InputError, inspect, load
from nearsense.data import limits

TABLE = sensor_table(subjects=3, rows=5)
CLEAN = TABLE.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def loaded(tmp_path, content, **options):
    path = tmp_path / "log.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(path, **options)


SAVED_AS = {
    "clean": CLEAN,
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "aligned": TABLE.to_string(index=False),
    "spaces after commas": CLEAN.replace(",", ", "),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "title": "Walks of May, lab 2\nRate,100\n\n" + CLEAN,
    "padded title": "Walks,,,,,,\nRate,100,,,,,\n,,,,,,\n" + CLEAN,
    "comments": "# one, two\n" + CLEAN.replace("\ns1", "\n# a pause, here\ns1", 1),
    "commented header": "# " + CLEAN,
    "units row": f"{HEADER}\n,mg,mg,dps,%,V,\n{BODY}",
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on data": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "pandas index": TABLE.to_csv(),
    "R row names": TABLE.to_csv(sep=" ", index_label=False, quoting=2),
    "repeated header": CLEAN.replace("\ns1", f"\n{HEADER}\ns1", 1),
    "cut-off line": CLEAN + "s2,14",
    "cut-off label": CLEAN + "s2,1,2,3,4,3.3,r",
    "cut-off in quotes": TABLE.to_csv(index=False, quoting=1) + '"s2","1","2","3","4","3.3","wa',
    "cut-off exponent": TABLE[["activity", *TABLE.columns[:-1]]].to_csv(index=False)
    + "run,s2,1,2,3,4,3.3e",
    "cut-off line, then blank ones": CLEAN + "s2,14\n\n\n",
    "title as wide as the data": "Device,X1,rate,100,gain,2,lab\n" + CLEAN,
    "aligned under a title": "Log of my device on the desk\n" + TABLE.to_string(index=False),
    "spaces before quotes": TABLE.to_csv(index=False, quoting=1).replace(",", ", "),
    "padded with zeros": CLEAN + "\0" * 99,
    "long preamble": "# setting\n" * 300 + CLEAN,
    "boot message": CLEAN.replace("\ns1", "\nBooting v2\ns1", 1),
    "unlabelled row": CLEAN + "s2,1,2,3,4,3.3,\n",
    "label typed twice": CLEAN.replace("walk\n", " Walk\n", 1),
    "upper-case header": f"{HEADER.upper()}\n{BODY}",
    "unicode minus": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_saved_file_reads_like_the_clean_one(tmp_path, form):
    dataset = loaded(tmp_path, SAVED_AS[form], label="activity", group="subject")
    assert [name.lower() for name in dataset.channels] == list(TABLE.columns[1:-1])
    np.testing.assert_array_equal(dataset.X, TABLE.iloc[:, 1:-1])
    assert dataset.y.tolist() == TABLE.activity.tolist()
    assert dataset.groups.tolist() == TABLE.subject.tolist()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("unit", ["°C", "µT", "m/s²"])
@pytest.mark.parametrize("label", ["arrêt", "Hüpfen", "café", "à_côté", "montaña"])
def test_accents_and_units_survive(tmp_path, encoding, unit, label):
    """With its defaults, charset-normalizer takes many of these for another encoding."""
    text = CLEAN.replace("hum", f"temp [{unit}]").replace("sit", label)
    dataset = loaded(tmp_path, text.encode(encoding))
    assert (dataset.units[3], dataset.y[0]) == (unit, label)


@pytest.mark.parametrize(
    ("before", "after", "gaps"),
    [
        ("2024-03-31T01:59:59.{}+01:00", "2024-03-31T03:00:00.{}+02:00", 0),
        ("2024-02-29 23:59:59.{}", "2024-03-01 00:00:00.{}", 0),
        ("2024-02-27 23:59:59.{}", "2024-03-01 00:00:00.{}", 1),
        ("2024-02-29 23:59:59,{}", "2024-03-01 00:00:00,{}", 0),
        ("2024-02-29 11:59:59.{} AM", "2024-02-29 12:00:00.{} PM", 0),
        ("02/03/2024 23:59:59.{}", "02/04/2024 00:00:00.{}", 0),
        ("02/03/2024 23:59:59.{}", "03/03/2024 00:00:00.{}", 0),
        ("23:59:59.{}", "24:00:00.{}", 0),
    ],
)
def test_the_rate_and_gaps_across_a_change_of_date_or_hour(before, after, gaps):
    times = [form.format(f"{ms:03}") for form in (before, after) for ms in range(0, 1000, 40)]
    timing = load(pd.DataFrame({"time": times, "x": np.sin(range(50)), "label": "a"})).timing
    assert timing.rate_hz == 25
    assert np.count_nonzero(np.diff(timing.ticks) > 1) == gaps


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "2,000", "7"], [1234.5, 2000, 7]),
        (["1.234,5", "2.000", "0,5"], [1234.5, 2000, 0.5]),
        (["1 234,5", "NA", "?"], [1234.5, np.nan, np.nan]),
        (["1", "TRUE", "false"], [1, 1, 0]),
    ],
)
def test_numbers_as_spreadsheets_spell_them(tmp_path, cells, values):
    text = "a;b;label\n" + "".join(f"{cell};1;x\n" for cell in cells)
    np.testing.assert_array_equal(loaded(tmp_path, text).X[:, 0], values)


def test_aligned_names_keep_their_units(tmp_path):
    dataset = loaded(tmp_path, TABLE.to_string(index=False).replace("[mg]", " (mg)"))
    assert (dataset.channels[0], dataset.units[:3]) == ("acc_x (mg)", ("mg", "mg", None))


def test_headers_of_numbers_and_no_header(tmp_path):
    rows = "".join(f"{i % 7},{i % 5},{'ab'[i % 2]}\n" for i in range(20))
    assert loaded(tmp_path, "400,410,label\n" + rows).channels == ("400", "410")
    assert len(loaded(tmp_path, rows, label="column_3")) == 20


ROW = np.arange(len(TABLE))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Time (s)", ROW[::-1] % 9),
        ("sampleId", ROW % 4),
        ("device_id", "abc"),
        ("when", pd.date_range("2024-05-01", periods=len(ROW), freq="s")),
        ("t", ROW % 15 * 0.02),
        ("clock", 1.7e9 + np.cumsum(1 + ROW % 3)),
        ("k", np.random.default_rng(0).permutation(ROW)),
        ("activity_id", ROW // 5 % 3),
        ("activity_code", ROW // 5 % 3),
        ("trial_index", ROW % 4),
        ("host_time", ROW // 10),
    ],
)
def test_time_index_and_id_columns_are_never_channels(tmp_path, name, values):
    text = TABLE.assign(**{name: values}).to_csv(index=False)
    dataset = loaded(tmp_path, text, label="activity")
    assert dataset.channels == tuple(TABLE.columns[1:-1])
    assert repr(name) in dataset.notes[-1]


@pytest.mark.parametrize("name", ["uv_index", "rise time", "T", "sample_entropy", "humid"])
def test_sensors_with_such_words_in_their_names_are_kept(name):
    assert name in load(TABLE.rename(columns={"hum": name})).channels


def test_a_subject_column_groups_the_rows_unless_told_not_to():
    assert load(TABLE).group_column == "subject"
    ungrouped = load(TABLE, group="none")
    assert ungrouped.groups is None
    assert "subject" not in ungrouped.channels


def test_channels_are_chosen_by_names_and_patterns():
    assert load(TABLE, channels="ACC_*,hum", ignore=["acc_y"]).channels == ("acc_x[mg]", "hum")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN, {"label": "activty"}, "Did you mean 'activity'"),
        (CLEAN.replace("activity", "doing"), {}, "`label`: one of 'doing'"),
        (CLEAN, {"ignore": "gyr"}, "Did you mean 'gyro'"),
        (CLEAN.replace("3.3,walk", "low,walk", 1), {}, "line 7, column 'vdd': 'low' is not a"),
        (CLEAN.replace("3.3,sit", "low,sit", 1), {}, "line 2, column 'vdd'"),
        (CLEAN.replace("3.3,walk", "inf,walk", 1), {}, "line 7, column 'vdd'.*infinite"),
        (CLEAN.replace("3.3,walk", "3,3,walk", 1), {}, "line 7: has 8 fields"),
        (CLEAN.replace("3.3,walk", "walk", 1), {}, "line 7: has 6 fields"),
        (CLEAN.replace("3.3,walk", '3.3,"walk', 1), {}, "line 7: a quote"),
        (CLEAN.replace("\ns1,", "\n,", 1), {}, "line 17, column 'subject': the group is missing"),
        ("a;label\n1,234;x\n2,500;y\n", {}, "line 2.*decimal comma or a thousands"),
        ("", {}, "empty"),
        (HEADER, {}, "no rows"),
        (bytes(range(256)), {}, "not a text file"),
        ("1," * 30_000, {}, "over the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_bad_input_names_the_file_and_the_place(tmp_path, content, options, message):
    with pytest.raises(InputError, match=rf"log\.csv.*{message}"):
        loaded(tmp_path, content, **options)


def test_an_npz_holds_arrays_and_never_a_pickle(tmp_path, monkeypatch):
    path = tmp_path / "a.npz"
    X = TABLE[["gyro", "hum"]].to_numpy()
    np.savez(path, X=np.c_[ROW, X], y=ROW % 2.0, groups=ROW // 9)
    dataset = load(path)
    assert (dataset.channels, dataset.classes.tolist()) == (("x1", "x2"), [0, 1])
    assert len(set(dataset.groups)) == 5
    for arrays, message in [
        ({"X": X}, "no array 'y'"),
        ({"X": X, "y": ROW[1:]}, "X has 45 rows"),
        ({"X": X, "y": ROW.astype(object)}, "astype"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(InputError, match=message):
            load(path)
    np.savez_compressed(path, X=np.zeros((9999, 9)), y=np.zeros(9999))
    monkeypatch.setattr(limits, "MAX_BYTES", 50_000)
    with pytest.raises(InputError, match="over the limit"):
        load(path)


def test_inspect_names_the_problems():
    table = TABLE.copy()
    table.loc[0, "gyro"] = np.nan
    summary = inspect(table)
    assert (summary.rows, summary.classes["sit"], summary.groups["s0"]) == (45, 15, 15)
    assert summary.problems[0].endswith("'vdd'.")
    assert summary.problems[1].endswith("'gyro'.")


def test_long_or_shuffled_counters_are_found_by_their_values():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "sensortime": np.tile(np.arange(6000) * 10, 2),
            "X": rng.permutation(30_000)[:12_000],
            "t": rng.permutation(np.tile(np.arange(600) * 0.02, 20)),
            "counts": rng.integers(-32768, 32767, 12_000),
            "label": np.arange(12_000) % 2,
        }
    )
    assert load(table).channels == ("counts",)


def test_a_first_row_of_missing_readings_is_not_a_row_of_units(tmp_path):
    dataset = loaded(tmp_path, f"{HEADER}\nz,NA,NA,NA,NA,NA,sit\n{BODY}")
    assert len(dataset) == len(TABLE) + 1


def test_inspect_names_a_glitch():
    table = sensor_table()
    table.loc[9, "gyro"] = -9999
    assert "wild readings" in inspect(table).problems[-1]
