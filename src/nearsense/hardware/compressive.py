"""A compressive sensor: projection, noise and ADC, and the energy they take."""

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from nearsense.arrays import Floats
from nearsense.data.framing import Framing
from nearsense.errors import InputError
from nearsense.hardware.adc import NoisyAdc
from nearsense.hardware.config import Cost, SensorConfig, Workload
from nearsense.hardware.files import CompressiveSection, missing_section, read_hardware
from nearsense.hardware.sampling import Sampling
from nearsense.hardware.sensing import Sensing, flipped

UNQUANTISED_BITS = 16
UNQUANTISED_DEVIATIONS = 12.0


@dataclass(frozen=True, kw_only=True)
class Impairments:
    """What a real sensor does to its measurements.

    Attributes
    ----------
    snr_db : float or None
        The measurements' mean variance over that of the added white noise.
    flip_rate : float
        The share of matrix entries whose sign is wrong, unknown to the classifier.
    """

    bits: int | None = None
    snr_db: float | None = None
    flip_rate: float = 0.0

    def __post_init__(self) -> None:
        if self.bits is not None and self.bits not in range(1, 17):
            raise InputError(f"Measurements cannot have {self.bits} bits. Give 1 to 16.")
        if self.snr_db is not None and not -60 <= self.snr_db <= 200:
            raise InputError(f"An SNR of {self.snr_db} dB is out of range. Give -60 to 200.")
        if not 0 <= self.flip_rate <= 0.5:
            raise InputError(f"A flip rate of {self.flip_rate} is out of range. Give 0 to 0.5.")

    @property
    def noise_share(self) -> float:
        return 0.0 if self.snr_db is None else 10 ** (-self.snr_db / 10)

    @property
    def loading(self) -> float:
        """Half the ADC's range, in standard deviations: near the best for Gaussian values."""
        return UNQUANTISED_DEVIATIONS if self.bits is None else 1.3 + 0.33 * self.bits


@dataclass(frozen=True)
class Pricing:
    """Power in µW from a hardware file or, without one, as measurements over channels."""

    costs: CompressiveSection | None = None

    @classmethod
    def read(cls, hardware: str | os.PathLike[str] | None) -> Self:
        if hardware is None:
            return cls(None)
        if (costs := read_hardware(hardware).compressive) is None:
            raise missing_section(hardware, "compressive", "compress")
        return cls(costs)

    @property
    def unit(self) -> str:
        return "relative" if self.costs is None else "uW"

    def cost(self, matrix: Floats, bits: int | None) -> Cost:
        figures = {"measurements": len(matrix), "bits": bits}
        costs = self.costs
        if costs is None:
            return Cost(len(matrix) / matrix.shape[1], figures)
        conversion_nj = costs.adc_energy_per_step_fj * 1e-6 * 2 ** (bits or costs.adc_bits)
        energy_nj = (
            costs.energy_per_frame_nj
            + len(matrix) * (costs.energy_per_measurement_nj + conversion_nj)
            + int(np.count_nonzero(matrix)) * costs.energy_per_addition_pj * 1e-3
        )
        return Cost(energy_nj * costs.frame_rate_hz * 1e-3, figures | {"energy_nj": energy_nj})


@dataclass(frozen=True, eq=False)
class MatrixSetting:
    """A compressive sensor before it is fitted to signals. With `framing` it measures windows."""

    sensing: Sensing
    impairments: Impairments = field(default_factory=Impairments)
    pricing: Pricing = field(default_factory=Pricing)
    framing: Framing | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class CompressiveConfig(SensorConfig):
    """A compressive sensor whose ADC spans `centre ± reach` for each measurement.

    `fill` is the mean signal, and `seed` decides which entries flip.
    """

    gives_measurements: ClassVar[bool] = True
    setting: MatrixSetting
    fill: Floats
    centre: Floats
    reach: Floats
    noise_rms: float
    seed: int = 0

    @classmethod
    def for_signals(
        cls, setting: MatrixSetting, mean: Floats, variances: Floats, seed: int
    ) -> Self:
        """Set up for signals with this mean, whose clean measurements have these variances."""
        impairments = setting.impairments
        matrix = setting.sensing.matrix
        flip_rate = impairments.flip_rate
        noise_variance = impairments.noise_share * float(variances.mean())
        drift = 4 * flip_rate * (1 - flip_rate) * (matrix**2 @ mean**2) if flip_rate else 0
        deviations = np.sqrt(variances + noise_variance + drift)
        return cls(
            sampling=Sampling(framing=setting.framing),
            setting=setting,
            fill=mean,
            centre=(1 - 2 * flip_rate) * (matrix @ mean),
            reach=impairments.loading * np.where(deviations > 0, deviations, 1),
            noise_rms=noise_variance**0.5,
            seed=seed,
        )

    @property
    def sensing(self) -> Sensing:
        return self.setting.sensing

    @property
    def impairments(self) -> Impairments:
        return self.setting.impairments

    def cost(self, workload: Workload) -> Cost:
        return self.setting.pricing.cost(self.sensing.matrix, self.impairments.bits)

    @property
    def noise_sources(self) -> int:
        return len(self.centre)

    @property
    def error_variances(self) -> Floats:
        """What noise and rounding add to each measurement."""
        steps = 2 * self.reach / 2 ** (self.impairments.bits or UNQUANTISED_BITS)
        return self.noise_rms**2 + steps**2 / 12

    def simulate(self, signals: Floats, noise: Floats) -> Floats:
        if not self.impairments.flip_rate:
            return self._adc.read(self.sensing.matrix @ signals, noise)
        draws = range(noise.shape[1] // signals.shape[1])
        return self._adc.read(np.hstack([self.faulty_matrix(d) @ signals for d in draws]), noise)

    def faulty_matrix(self, draw: int) -> Floats:
        if draw not in self._faulty:
            rng = np.random.default_rng((self.seed, draw, 1))
            self._faulty[draw] = flipped(self.sensing.matrix, self.impairments.flip_rate, rng)
        return self._faulty[draw]

    def convert(self, measurements: Floats, rng: np.random.Generator | None = None) -> Floats:
        """Pass measurements of shape (rows, M) through the ADC, and given `rng` the noise too."""
        is_noisy = rng is not None and self.noise_rms > 0
        if self.impairments.bits is None and not is_noisy:
            return measurements
        shape = measurements.shape[::-1]
        noise = rng.standard_normal(shape, np.float32) if rng else np.zeros(shape, np.float32)
        return self._adc.read(np.ascontiguousarray(measurements.T, np.float64), noise).T

    def in_training(self) -> Self:
        """The same sensor with other flips than it is tested with."""
        return replace(self, seed=self.seed + 2**32)

    @cached_property
    def _faulty(self) -> dict[int, Floats]:
        return {}

    @cached_property
    def _adc(self) -> NoisyAdc:
        count = len(self.centre)
        return NoisyAdc(
            channels=np.arange(count),
            low=self.centre - self.reach,
            span=2 * self.reach,
            levels=self.noise_rms / (2 * self.reach),
            bits=np.full(count, self.impairments.bits or UNQUANTISED_BITS),
        )
