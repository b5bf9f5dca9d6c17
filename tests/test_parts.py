"""Real parts: their datasheet figures, and the whole job from logs to firmware."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import motion, write_logs

from nearsense import Dataset, Front, InputError, compress, load, parts, tune, verify
from nearsense.hardware.battery import Battery
from nearsense.hardware.binding import bind
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.files import PARTS
from nearsense.verification.toolchain import CPUS

NAMES = [*(f"acc_{axis}[mg]" for axis in "xyz"), *(f"gyro_{axis}[dps]" for axis in "xyz")]
SIX_AXES = Dataset.from_arrays(np.zeros((2, 6)), [0, 1], channels=NAMES)
TRAIN, TEST = (
    motion(subjects=4),
    motion(subjects=3, seed=1).assign(subject=lambda t: t.subject + "x"),
)


def running(part, mode, rate_hz, range_g, range_dps="2000"):
    binding = bind([(part, "")], SIX_AXES)[0]
    own = next(each for each in binding.part.modes if each.name == mode)
    return ChipConfig(
        binding, own, rate_hz, {"accelerometer": str(range_g), "gyroscope": range_dps}
    )


@pytest.mark.parametrize(
    ("setting", "current_ua", "step_mg", "noise_mg", "derived", "registers"),
    [
        (("lis2dw12", "LP1 low-noise", 12.5, 2), 1.1, 0.976, 4.5, [], {0x20: 0x20, 0x25: 0x04}),
        (("lis2dw12", "LP4", 50, 8), 16, 0.976, 1.7, ["noise"], {0x20: 0x43, 0x25: 0x20}),
        (("lis2dw12", "HP", 1600, 16), 90, 1.952, 3.4, ["noise"], {0x20: 0x94, 0x25: 0x30}),
        (("adxl362", "normal", 100, 2), 1.8, 1, 4.92, ["noise"], {0x2C: 0x03, 0x2D: 0x02}),
        (
            ("adxl362", "ultralow-noise", 25, 8),
            13,
            4.255,
            16.5,
            ["current", "noise"],
            {0x2C: 0x81, 0x2D: 0x22},
        ),
        (("adxl362", "wake-up", 6, 4), 0.27, 2, 16.5, ["noise"], {0x2C: 0x53, 0x2D: 0x0A}),
        (("bma400", "low-power OSR 2", 25, 4), 1.1, 1.953, 5.53, [], {0x19: 0x41, 0x1A: 0x46}),
        (
            ("bma400", "normal OSR 3", 200, 2),
            14.5,
            0.977,
            4.7,
            ["current", "noise"],
            {0x19: 0x02, 0x1A: 0x39},
        ),
        (
            ("lsm6ds3tr-c", "accel+gyro low-power", 52, 16, "500"),
            *(290, 0.488, 3.0, []),
            {0x15: 0x10, 0x16: 0x80, 0x0A: 0x18, 0x11: 0x34, 0x10: 0x34},
        ),
        (("lis2dux12", "LP", 100, 8), 6.8, 3.906, 3.3, [], {0x12: 0, 0x14: 0x82}),
        (("iis3dwb", "three axes", 26_667, 4), 1100, 0.122, 5.95, ["noise"], {0x10: 0xA8}),
        (
            ("bmi270", "accel low-power", 25, 4),
            *(10, 0.122, 4.35, ["noise"]),
            {0x40: 0x26, 0x41: 1, 0x42: 0xA6, 0x43: 0, 0x7C: 3, 0x7D: 0x04},
        ),
        (
            ("bmi270", "accel+gyro performance", 100, 8, "250"),
            *(970, 0.244, 1.06, ["current", "noise"]),
            {0x40: 0xA8, 0x41: 2, 0x42: 0xE8, 0x43: 3, 0x7C: 2, 0x7D: 0x06},
        ),
    ],
)
def test_settings_agree_with_the_datasheets(
    setting, current_ua, step_mg, noise_mg, derived, registers
):
    chip = running(*setting)
    x, figures = chip.converters()[0], chip.figures()
    assert (chip.awake_ua, x.step, x.noise_rms) == pytest.approx(
        (current_ua, step_mg, noise_mg), rel=2e-3
    )
    assert figures["derived"] == derived
    assert {each["address"]: each["value"] for each in figures["registers"]} == registers


@pytest.mark.parametrize(
    ("bus", "hardware", "pull_up_ohms", "message"),
    [
        ("i2c", "adxl362", None, "has no I2C"),
        ("i2c:1M", "lis2dw12", None, "1 kHz to 400 kHz, not 1 MHz"),
        ("spi:100k", "adxl362", None, "1 MHz to 8 MHz"),
        ("uart", "lis2dw12", None, "no bus 'uart'"),
        ("spi", "lis2dw12", 4700, "no pull-ups"),
        ("i2c", "lis2dw12", 4.7, "such as 4700"),
        ("i2c", "generic", None, "for real parts"),
    ],
)
def test_a_bus_that_cannot_be_is_refused(bus, hardware, pull_up_ohms, message):
    with pytest.raises(InputError, match=message):
        tune(TRAIN, hardware=hardware, window_s=2, bus=bus, pull_up_ohms=pull_up_ohms)


def test_no_battery_outlasts_its_shelf_life():
    assert Battery().days(1) == pytest.approx(3652.5)
    assert Battery(shelf_life_years=20).days(100) == pytest.approx(93.5, abs=0.1)


@pytest.fixture(scope="module")
def front():
    options = {"window_s": 2, "background": "SIT", "battery_mah": 40, "other_ua": 1}
    return tune(TRAIN, test=TEST, hardware="lis2dw12,adxl362", **options)


def test_each_point_adds_up(front, tmp_path):
    front.save(tmp_path)
    saved = json.loads((tmp_path / "front.json").read_text())
    assert (saved["power_unit"], saved["channels"]) == ("uA", list(TRAIN.columns[2:5]))
    assert saved["policies"]
    for point in saved["points"] + saved["policies"]:
        assert point["power"] == pytest.approx(sum(point["currents_ua"].values()))
        assert point["power"] == pytest.approx(point["sensor_ua"] + point["mcu_ua"])
        assert point["battery_days"] == pytest.approx(
            40_000 / (point["power"] + 1 + 400 / 8766) / 24
        )
        assert set(point["recall"]) == {"sit", "walk", "run"}
    assert front.best().test_accuracy > 0.9
    assert front.best().events.false_alarms_per_hour < 60
    # No decision is right before half a 2 s window has the event, and the next is due by then.
    assert 1 < front.best().events.delay_s < 3
    assert front.points[0].sensor_ua < 0.5


def test_the_baseline_senses_whole_windows_at_the_recordings_rate(front):
    baseline = front.baselines["full_rate"]
    assert all("25 Hz" in each.mode and "awake" not in each.mode for each in baseline)
    assert baseline[-1].test_accuracy > 0.9
    assert front.recommended.power < baseline[-1].power


def test_the_baseline_is_smoothed_as_the_points_are():
    front = tune(TRAIN, test=TEST, hardware="lis2dw12", window_s=2, smoothing=6)
    # Five of the 30 windows after each change of class still hold the decision before.
    assert max(each.test_accuracy for each in front.baselines["full_rate"]) < 0.95


def test_a_microcontroller_that_cannot_keep_up_is_refused(tmp_path):
    usual = (PARTS / "stm32l031.toml").read_text()
    (slow := tmp_path / "slow.toml").write_text(re.sub("clock_mhz.*", "clock_mhz = 1e-4", usual))
    with pytest.raises(InputError, match="too slow"):
        tune(TRAIN, test=TEST, hardware="lis2dw12", window_s=2, mcu=slow)


def test_every_point_and_policy_draws_what_it_states(front, tmp_path):
    front.save(tmp_path / "run")
    some = TEST[TEST.subject == "s0x"]
    for each in Front.load(tmp_path / "run").points_and_policies:
        is_policy = each.id.startswith("s")
        result = verify(each.export(tmp_path / each.id), replay=TEST if is_policy else some)
        assert (result.fault, result.lost_samples) == (None, 0)
        assert result.power == pytest.approx(each.power, rel=0.05)
        assert result.flash_bytes == pytest.approx(each.flash_bytes, rel=0.15)
        assert 0 <= result.ram_bytes - each.ram_bytes - each.loop_ram_bytes <= 400
        expected = each.evaluate(TEST if is_policy else some)
        assert result.decisions == expected.rows
        assert result.accuracy == pytest.approx(expected.accuracy, abs=0.1)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_policy_is_offered_at_any_seed_and_recommended_if_it_is_better(seed, tmp_path):
    tune(TRAIN, test=TEST, hardware="lis2dw12", window_s=2, seed=seed, max_flash=2000).save(
        tmp_path
    )
    front = Front.load(tmp_path)
    fixed = front.point()
    better = [
        policy
        for policy in front.policies
        if policy.validation_power < fixed.power
        and policy.validation_accuracy >= fixed.validation_accuracy
    ]
    assert front.policies
    assert front.recommended == min(better, key=lambda each: each.validation_power, default=fixed)


def test_a_part_with_other_currents_is_counted_by_its_own(tmp_path):
    text = (PARTS / "lis2dw12.toml").read_text().replace("sleep_ua = 0.05", "sleep_ua = 5")
    (path := tmp_path / "mine.toml").write_text(text)
    point = tune(TRAIN, test=TEST, hardware=path, window_s=1, hop_s=10, budgets=20).point()
    path.unlink()
    result = verify(point.export(tmp_path / "fw"), replay=TEST)
    assert (result.fault, result.sensor_ua) == (None, pytest.approx(point.sensor_ua, rel=0.01))
    assert result.sensor_ua > 4


def test_predict_gives_one_label_a_window_at_any_rate(front):
    point = front.best()
    labels = point.predict(TEST)
    assert np.mean(labels == TEST.activity[::50]) == pytest.approx(point.test_accuracy, abs=0.03)
    assert np.mean(labels == TEST.activity[::50]) == pytest.approx(point.evaluate(TEST).accuracy)
    faster = motion(subjects=1, rate_hz=100)
    assert (
        np.mean(point.predict(faster.iloc[:, 2:5].values, rate_hz=100) == faster.activity[::200])
        > 0.8
    )
    with pytest.raises(InputError, match="never lasts a window"):
        point.predict(TEST[:20])


def test_from_a_folder_of_logs_to_verified_firmware(command):
    write_logs(motion(subjects=3, seconds=30), Path("logs"))
    options = "--hardware lis2dw12 --rate 25 --window 2 --hop 1 --smooth 3 --budget 9"
    shown = command("tune", "logs", "-o", "run", *options.split()).stdout
    assert "on 225 mAh" in shown
    assert (
        command(
            "export", "run", "--min-accuracy", "0.7", "-o", "fw", "--vectors", "logs"
        ).returncode
        == 0
    )
    assert "#define MODEL_SENSOR_CTRL1_ADDRESS 0x20" in Path("fw/src/model.h").read_text()
    assert [verify("fw", cpu).mismatches for cpu in CPUS] == [0, 0, 0]
    framing = Front.load("run").recommended.model.framing
    n_decisions = (int(30 * framing.rate_hz) - framing.samples) // framing.hop + 1
    assert command("predict", "run", "logs/sit/log_0.csv").stdout == "sit\n" * n_decisions


def test_the_gyroscope_and_a_second_sensor_are_on_only_where_they_help():
    def two_places(seed):
        table, idle = motion(3, 30, gyro=True, seed=seed), motion(3, 30, gyro=True, seed=9)
        spare = idle.filter(like="acc").sample(frac=1, random_state=0).reset_index(drop=True)
        return table.join(spare.add_prefix("hip_")).assign(subject=table.subject + str(seed))

    front = tune(two_places(0), test=two_places(1), hardware="bma400@hip*+bmi270", window_s=1)
    cheap, best = front.best(max_power=30), front.best()
    assert cheap.test_accuracy + 0.05 < best.test_accuracy > 0.9
    assert "gyro_z[dps]" in best.model.inputs
    assert all(len(point.sensors) == 1 for point in (cheap, front.recommended))


def test_a_part_of_the_users_own(tmp_path, command):
    (path := tmp_path / "mine.toml").write_text(
        '[sensor]\nname = "Mine"\nsource = "bench"\nsleep_ua = 0.1\n'
        "[sensor.accelerometer]\nbits = 8\nranges.4 = {}\n"
        '[[sensor.modes]]\nname = "on"\nsource = "bench"\nrates_hz = [10]\ncurrent_ua = 7\n'
        "filtered = true\naccelerometer.noise.4 = 9\n"
    )
    point = tune(TRAIN, test=TEST, hardware=path, window_s=2, budgets=99).recommended
    assert (point.sensor_ua, point.model.scale.step[0], point.estimated) == (7, 31.25, True)
    assert not list(point.export(tmp_path / "fw").glob("src/*device*"))
    assert "7 at 10" in command("parts", path).stdout
    assert all(name in command("parts").stdout for name in parts())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("LP_MODE = 3", "LP_MODE = 4", "no register has a field 'LP_MODE' that holds 4"),
        ("[0.38, 1,", "[1,", "one figure for each of its rates"),
        ("sleep_ua", "sleep_ma", "sleep_ma: unknown key"),
    ],
)
def test_a_broken_part_is_named(tmp_path, command, old, new, message):
    (tmp_path / "part.toml").write_text((PARTS / "lis2dw12.toml").read_text().replace(old, new))
    assert message in command("parts", "part.toml").stderr


@pytest.mark.parametrize(
    ("units", "options", "message"),
    [
        (None, {}, "'acc_x' has no unit"),
        ("counts", {}, "no unit that we know"),
        ("g", {}, "their unit looks like mg"),
        ("dps", {}, "but is in dps"),
        ("mg", {"window_s": 0}, "Give `window_s`"),
        ("mg", {"hop_s": 0.1}, "a multiple of 0.04 s, such as 0.12"),
        ("mg", {"hop_s": 5e6}, "over a week"),
        ("mg", {"background": "sitt"}, "Did you mean 'sit'"),
        ("mg", {"mcu": "generic"}, r"no \[mcu\] table"),
        ("mg", {"window_s": 0.08, "hardware": "bma400@acc_q"}, "no column 'acc_q'"),
    ],
)
def test_nothing_is_guessed(units, options, message):
    data = load(TRAIN.rename(columns=lambda name: name.removesuffix("[mg]")), units=units)
    with pytest.raises(InputError, match=message):
        tune(data, **{"hardware": "lis2dw12", "window_s": 2} | options)


def test_ladders_and_compress_take_windows_too(tmp_path):
    fronts = [
        tune(TRAIN, test=TEST, window_s=2, budgets=0.01),
        compress(
            TRAIN, test=TEST, window_s=2, hop_s=3, smoothing=2, measurements=8, max_flash=3000
        ),
    ]
    for front, least in zip(fronts, (0.9, 0.7), strict=True):
        front.save(tmp_path / "run")
        point = Front.load(tmp_path / "run").recommended
        assert min(point.test_accuracy, point.evaluate(TEST).accuracy) > least
        assert verify(point.export(tmp_path / "fw")).mismatches == 0
