import numpy as np
import pytest
from helpers import gaussian_bin_chances

from nearsense import InputError
from nearsense.hardware.adc import NoisyAdc
from nearsense.hardware.ladder import OFF, Ladders

CHANNELS = ["mic", "cam_x[px]", "cam_y[px]"]
CUSTOM = """
[ladder]
levels = [0.01, 0.02, 0.1]
[channels."CAM_*"]
weight = 3
levels = [0.05, 0.1]
power_exponent = 1
adc_bits = 8
[shared.lens]
channels = ["cam_x", "cam_y"]
weight = 5
"""


def ladders_from(tmp_path, text):
    (tmp_path / "board.toml").write_text(text)
    return Ladders.read(tmp_path / "board.toml", CHANNELS)


def test_power_is_the_mean_over_all_channels():
    ladders = Ladders.read("generic", CHANNELS)
    assert ladders.power(np.array([0, 0, 0])) == 1
    assert ladders.power(np.array([2, OFF, 0])) == pytest.approx((1 / 16 + 1) / 3)
    assert ladders.min_power() == pytest.approx(1 / 4096 / 3)


def test_channels_have_their_own_weights_ladders_and_shared_costs(tmp_path):
    ladders = ladders_from(tmp_path, CUSTOM)
    assert ladders.adc_bits.tolist() == [5, 8, 8]
    assert ladders.power(np.array([1, 1, OFF])) == pytest.approx((1 / 4 + 3 / 2 + 5) / 12)
    assert ladders.power(np.array([0, OFF, OFF])) == pytest.approx(1 / 12)
    assert ladders.noisier(np.array([1, 1, OFF])).tolist() == [2, OFF, OFF]


@pytest.mark.parametrize("level_indices", [[0, 0, 0], [2, 1, 1], [1, 1, OFF], [OFF, OFF, 0]])
def test_savings_equal_differences_in_power(tmp_path, level_indices):
    ladders, level_indices = ladders_from(tmp_path, CUSTOM), np.array(level_indices)
    noisier = ladders.noisier(level_indices)
    moved = [np.where(np.arange(3) == channel, noisier, level_indices) for channel in range(3)]
    expected = [12 * (ladders.power(level_indices) - ladders.power(setting)) for setting in moved]
    np.testing.assert_allclose(ladders.savings(level_indices, noisier), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[ladder]\nlevels = [0.1, 0.05]", "ladder.levels: levels must rise"),
        ("[ladder]\nlevel = [0.1]", "ladder.level: unknown key"),
        ("[ladder]\nlevels = [0]", "ladder.levels.0"),
        ("[ladder]\nlevels = [nan]", "ladder.levels.0"),
        ("[ladder]\nlevels = [0.1]\nadc_bits = 40", "ladder.adc_bits"),
        ("[ladder]\nlevels = [0.1,,]", "line 2"),
        ("", "ladder"),
        ("[ladder]\nlevels = [0.1]\n[channels.mik]\nweight = 2", "Did you mean 'mic'"),
    ],
)
def test_a_broken_file_is_named_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"board\.toml.*{message}"):
        ladders_from(tmp_path, text)


def test_noise_comes_before_an_adc_that_clips():
    adc = NoisyAdc(
        channels=np.array([1]),
        low=np.array([10.0]),
        span=np.array([8.0]),
        levels=np.array([0.2]),
        bits=np.array([3]),
    )
    noise = np.random.default_rng(0).standard_normal((2, 100_000), np.float32)
    signals = np.full(noise.shape, 11.5)
    signals[1, 0] = np.nan
    readings = adc.read(signals, noise)[0]
    assert np.isnan(readings[0])
    values, counts = np.unique(readings[1:], return_counts=True)
    assert values.tolist() == (np.arange(8) + 10.5).tolist()
    np.testing.assert_allclose(counts / counts.sum(), gaussian_bin_chances(8, 0.2)[1], atol=0.005)
