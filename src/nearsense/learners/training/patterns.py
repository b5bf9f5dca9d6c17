"""A compressive sensor whose −1/0/+1 patterns can be trained."""

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.adc import adc_code
from nearsense.hardware.compressive import Impairments
from nearsense.kernels import float_kernel
from nearsense.learners.training.descent import Pool
from nearsense.learners.training.weights import Weights

# A little noise on every measurement keeps the head from relying on fine differences.
MIN_NOISE_SHARE = 0.02**2
# The time constant of the measurements' running variances.
VARIANCE_AVERAGING_STEPS = 30
# Above 0.5, so that a pattern's largest entry does not round to 0.
MIN_PEAK = 0.6


class Patterns:
    """Projects, adds noise, quantises, and gives each measurement a variance of 1.

    Real shadow weights stand behind the entries. As `hardness` goes from 0 to 1 they are pulled to
    −1, 0 and +1, and gradients pass straight through that rounding. Flips act as the noise they
    add on average.
    """

    def __init__(
        self,
        matrix: Floats,
        mean: Floats,
        sample: Floats,
        impairments: Impairments,
        pace: float,
        rng: np.random.Generator,
    ) -> None:
        """`sample` holds centred signals. `pace` scales the shadow weights' learning rate."""
        variances = np.mean(sample**2, axis=0, dtype=np.float64)
        self.rate_factor = pace
        self.channels: Ints = np.arange(matrix.shape[1])
        self.shadow = Weights.of(matrix.T)
        self.columns = self.shadow.values.copy()
        self.is_learning = False
        self.hardness = 0.0
        self.unit = float(variances.mean()) ** 0.5 or 1.0
        flips = impairments.flip_rate
        bits = impairments.bits
        flip_noise = 4 * flips * (1 - flips) * (mean**2 + variances) / self.unit**2
        self.flip_noise = flip_noise.astype(np.float32) if flips else None
        self.gain = 1 - 2 * flips
        self.noise_share = impairments.noise_share
        self.loading = impairments.loading
        self.codes = 2**bits if bits else 0
        self.pool = Pool.of_noise(len(matrix), rng)
        measured = np.mean((sample @ self.columns / self.unit) ** 2, axis=0)
        self.variances = np.where(measured > 0, measured, measured.max() or 1).astype(np.float32)
        self._flip_variances: Floats = np.zeros(len(matrix), np.float32)

    @property
    def deviations(self) -> Floats:
        """The standard deviation that last scaled each measurement, in the signal's units."""
        return self.unit * np.sqrt(self._statistics[1], dtype=np.float64)

    def read(self, signals: Floats, rng: np.random.Generator) -> Floats:
        signals *= np.float32(1 / self.unit)
        if self.is_learning:
            _round_towards(self.shadow.values, self.hardness, self.columns)
        if self.flip_noise is not None:
            self._flip_variances = self.flip_noise @ self.columns**2
        self._signals = signals
        self._clean = signals @ self.columns
        self._noise = self.pool.draw(self._clean.shape, rng)
        variances = self.variances
        if self.is_learning:
            variances = np.einsum("ij,ij->j", self._clean, self._clean) / len(signals)
            self.variances += (variances - self.variances) / VARIANCE_AVERAGING_STEPS
        outputs, self._statistics = _sense_forward(
            self._clean, self._noise, variances, self._flip_variances, self.gain, self.noise_share
        )
        if self.codes:
            outputs, self._adc_derivatives = _quantise(outputs, self.loading, self.codes)
        return outputs

    def learn(self, gradients: Floats, rate: float, decay: float) -> None:
        if not self.is_learning:
            return
        if self.codes:
            gradients *= self._adc_derivatives
        variance_gradients = _sense_backward(
            gradients, self._clean, self._noise, self._statistics, self.gain, self.noise_share
        )
        entry_gradients = np.matmul(self._signals.T, gradients, out=self.shadow.gradients)
        if self.flip_noise is not None:
            entry_gradients += 2 * self.columns * np.outer(self.flip_noise, variance_gradients)
        self.shadow.update(rate * self.rate_factor, 0.0)


