"""The exported sensor loop, replayed against the chip models."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from compilers import STRICT, arduino_builder, needs_arduino, run
from devices import exported_device

from nearsense import InputError, parts, verify
from nearsense.data.framing import Windowing
from nearsense.verification import verifier
from nearsense.verification.chips.registry import chip_model_of
from nearsense.verification.emulated_device import EmulatedDevice
from nearsense.verification.firmware import Firmware
from nearsense.verification.loop_verifier import build_loop
from nearsense.verification.stimulus import Stimulus

SLEEPING = ("lis2dw12", ("LP1", 25, 25))
STREAMING = ("lis2dw12", ("LP2", 50, 100))
OVERRUN = -2
BUS_ERROR = -3
SENSOR_ERROR = -4
DEVICES = {
    "lis2dw12 asleep": (SLEEPING, {}),
    "lis2dw12 on i2c": (STREAMING, {"bus": "i2c:100k", "hop_s": 1, "smoothing": 2}),
    "lis2dw12 slowest": (("lis2dw12", ("LP1", 1.6, 3)), {}),
    "lis2dw12 seldom": (("lis2dw12", ("HP", 100, 200)), {"hop_s": 20, "mcu": "nrf52840"}),
    "adxl362": (("adxl362", ("normal", 100, 200)), {"mcu": "esp32-c3"}),
    "adxl362 wake-up": (("adxl362", ("wake-up", 6, 6)), {}),
    "bma400 two axes": (("bma400", ("normal OSR 1", 50, 50)), {"axes": (0, 2), "bus": "i2c"}),
    "bma400 8 bits": (("bma400", ("normal OSR 0, 8 bits", 50, 100)), {}),
    "bma400 no fifo": (("bma400", ("low-power OSR 1", 25, 25)), {}),
    "bmi270 low-power": (("bmi270", ("accel low-power", 25, 25)), {"bus": "i2c"}),
    "bmi270 gyroscope": (("bmi270", ("accel+gyro normal", 100, 100)), {"mcu": "nrf54l15"}),
    "lsm6ds3tr-c": (("lsm6ds3tr-c", ("accel+gyro low-power", 52, 52)), {}),
    "lsm6ds3tr-c no fifo": (("lsm6ds3tr-c", ("accel slowest", 1.6, 3)), {"hop_s": 6}),
    "lis2dux12": (("lis2dux12", ("LP", 25, 25)), {"bus": "i2c"}),
    "lis2dux12 hp": (("lis2dux12", ("HP", 100, 200)), {}),
    "iis3dwb": (
        ("iis3dwb", ("three axes", 26_667, 800)),
        {"window_s": 0.03, "hop_s": 0.25, "mcu": "nrf52840"},
    ),
    "two alike": (("lis2dw12", ("LP1 + LP2", 50, 100)), {"bus": "i2c"}),
    "two unlike": (("adxl362@acc*+bmi270@hip*", ("normal + accel low-power", 25, 25)), {}),
    "switching": (("lis2dw12", ("LP1", 12.5, 6), ("LP2", 50, 50)), {}),
    "stopping early": (("bmi270", ("accel low-power", 25, 12), ("accel low-power", 25, 30)), {}),
    "a second model": (("lis2dw12", ("LP1", 25, 25), ("LP1", 25, 25)), {}),
    "a second chip": (
        ("bma400", ("normal OSR 0", 25, 12), ("normal OSR 0 + normal OSR 1", 25, 25)),
        {},
    ),
}


@pytest.fixture(autouse=True)
def few_rows(monkeypatch):
    """Other tests run the classifier on many."""
    monkeypatch.setattr(verifier, "ROWS", (12, 12))
    monkeypatch.setattr(verifier, "COUNTED_ROWS", (2, 2))


@pytest.mark.parametrize("name", DEVICES)
def test_the_loop_decides_as_python_and_draws_what_was_stated(tmp_path, name):
    arguments, options = DEVICES[name]
    data = exported_device(tmp_path, *arguments, **options)
    result = verify(tmp_path, replay=data)
    assert (result.fault, result.mismatches, result.lost_samples) == (None, 0, 0)
    assert result.decisions >= 11
    assert result.accuracy > 0.6
    assert result.power == pytest.approx(result.stated_power, rel=0.05)
    assert result.power == pytest.approx(sum(vars(result.currents_ua).values()))
    if len(arguments) > 2:
        assert 0 < result.high_share < 1


def test_the_count_equals_one_worked_out_by_hand(tmp_path):
    """300 bytes a second on I2C at 100 kHz, with 4.7 kΩ at 3 V, in four reads of each window."""
    data = exported_device(tmp_path, *STREAMING, bus="i2c:100k")
    currents = verify(tmp_path, replay=data).currents_ua
    bytes_per_s = 300 + 2 * (4 + 3)
    running_ua = 16 * (131 + 9.5)
    lines_ua = 3 / 4700 * 1e6
    assert currents.bus == pytest.approx(bytes_per_s * 90e-6 * (running_ua + lines_ua), rel=0.002)
    assert currents.wake_ups == pytest.approx(2 * (300 + 5 * 16) * 131e-6, rel=0.002)
    assert (currents.sensor, currents.sleep) == pytest.approx((5.5, 0.6))


def test_ten_minutes_between_windows_cost_little_more_than_sleep(tmp_path):
    exported_device(tmp_path, "lis2dw12", ("HP", 25, 50), hop_s=600)
    (stated_ua,) = Firmware.read(tmp_path).device.stated_ua
    assert stated_ua == pytest.approx(0.6 + 0.05 + 90 * 2.04 / 600, rel=0.01)


@pytest.mark.parametrize(
    ("device", "old", "new", "fault"),
    [
        (STREAMING, r"(MODEL_WATERMARK) \* 1u", r"(\1 + 6u) * 1u", "late"),
        (STREAMING, r"(MODEL_WATERMARK) \* 1u", r"(\1 - 1u) * 1u", "woke .* times"),
        (STREAMING, r"(0x23), 0x02", r"\1, 0x00", "overrun|late"),
        (SLEEPING, r".*0x20, 0x00\).*", "", "draws"),
        (SLEEPING, r"sleep->ms = ms", "sleep->ms = 0", "draws"),
        (SLEEPING, r"sleep->ms = ms", "sleep->ms = 2 * ms", "every 2.9. s, not 2"),
        (
            SLEEPING,
            r"\(bytes\)\[0\](.*)\(bytes\)\[1\]",
            r"(bytes)[1]\1(bytes)[0]",
            "a sensor error",
        ),
        (SLEEPING, r"MODEL_WORD\(frame \+ 2\)", "(frame[2] << 8 | frame[3])", "differ"),
        (SLEEPING, r"frames0 \+ index", "frames0 + (index == 7 ? 8 : index)", "differ"),
        (SLEEPING, r"(0x25), 0x10", r"\1, 0x20", "differ"),
        (SLEEPING, r"(0x25), 0x10", r"\1, 0x18", "bits 0x08 of register 0x25"),
        (SLEEPING, r"(0x20), 0x30", r"\1, 0x40", "50 Hz, not 25"),
        (SLEEPING, r"wait\(device, 20000", "wait(device, 2000", "too soon after power-up"),
        (SLEEPING, r"unsettled\[0\] = 1", "unsettled[0] = 0", "had settled"),
        (("adxl362", ("normal", 25, 25)), r".*0x2D, 0x00\).*", "", "only in standby"),
        (("bma400", ("low-power OSR 0", 25, 25)), r"<< 4\) >> 4", "<< 0) >> 0", "differ"),
        (("bmi270", ("accel+gyro normal", 25, 25)), "x - factor", "x + factor", "differ"),
        (("bmi270", ("accel low-power", 25, 25)), r"(0x7C), 0x03", r"\1, 0x02", "draws"),
        (("bmi270", ("accel low-power", 25, 25)), r"done >> 5", "done >> 6", "a sensor error"),
    ],
)
def test_a_wrong_loop_is_caught(tmp_path, device, old, new, fault):
    data = exported_device(tmp_path, *device)
    source = tmp_path / "src/model_device.c"
    source.write_text(re.sub(old, new, source.read_text()))
    result = verify(tmp_path, replay=data)
    assert result.edited == ["src/model_device.c"]
    assert re.search(fault, result.fault or "")


def started(folder, *arguments, **options):
    data = exported_device(folder, *arguments, **options)
    firmware = Firmware.read(folder)
    loop = firmware.loop
    dataset = data.windowed(
        Windowing(rate_hz=firmware.loop.windows[-1].framing.recorded_hz, window_s=2, hop_s=2)
    )
    chips = [chip_model_of(each.chip.binding.part)(loop.board.bus) for each in loop.sensors]
    stimulus = Stimulus(loop, dataset.recordings, dataset.channels)
    return EmulatedDevice(build_loop(firmware, firmware.cpu), loop.board, chips, stimulus.motions)


def until_an_answer(device):
    results = (device.step().result for _ in range(60))
    return next(result for result in results if result != -1)


RECOVERING = ["lis2dw12 on i2c", "adxl362", "bma400 8 bits", "bmi270 gyroscope", "lis2dux12"]


@pytest.mark.parametrize("name", [*RECOVERING, "lsm6ds3tr-c", "two unlike", "switching"])
def test_the_loop_recovers_from_an_overrun_a_bus_error_and_a_brown_out(tmp_path, name):
    arguments, options = DEVICES[name]
    device = started(tmp_path, *arguments, **options)
    assert until_an_answer(device) >= 0
    device.step()
    assert device.step(late_s=30).result == OVERRUN
    assert until_an_answer(device) >= 0

    working = device.transfer
    for n_good in range(3):
        answers = iter([working] * n_good + [lambda *_: None] + [working] * 10_000)
        device.transfer = lambda *arguments, answers=answers: next(answers)(*arguments)
        results = [until_an_answer(device) for _ in range(3)]
        assert BUS_ERROR in results
        assert results[-1] >= 0

    device.step()
    chip = device.chips[-1]
    chip.SPI_SELECTION_S = 0  # the loop cannot know that it must wait
    chip.reset(0)
    chip.sensing = None
    assert SENSOR_ERROR in [until_an_answer(device) for _ in range(2)]
    assert until_an_answer(device) >= 0


def test_another_chip_on_the_bus_is_not_taken_for_ours(tmp_path):
    device = started(tmp_path, *SLEEPING)
    device.chips = [chip_model_of(parts()["lsm6ds3tr-c"].sensor)(device.board.bus)]
    step = device.step()
    assert (step.result, step.sleep_s, device.chips[0].sensing) == (SENSOR_ERROR, 1, None)


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "clang -std=c99", "g++ -x c++"])
@pytest.mark.parametrize(
    "name", ["two unlike", "bmi270 gyroscope", "a second chip", "bma400 no fifo"]
)
def test_no_compiler_warns(tmp_path, name, compiler):
    arguments, options = DEVICES[name]
    exported_device(tmp_path, *arguments, **options, name="gait")
    if not shutil.which(compiler.split()[0]):
        pytest.skip("needs the compiler")
    run(f"{compiler} {STRICT} -c src/gait_device.c src/gait.c", tmp_path)


@needs_arduino
@pytest.mark.parametrize("name", ["switching", "bma400 two axes"])
def test_the_arduino_examples_build_for_an_uno(tmp_path, name):
    arguments, options = DEVICES[name]
    exported_device(tmp_path / "libraries/firmware", *arguments, **options)
    assert arduino_builder(tmp_path, "Sense").stat().st_size > 10_000


def test_with_the_buffer_of_arduinos_wire_nothing_is_lost(tmp_path):
    data = exported_device(tmp_path, *STREAMING, bus="i2c")
    header = tmp_path / "src/model_device.h"
    header.write_text("#define ARDUINO\n" + header.read_text())
    result = verify(tmp_path, replay=data)
    assert (result.mismatches, result.lost_samples, result.decisions) == (0, 0, 12)


def test_the_command_prints_the_keys_and_fails_with_status_1(command):
    data = exported_device(Path("fw"), *SLEEPING)
    rows = np.c_[data.X, data.y]
    np.savetxt("log.csv", rows, "%s", ",", header=",".join([*data.channels, "label"]), comments="")
    found = json.loads(command("verify", "fw", "--replay", "log.csv", "--json").stdout)
    assert (found["decisions"], found["lost_samples"], found["mismatches"]) == (12, 0, 0)
    assert found["power"] == pytest.approx(found["sensor_ua"] + found["mcu_ua"])
    assert "Counted" in command("verify", "fw", "--replay", "log.csv", "--cpu", "rv32imc").stdout
    source = Path("fw/src/model_device.c")
    source.write_text(source.read_text().replace("sleep->ms = ms", "sleep->ms = 0"))
    failed = command("verify", "fw", "--replay", "log.csv")
    assert (failed.returncode, "FAILED" in failed.stdout) == (1, True)


def test_firmware_without_a_loop_cannot_be_replayed(walks_front, walks_csv, tmp_path):
    with pytest.raises(InputError, match="no sensor loop"):
        verify(walks_front.recommended.export(tmp_path), replay=walks_csv)
