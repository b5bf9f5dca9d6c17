"""A compressive sensor with the head that classifies its measurements."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Array, Floats
from nearsense.errors import InputError
from nearsense.hardware.compressive import CompressiveSensor
from nearsense.hardware.sensing import unit_of_entries
from nearsense.learners.layers import Inputs, Layers, lower_layers
from nearsense.learners.signal_domain import Head
from nearsense.learners.signals import Signals
from nearsense.model.dense import Dense
from nearsense.model.framing import Framing
from nearsense.model.model import IntegerModel
from nearsense.model.projection import Generator, Projection
from nearsense.model.scale import InputScale
from nearsense.model.tables import Bins

log = logging.getLogger("nearsense")

MAX_CODE_BITS = 14
STEPS_PER_DEVIATION = 32
DEFAULT_WEIGHT_BITS = (8, 16)
TOLERABLE_SCORE_ERROR = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class Measuring:
    """`head` takes measurements as the sensor gives them.

    `covariance` and `samples` describe those, for rounding. `penalty` is approach C's λ.
    """

    signals: Signals
    sensor: CompressiveSensor
    head: Head
    covariance: Floats
    samples: Floats | None = None
    penalty: float = 0.0

    def project(self, X: Floats) -> Floats:
        matrix = self.sensor.sensing.matrix
        measurements = X @ matrix.T
        if (has_gaps := np.isnan(measurements[:, 0])).any():
            rows = X[has_gaps]
            measurements[has_gaps] = np.where(np.isnan(rows), self.signals.mean, rows) @ matrix.T
        return measurements

    def scores(self, measurements: Floats) -> Floats:
        return self.head.scores(self.sensor.convert(measurements))

    def lower(
        self,
        channels: Sequence[str],
        classes: Array,
        weight_bits: int | None,
        framing: Framing | None = None,
    ) -> IntegerModel:
        """Without `weight_bits`, use 8, or 16 where correlated measurements need large weights."""
        check_weight_bits(weight_bits)
        if not isinstance(self.head, Layers):
            raise iterative_error()
        scale = self.signals.scale(len(channels))
        projection = self._projection(scale.repeated(framing.samples) if framing else scale)
        tried = []
        for bits, bins in self._ways_to_round(projection, weight_bits):
            layers, error = self._lower_head(self.head, projection, bins, bits)
            # Plain shifts are cheaper, so other bins must be clearly better.
            tried.append((error * (1 if bins.form == "shifted" else 1.2), bins, layers))
            if error < TOLERABLE_SCORE_ERROR or len(layers) > 1:
                break
        _, bins, layers = min(tried, key=lambda each: each[0])
        on = np.arange(len(channels))
        return IntegerModel.assemble(
            channels, on, classes, scale, (projection, bins, *layers), framing
        )

    def check_scales(self, channels: Sequence[str]) -> None:
        if (wide := self.signals.dwarfing()) is not None:
            log.warning(
                "Channel %r spans thousands of times more than the others, which a compressive "
                "sensor's sums then lose. Rescale it, empty any wild cells, or leave it out.",
                channels[wide % len(channels)],
            )

    def _ways_to_round(
        self, projection: Projection, given: int | None
    ) -> Iterator[tuple[int, Bins]]:
        """Bits for the weights, and bins for the measurements, the cheapest first."""
        centre, reach, faults = self.sensor.centre, self.sensor.reach, self.sensor.impairments
        low, high = projection.scaled(np.column_stack([centre - reach, centre + reach])).T
        least_deviation = reach.min() / faults.loading / projection.step
        for bits in (given,) if given else DEFAULT_WEIGHT_BITS:
            # Codes, weights and the number of terms share a 32-bit sum.
            room = 32 - min(bits, 12) - (len(centre) - 1).bit_length()
            code_bits = min(faults.bits or MAX_CODE_BITS, MAX_CODE_BITS, room)
            shifted = Bins.covering(low, high, code_bits)
            is_fine = shifted.widths[0] <= max(least_deviation / STEPS_PER_DEVIATION, 1)
            if faults.bits is None and is_fine and np.all(shifted.high >= high - 1):
                yield bits, shifted
            yield bits, Bins.spanning(low, high, np.full(len(centre), code_bits), is_wide=True)

    def _lower_head(
        self, head: Layers, projection: Projection, bins: Bins, bits: int
    ) -> tuple[list[Dense], float]:
        sensor, codes = self.sensor, int(bins.tops.max()) + 1
        step = projection.step * bins.widths
        is_adc = codes == 2 ** (sensor.impairments.bits or 0)
        # Where bins start at whole numbers, those in a bin have their mean below its middle.
        below = 0.5 if bins.form == "shifted" else 0
        zero = projection.offset + projection.step * (bins.low - below) + step / 2
        if self.samples is not None:
            inputs = Inputs.like(bins.apply(projection.scaled(self.samples.T)), codes)
        else:
            matrix, steps = projection.step * projection.matrix, np.outer(step, step)
            rounding = matrix @ matrix.T / 12 * (not self.signals.is_whole) / steps
            own = ((bins.widths > 1) & (not is_adc)) / 12 + 1e-9 * (sensor.reach / step) ** 2
            mean = (sensor.centre - zero) / step
            inputs = Inputs(mean, self.covariance / steps, rounding + np.diag(own), codes)
        return lower_layers(head.reading(step, zero), inputs, bits)

    def _projection(self, scale: InputScale) -> Projection:
        sensing, mean = self.sensor.sensing, self.signals.mean
        unit = unit_of_entries(sensing.matrix)
        matrix = np.rint(sensing.matrix / unit)
        step = unit * float(scale.step[0])
        # Rounding a real matrix shifts its measurements, and the offset takes that up.
        offset = (sensing.matrix - unit * matrix) @ mean + unit * matrix @ scale.offset
        if sensing.state is None:
            return Projection(stored=matrix, offset=offset, step=step)
        generator = {"kind": sensing.kind, "state": sensing.state, "shape": matrix.shape}
        return Projection(generator=Generator.model_validate(generator), offset=offset, step=step)


def check_weight_bits(bits: int | None) -> None:
    if bits is not None and bits not in range(2, 17):
        raise InputError(f"Coefficients cannot have {bits} bits. Give 2 to 16.")


def iterative_error() -> InputError:
    return InputError(
        "The SVM by approach c iterates in floats, so it has no integer model. "
        "Use approach r or the lda head, or study it with CompressiveClassifier."
    )