@float_kernel
def _round_towards(shadow: Floats, hardness: float, columns: Floats) -> None:
    """Rescale and clip `shadow`, and set `columns` to it, rounded by the share `hardness`."""
    peaks = np.full(shadow.shape[1], 1e-20, np.float32)
    one = np.float32(1)
    for channel in range(len(shadow)):
        for index in range(len(peaks)):
            peaks[index] = max(peaks[index], abs(shadow[channel, index]))
    gains = np.maximum(np.float32(MIN_PEAK) / peaks, one)
    for channel in range(len(shadow)):
        for index in range(len(peaks)):
            value = min(max(shadow[channel, index] * gains[index], -one), one)
            shadow[channel, index] = value
            columns[channel, index] = value + np.float32(hardness) * (np.rint(value) - value)


@float_kernel
def _sense_forward(
    clean: Floats,
    noise: Floats,
    variances: Floats,
    flip_variances: Floats,
    gain: float,
    noise_share: float,
) -> tuple[Floats, Floats]:
    """Return the noisy, standardised measurements, and their statistics.

    The statistics have four rows: the variance of the added noise, the total variance, and the
    factors on `clean` and on `noise`.
    """
    rows, count = clean.shape
    statistics = np.zeros((4, count), np.float32)
    outputs = np.empty_like(clean)
    added = statistics[0]
    total = statistics[1]
    clean_factors = statistics[2]
    noise_factors = statistics[3]
    common = noise_share * variances.sum() / count + 1e-20
    for index in range(count):
        added[index] = common + flip_variances[index] + MIN_NOISE_SHARE * variances[index]
        total[index] = variances[index] + added[index]
        clean_factors[index] = gain / np.sqrt(total[index])
        noise_factors[index] = np.sqrt(added[index] / total[index])
    for row in range(rows):
        for index in range(count):
            signal = clean_factors[index] * clean[row, index]
            outputs[row, index] = signal + noise_factors[index] * noise[row, index]
    return outputs, statistics


@float_kernel
def _quantise(values: Floats, loading: float, codes: int) -> tuple[Floats, Floats]:
    """Return the middle of each value's ADC step, and the derivative of a smoothed ADC."""
    step = np.float32(2 * loading / codes)
    top = np.float32(loading - step / 2)
    half = np.float32(0.5)
    middle = np.float32(codes / 2)
    top_code = np.float32(codes - 1)
    outputs = np.empty_like(values)
    derivatives = np.empty_like(values)
    for row in range(len(values)):
        for index in range(values.shape[1]):
            value = values[row, index]
            code = adc_code(value / step + middle, np.float32(0), top_code)
            outputs[row, index] = code * step - top
            derivatives[row, index] = min(max((top - abs(value)) / step + half, 0), 1)
    return outputs, derivatives


@float_kernel
def _sense_backward(
    gradients: Floats,
    clean: Floats,
    noise: Floats,
    statistics: Floats,
    gain: float,
    noise_share: float,
) -> Floats:
    """Backpropagate through `_sense_forward`, and return the gradients of the added variances.

    `gradients` comes in for the outputs, and is overwritten with those for `clean`.
    """
    rows, count = clean.shape
    added = statistics[0]
    total = statistics[1]
    clean_factors = statistics[2]
    noise_factors = statistics[3]
    added_gradients = np.zeros(count, np.float32)
    total_gradients = np.zeros(count, np.float32)
    for row in range(rows):
        for index in range(count):
            noisy = gradients[row, index] * noise_factors[index] * noise[row, index]
            added_gradients[index] += noisy
            total_gradients[index] -= (
                noisy + gradients[row, index] * clean_factors[index] * clean[row, index]
            )
    common = 0.0
    for index in range(count):
        total_gradients[index] /= 2 * total[index]
        added_gradients[index] = (
            added_gradients[index] / (2 * added[index]) + total_gradients[index]
        )
        common += added_gradients[index] * noise_share / count
    for index in range(count):
        total_gradients[index] = (
            (total_gradients[index] + common + MIN_NOISE_SHARE * added_gradients[index]) * 2 / rows
        )
    for row in range(rows):
        for index in range(count):
            direct = gradients[row, index] * clean_factors[index]
            gradients[row, index] = direct + total_gradients[index] * clean[row, index]
    return added_gradients
