"""Data at other rates, in other units, in clips, with glitches and without gravity."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from helpers import motion, sensor_table
from scipy.signal import resample_poly
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from nearsense import Front, InputError, NoisyBayesClassifier, inspect, load, tune
from nearsense.api.preparation import WindowOptions
from nearsense.data.glitches import find_glitches, without_glitches

AXES = [f"acc_{axis}[mg]" for axis in "xyz"]
PITCHES_HZ = {"slow": 7, "middle": 8, "fast": 9.2}
SMALL = {"max_flash": 1500, "budgets": 1}


def hums(rates_hz, seed=0, seconds=12):
    """Only the pitch tells the classes apart. Each subject has a rate of its own."""
    rng = np.random.default_rng(seed)
    parts = []
    for subject, rate_hz in enumerate(rates_hz):
        times = np.arange(seconds * rate_hz) / rate_hz
        for number, (label, pitch_hz) in enumerate(PITCHES_HZ.items()):
            waves = 300 * np.sin(2 * np.pi * pitch_hz * times[:, None] + rng.uniform(0, 6, 3))
            part = pd.DataFrame(waves + rng.normal([0, 0, 1000], 2, waves.shape), columns=AXES)
            part["time[s]"] = times + number * seconds
            parts.append(part.assign(subject=f"{seed}-{subject}", label=label))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def hum_point():
    front = tune(hums([50, 100, 50, 75, 200]), test=hums([64], 1), window_s=2, **SMALL)
    return front.recommended


def test_recordings_at_several_rates_train_together(hum_point):
    assert hum_point.model.framing.recorded_hz == 50
    assert hum_point.test_accuracy > 0.95


def test_resampling_agrees_with_scipy_and_lets_nothing_alias():
    table = hums([50, 200], seconds=4)
    is_fast = table.subject == "0-1"
    table.loc[is_fast, AXES[0]] += 500 * np.sin(2 * np.pi * 43 * table["time[s]"])
    dataset = WindowOptions(window_s=1).apply(load(table))
    expected = resample_poly(table.loc[is_fast, AXES[0]], 1, 4)
    np.testing.assert_allclose(dataset.X[600:, 0][20:180], expected[20:180], atol=3)


@pytest.mark.parametrize("rate_hz", [40, 49, 104, 400])
def test_new_data_are_resampled(hum_point, rate_hz):
    new = hums([rate_hz], 2)
    assert hum_point.evaluate(new).accuracy > 0.9
    decisions = hum_point.predict_times(new)
    np.testing.assert_allclose(
        decisions["time_s"], 2 * np.arange(1, 19)[: len(decisions["label"])], atol=0.03
    )
    assert len(decisions["label"]) >= 17


def test_new_data_are_converted(hum_point):
    new = hums([50], 2)
    expected = hum_point.predict(new)
    in_g = new.assign(**{name: new[name] / 1000 for name in AXES})
    stated = in_g.rename(columns=lambda name: name.replace("[mg]", " (g)"))
    bare = in_g.rename(columns=lambda name: name.replace("[mg]", ""))
    assert hum_point.predict(stated).tolist() == expected.tolist()
    assert hum_point.predict(bare, units="g").tolist() == expected.tolist()
    assert hum_point.predict(in_g[AXES].to_numpy(), units="g").tolist() == expected.tolist()
    assert hum_point.evaluate(load(stated)).accuracy == hum_point.evaluate(new).accuracy
    with pytest.raises(InputError, match="does not convert to the mg"):
        hum_point.predict(bare, units="dps")


def test_a_table_is_converted_too(walks, walks_front):
    point = walks_front.points[-1]
    in_g = walks.assign(**{"acc_x[mg]": walks["acc_x[mg]"] / 1000})
    in_g = in_g.rename(columns={"acc_x[mg]": "acc_x[g]"})
    assert point.predict(in_g).tolist() == point.predict(walks).tolist()


def test_a_corrected_rate_is_corrected_in_new_data_too():
    def in_ticks(table):
        return table.assign(time=(table.pop("time[s]") * 2000).round())  # taken for milliseconds

    options = {"rate_hz": 50, "window_s": 2, **SMALL}
    point = tune(in_ticks(hums([50] * 3)), test=in_ticks(hums([50], 1)), **options).recommended
    assert min(point.test_accuracy, point.evaluate(in_ticks(hums([100], 2))).accuracy) > 0.95


REAL_PART = {"hardware": "lis2dw12", "window_s": 1, "max_flash": 1500, "budgets": 3}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda axes: axes - [0, 100, 980], "gravity has been removed"),
        (lambda axes: axes / 1000, "their unit looks like g"),
        (lambda axes: axes / 102, r"their unit looks like m/s\^2"),
        (lambda axes: axes * 16.384, r"raw counts .* `units='0.06"),
        (lambda axes: axes.mask(axes.index.to_series() < 300, axes / 1000, axis=0), "'s0'.*like g"),
    ],
)
def test_a_real_part_needs_one_g_at_rest(change, message):
    table = motion(3, 4)
    table[AXES] = change(table[AXES])
    with pytest.raises(InputError, match=message):
        tune(table, **REAL_PART)
    assert any("gravity" in problem for problem in inspect(table).problems)


@pytest.mark.parametrize(("factor", "message"), [(0.001, "looks like g"), (4.096, "raw counts")])
def test_a_file_that_states_no_unit_and_is_in_another_is_refused(factor, message):
    table = motion(4, 8)
    training = table[table.subject > "s1"]
    options = {"window_s": 1, "max_flash": 1500, "budgets": 1e-4}
    point = tune(training, test=table[table.subject == "s0"], **options).recommended
    assert len(point.model.inputs) == 1
    new = table[table.subject == "s1"].assign(**{name: factor * table[name] for name in AXES})
    new = new.rename(columns=lambda name: name.replace("[mg]", ""))
    for use in (point.predict, point.evaluate, lambda test: tune(training, test=test, **options)):
        with pytest.raises(InputError, match=message):
            use(new)


def test_a_window_that_the_user_gave_crops_no_clip():
    clips = hums([50] * 3, seconds=2).assign(trial=lambda table: table.index // 100)
    options = WindowOptions(window_s=2, hop_s=0.5)
    assert not options.apply(load(clips)).windowing.pads_clips
    longer = WindowOptions(window_s=3).apply(load(clips)).windowing
    assert (longer.pads_clips, longer.crops_clips) == (True, False)


def test_a_glitch_does_not_ring_when_it_is_resampled():
    table = hums([100, 50, 40], seconds=4)
    table.loc[[200, 1500], AXES[0]] = 32767
    dataset = WindowOptions(window_s=1).apply(load(table))
    assert np.nanmax(np.abs(without_glitches(dataset.X, dataset.class_index)[:, 0])) < 400


def write_words(folder, seed, n_takes):
    rng = np.random.default_rng(seed)
    folder.mkdir()
    for label, pitch_hz in {"high": 300, "low": 90}.items():
        for take in range(n_takes):
            times = np.arange(rng.integers(150, 400) if take else 900) / 2000
            sound = 0.3 * np.sin(2 * np.pi * pitch_hz * times) + rng.normal(0, 0.01, len(times))
            soundfile.write(folder / f"{label}_{take}.wav", sound, 2000)


def test_clips_of_unlike_length_get_one_decision_each(command):
    write_words(Path("words"), 0, 30)
    write_words(Path("new"), 1, 5)
    Path("quiet.toml").write_text("[ladder]\nlevels = [0.01]\nadc_bits = 8")
    options = "--test new -o run --hardware quiet.toml --max-flash 1500 --budget 1"
    tuned = command("tune", "words", *options.split())
    front = Front.load("run")
    assert (front.split.test_rows, front.recommended.test_accuracy) == (10, 1)
    assert "Tested on clips" in tuned.stdout
    assert command("predict", "run", "new").stdout.split() == ["high"] * 5 + ["low"] * 5
    assert command("predict", "run", "new/low_3.wav").stdout == "low\n"
    assert json.loads(command("evaluate", "run", "new", "--json").stdout)["rows"] == 10


def test_what_counts_as_clips(tmp_path):
    def write(make):
        for label in ("punch", "wave"):
            captures = [make().round(3).astype(str) for _ in range(4)]
            text = "\n\n".join("\n".join(map(",".join, capture)) for capture in captures)
            (tmp_path / f"{label}.csv").write_text(f"a,b\n{text}\n")
        return load(tmp_path)

    rng = np.random.default_rng(0)
    gestures = write(lambda: rng.normal(size=(rng.integers(50, 90), 2)).cumsum(axis=0))
    clips = WindowOptions().apply(gestures)
    assert len(clips) == 8 * clips.windowing.samples
    assert clips.read_options.is_rate_assumed
    assert WindowOptions(window_s=0).apply(gestures).windowing is None
    with pytest.raises(InputError, match="rate is unknown"):
        WindowOptions(is_for_real_part=True).apply(gestures)
    assert not inspect(write(lambda: rng.normal(size=(60, 2)))).is_clips  # independent rows
    assert not inspect(write(lambda: rng.normal(size=(900, 2)).cumsum(axis=0))).is_clips


@pytest.mark.parametrize("wild", [32767, -9999, 123_456.7])
def test_a_glitch_moves_neither_the_range_nor_the_front(wild):
    table = sensor_table(rows=60)
    test = sensor_table(seed=1).assign(subject="new")
    clean = tune(table, test=test, method="paper").recommended
    table.loc[77, ["acc_x[mg]", "acc_y[mg]"]] = wild
    glitched = tune(table, test=test, method="paper").recommended
    assert glitched.power == pytest.approx(clean.power, rel=0.5)
    assert glitched.test_accuracy == pytest.approx(clean.test_accuracy, abs=0.02)
    X = table[["acc_x[mg]", "acc_y[mg]"]].to_numpy()
    assert NoisyBayesClassifier().fit(X, table.activity).score(X, table.activity) > 0.9


def glitches_among(peaks):
    """Put peaks into a quiet signal, whose class 1 is its last tenth."""
    X = np.random.default_rng(0).normal(1000, 20, (5000, 1))
    for row, values in peaks.items():
        X[row : row + len(values), 0] = values
    return find_glitches(X, (np.arange(5000) >= 4500).astype(int)).get(0, np.arange(0)).tolist()


def test_real_peaks_are_no_glitches():
    impacts = range(4550, 5000, 90)
    assert glitches_among({row: [6000 + row] for row in impacts}) == []
    assert glitches_among(dict.fromkeys(impacts, (32767,))) == []
    assert glitches_among({100: [7000, -4000, 5500, -2500]}) == []
    assert glitches_among({100: [7000], 4600: [-9000]}) == [100, 4600]
    assert len(glitches_among(dict.fromkeys(range(0, 5000, 25), (-9999,)))) == 200


@pytest.mark.parametrize("loader", [load_digits, load_wine, load_breast_cancer])
def test_clean_data_have_no_glitches(loader):
    assert find_glitches(*loader(return_X_y=True)) == {}


def test_heavy_tails_have_next_to_none():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.lognormal(0, 2, (3000, 50)), rng.standard_t(3, (3000, 50))])
    assert len(find_glitches(X, rng.integers(3, size=3000))) <= 1
