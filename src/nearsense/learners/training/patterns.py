"""A compressive sensor whose −1/0/+1 patterns can be trained."""

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.adc import adc_code
from nearsense.hardware.compressive import Impairments
from nearsense.kernels import float_kernel
from nearsense.learners.training.descent import Pool
from nearsense.learners.training.weights import Weights

# A little noise on every measurement keeps the head from leaning on fine differences.
MIN_NOISE_SHARE = 0.02**2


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
        """`sample` holds signals less their `mean`. `pace` multiplies the shadow weights' rate."""
        variances = np.mean(sample**2, axis=0, dtype=np.float64)
        self.pace = pace
        self.channels: Ints = np.arange(matrix.shape[1])
        self.shadow = Weights.of(matrix.T)
        self.columns = self.shadow.values.copy()
        self.is_learning, self.hardness = False, 0.0
        self.unit = float(variances.mean()) ** 0.5 or 1.0
        flips, bits = impairments.flip_rate, impairments.bits
        flip_noise = 4 * flips * (1 - flips) * (mean**2 + variances) / self.unit**2
        self.flip_noise = flip_noise.astype(np.float32) if flips else None
        self.sensor = (1 - 2 * flips, impairments.noise_share)
        self.loading, self.codes = impairments.loading, 2**bits if bits else 0
        self.pool = Pool.of_noise(len(matrix), rng)
        measured = np.mean((sample @ self.columns / self.unit) ** 2, axis=0)
        self.variances = np.where(measured > 0, measured, measured.max() or 1).astype(np.float32)
        self._drift: Floats = np.zeros(len(matrix), np.float32)

    @property
    def deviations(self) -> Floats:
        """What each measurement was last divided by, in the signal's units."""
        return self.unit * np.sqrt(self._spreads[1], dtype=np.float64)

    def read(self, signals: Floats, rng: np.random.Generator) -> Floats:
        signals *= np.float32(1 / self.unit)
        if self.is_learning:
            _round_towards(self.shadow.values, self.hardness, self.columns)
        if self.flip_noise is not None:
            self._drift = self.flip_noise @ self.columns**2
        self._signals, self._clean = signals, signals @ self.columns
        self._noise = self.pool.draw(self._clean.shape, rng)
        variances = self.variances
        if self.is_learning:
            variances = np.einsum("ij,ij->j", self._clean, self._clean) / len(signals)
            self.variances += (variances - self.variances) / 30
        read = (self._clean, self._noise, variances, self._drift)
        outputs, self._spreads = _sense(*read, *self.sensor)
        if self.codes:
            outputs, self._passed = _quantise(outputs, self.loading, self.codes)
        return outputs

    def learn(self, gradients: Floats, rate: float, decay: float) -> None:
        if not self.is_learning:
            return
        if self.codes:
            gradients *= self._passed
        along_drift = _pass_back(gradients, self._clean, self._noise, self._spreads, *self.sensor)
        along_entries = np.matmul(self._signals.T, gradients, out=self.shadow.gradients)
        if self.flip_noise is not None:
            along_entries += 2 * self.columns * np.outer(self.flip_noise, along_drift)
        self.shadow.update(rate * self.pace, 0.0)


@float_kernel
def _round_towards(shadow: Floats, hardness: float, columns: Floats) -> None:
    """Each pattern keeps its largest entry, so that none rounds to nothing."""
    peaks, one = np.full(shadow.shape[1], 1e-20, np.float32), np.float32(1)
    for channel in range(len(shadow)):
        for index in range(len(peaks)):
            peaks[index] = max(peaks[index], abs(shadow[channel, index]))
    gains = np.maximum(np.float32(0.6) / peaks, one)
    for channel in range(len(shadow)):
        for index in range(len(peaks)):
            value = min(max(shadow[channel, index] * gains[index], -one), one)
            shadow[channel, index] = value
            columns[channel, index] = value + np.float32(hardness) * (np.rint(value) - value)


@float_kernel
def _sense(
    clean: Floats,
    noise: Floats,
    variances: Floats,
    drift: Floats,
    gain: float,
    noise_share: float,
) -> tuple[Floats, Floats]:
    """The outputs, and each measurement's variance of noise and in all."""
    rows, count = clean.shape
    spreads, outputs = np.zeros((4, count), np.float32), np.empty_like(clean)
    added, total, of_clean, of_noise = spreads[0], spreads[1], spreads[2], spreads[3]
    common = noise_share * variances.sum() / count + 1e-20
    for index in range(count):
        added[index] = common + drift[index] + MIN_NOISE_SHARE * variances[index]
        total[index] = variances[index] + added[index]
        of_clean[index] = gain / np.sqrt(total[index])
        of_noise[index] = np.sqrt(added[index] / total[index])
    for row in range(rows):
        for index in range(count):
            signal = of_clean[index] * clean[row, index]
            outputs[row, index] = signal + of_noise[index] * noise[row, index]
    return outputs, spreads


@float_kernel
def _quantise(values: Floats, loading: float, codes: int) -> tuple[Floats, Floats]:
    """The middles of the ADC's steps, and the slope of a smooth stand-in for that staircase."""
    step = np.float32(2 * loading / codes)
    top = np.float32(loading - step / 2)
    half = np.float32(0.5)
    middle = np.float32(codes / 2)
    top_code = np.float32(codes - 1)
    outputs, passed = np.empty_like(values), np.empty_like(values)
    for row in range(len(values)):
        for index in range(values.shape[1]):
            value = values[row, index]
            code = adc_code(value / step + middle, np.float32(0), top_code)
            outputs[row, index] = code * step - top
            passed[row, index] = min(max((top - abs(value)) / step + half, 0), 1)
    return outputs, passed


@float_kernel
def _pass_back(
    gradients: Floats,
    clean: Floats,
    noise: Floats,
    spreads: Floats,
    gain: float,
    noise_share: float,
) -> Floats:
    """Turn gradients along the outputs into those along `clean`. Return those along variance."""
    rows, count = clean.shape
    added, total, of_clean, of_noise = spreads[0], spreads[1], spreads[2], spreads[3]
    along_added, along_total = np.zeros(count, np.float32), np.zeros(count, np.float32)
    for row in range(rows):
        for index in range(count):
            noisy = gradients[row, index] * of_noise[index] * noise[row, index]
            along_added[index] += noisy
            along_total[index] -= (
                noisy + gradients[row, index] * of_clean[index] * clean[row, index]
            )
    common = 0.0
    for index in range(count):
        along_total[index] /= 2 * total[index]
        along_added[index] = along_added[index] / (2 * added[index]) + along_total[index]
        common += along_added[index] * noise_share / count
    for index in range(count):
        along_total[index] = (
            (along_total[index] + common + MIN_NOISE_SHARE * along_added[index]) * 2 / rows
        )
    for row in range(rows):
        for index in range(count):
            direct = gradients[row, index] * of_clean[index]
            gradients[row, index] = direct + along_total[index] * clean[row, index]
    return along_added
