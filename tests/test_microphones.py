"""Microphones: what they hear and draw, against SciPy and figures worked by hand."""

import json
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import soundfile
from compilers import STRICT, needs, run
from helpers import motion
from scipy import signal

from nearsense import Dataset, Front, load, tune
from nearsense.data.framing import Windowing
from nearsense.data.recordings import Recordings
from nearsense.errors import InputError
from nearsense.hardware.board import Board
from nearsense.hardware.files import PARTS, read_hardware
from nearsense.hardware.microphone import Capture, MicrophoneConfig
from nearsense.model.device import Conditions, sampled_signals
from nearsense.search.microphone_space import MicrophoneSpace
from nearsense.verification.firmware import Firmware

BOARD = Board(mcu=read_hardware("stm32l452").mcu)
SECONDS = Windowing(rate_hz=8000, window_s=1, hop_s=1)


@dataclass
class FixedWorkload:
    deciding: float = 0
    pushing: float = 0

    def decision_cycles(self, mcu):
        return self.deciding

    def sample_cycles(self, mcu):
        return self.pushing


def config_of(name, mode=0, rate_hz=8000, windowing=SECONDS, db_spl=90):
    part = read_hardware(name).microphone
    capture = Capture.of(part, part.modes[mode], BOARD.mcu, rate_hz, db_spl)
    return MicrophoneConfig.of(capture, ["audio"], 0, windowing, BOARD)


def heard(config, sound, n_chips=1):
    """Return the clean and the noisy samples of a second of sound, with a column for each chip."""
    recordings = Recordings.from_rows(sound[:, None], np.arange(len(sound)) == 0, 8000)
    signals = sampled_signals(config.sampling, recordings, Conditions(seed=(0,), n_draws=n_chips))
    block = slice(0, n_chips)
    clean = signals.read(block)
    return clean, config.simulate(clean, signals.noise(block, config.noise_sources, 1, (0,)))


def tone(hz, amplitude=1000, n_samples=8000):
    return amplitude * np.sin(2 * np.pi * hz * np.arange(n_samples) / 8000)


@pytest.mark.parametrize(
    ("name", "mode", "rate_hz", "clock_hz", "decimation", "step"),
    [
        # Full scale is 94 + 26 = 120 dB SPL: 30 dB over the recordings', and 8 bits longer.
        ("t5838", 0, 8000, 800_000, 1, 10**1.5 / 256),
        ("t5838", 1, 8000, 2_000_000, 1, 10**2.25 / 256),
        ("ics-43434", 0, 8000, 512_000, 1, 10**1.5 / 256),
        ("ics-43434", 0, 4000, 512_000, 2, 10**1.5 / 256),
        ("sph0645", 0, 8000, 1_024_000, 2, 10**1.5 / 256),
        # 90 dB SPL is -41 dBV, or 12.6 mV at its peak. 64 times that is 0.807 V, out of 1.5.
        ("ics-40310", 0, 8000, 32_000, 4, 1.5 / 0.807 / 256),
    ],
)
def test_clocks_and_gains(name, mode, rate_hz, clock_hz, decimation, step):
    capture = config_of(name, mode, rate_hz).capture
    multiplier, shift = capture.multiplier_and_shift()
    assert (capture.clock_hz, capture.decimation) == (clock_hz, decimation)
    assert multiplier / 2**shift == pytest.approx(step, rel=0.01)


def test_self_noise_gives_the_datasheets_snr():
    windowing = Windowing(rate_hz=16_000, window_s=0.5, hop_s=0.5)
    config = config_of("t5838", rate_hz=16_000, windowing=windowing)
    frequencies_hz, density = signal.welch(heard(config, np.zeros(8000))[1].T, 16_000)
    # The table of IEC 61672-1.
    table_hz = [63, 125, 250, 500, 1000, 2000, 4000, 8000]
    table_db = [-26.2, -16.1, -8.6, -3.2, 0, 1.2, 1.0, -1.1]
    weights = 10 ** (np.interp(frequencies_hz, table_hz, table_db) / 10)
    noise_power = np.trapezoid(density[0] * weights, frequencies_hz)
    power_at_94_db = 32768**2 / 2 * 10**0.4
    assert 10 * np.log10(power_at_94_db / noise_power) == pytest.approx(65, abs=0.3)


