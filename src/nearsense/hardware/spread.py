"""How one chip and its mounting differ from the next: offset, gain, tilt and clock."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.noise import Seed

DEFAULT_TILT_DEG = 3.0
# Makers sort out parts that are farther off than this many standard deviations.
MAX_DEVIATIONS = 3.0


@dataclass(frozen=True, kw_only=True)
class AxesSpread:
    """The axes of one accelerometer or gyroscope. Errors are standard deviations.

    Attributes
    ----------
    places, axes : tuple of int
        Each axis's place among the channels that are read, and whether it is x, y or z.
    unit_sizes : tuple of float
        The size of each axis's unit in the data, in g or degrees a second, as `offset` is.
    board, sensor : int
        These seed the draws, so that every setting meets the same chips. A board tilts as one.
    """

    places: tuple[int, ...]
    axes: tuple[int, ...]
    unit_sizes: tuple[float, ...]
    offset: float
    gain_error: float
    board: int
    sensor: int


@dataclass(frozen=True, kw_only=True)
class Spread:
    """A device's sensors, with the standard deviations of their tilt and of their clock."""

    sensors: tuple[AxesSpread, ...]
    tilt_deg: float
    clock_error: float

    def draw(self, count: int, seed: Seed) -> DrawnChips:
        """Return `count` devices, each with its own errors."""
        from scipy.spatial.transform import Rotation

        matrices = []
        offsets = []
        for sensor in self.sensors:
            angles_deg = self.tilt_deg * _deviations((count, 3), (*seed, 1, sensor.board))
            rotations = Rotation.from_rotvec(angles_deg, degrees=True).as_matrix()
            errors = _deviations((2, count, 3), (*seed, 2, sensor.sensor))
            gains = 1 + sensor.gain_error * errors[0]
            axes = np.array(sensor.axes)
            sizes = np.array(sensor.unit_sizes)
            matrix = (gains[:, :, None] * rotations)[:, axes[:, None], axes]
            matrices.append(matrix * sizes / sizes[:, None])
            offsets.append(sensor.offset * errors[1][:, axes] / sizes)
        clock_errors = self.clock_error * _deviations((count,), (*seed, 3))
        return DrawnChips(self, matrices, offsets, clock_errors)


@dataclass(frozen=True, eq=False)
class DrawnChips:
    """For each of the spread's sensors, every drawn chip reads `matrix @ signal + offset`."""

    spread: Spread
    matrices: list[Floats]
    offsets: list[Floats]
    clock_errors: Floats

    def apply(self, signals: Floats, chip: Ints) -> None:
        """Add each window's `chip`'s errors to signals of shape (samples, channels, windows)."""
        sensors = zip(self.spread.sensors, self.matrices, self.offsets, strict=True)
        for sensor, matrices, offsets in sensors:
            # An axis with no readings must not spoil the others.
            true = np.nan_to_num(signals[:, sensor.places], copy=False)
            matrix = np.ascontiguousarray(matrices[chip].transpose(1, 2, 0))
            signals[:, sensor.places] = np.einsum("ijw,sjw->siw", matrix, true) + offsets[chip].T


def _deviations(shape: tuple[int, ...], seed: Seed) -> Floats:
    deviations = np.random.default_rng(seed).standard_normal(shape)
    return deviations.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
