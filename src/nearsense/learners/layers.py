"""Affine heads and small ReLU networks in floats, and their rounding to integer stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.model.dense import Dense

HIDDEN_CEILING = 2**11 - 1
ACCUMULATOR_REACH = 2**30
# Past this relative error, try smaller weights, which leave finer steps: a ridge gives up large
# weights that cancel, and clipping the few largest.
FINE_ERROR = 0.01
RIDGES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
CLIPS = (0.8, 0.6, 0.45, 0.3)


@dataclass(frozen=True, eq=False)
class Layer:
    """`weights` has the shape (outputs, inputs)."""

    weights: Floats
    bias: Floats

    def __call__(self, rows: Floats) -> Floats:
        sums = rows @ self.weights.T
        sums += self.bias
        return sums

    def reading(self, step: Floats | float, zero: Floats) -> Self:
        """The same layer for inputs `u` such that its own are `zero + step × u`."""
        return type(self)(self.weights * step, self.bias + self.weights @ zero)


@dataclass(frozen=True, eq=False)
class Layers:
    """Layers with a ReLU between each and the next."""

    layers: tuple[Layer, ...]

    @classmethod
    def of(cls, stacked: Sequence[Floats]) -> Self:
        """From each layer's weights, of shape (inputs, outputs), above one row of biases."""
        return cls(
            tuple(Layer(each[:-1].T.astype(float), each[-1].astype(float)) for each in stacked)
        )

    def scores(self, rows: Floats) -> Floats:
        for layer in self.layers[:-1]:
            rows = layer(rows)
            np.maximum(rows, 0, out=rows)
        return self.layers[-1](rows)

    def reading(self, step: Floats | float, zero: Floats) -> Self:
        return type(self)((self.layers[0].reading(step, zero), *self.layers[1:]))


@dataclass(frozen=True, eq=False)
class Inputs:
    """What a layer's integer inputs are like. Hidden layers need `samples` (inputs, rows).

    `rounding` is the covariance of the error that being integers adds to them.
    """

    mean: Floats
    covariance: Floats
    rounding: Floats
    reach: int
    samples: Ints | None = None

    @classmethod
    def like(cls, samples: Ints, reach: int) -> Self:
        covariance = np.atleast_2d(np.cov(samples, bias=True))
        return cls(samples.mean(axis=1), covariance, np.eye(len(samples)) / 12, reach, samples)


def lower_layers(network: Layers, inputs: Inputs, bits: int) -> tuple[list[Dense], float]:
    """Round to weights of `bits` bits. Also gives the last layer's relative error in scores."""
    stages, units = [], np.ones(len(inputs.mean))
    for layer in network.layers[:-1]:
        assert inputs.samples is not None
        weights = layer.weights * units
        # A ReLU does not mind a unit's scale, so each gets the full range of weights.
        scales = np.maximum(np.abs(weights).max(axis=1), 1e-30)
        scaled = Layer(weights / scales[:, None], layer.bias / scales)
        stage, step, _ = _round_layer(scaled, inputs, bits)
        peak = max(int(stage.apply(inputs.samples).max()), 1)
        shift = max((2 * peak // HIDDEN_CEILING).bit_length(), 0)  # room for larger sums later
        bias = stage.bias + (1 << shift >> 1)
        stages.append(Dense(weights=stage.weights, bias=bias, shift=shift, ceiling=HIDDEN_CEILING))
        units = scales * step * 2**shift
        inputs = Inputs.like(stages[-1].apply(inputs.samples), HIDDEN_CEILING)
    last = network.layers[-1]
    weights = last.weights * units
    # Only differences between classes matter, so centre each input's weights in their range.
    centred = Layer(weights - (weights.max(axis=0) + weights.min(axis=0)) / 2, last.bias)
    best = centred(inputs.mean).max()
    stage, _, error = _round_layer(Layer(centred.weights, centred.bias - best), inputs, bits)
    return [*stages, stage], error


def _round_layer(layer: Layer, inputs: Inputs, bits: int) -> tuple[Dense, float, float]:
    """The stage, the size of one step of its sums, and its relative error."""
    weights, covariance = layer.weights, inputs.covariance
    top = 2 ** (bits - 1) - 1
    # Rounding adds up to half a step to each weight, and the sums must still fit.
    room = ACCUMULATOR_REACH / inputs.reach - weights.shape[1]
    spreading = _error_spreading(covariance + inputs.rounding)

    def variance(matrix: Floats, of: Floats = covariance) -> float:
        return float(np.sum((matrix @ of) * matrix))

    def rounded_after(ridge: float, clip: float) -> tuple[float, Floats, float]:
        noisy = covariance + inputs.rounding + ridge * np.diag(np.diag(covariance))
        damped = np.linalg.solve(noisy, covariance @ weights.T).T
        sizes = np.abs(damped)
        step = max(clip * sizes.max() / top, sizes.sum(axis=1).max() / room, 1e-300)
        rounded = _round_in_turn(damped / step, spreading, top)
        error = variance(weights - rounded * step) + variance(rounded * step, inputs.rounding)
        return (error / max(variance(weights), 1e-300)) ** 0.5, rounded, step

    trials = [rounded_after(0, 1)]
    if trials[0][0] > FINE_ERROR:
        trials += [rounded_after(ridge, 1) for ridge in RIDGES]
        ridge = (0, *RIDGES)[np.argmin([trial[0] for trial in trials])]
        trials += [rounded_after(ridge, clip) for clip in CLIPS]
    error, rounded, step = min(trials, key=lambda trial: trial[0])
    bias = layer(inputs.mean) / step - rounded @ inputs.mean
    limit = 2**31 - 2**16 - np.abs(rounded).sum(axis=1) * inputs.reach
    return Dense(weights=rounded, bias=np.rint(np.clip(bias, -limit, limit))), step, error


def _error_spreading(covariance: Floats) -> Floats:
    """Row `i`: the moves of later weights that best make up for an error in weight `i`."""
    damping = 1e-7 * np.diag(covariance) + 1e-12 * np.trace(covariance) + 1e-12
    upper = np.linalg.cholesky((covariance + np.diag(damping))[::-1, ::-1])[::-1, ::-1]
    spreading = np.linalg.inv(upper)
    return spreading / np.diag(spreading)[:, None]


def _round_in_turn(weights: Floats, spreading: Floats, top: int) -> Floats:
    """Round one input's weights at a time, passing the error on to correlated inputs."""
    left = weights.T.copy()
    rounded = np.empty_like(left)
    for index in range(len(left)):
        rounded[index] = np.clip(np.rint(left[index]), -top, top)
        left[index:] -= np.outer(spreading[index, index:], left[index] - rounded[index])
    return rounded.T