def test_a_lower_rate_is_filtered_as_scipy_does_and_nothing_aliases():
    config = config_of("ics-43434", rate_hz=4000)
    sound = tone(300) + tone(1500) + tone(2600)
    clean = heard(config, sound)[0][100:-100, 0]
    expected = signal.resample_poly(sound, 1, 2)[100:-100]
    assert np.corrcoef(clean, expected)[0, 1] > 0.9999
    assert heard(config, tone(2400))[0][100:-100].std() < 0.003 * tone(2400).std()


def test_chips_differ_within_their_tolerance_and_clip_at_their_own_full_scale():
    clean = heard(config_of("ics-43434"), tone(1000), n_chips=100)[0]
    gains_db = 20 * np.log10(clean.max(axis=0) / 1000)
    assert gains_db.std() == pytest.approx(1 / 3, rel=0.25)
    assert np.abs(gains_db).max() < 1.1
    loud = heard(config_of("ics-43434", db_spl=140), tone(1000, 30_000))[1]
    assert loud.max() == pytest.approx(3276.8, rel=1e-3)


def test_the_current_by_cause():
    cost = config_of("t5838").cost(FixedWorkload(deciding=400_000, pushing=600_000))
    # 12 cycles for each sample; 50 wake-ups of 300 cycles and 4 µs; 126 pC a cycle.
    cycles = 1_000_000 + 12 * 8000
    wake_cycles = 50 * (300 + 64)
    expected = {
        "sensor": 120,
        "bus": 176 + 100_000 * 10 * 12e-6 * 3,
        "computing": 126e-6 * cycles,
        "wake_ups": 126e-6 * wake_cycles,
        "sleep": 460 * (1 - (cycles + wake_cycles) / 16e6),
    }
    assert cost.figures["currents_ua"] == pytest.approx(expected)
    assert cost.power == pytest.approx(sum(expected.values()))
    # Two blocks of 20 ms and a decision of 25 ms, in words of 4 bytes.
    assert cost.figures["loop_ram_bytes"] == pytest.approx(4 * 520, abs=4)
    assert config_of("t5838").cost(FixedWorkload(pushing=15.9e6)).power == math.inf


def test_between_windows_all_sleeps_that_can():
    rarely = Windowing(rate_hz=8000, window_s=1, hop_s=10)
    pdm = config_of("t5838", windowing=rarely).cost(FixedWorkload()).figures
    analog = config_of("ics-40310", windowing=rarely).cost(FixedWorkload()).figures
    assert pdm["sensor_ua"] == pytest.approx((120 * 1.006 + 0.8 * 8.994) / 10)
    assert pdm["currents_ua"]["bus"] == pytest.approx(212 * 0.1006)
    assert analog["sensor_ua"] == pytest.approx(16 + 50)


def test_only_modes_that_buy_something_are_offered():
    names = ("t5838", "ics-43434", "ics-40310", "sph0645")
    microphones = [read_hardware(name).microphone for name in names]
    space = MicrophoneSpace(
        parts=microphones, channel=0, windowing=SECONDS, board=BOARD, full_scale_db_spl=90
    )
    dataset = Dataset.from_arrays([[0], [9]], [0, 1], channels=["audio"]).windowed(SECONDS)

    def offered(score):
        return [str(each.config.capture) for each in space.explore(dataset, score).sensors]

    assert offered(lambda sensor: 1) == ["T5838 low-power, 8 kHz", "T5838 low-power, 4 kHz"]
    assert offered(lambda sensor: -sensor.config.capture.noise_rms)[:2] == [
        "T5838 low-power, 8 kHz",
        "T5838 high-quality, 8 kHz",
    ]


def write_beeps(folder, seed, n_takes):
    rng = np.random.default_rng(seed)
    folder.mkdir()
    for label, pitch_hz in {"high": 900, "low": 200}.items():
        for take in range(n_takes):
            sound = tone(pitch_hz * rng.uniform(0.9, 1.1), rng.uniform(0.05, 0.1), 128)
            soundfile.write(folder / f"{label}_{take}.wav", sound, 8000)
    return folder


