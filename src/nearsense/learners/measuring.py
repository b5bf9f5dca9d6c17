"""A compressive sensor with the head that classifies its measurements."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.errors import InputError
from nearsense.hardware.compressive import CompressiveConfig, Impairments, MatrixSetting
from nearsense.hardware.sensing import quantization_step
from nearsense.learners.classifier import Classifier, IntegerHead, Lowered
from nearsense.learners.layers import Inputs, Layers, lower_layers
from nearsense.learners.moments import Moments
from nearsense.learners.signal_domain import Head
from nearsense.learners.signals import Signals
from nearsense.learners.training_set import TrainingSet
from nearsense.model.dense import Dense
from nearsense.model.model import AnyStage
from nearsense.model.projection import Generator, Projection
from nearsense.model.scale import InputScale
from nearsense.model.tables import Bins

MAX_CODE_BITS = 14
STEPS_PER_DEVIATION = 32
DEFAULT_WEIGHT_BITS = (8, 16)
TOLERABLE_SCORE_ERROR = 0.02
# Plain shifts are cheaper, so other bins must have this many times less error.
MIN_GAIN_OVER_SHIFTS = 1.2
FAULTY_MATRICES = 32
ACCUMULATOR_BITS = 32
# Wider weights are scaled down to fit the sum, so they take no more bits from the codes.
MAX_RESERVED_WEIGHT_BITS = 12


@dataclass(frozen=True, eq=False)
class Measurements:
    """Training rows as a sensor gives them, minus its `centre`, with their moments."""

    signals: Signals
    sensor: CompressiveConfig
    centred: Floats
    moments: Moments


def noisy_measurements(training: TrainingSet, setting: MatrixSetting) -> Measurements:
    """Return the training rows after the matrix, its flips, the noise and the ADC."""
    labels = training.class_index
    signals, centred = Signals.project(training.X, setting.sensing.matrix)
    moments = Moments.of(centred, labels, training.n_classes)
    variances = np.diag(moments.total)
    sensor = CompressiveConfig.for_signals(setting, signals.mean, variances, training.seed)
    if setting.impairments == Impairments():
        return Measurements(signals, sensor, centred, moments.with_noise(sensor.error_variances))
    measurements = centred + setting.sensing.matrix @ sensor.fill
    if setting.impairments.flip_rate:
        faulty = sensor.in_training()
        for draw in range(FAULTY_MATRICES):
            part = training.X[draw::FAULTY_MATRICES]
            part = np.where(np.isnan(part), sensor.fill, part)
            measurements[draw::FAULTY_MATRICES] = part @ faulty.faulty_matrix(draw).T
    read = sensor.convert(measurements, np.random.default_rng(training.seed))
    centred = np.ascontiguousarray(read - sensor.centre, np.float32)
    return Measurements(signals, sensor, centred, Moments.of(centred, labels, training.n_classes))


@dataclass(frozen=True, kw_only=True, eq=False)
class Measuring(Classifier):
    """Projects signals as its sensor does, and scores the measurements."""

    signals: Signals
    config: CompressiveConfig

    @property
    def sensor(self) -> CompressiveConfig:
        return self.config

    @abstractmethod
    def measurement_scores(self, measurements: Floats) -> Floats:
        """Return (rows, classes) for what a real sensor gave."""

    @abstractmethod
    def head_stages(self, coefficient_bits: int | None) -> Sequence[AnyStage]:
        """Return the stages that follow the projection."""

    def project(self, X: Floats) -> Floats:
        matrix = self.sensor.sensing.matrix
        measurements = X @ matrix.T
        has_gaps = np.isnan(measurements[:, 0])
        if has_gaps.any():
            rows = X[has_gaps]
            measurements[has_gaps] = np.where(np.isnan(rows), self.signals.mean, rows) @ matrix.T
        return measurements

    def scores(self, X: Floats) -> Floats:
        return self.measurement_scores(self.project(X))

    def lower(self, coefficient_bits: int | None = None) -> Lowered:
        check_weight_bits(coefficient_bits)
        stages = [self.projection, *self.head_stages(coefficient_bits)]
        return Lowered(np.arange(len(self._scale.step)), self._scale, stages)

    @property
    def _samples(self) -> int:
        framing = self.sensor.sampling.framing
        return framing.samples if framing else 1

    @cached_property
    def _scale(self) -> InputScale:
        return self.signals.scale(len(self.signals.mean) // self._samples)

    @cached_property
    def projection(self) -> Projection:
        scale = self._scale.repeated(self._samples)
        sensing = self.sensor.sensing
        mean = self.signals.mean
        unit = quantization_step(sensing.matrix)
        matrix = np.rint(sensing.matrix / unit)
        step = unit * float(scale.step[0])
        # Rounding a real matrix shifts its measurements, and the offset takes that up.
        offset = (sensing.matrix - unit * matrix) @ mean + unit * matrix @ scale.offset
        if sensing.state is None:
            return Projection(stored=matrix, offset=offset, step=step)
        generator = {"kind": sensing.kind, "state": sensing.state, "shape": matrix.shape}
        return Projection(generator=Generator.model_validate(generator), offset=offset, step=step)


@dataclass(frozen=True, kw_only=True, eq=False)
class BinnedMeasurements(Measuring):
    """Sorts each measurement into bins, for a head that was fitted to those."""

    low: Floats
    high: Floats
    bits: int
    head: IntegerHead

    @classmethod
    def spanning(cls, measured: Measurements, title: str, bits: int) -> Self:
        """Return bins over the range of the training measurements, with no head yet."""
        return cls(
            title=title,
            signals=measured.signals,
            config=measured.sensor,
            low=measured.sensor.centre + measured.centred.min(axis=0),
            high=measured.sensor.centre + measured.centred.max(axis=0),
            bits=bits,
            head=IntegerHead([]),
        )

    @cached_property
    def _bins(self) -> Bins:
        low, high = self.projection.scaled(np.column_stack([self.low, self.high])).T
        return Bins.spanning(low, high, np.full(len(low), self.bits), is_wide=True)

    def bins_of(self, measurements: Floats) -> Ints:
        return self._bins.apply(self.projection.scaled(measurements.T))

    def measurement_scores(self, measurements: Floats) -> Floats:
        return self.head.scores(self.bins_of(self.sensor.convert(measurements)))

    def head_stages(self, coefficient_bits: int | None) -> Sequence[AnyStage]:
        return [self._bins, *self.head.stages()]


@dataclass(frozen=True, kw_only=True, eq=False)
class FloatMeasuring(Measuring):
    """`head` takes measurements as the sensor gives them.

    `covariance` and `samples` describe those, for rounding.
    """

    head: Head
    covariance: Floats
    samples: Floats | None = None

    def measurement_scores(self, measurements: Floats) -> Floats:
        return self.head.scores(self.sensor.convert(measurements))

    def head_stages(self, coefficient_bits: int | None) -> Sequence[AnyStage]:
        """Return the bins and the rounded layers.

        By default weights have 8 bits, or 16 where correlated measurements need large ones.
        """
        if not isinstance(self.head, Layers):
            raise iterative_error()
        trials: list[tuple[float, list[AnyStage]]] = []
        for bits, bins in self._rounding_options(self.projection, coefficient_bits):
            layers, error = self._lower_head(self.head, self.projection, bins, bits)
            penalty = 1 if bins.form == "shifted" else MIN_GAIN_OVER_SHIFTS
            trials.append((penalty * error, [bins, *layers]))
            if error < TOLERABLE_SCORE_ERROR or len(layers) > 1:
                break
        return min(trials, key=lambda trial: trial[0])[1]

    def _rounding_options(
        self, projection: Projection, coefficient_bits: int | None
    ) -> Iterator[tuple[int, Bins]]:
        """Yield bits for the weights, and bins for the measurements, the cheapest first."""
        centre = self.sensor.centre
        reach = self.sensor.reach
        impairments = self.sensor.impairments
        low, high = projection.scaled(np.column_stack([centre - reach, centre + reach])).T
        min_deviation = reach.min() / impairments.loading / projection.step
        for bits in (coefficient_bits,) if coefficient_bits else DEFAULT_WEIGHT_BITS:
            # Codes, weights and the number of terms share a 32-bit sum.
            term_bits = (len(centre) - 1).bit_length()
            free_bits = ACCUMULATOR_BITS - min(bits, MAX_RESERVED_WEIGHT_BITS) - term_bits
            code_bits = min(impairments.bits or MAX_CODE_BITS, MAX_CODE_BITS, free_bits)
            shifted = Bins.covering(low, high, code_bits)
            is_fine = shifted.widths[0] <= max(min_deviation / STEPS_PER_DEVIATION, 1)
            if impairments.bits is None and is_fine and np.all(shifted.high >= high - 1):
                yield bits, shifted
            yield bits, Bins.spanning(low, high, np.full(len(centre), code_bits), is_wide=True)

    def _lower_head(
        self, head: Layers, projection: Projection, bins: Bins, bits: int
    ) -> tuple[list[Dense], float]:
        sensor = self.sensor
        codes = int(bins.tops.max()) + 1
        step = projection.step * bins.widths
        is_adc = codes == 2 ** (sensor.impairments.bits or 0)
        # Where bins start at whole numbers, those in a bin have their mean below its middle.
        mean_offset = 0.5 if bins.form == "shifted" else 0
        zero = projection.offset + projection.step * (bins.low - mean_offset) + step / 2
        if self.samples is not None:
            inputs = Inputs.like(bins.apply(projection.scaled(self.samples.T)), codes)
        else:
            matrix = projection.step * projection.matrix
            steps = np.outer(step, step)
            # Rounding to a whole step adds a variance of 1/12: first to inputs, then to bins.
            rounding = np.zeros_like(steps)
            if not self.signals.is_whole:
                rounding = matrix @ matrix.T / 12 / steps
            is_rounded = (bins.widths > 1) & (not is_adc)
            bin_variances = np.where(is_rounded, 1 / 12, 0) + 1e-9 * (sensor.reach / step) ** 2
            mean = (sensor.centre - zero) / step
            inputs = Inputs(mean, self.covariance / steps, rounding + np.diag(bin_variances), codes)
        return lower_layers(head.reading(step, zero), inputs, bits)


def check_weight_bits(bits: int | None) -> None:
    if bits is not None and bits not in range(2, 17):
        raise InputError(f"Coefficients cannot have {bits} bits. Give 2 to 16.")


def iterative_error() -> InputError:
    return InputError(
        "The SVM by approach c iterates in floats, so it has no integer model. "
        "Use approach r or the lda head, or study it with CompressiveClassifier."
    )
