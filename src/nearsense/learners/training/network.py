"""Dense layers with ReLUs between them, under the softmax loss."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.kernels import float_kernel
from nearsense.learners.training.weights import Weights


class Network:
    """`widths` runs from the inputs to the classes. With one width, the inputs are the scores."""

    def __init__(self, widths: Sequence[int], rng: np.random.Generator) -> None:
        self.widths = np.array(widths)
        # Each layer is its weights, of shape (inputs, outputs), and then one row of biases.
        layers = [
            np.vstack([rng.standard_normal(shape) / shape[0] ** 0.5, np.zeros(shape[1])])
            for shape in pairwise(widths)
        ]
        self.weights = Weights.of(np.concatenate([[], *map(np.ravel, layers)]))

    def layers(self) -> list[Floats]:
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(self.widths)]
        ends = np.cumsum([rows * columns for rows, columns in shapes], dtype=int)
        parts = np.split(self.weights.values, ends)
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]

    def keep_inputs(self, is_kept: Mask, means: Floats) -> None:
        """Drop inputs. The biases take over what their `means` contributed."""
        first = self.layers()[0]
        first[-1] += means[~is_kept] @ first[:-1][~is_kept]
        stays = np.ones(self.weights.values.size, bool)
        stays[: first[:-1].size] = np.repeat(is_kept, first.shape[1])
        self.weights.keep(stays)
        self.widths[0] = np.count_nonzero(is_kept)

    def gradients(self, inputs: Floats, mask: Floats, labels: Ints, smoothing: float) -> Floats:
        """Set the loss's slope along each weight, and give that along each input.

        The inputs are first multiplied by `mask`, in place.
        """
        return _gradients(inputs, mask, labels, self.widths, self.weights.state, smoothing)


@float_kernel
def _gradients(
    inputs: Floats, mask: Floats, labels: Ints, widths: Ints, state: Floats, smoothing: float
) -> Floats:
    values, gradients = state[0], state[1]
    _multiply(inputs, mask)
    rows, depth = len(inputs), len(widths) - 1
    activations, start = [inputs], 0
    for layer in range(depth):
        size, width = widths[layer] * widths[layer + 1], widths[layer + 1]
        sums = np.dot(activations[layer], values[start : start + size].reshape(-1, width))
        bias = values[start + size : start + size + width]
        floor = np.float32(0 if layer < depth - 1 else -1e30)
        for row in range(rows):
            for unit in range(width):
                sums[row, unit] = max(sums[row, unit] + bias[unit], floor)
        activations.append(sums)
        start += size + width
    errors = _softmax_errors(activations[depth], labels, smoothing)
    for layer in range(depth - 1, -1, -1):
        size, width = widths[layer] * widths[layer + 1], widths[layer + 1]
        start -= size + width
        below, bias_gradients = activations[layer], gradients[start + size : start + size + width]
        np.dot(below.T, errors, gradients[start : start + size].reshape(-1, width))
        for unit in range(width):
            bias_gradients[unit] = 0
        for row in range(rows):
            for unit in range(width):
                bias_gradients[unit] += errors[row, unit]
        errors = np.dot(errors, values[start : start + size].reshape(-1, width).T)
        if layer > 0:
            for row in range(rows):
                for unit in range(below.shape[1]):
                    errors[row, unit] *= np.float32(below[row, unit] > 0)
    _multiply(errors, mask)
    return errors


@float_kernel
def _multiply(values: Floats, mask: Floats) -> None:
    for row in range(len(values)):
        for unit in range(values.shape[1]):
            values[row, unit] *= mask[row, unit]


@float_kernel
def _softmax_errors(scores: Floats, labels: Ints, smoothing: float) -> Floats:
    rows, classes = scores.shape
    errors = np.empty((rows, classes), np.float32)
    share, floor = np.float32(1 / rows), np.float32(smoothing / classes)
    for row in range(rows):
        top, total = scores[row, 0], np.float32(0)
        for label in range(classes):
            top = max(top, scores[row, label])
        for label in range(classes):
            errors[row, label] = np.exp(max(scores[row, label] - top, np.float32(-20)))
            total += errors[row, label]
        for label in range(classes):
            errors[row, label] = (errors[row, label] / total - floor) * share
        errors[row, labels[row]] -= np.float32(1 - smoothing) * share
    return errors