@pytest.fixture(scope="module")
def beeps(tmp_path_factory):
    return write_beeps(tmp_path_factory.mktemp("sound") / "beeps", 0, 12)


@pytest.fixture(scope="module")
def beeps_run(beeps):
    new = write_beeps(beeps.with_name("new"), 1, 4)
    tune(beeps, test=new, max_flash=1000, budgets=2000, jobs=1).save(beeps.with_name("run"))
    return beeps.with_name("run")


def test_sound_gets_a_microphone_by_default(beeps_run, command):
    front = Front.load(beeps_run)
    point = front.recommended
    assert (front.power_unit, front.options["mcu"], point.cpu) == ("uA", "STM32L452", "cortex-m4")
    assert (point.sensor_ua, point.estimated, point.test_accuracy) == (120, True, 1)
    assert point.battery_days == pytest.approx(225_000 / point.power / 24, rel=0.001)
    assert "Run its PDM clock at 800 kHz" in (beeps_run / "report.html").read_text("utf-8")
    new = beeps_run.with_name("new")
    assert command("predict", beeps_run, new).stdout.split() == ["high"] * 4 + ["low"] * 4
    assert json.loads(command("evaluate", beeps_run, new, "--json").stdout)["accuracy"] == 1


@needs("gcc")
def test_the_header_turns_pcm_into_inputs(beeps_run, command):
    assert command("export", beeps_run, "-o", "firmware").stderr == ""
    assert Firmware.read("firmware").cpu == "cortex-m4"
    words = (-(2**23), -100_000, 0, 8095, 2**23 - 1)
    calls = "".join(f'printf("%d ", model_input_of_pcm({word}));' for word in words)
    source = f'#include <stdio.h>\n#include "model.h"\nint main(void) {{ {calls} return 0; }}\n'
    Path("main.c").write_text(source)
    run(f"gcc {STRICT} -std=c99 -fsanitize=undefined -Ifirmware/src main.c -o main", ".")
    expected = np.clip(np.array(words) * 10**1.5 / 256, -32768, 32767)
    assert list(map(int, run("./main", ".").split())) == pytest.approx(expected, rel=0.005)
    assert "no sensor loop to replay" in command("verify", "firmware", "--replay", "x").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hardware": "lis2dw12"}, "is sound, which the LIS2DW12 does not measure"),
        ({"hardware": "t5838,lis2dw12"}, "compared only with other microphones"),
        ({"hardware": "t5838+t5838"}, "works alone"),
        ({"hardware": "sph0645", "mcu": "stm32l031"}, "I2S output.*'stm32l452'"),
        ({"bus": "i2c"}, "A microphone has no"),
        ({"full_scale_db_spl": math.nan}, "from 60 to 140"),
        ({"hardware": "generic", "full_scale_db_spl": 90}, "is for microphones"),
    ],
)
def test_options_that_do_not_fit_sound(beeps, options, message):
    with pytest.raises(InputError, match=message):
        tune(beeps, **options)


def test_data_that_a_microphone_cannot_hear():
    with pytest.raises(InputError, match="a microphone needs sound"):
        tune(load(motion(subjects=2, seconds=12)), hardware="t5838", window_s=1)
    floats = Dataset.from_arrays([[-0.5], [0.5]], [0, 1], channels=["audio"])
    with pytest.raises(InputError, match="16-bit counts"):
        tune(floats, hardware="t5838")


def test_files_are_shown_and_checked(command):
    assert re.search(r"t5838 +microphone +PDM, 120 to 310 µA", command("parts").stdout)
    assert "-37 dBV" in command("parts", "ics-40310").stdout
    assert "PDM 176 µA" in command("parts", "stm32l452").stdout
    text = (PARTS / "t5838.toml").read_text("utf-8")
    Path("mine.toml").write_text(text.replace("min_clock_khz = 400", "min_clock_khz = 900"))
    assert "min_clock_khz is above" in command("parts", "mine.toml").stderr
