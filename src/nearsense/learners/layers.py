"""Affine heads and small ReLU networks in floats, and their rounding to integer stages."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.model.dense import Dense

HIDDEN_CEILING = 2**11 - 1
MAX_ACCUMULATOR = 2**30
# The bias and the products together stay this far inside an int32.
MAX_BIASED_SUM = 2**31 - 2**16
# Above this relative error, try smaller weights, which allow finer steps. A ridge penalty shrinks
# large weights that cancel, and clipping cuts the few largest.
MAX_PLAIN_ERROR = 0.01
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
        """Return the layer that gives for `u` what this one gives for `zero + step × u`."""
        return type(self)(self.weights * step, self.bias + self.weights @ zero)


@dataclass(frozen=True, eq=False)
class Layers:
    """Layers with a ReLU between each and the next."""

    layers: tuple[Layer, ...]

    @classmethod
    def of(cls, stacked: Sequence[Floats]) -> Self:
        """Build from each layer's weights (inputs, outputs), with its biases as a last row."""
        return cls(
            tuple(Layer(layer[:-1].T.astype(float), layer[-1].astype(float)) for layer in stacked)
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
    """Statistics of a layer's integer inputs. Hidden layers need `samples` (inputs, rows).

    `rounding` is the covariance of their rounding errors. `reach` bounds their magnitude.
    """

    mean: Floats
    covariance: Floats
    rounding: Floats
    reach: int
    samples: Ints | None = None

    @classmethod
    def like(cls, samples: Ints, reach: int) -> Self:
        """Return the statistics of these samples."""
        covariance = np.atleast_2d(np.cov(samples, bias=True))
        return cls(samples.mean(axis=1), covariance, np.eye(len(samples)) / 12, reach, samples)


def centred_weights(weights: Floats) -> Floats:
    """Centre each input's weights in their range, as only differences between classes matter."""
    return weights - (weights.max(axis=0) + weights.min(axis=0)) / 2


def lower_layers(network: Layers, inputs: Inputs, bits: int) -> tuple[list[Dense], float]:
    """Return integer stages with `bits`-bit weights, and the last layer's relative error."""
    stages = []
    units = np.ones(len(inputs.mean))
    for layer in network.layers[:-1]:
        assert inputs.samples is not None
        weights = layer.weights * units
        # A ReLU commutes with scaling, so each unit can use the full range of weights.
        scales = np.maximum(np.abs(weights).max(axis=1), 1e-30)
        scaled = Layer(weights / scales[:, None], layer.bias / scales)
        stage, step, _ = _round_layer(scaled, inputs, bits)
        peak = max(int(stage.apply(inputs.samples).max()), 1)
        shift = max((2 * peak // HIDDEN_CEILING).bit_length(), 0)  # room for larger sums later
        half_step = (1 << shift) // 2  # makes the shift round to nearest
        bias = stage.bias + half_step
        stages.append(Dense(weights=stage.weights, bias=bias, shift=shift, ceiling=HIDDEN_CEILING))
        units = scales * step * 2**shift
        inputs = Inputs.like(stages[-1].apply(inputs.samples), HIDDEN_CEILING)
    last = network.layers[-1]
    centred = Layer(centred_weights(last.weights * units), last.bias)
    best = centred(inputs.mean).max()
    stage, _, error = _round_layer(Layer(centred.weights, centred.bias - best), inputs, bits)
    return [*stages, stage], error


@dataclass(frozen=True, kw_only=True, eq=False)
class _Trial:
    """Weights rounded to multiples of `step`, after a `ridge` penalty."""

    weights: Floats
    step: float
    ridge: float
    error: float


def _round_layer(layer: Layer, inputs: Inputs, bits: int) -> tuple[Dense, float, float]:
    """Return the stage, the size of one step of its sums, and its relative error."""
    weights = layer.weights
    covariance = inputs.covariance
    max_weight = 2 ** (bits - 1) - 1
    # Rounding adds up to half a step to each weight, and the sums must still fit.
    max_weight_sum = MAX_ACCUMULATOR / inputs.reach - weights.shape[1]
    feedback = _error_feedback(covariance + inputs.rounding)

    def variance(matrix: Floats, of: Floats = covariance) -> float:
        return float(np.sum((matrix @ of) * matrix))

    def try_rounding(ridge: float, clip: float) -> _Trial:
        noisy = covariance + inputs.rounding + ridge * np.diag(np.diag(covariance))
        damped = np.linalg.solve(noisy, covariance @ weights.T).T
        sizes = np.abs(damped)
        step = max(
            clip * sizes.max() / max_weight, sizes.sum(axis=1).max() / max_weight_sum, 1e-300
        )
        rounded = _round_in_turn(damped / step, feedback, max_weight)
        error = variance(weights - rounded * step) + variance(rounded * step, inputs.rounding)
        relative_error = (error / max(variance(weights), 1e-300)) ** 0.5
        return _Trial(weights=rounded, step=step, ridge=ridge, error=relative_error)

    by_error = attrgetter("error")
    best = try_rounding(ridge=0, clip=1)
    if best.error > MAX_PLAIN_ERROR:
        best = min(best, *(try_rounding(ridge, clip=1) for ridge in RIDGES), key=by_error)
        best = min(best, *(try_rounding(best.ridge, clip) for clip in CLIPS), key=by_error)
    bias = layer(inputs.mean) / best.step - best.weights @ inputs.mean
    limit = MAX_BIASED_SUM - np.abs(best.weights).sum(axis=1) * inputs.reach
    stage = Dense(weights=best.weights, bias=np.rint(np.clip(bias, -limit, limit)))
    return stage, best.step, best.error


def _error_feedback(covariance: Floats) -> Floats:
    """Return in row `i` the changes to later weights that best offset an error in weight `i`."""
    damping = 1e-7 * np.diag(covariance) + 1e-12 * np.trace(covariance) + 1e-12
    upper = np.linalg.cholesky((covariance + np.diag(damping))[::-1, ::-1])[::-1, ::-1]
    feedback = np.linalg.inv(upper)
    return feedback / np.diag(feedback)[:, None]


def _round_in_turn(weights: Floats, feedback: Floats, max_weight: int) -> Floats:
    """Round one input's weights at a time, passing the error on to correlated inputs."""
    remaining = weights.T.copy()
    rounded = np.empty_like(remaining)
    for index in range(len(remaining)):
        rounded[index] = np.clip(np.rint(remaining[index]), -max_weight, max_weight)
        remaining[index:] -= np.outer(feedback[index, index:], remaining[index] - rounded[index])
    return rounded.T
