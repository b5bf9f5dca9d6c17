"""Dense layers with ReLUs between them, under the softmax loss."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.kernels import float_kernel
from nearsense.learners.training.weights import Weights

# Far below any score, so that the last layer can share the loop that applies the ReLU.
NO_FLOOR = -1e30
# Clipping keeps tiny probabilities from becoming denormal numbers, which are very slow.
MIN_RELATIVE_LOGIT = -20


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
        """Return a view of each layer's weights, with its biases as the last row."""
        shapes = [(inputs + 1, outputs) for inputs, outputs in pairwise(self.widths)]
        ends = np.cumsum([rows * columns for rows, columns in shapes], dtype=int)
        parts = np.split(self.weights.values, ends)
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]

    def keep_inputs(self, is_kept: Mask, means: Floats) -> None:
        """Drop inputs. The biases take over what their `means` contributed."""
        first = self.layers()[0]
        first[-1] += means[~is_kept] @ first[:-1][~is_kept]
        is_weight_kept = np.ones(self.weights.values.size, bool)
        is_weight_kept[: first[:-1].size] = np.repeat(is_kept, first.shape[1])
        self.weights.keep(is_weight_kept)
        self.widths[0] = np.count_nonzero(is_kept)

    def gradients(self, inputs: Floats, mask: Floats, labels: Ints, smoothing: float) -> Floats:
        """Backpropagate: store the weights' gradients, and return those of the inputs.

        The inputs are first multiplied by `mask`, in place.
        """
        return _gradients(inputs, mask, labels, self.widths, self.weights.state, smoothing)


@float_kernel
def _gradients(
    inputs: Floats, mask: Floats, labels: Ints, widths: Ints, state: Floats, smoothing: float
) -> Floats:
    values = state[0]
    gradients = state[1]
    _multiply(inputs, mask)
    rows = len(inputs)
    depth = len(widths) - 1
    activations = [inputs]
    start = 0
    for layer in range(depth):
        size = widths[layer] * widths[layer + 1]
        width = widths[layer + 1]
        sums = np.dot(activations[layer], values[start : start + size].reshape(-1, width))
        bias = values[start + size : start + size + width]
        floor = np.float32(0 if layer < depth - 1 else NO_FLOOR)
        for row in range(rows):
            for unit in range(width):
                sums[row, unit] = max(sums[row, unit] + bias[unit], floor)
        activations.append(sums)
        start += size + width
    errors = _softmax_errors(activations[depth], labels, smoothing)
    for layer in range(depth - 1, -1, -1):
        size = widths[layer] * widths[layer + 1]
        width = widths[layer + 1]
        start -= size + width
        layer_inputs = activations[layer]
        bias_gradients = gradients[start + size : start + size + width]
        np.dot(layer_inputs.T, errors, gradients[start : start + size].reshape(-1, width))
        for unit in range(width):
            bias_gradients[unit] = 0
        for row in range(rows):
            for unit in range(width):
                bias_gradients[unit] += errors[row, unit]
        errors = np.dot(errors, values[start : start + size].reshape(-1, width).T)
        if layer > 0:
            for row in range(rows):
                for unit in range(layer_inputs.shape[1]):
                    errors[row, unit] *= np.float32(layer_inputs[row, unit] > 0)
    _multiply(errors, mask)
    return errors


@float_kernel
def _multiply(values: Floats, mask: Floats) -> None:
    for row in range(len(values)):
        for unit in range(values.shape[1]):
            values[row, unit] *= mask[row, unit]


@float_kernel
def _softmax_errors(scores: Floats, labels: Ints, smoothing: float) -> Floats:
    """Return the gradient of the mean cross-entropy, with label smoothing, for each score."""
    rows, classes = scores.shape
    errors = np.empty((rows, classes), np.float32)
    row_weight = np.float32(1 / rows)
    smoothed_target = np.float32(smoothing / classes)
    for row in range(rows):
        max_score = scores[row, 0]
        total = np.float32(0)
        for label in range(classes):
            max_score = max(max_score, scores[row, label])
        for label in range(classes):
            errors[row, label] = np.exp(
                max(scores[row, label] - max_score, np.float32(MIN_RELATIVE_LOGIT))
            )
            total += errors[row, label]
        for label in range(classes):
            errors[row, label] = (errors[row, label] / total - smoothed_target) * row_weight
        errors[row, labels[row]] -= np.float32(1 - smoothing) * row_weight
    return errors
